// Package shell is the execute tool.
package shell

import (
	"errors"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

// ErrUnavailable means that the sandbox cannot start on this machine.
var ErrUnavailable = errors.New("the sandbox is unavailable")

// New returns the execute tool, which is a call.Screener. An error that wraps
// [ErrUnavailable] means that the tool is not offered; any other is a fault in cfg.
func New(cfg sandbox.Config, g *gate.Gate) (tool.Tool, error) {
	return nil, ErrUnavailable
}
