package engine

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/tool"
)

// toolSources holds what a role needs to follow the changes of its tool sources.
type toolSources struct {
	sources    []tool.Source
	middleware []Middleware
	only       []string // a subagent's OnlyTools
	// configured is the role's tools before any change.
	configured toolset
	// listed holds each source's tools as they were when the role's were built.
	listed [][]tool.Tool
}

func newToolSources(cfg Config, configured toolset) toolSources {
	listed := convert(cfg.ToolSources, tool.Source.Tools)
	return toolSources{sources: slices.Clone(cfg.ToolSources), middleware: cfg.Middleware, configured: configured, listed: listed}
}

// refreshTools applies the changes of the tool sources. No call of the worker may be running.
func (w *worker) refreshTools(ctx context.Context) {
	changed := false
	current := make([][]tool.Tool, len(w.sources.sources))
	for i, source := range w.sources.sources {
		var err error
		if current[i], err = source.CurrentTools(ctx); err != nil && ctx.Err() == nil {
			w.warn(fmt.Sprintf("The list of tools may be out of date: %v", err))
		}
		changed = changed || !slices.EqualFunc(current[i], w.sources.listed[i], func(a, b tool.Tool) bool { return sameSpec(a.Spec(), b.Spec()) })
	}
	if changed {
		own := *w.role // the original is shared with other workers
		own.sources.listed = current
		own.setTools(own.sources.toolset(w.warn))
		w.role = &own
		w.maskSpecs()
	}
}

// toolset returns the configured tools with the sources' changes. A source can change
// only its own tools, so it can neither replace another nor bring back one that was left out.
func (s toolSources) toolset(warn func(string)) toolset {
	set := maps.Clone(s.configured)
	owners, leftOut := map[string]int{}, map[string]bool{}
	for i, source := range s.sources {
		for _, t := range source.Tools() {
			if spec := t.Spec(); set[spec.Name] != nil && sameSpec(set[spec.Name].spec, spec) {
				owners[spec.Name] = i
				delete(set, spec.Name)
			} else {
				leftOut[spec.Name] = true
			}
		}
	}
	for i, listed := range s.listed {
		for _, t := range listed {
			name := t.Spec().Name
			switch owner, owned := owners[name]; {
			case leftOut[name] && !owned || s.only != nil && !slices.Contains(s.only, name):
			case set[name] != nil || owned && owner != i || !owned && (name == tools.FinalAnswer || slices.Contains(tools.Builtin, name)):
				warn(fmt.Sprintf("The new tool %q is not offered, because another has its name.", name))
			default:
				if err := set.add(externalTool, s.middleware, t); err != nil {
					warn(fmt.Sprintf("A new tool is not offered: %v", err))
				}
			}
		}
	}
	return set
}

func sameSpec(a, b tool.Spec) bool {
	return a.Name == b.Name && a.Description == b.Description && a.ReadOnly == b.ReadOnly && bytes.Equal(a.Schema, b.Schema)
}
