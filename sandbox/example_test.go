package sandbox_test

import (
	"context"
	"fmt"

	"github.com/paddock/paddock/sandbox"
)

// Probe describes how commands would be isolated on this machine. Without
// Unconfined it names the launcher, or says why there is none.
func ExampleProbe() {
	description, err := sandbox.Probe(context.Background(), sandbox.Config{Unconfined: true})
	if err != nil {
		fmt.Println("no execute tool:", err)
		return
	}
	fmt.Println(description)
	// Output: unconfined: commands run on the host, the rules do not apply to them, and each waits for approval
}
