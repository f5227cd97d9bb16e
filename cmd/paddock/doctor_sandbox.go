package main

import (
	"context"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/executor/isolation"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/sandbox"
)

// checkSandbox names the tier that works here, what it does not guarantee, and
// how to get a stronger one.
func (d *doctor) checkSandbox(ctx context.Context) {
	var cfg sandbox.Config
	enabled := false
	if d.file != nil {
		if configured := d.file.Sandbox(""); configured != nil {
			cfg, enabled = *configured, true
		}
	}
	if cfg.Unconfined {
		description, _ := sandbox.Probe(ctx, cfg) // this starts nothing
		d.print("warn", "sandbox", description)
		return
	}
	found, err := isolation.Probe(ctx, shell.IsolationOptions(cfg))
	d.tier = found.Description
	switch {
	case d.file == nil && err != nil:
		d.print("warn", "sandbox", "its settings could not be read, and the default would not work here: "+err.Error())
	case d.file == nil:
		d.print("warn", "sandbox", "its settings could not be read; the default would work here: "+found.Summary(nil, false))
	case !enabled && err != nil:
		d.print("warn", "sandbox", "not enabled, and it would not work here: "+err.Error())
	case !enabled:
		d.print("ok", "sandbox", "not enabled; it would work here: "+found.Summary(nil, false))
	default:
		d.report("sandbox", describeSandbox(found, cfg), err)
	}
}

func describeSandbox(found isolation.Report, cfg sandbox.Config) string {
	var text strings.Builder
	text.WriteString(found.Summary(cfg.Hosts(), cfg.AskHosts))
	for _, gap := range found.Gaps {
		fmt.Fprintf(&text, "\n- %s", gap)
	}
	if found.PassedOver != "" {
		fmt.Fprintf(&text, "\nA stronger tier does not work here. %s", found.PassedOver)
	}
	return text.String()
}
