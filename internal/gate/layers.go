package gate

import (
	"fmt"
	"iter"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// A Layer is a list of rules from outside the project. It is judged by itself, and
// the stricter verdict wins.
type Layer struct {
	Name  string // for verdicts
	Rules []policy.Rule
}

// addLayers compiles the layers. The project chooses its mounts, memory and skills,
// so none of those may loosen a layer.
func (g *Gate) addLayers(layers []Layer) error {
	for _, layer := range layers {
		if len(layer.Rules) == 0 {
			continue
		}
		set, err := rules.Compile(layer.Rules, rules.Options{Label: layer.Name, Outer: true})
		if err != nil {
			return fmt.Errorf("%s: %w", layer.Name, err)
		}
		g.layers = append(g.layers, set)
		for _, m := range g.mounts {
			if !m.onDisk() {
				continue
			}
			if onHost := set.OnHost(m.Path, toSlashPath(m.HostDir), m.ignoresCase); onHost != nil {
				m.hostRules = append(m.hostRules, onHost)
			}
		}
	}
	return nil
}

// rulesOn yields every list of rules that applies to a mount's paths. Each has a
// deciding rule of its own.
func (w *Workspace) rulesOn(m *mount) iter.Seq[*rules.Set] {
	return func(yield func(*rules.Set) bool) {
		for _, set := range w.rules {
			if !yield(m.rulesFor(set)) {
				return
			}
		}
		for _, set := range m.hostRules {
			if !yield(set) {
				return
			}
		}
	}
}
