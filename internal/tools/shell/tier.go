package shell

import "github.com/paddock/paddock/internal/executor"

// Tier returns how commands are confined: a value of sandbox.isolation, or "unconfined".
func (e *Execute) Tier() string {
	if confined, ok := e.runner.(interface{ describe() executor.Description }); ok {
		return confined.describe().Tier
	}
	return "unconfined"
}
