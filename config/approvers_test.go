package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestBadApproversAreRefusedWithTheirPlace(t *testing.T) {
	for rule, want := range map[string]string{
		"approvers: {users: [a]}":                               "set mode: interrupt",
		"mode: deny, approvers: {users: [a]}":                   "set mode: interrupt",
		"mode: interrupt, approvers: {}":                        "at least one user or group",
		"mode: interrupt, approvers: null":                      "value is missing",
		"mode: interrupt, approvers: {users: ['']}":             "not a name",
		"mode: interrupt, approvers: {users: [a, a], count: 2}": "only 1 can approve",
		"mode: interrupt, approvers: {users: [a], count: 0}":    "at least one person",
		"mode: interrupt, approvers: {users: [a], expires: 0s}": "expires",
	} {
		path := filepath.Join(t.TempDir(), "paddock.yaml")
		if err := os.WriteFile(path, []byte("model: anthropic:claude-sonnet-4-5\npermissions: [{operations: [write], paths: [/a], "+rule+"}]\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := Load(path); err == nil || !strings.Contains(err.Error(), want) || !strings.Contains(err.Error(), "approvers") {
			t.Errorf("%s gave %v, want %q", rule, err, want)
		}
	}
}
