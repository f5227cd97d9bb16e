//go:build unix && !linux && !darwin

package isolation

import "github.com/paddock/paddock/internal/executor/plan"

func nativeCandidates(Options, *plan.Host) []candidate { return nil }
