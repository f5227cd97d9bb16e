package engine

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/internal/tools/web"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

// toolKind says how a run treats a tool's calls.
type toolKind int

const (
	// An externalTool may have side effects, so each call runs at most once. Its
	// writes are checked afterwards, and may be held for approval.
	externalTool toolKind = iota
	// A fileTool only reads files and stages writes, so it can be tried to find out
	// whether it needs approval.
	fileTool
	// A threadTool changes nothing but the thread's log.
	threadTool
	// The taskTool runs a subagent, and resumes it after a pause.
	taskTool
)

// A boundTool is a tool with one agent's middleware applied.
type boundTool struct {
	tool.Tool
	spec tool.Spec
	kind toolKind
	// wrapped calls the tool through the middleware.
	wrapped ToolFunc
}

func (t *boundTool) direct(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
	return t.Call(ctx, call.Args)
}

// unwrap returns the tool itself, or nil if t is nil.
func (t *boundTool) unwrap() tool.Tool {
	if t == nil {
		return nil
	}
	return t.Tool
}

// A toolset holds tools by name.
type toolset map[string]*boundTool

// sharedTools returns the tools that the agent and its subagents all start from.
func (a *Agent) sharedTools(cfg Config) (toolset, error) {
	for _, name := range cfg.DisableTools {
		if !slices.Contains(tools.Builtin, name) {
			return nil, fmt.Errorf("disabled tools: %w", unknownName("built-in tool", name, tools.Builtin))
		}
	}
	set := toolset{}
	err := errors.Join(
		set.add(fileTool, cfg.Middleware, builtin.FileTools()...),
		set.add(threadTool, cfg.Middleware, builtin.WriteTodos(writeTodos)),
	)
	if cfg.AskUser {
		err = errors.Join(err, set.add(threadTool, cfg.Middleware, builtin.AskUser{}))
	}
	if cfg.Sandbox != nil && (len(cfg.Hooks) > 0 || !slices.Contains(cfg.DisableTools, tools.Execute)) {
		switch execute, shellErr := shell.New(*cfg.Sandbox, a.gate); {
		case errors.Is(shellErr, shell.ErrUnavailable):
			a.info.Warnings = append(a.info.Warnings, "execute is not offered: "+shellErr.Error())
		case shellErr != nil:
			return nil, shellErr
		default:
			a.shell = execute
			a.info.Warnings = append(a.info.Warnings, execute.Warnings()...)
			err = errors.Join(err, set.add(externalTool, cfg.Middleware, execute))
			if job := execute.JobTool(); job != nil {
				err = errors.Join(err, set.add(externalTool, cfg.Middleware, job))
			}
		}
	}
	if web.Offered(cfg.Sandbox) {
		fetch, fetchErr := web.New(*cfg.Sandbox)
		if fetchErr != nil {
			return nil, fetchErr
		}
		err = errors.Join(err, set.add(externalTool, cfg.Middleware, fetch))
	}
	for _, name := range cfg.DisableTools {
		delete(set, name)
	}
	return set, errors.Join(err, set.add(externalTool, cfg.Middleware, cfg.Tools...))
}

// add validates tools and adds them to the set, replacing any of the same name.
func (set toolset) add(kind toolKind, middleware []Middleware, tools ...tool.Tool) error {
	added := map[string]bool{}
	for i, t := range tools {
		if t == nil {
			return fmt.Errorf("tool %d is nil", i+1)
		}
		bound := &boundTool{Tool: t, spec: t.Spec(), kind: kind}
		name := bound.spec.Name
		if broken, ok := t.(interface{ Err() error }); ok && broken.Err() != nil {
			return fmt.Errorf("tool %q: %w", name, broken.Err())
		}
		switch {
		case !isName(name):
			return fmt.Errorf("the tool name %q is not one that providers accept: %s", name, nameRule)
		case added[name]:
			return fmt.Errorf("two tools are named %q: rename one", name)
		case !IsJSONObject(bound.spec.Schema):
			return fmt.Errorf(`tool %q has no JSON Schema: for no arguments use {"type": "object"}`, name)
		}
		bound.wrapped = bound.direct
		if slices.ContainsFunc(middleware, func(m Middleware) bool { return m.Tool != nil }) {
			bound.wrapped = bound.innermost
		}
		for _, m := range slices.Backward(middleware) {
			if m.Tool != nil {
				bound.wrapped = m.Tool(bound.wrapped)
			}
		}
		set[name], added[name] = bound, true
	}
	return nil
}

// pairJobTools removes the built-in job tool from a set that lacks the built-in
// execute, and takes background jobs from execute in a set that lacks job.
func (set toolset) pairJobTools(middleware []Middleware) error {
	execute, hasExecute := set[tools.Execute].unwrap().(*shell.Execute)
	switch _, hasJob := set[tools.Job].unwrap().(*shell.JobTool); {
	case hasJob && !hasExecute:
		delete(set, tools.Job)
	case hasExecute && !hasJob:
		return set.add(externalTool, middleware, execute.WithoutJobs())
	}
	return nil
}

// names returns the tools' names, sorted so that the prompt is the same on
// every run.
func (set toolset) names() []string { return slices.Sorted(maps.Keys(set)) }

const nameRule = "use 1 to 64 letters, digits, hyphens and underscores"

func isName(name string) bool {
	const alphabet = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return name != "" && len(name) <= 64 && strings.Trim(name, alphabet) == ""
}

func unknownName(what, name string, known []string) error {
	if near, ok := suggest.Nearest(name, known); ok {
		return fmt.Errorf("there is no %s named %q: did you mean %q?", what, name, near)
	}
	return fmt.Errorf("there is no %s named %q: choose from %s", what, name, strings.Join(known, ", "))
}
