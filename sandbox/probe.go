package sandbox

import (
	"context"
	"errors"
)

// Probe starts a trial sandbox and describes what is in force. An error says
// why commands cannot run here, and how to mend that.
func Probe(ctx context.Context, cfg Config) (description string, err error) {
	return "", errors.New("this build has no launcher")
}
