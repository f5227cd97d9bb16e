package engine

import "time"

// A Hook is a command that runs at some moment of a turn. See paddock.Hook.
type Hook struct {
	On      string
	Tools   []string
	Command string
	Timeout time.Duration
}
