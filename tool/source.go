package tool

import "context"

// A Source offers tools that can change while an agent runs, as an MCP server's can.
// It must be safe for concurrent use.
type Source interface {
	// Tools returns the tools that the source had at first.
	Tools() []Tool
	// CurrentTools returns those that it has now. It is called before every step,
	// so it should be quick if nothing has changed. With an error, which becomes
	// a warning, it must still return the tools to offer.
	CurrentTools(ctx context.Context) ([]Tool, error)
}
