//go:build !unix

package shell

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/sandbox"
)

func newConfined(cfg sandbox.Config, _ egress.Hosts, _ *gate.Gate) (runner, error) {
	_, err := sandbox.Probe(context.Background(), cfg)
	return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
}
