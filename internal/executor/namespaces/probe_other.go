//go:build !linux

package namespaces

import (
	"context"
	"fmt"
	"runtime"
)

// Probe returns an error, because the launchers need Linux.
func Probe(context.Context, string) (string, error) {
	return "", fmt.Errorf("the sandbox needs Linux, and this is %s. Run Paddock in a Linux virtual machine or WSL 2, or set sandbox.unconfined to approve each command and run it outside the rules", runtime.GOOS)
}
