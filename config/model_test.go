package config

import (
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

func TestEachModelHasItsOwnHeaders(t *testing.T) {
	seen := make(chan string, 1)
	server := providertest.Start(t, providertest.Config{API: providertest.Chat, Intercept: func(_ int, w http.ResponseWriter, r *http.Request) bool {
		seen <- r.Header.Get("X-Gate")
		http.Error(w, "refused "+r.Header.Get("X-Gate"), http.StatusForbidden)
		return true
	}})
	file := load(t, write(t, fmt.Sprintf(`model:
  name: ollama:a
  base_url: %[1]s
  headers:
    X-Gate: Bearer ${GATE}
  fallback: [{name: "ollama:b", base_url: %[1]q}]
`, server.URL)))
	t.Setenv("GATE", "")
	if _, err := file.Models(""); err == nil || !strings.Contains(err.Error(), "X-Gate needs a value: set GATE") {
		t.Errorf("got %v", err)
	}
	build(t, file, Options{Keyless: true})

	t.Setenv("GATE", "secret-value")
	for override, want := range map[string][]string{"": {"Bearer secret-value", ""}, "ollama:c": {"Bearer secret-value"}} {
		cfg := build(t, file, Options{Model: override})
		var got []string
		for _, model := range append([]llm.Model{cfg.Model}, cfg.Fallback...) {
			_, err := model.Generate(t.Context(), &llm.Request{}, func(llm.Delta) {})
			if got = append(got, <-seen); err == nil || strings.Contains(err.Error(), "secret-value") {
				t.Errorf("got %v", err)
			}
		}
		same(t, override, got, want)
	}
}

func TestAFallbackScriptIsProtected(t *testing.T) {
	name := write(t, "model: {name: 'ollama:a', fallback: ['script:b.yaml']}\nsubagents: [{name: s, description: d, model: {name: 'ollama:a', fallback: ['script:c.yaml']}}]")
	protected := build(t, load(t, name), Options{Keyless: true, Model: "ollama:z"}).ProtectedPaths
	for _, script := range []string{"b.yaml", "c.yaml"} {
		if !slices.Contains(protected, filepath.Join(filepath.Dir(name), script)) {
			t.Errorf("%s is not in %q", script, protected)
		}
	}
}

func TestModelMistakes(t *testing.T) {
	for settings, want := range map[string]string{
		"price: {input: 1}":                                    "model.price: give both",
		"price: 3":                                             "model.price",
		"price: {input: -1, output: 1}":                        "a number (0 or more)",
		"price: {input: NaN, output: 1}":                       "a number (0 or more)",
		"headers: {'a b': c}":                                  "model.headers: a header's name",
		"fallback: 'ollama:b'":                                 "a list",
		"fallback: [gpt]":                                      "model.fallback[0]",
		"fallback: [{name: 'ollama:b', fallback: []}]":         "no fallback of its own",
		"fallback: [" + strings.Repeat("'ollama:b',", 9) + "]": "at most 8",
	} {
		if _, err := Load(write(t, "model: {name: 'ollama:a', "+settings+"}")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", settings, err, want)
		}
	}
}
