//go:build !unix

package isolation

import (
	"context"
	"fmt"
	"runtime"
)

// Probe returns an error, because mirrors need a Unix system.
func Probe(context.Context, Options) (Report, error) {
	return Report{}, fmt.Errorf("the sandbox needs Linux or macOS, and this is %s. Run Paddock in WSL 2, or set sandbox.unconfined to approve each command and run it outside the rules", runtime.GOOS)
}
