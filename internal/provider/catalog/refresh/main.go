// Refresh generates the catalog's table from the api.json of models.dev.
//
//	go run ./internal/provider/catalog/refresh [-from URL-OR-FILE] [-out FILE]
package main

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/llm"
)

const maxDownload = 256 << 20

func main() {
	from := flag.String("from", "https://models.dev/api.json", "the URL or the file of api.json")
	out := flag.String("out", "internal/provider/catalog/models.tsv", "the table to write")
	flag.Parse()
	if err := refresh(*from, *out); err != nil {
		log.Fatalf("%s was not refreshed from %s: %v", *out, *from, err)
	}
}

func refresh(from, out string) error {
	data, err := read(from)
	if err != nil {
		return err
	}
	table, err := generate(data)
	if err != nil {
		return err
	}
	return os.WriteFile(out, []byte(table), 0o644)
}

func read(from string) ([]byte, error) {
	if !strings.Contains(from, "://") {
		return os.ReadFile(from)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, from, nil)
	if err != nil {
		return nil, err
	}
	res, err := http.DefaultClient.Do(req)
	if err != nil {
		return nil, err
	}
	defer res.Body.Close()
	if res.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answered %s", res.Status)
	}
	return io.ReadAll(io.LimitReader(res.Body, maxDownload))
}

// A model holds the fields of api.json that the table needs.
type model struct {
	ToolCall   bool `json:"tool_call"`
	Limit      struct{ Context, Input, Output int }
	Modalities struct{ Input []string }
	Cost       *cost
}

type cost struct {
	Input, Output *float64
	CacheRead     float64 `json:"cache_read"`
	CacheWrite    float64 `json:"cache_write"`
	Tiers         []cost
	// Tier is set in the elements of Tiers.
	Tier struct {
		Type string
		Size int
	}
}

// generate returns the table of the models that can call tools.
func generate(data []byte) (string, error) {
	var providers map[string]json.RawMessage
	if err := json.Unmarshal(data, &providers); err != nil {
		return "", err
	}
	var rows []string
	for _, source := range catalog.Sources() {
		var provider struct{ Models map[string]model }
		if err := json.Unmarshal(providers[source.ID], &provider); err != nil {
			return "", fmt.Errorf("the provider %s is missing or malformed: %w", source.ID, err)
		}
		priced := false
		for id, m := range provider.Models {
			if !m.ToolCall || m.Limit.Context <= 0 || strings.ContainsFunc(id, unicode.IsSpace) {
				continue
			}
			described := m.describe()
			rows, priced = append(rows, catalog.Row(source.ID, id, described)), priced || described.Price != nil
		}
		if !priced {
			return "", fmt.Errorf("the provider %s has no model with tools, a window and a price: check whether the format has changed", source.ID)
		}
	}
	slices.Sort(rows)
	return catalog.Header + strings.Join(rows, ""), nil
}

func (m model) describe() catalog.Model {
	// A limit that is as large as the window says nothing.
	within := func(limit int) int {
		if limit >= m.Limit.Context {
			return 0
		}
		return max(limit, 0)
	}
	return catalog.Model{
		Window: m.Limit.Context, Input: within(m.Limit.Input), Output: within(m.Limit.Output),
		Images: slices.Contains(m.Modalities.Input, "image"), Price: m.Cost.price(),
	}
}

// price returns nil unless it understands the whole cost.
func (c *cost) price() *llm.Price {
	if c == nil || c.Input == nil || c.Output == nil || min(*c.Input, *c.Output, c.CacheRead, c.CacheWrite) < 0 {
		return nil
	}
	first := &llm.Price{Input: *c.Input, Output: *c.Output, CacheRead: c.CacheRead, CacheWrite: c.CacheWrite}
	last := first
	slices.SortFunc(c.Tiers, func(a, b cost) int { return cmp.Compare(a.Tier.Size, b.Tier.Size) })
	for _, tier := range c.Tiers {
		last.Long, last.LongAbove = tier.price(), tier.Tier.Size
		if last = last.Long; last == nil || cmp.Or(tier.Tier.Type, "context") != "context" {
			return nil
		}
	}
	return first
}
