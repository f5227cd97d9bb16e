package config

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/sandbox"
)

func buildNetwork(t *testing.T, entry string) (paddock.Config, error) {
	name := filepath.Join(t.TempDir(), "paddock.yaml")
	if err := os.WriteFile(name, []byte("model: openai:a\nsandbox:\n  ask_hosts: true\n  network:\n    - a.example.com\n    - "+entry), 0o644); err != nil {
		t.Fatal(err)
	}
	f, err := Load(name)
	if err != nil {
		return paddock.Config{}, err
	}
	cfg, _, err := f.Build(t.Context(), Options{Keyless: true})
	return cfg, err
}

func TestAMappingInTheNetworkIsARoute(t *testing.T) {
	t.Setenv("API_TOKEN", "0123456789abcdef")
	cfg, err := buildNetwork(t, `{host: b.example.com, methods: [GET], paths: [/repos/**], headers: {Authorization: "Bearer ${API_TOKEN}"}}`)
	if err != nil {
		t.Fatal(err)
	}
	want := &sandbox.Config{AskHosts: true, Network: []string{"a.example.com"}, Routes: []sandbox.Route{
		{Host: "b.example.com", Methods: []string{"GET"}, Paths: []string{"/repos/**"}, Headers: map[string]string{"Authorization": "Bearer 0123456789abcdef"}},
	}}
	if !reflect.DeepEqual(cfg.Sandbox, want) {
		t.Errorf("got %+v", cfg.Sandbox)
	}
	if cfg.Secrets["API_TOKEN"] != "0123456789abcdef" {
		t.Errorf("the masked values are %q", cfg.Secrets)
	}
}

func TestMistakesInARoute(t *testing.T) {
	t.Setenv("EMPTY", "")
	t.Setenv("TWO_LINES", "private\nvalue")
	for entry, want := range map[string]string{
		`{methods: [GET]}`:                             "needs a host",
		`{host: "*.b.test", headers: {A: b}}`:          "name one host",
		`{host: b.test, headers: {A: "${EMPTY}"}}`:     "set EMPTY",
		`{host: b.test, headers: {A: "${TWO_LINES}"}}`: "one line",
		`{host: b.test, methods: []}`:                  "empty list",
		`{host: b.test, paths: null}`:                  "list is missing",
		`{host: b.test, path: [/a]}`:                   "paths",
	} {
		_, err := buildNetwork(t, entry)
		if err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), ":6") || strings.Contains(err.Error(), "private\n") {
			t.Errorf("%s: got %v, want %s on line 6", entry, err, want)
		}
	}
}

func TestRoutesAndAskingStayUnderTheCeilings(t *testing.T) {
	m := newMachine(t)
	m.write(systemFile, "allow: {hosts: [a.example.com]}")
	_, err := m.load("sandbox: {network: [a.example.com, {host: b.example.com}]}")
	m.wants("a route", err, "sandbox.network[1]: b.example.com is not in allow.hosts")
	for _, text := range []string{"sandbox: {ask_hosts: true}", "sandbox: {network: [{host: a.example.com}]}"} {
		f, err := m.load(text)
		if err != nil {
			t.Fatal(err)
		}
		want := map[string][]string{"allow.hosts in " + m.path(systemFile): {"a.example.com"}}
		if got := f.Sandbox("").AskWithin; !reflect.DeepEqual(got, want) || f.Trusted() {
			t.Errorf("%s: the limits are %q, and trusted is %v", text, got, f.Trusted())
		}
	}
}
