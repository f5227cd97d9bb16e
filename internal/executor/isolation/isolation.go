// Package isolation chooses the executor that confines commands on this machine.
// It returns none that has not passed [executor.SelfTest] here.
package isolation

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
