package main

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func TestAnAuditLineNamesTheTierAndTheHost(t *testing.T) {
	for want, record := range map[string]audit.Record{
		"execute ls  sandbox landlock": {Event: audit.Call, Args: []byte(`{"command":"ls"}`), Sandbox: "landlock"},
		"execute a.test:443  ":         {Event: audit.Connect, Args: []byte(`{"address":"a.test:443"}`)},
		"execute PUT a.test:443/x  ":   {Event: audit.Connect, Args: []byte(`{"address":"a.test:443","method":"PUT","path":"/x"}`)},
	} {
		record.Tool = "execute"
		if got := describeRecord(record, term.StyleOf(new(strings.Builder))); !strings.Contains(got, want) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
