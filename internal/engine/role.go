package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/llm"
)

// A role is the model, prompt, tools and rules of the main agent or of one
// subagent.
type role struct {
	subagent string        // empty for the main agent
	models   []*boundModel // the first choice, and then the fallback models
	ownModel bool          // it is a subagent that names its own model
	prompt   prompt.Input
	steps    int
	// stepsAdvice says what to do at the limit on steps, if that is not limits.steps.
	stepsAdvice string

	tools      toolset
	specs      []llm.ToolSpec
	toolTokens int
	sources    toolSources
	// hasToolMiddleware reports whether middleware wraps tool calls. If so,
	// approval is requested in advance, so that middleware sees each call only
	// once.
	hasToolMiddleware bool

	// rules are a subagent's own rules, which narrow the agent's. They may be nil.
	rules *rules.Set
	// reviews holds the agent's interrupt_on, each layer's, then the subagent's.
	reviews []map[string]Review
}

// buildRoles builds the roles of the main agent and its subagents.
func (a *Agent) buildRoles(cfg Config) error {
	if i := slices.Index(cfg.ToolSources, nil); i >= 0 {
		return fmt.Errorf("tool source %d is nil", i+1)
	}
	shared, err := a.sharedTools(cfg)
	if err != nil {
		return err
	}
	known := append(shared.names(), tools.Builtin...)

	var kinds []builtin.Subagent
	a.subagents = map[string]*role{}
	for _, subagent := range declaredSubagents(cfg) {
		if a.subagents[subagent.Name] != nil {
			return fmt.Errorf("two subagents are named %q: rename one", subagent.Name)
		}
		r, err := a.subagentRole(cfg, subagent, shared)
		if err != nil {
			return fmt.Errorf("subagent %q: %w", subagent.Name, err)
		}
		a.subagents[subagent.Name], known = r, append(known, r.prompt.Tools...)
		kinds = append(kinds, builtin.Subagent{Name: subagent.Name, Description: subagent.Description})
	}

	set := maps.Clone(shared)
	if len(kinds) > 0 && set[tools.Task] == nil {
		err = set.add(taskTool, cfg.Middleware, builtin.Task(kinds, runSubagent))
	}
	err = errors.Join(err, set.addBackgroundTools(cfg, kinds))
	if cfg.OutputSchema != nil {
		err = errors.Join(err, set.addOutput(cfg.OutputSchema, cfg.Middleware))
	}
	if err := errors.Join(err, set.pairJobTools(cfg.Middleware), checkReviews(cfg.InterruptOn, append(known, set.names()...))); err != nil {
		return err
	}
	if a.main, err = a.newRole(cfg, cfg.Model, cfg.Fallback, set); err != nil {
		return err
	}
	a.main.prompt.Instructions, a.main.prompt.Skills = cfg.SystemPrompt, a.info.Skills
	a.main.reviews = convert(a.main.reviews, withDelegatingTools)
	a.grader, err = a.newGrader(cfg, shared)
	return err
}

func (a *Agent) newRole(cfg Config, model llm.Model, fallback []llm.Model, set toolset) (*role, error) {
	models, err := a.bindModels(model, fallback, cfg.Middleware)
	if err != nil {
		return nil, err
	}
	r := &role{
		models: models, steps: a.limits.Steps, sources: newToolSources(cfg, set),
		reviews: sharedReviews(cfg),
		prompt: prompt.Input{
			Base: cfg.BasePrompt, Mounts: a.info.Mounts, Rules: a.info.Permissions, Layers: gateLayers(cfg.Layers), Memory: a.info.Memory,
		},
	}
	r.hasToolMiddleware = slices.ContainsFunc(cfg.Middleware, func(m Middleware) bool { return m.Tool != nil })
	r.setTools(set)
	return r, nil
}

func (r *role) setTools(set toolset) {
	r.tools, r.prompt.Tools, r.specs = set, set.names(), nil
	for _, name := range r.prompt.Tools {
		spec := set[name].spec
		r.specs = append(r.specs, llm.ToolSpec{Name: name, Description: spec.Description, Schema: spec.Schema})
	}
	r.toolTokens = window.ToolTokens(r.specs)
}

func (a *Agent) subagentRole(cfg Config, subagent Subagent, shared toolset) (*role, error) {
	switch {
	case !isName(subagent.Name):
		return nil, errors.New("the name is not valid: " + nameRule)
	case subagent.Description == "":
		return nil, errors.New("it has no description: say what the agent should use it for")
	case subagent.Steps < 0:
		return nil, errors.New("its step limit is negative")
	}
	set := maps.Clone(shared)
	if err := set.add(externalTool, cfg.Middleware, subagent.Tools...); err != nil {
		return nil, err
	}
	known := append(set.names(), tools.Builtin...)
	if err := checkReviews(subagent.InterruptOn, known); err != nil {
		return nil, err
	}
	if subagent.OnlyTools != nil {
		for _, name := range subagent.OnlyTools {
			if !slices.Contains(known, name) {
				return nil, unknownName("tool", name, set.names())
			}
		}
		maps.DeleteFunc(set, func(name string, _ *boundTool) bool { return !slices.Contains(subagent.OnlyTools, name) })
	}
	if err := set.pairJobTools(cfg.Middleware); err != nil {
		return nil, err
	}
	if subagent.OutputSchema != nil {
		if err := set.addOutput(subagent.OutputSchema, cfg.Middleware); err != nil {
			return nil, err
		}
	}

	model, fallback := subagent.Model, subagent.Fallback
	if model == nil {
		model, fallback = cfg.Model, slices.Concat(fallback, cfg.Fallback)
	}
	r, err := a.newRole(cfg, model, fallback, set)
	if err != nil {
		return nil, err
	}
	r.ownModel = subagent.Model != nil
	if r.subagent = subagent.Name; subagent.Steps != 0 {
		r.steps, r.stepsAdvice = subagent.Steps, "raise the subagent's own limit on steps"
	}
	r.sources.only = slices.Clone(subagent.OnlyTools)
	r.reviews = append(r.reviews, subagent.InterruptOn)
	r.prompt.Instructions, r.prompt.Skills = subagentPrompt(subagent), slices.Clone(subagent.Skills)
	if len(subagent.Permissions) == 0 {
		return r, nil
	}
	r.prompt.OwnRules = slices.Clone(subagent.Permissions)
	r.rules, err = rules.Compile(subagent.Permissions, rules.Options{
		Label: "subagent " + subagent.Name, Readable: slices.Concat(cfg.Memory, subagent.Skills),
	})
	return r, err
}

func checkReviews(reviews map[string]Review, known []string) error {
	slices.Sort(known)
	for _, name := range slices.Sorted(maps.Keys(reviews)) {
		if !slices.Contains(known, name) {
			return fmt.Errorf("interrupt_on: %w", unknownName("tool", name, slices.Compact(known)))
		}
		for _, decision := range reviews[name].Decisions {
			if !slices.Contains(allDecisions, decision) {
				return fmt.Errorf("interrupt_on %s: the decision %q is not one of %q", name, decision, allDecisions)
			}
		}
	}
	return nil
}
