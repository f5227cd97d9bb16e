package sandbox

import (
	"context"

	"github.com/paddock/paddock/internal/executor/isolation"
)

// Probe starts a test sandbox and describes the isolation that it provides. If
// commands cannot run on this machine, the error says why and how to fix it.
func Probe(ctx context.Context, cfg Config) (description string, err error) {
	if cfg.Unconfined {
		return "unconfined: commands run on the host, the rules do not apply to them, and each waits for approval", nil
	}
	found, err := isolation.Probe(ctx, isolation.Options{Tier: cfg.Isolation, Launcher: cfg.Launcher, Image: cfg.Image, Runtime: cfg.Runtime})
	if err != nil {
		return "", err
	}
	return found.Summary(cfg.Hosts(), cfg.AskHosts), nil
}
