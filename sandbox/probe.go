package sandbox

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/executor/namespaces"
)

// Probe starts a trial sandbox and describes what is in force. An error says
// why commands cannot run here, and how to mend that.
func Probe(ctx context.Context, cfg Config) (description string, err error) {
	if cfg.Unconfined {
		return "unconfined: commands run on the host, the rules do not bind them, and each waits for approval", nil
	}
	if description, err = namespaces.Probe(ctx, cfg.Launcher); err != nil {
		return "", err
	}
	if len(cfg.Network) == 0 {
		return description + ", no network", nil
	}
	return fmt.Sprintf("%s, network only to %v", description, cfg.Network), nil
}
