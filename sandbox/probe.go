package sandbox

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/executor/namespaces"
)

// Probe starts a test sandbox and describes the isolation that it provides. If
// commands cannot run on this machine, the error says why and how to fix it.
func Probe(ctx context.Context, cfg Config) (description string, err error) {
	if cfg.Unconfined {
		return "unconfined: commands run on the host, the rules do not apply to them, and each waits for approval", nil
	}
	if description, err = namespaces.Probe(ctx, cfg.Launcher); err != nil {
		return "", err
	}
	if len(cfg.Network) == 0 {
		return description + ", no network", nil
	}
	return fmt.Sprintf("%s, network only to %v", description, cfg.Network), nil
}
