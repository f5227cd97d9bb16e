package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/catalog"
)

const models = `{"models": {
	"Tiered": {"tool_call": true, "limit": {"context": 1000, "input": 800, "output": 200}, "modalities": {"input": ["text", "image"]},
		"cost": {"input": 1, "output": 2, "cache_read": 0.1, "tiers": [
			{"tier": {"type": "context", "size": 500}, "input": 5, "output": 6}, {"tier": {"size": 100}, "input": 3, "output": 4}]}},
	"unpriced": {"tool_call": true, "limit": {"context": 1000, "output": 1000}},
	"odd": {"tool_call": true, "limit": {"context": 9}, "cost": {"input": 1, "output": 2, "tiers": [{"tier": {"type": "hour"}, "input": 3, "output": 4}]}},
	"toolless": {"limit": {"context": 1000}, "cost": {"input": 1, "output": 2}}}}`

func TestRefresh(t *testing.T) {
	var providers []string
	for _, source := range catalog.Sources() {
		providers = append(providers, fmt.Sprintf("%q: %s", source.ID, models))
	}
	api := "{" + strings.Join(providers, ",") + `, "other": 1}`
	dir := t.TempDir()
	for name, content := range map[string]string{
		"api.json": api, "partial.json": "{" + providers[0] + "}", "changed.json": strings.ReplaceAll(api, `"cost"`, `"prices"`), "cut.json": api[:100],
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(content), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	server := httptest.NewServer(http.FileServer(http.Dir(dir)))
	defer server.Close()

	const want = "\nxai\todd\t9\t0\t0\tfalse\n" +
		"xai\ttiered\t1000\t800\t200\ttrue\t1/2/0.1/0\t100\t3/4/0/0\t500\t5/6/0/0\n" +
		"xai\tunpriced\t1000\t0\t0\tfalse\nzai"
	for _, base := range []string{dir, server.URL} {
		out := filepath.Join(t.TempDir(), "models.tsv")
		if err := refresh(base+"/api.json", out); err != nil {
			t.Fatal(err)
		}
		for _, name := range []string{"partial.json", "changed.json", "cut.json", "absent.json"} {
			if refresh(base+"/"+name, out) == nil {
				t.Errorf("%s was accepted", name)
			}
		}
		if got, err := os.ReadFile(out); err != nil || !strings.Contains(string(got), want) {
			t.Errorf("the table is %s (%v)", got, err)
		}
	}
}
