// Package isolation chooses the executor that confines commands on this machine.
// It returns none that has not passed [executor.SelfTest] here.
package isolation

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/paddock/paddock/internal/executor"
)

// The tiers, as sandbox.isolation names them.
const (
	Auto       = "auto"
	Namespaces = "namespaces"
	Landlock   = "landlock"
	Seatbelt   = "seatbelt"
	Container  = "container"
)

// Tiers lists the values of [Options.Tier].
var Tiers = []string{Auto, Namespaces, Landlock, Seatbelt, Container}

// Options narrow the choice.
type Options struct {
	// Tier is one of [Tiers]. Empty means [Auto].
	Tier string
	// Launcher is "namespaces", "bubblewrap", or empty for either.
	Launcher string
	// Image and Runtime are the container's image, and the command that runs it.
	Image   string
	Runtime []string
}

func (o Options) tier() string {
	if o.Launcher != "" {
		return Namespaces
	}
	return cmp.Or(o.Tier, Auto)
}

// A Report describes the executor that works on this machine.
type Report struct {
	executor.Description
	// PassedOver says why the tiers before this one do not work, and how to fix that.
	// It is empty if there are none.
	PassedOver string
}

// Summary names the tier, its means and the hosts that commands may reach, on one line.
func (r Report) Summary(network []string, askHosts bool) string {
	summary := r.Means
	if !strings.HasPrefix(strings.ToLower(summary), r.Tier) {
		summary = r.Tier + ": " + summary
	}
	if len(network) == 0 {
		summary += ", no network"
	} else {
		summary += fmt.Sprintf(", network only to %v", network)
	}
	if askHosts {
		summary += " unless you approve a host"
	}
	return summary
}
