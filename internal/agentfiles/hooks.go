package agentfiles

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"
)

// A Hook is an entry of Paddock's hooks.
type Hook struct {
	On      string
	Tools   []string // nil for all
	Command string
	Timeout time.Duration
}

// BeforeTool is the event of the hooks that can refuse a call.
const BeforeTool = "before_tool"

var hookEvents = map[string]string{"PreToolUse": BeforeTool, "PostToolUse": "after_tool", "Stop": "turn_end"}

// refusingEvents are the events at which a hook can keep something from happening.
var refusingEvents = []string{"PreToolUse", "PermissionRequest", "UserPromptSubmit", "Stop", "SubagentStop"}

type claudeHook struct {
	Type, Command, If string
	Args              []string
	Timeout           float64 // in seconds
	Async             bool
}

func (t *translator) hooks(raw json.RawMessage) {
	var events object
	if err := decode(raw, &events); err != nil {
		t.note(true, "hooks", "they "+err.Error())
	}
	for _, event := range slices.Sorted(maps.Keys(events)) {
		var groups []struct {
			Matcher string
			Hooks   []claudeHook
		}
		refuses := slices.ContainsFunc(refusingEvents, func(name string) bool { return strings.EqualFold(name, event) })
		switch err := decode(events[event], &groups); {
		case err != nil:
			t.note(refuses, event+" hooks", err.Error())
		case hookEvents[event] == "" && len(groups) > 0:
			t.note(refuses, event+" hooks", "only PreToolUse, PostToolUse and Stop have equivalents")
		default:
			for _, group := range groups {
				if group.Hooks == nil {
					t.note(refuses, event+" hook", "it has no list of hooks")
				}
				for _, hook := range group.Hooks {
					if err := t.hook(hookEvents[event], group.Matcher, hook); err != nil {
						t.note(refuses && !hook.Async && !errors.Is(err, errNoTool), strings.TrimSpace(event+" hook "+hook.Command), err.Error())
					}
				}
			}
		}
	}
}

var errNoTool = errors.New("its matcher names no tool that the agent has")

func (t *translator) hook(on, matcher string, from claudeHook) (err error) {
	switch {
	case !strings.EqualFold(strings.TrimSpace(from.Type), "command") && from.Type != "":
		return fmt.Errorf("it is of the type %s, and only commands can be hooks", from.Type)
	case strings.TrimSpace(from.Command) == "":
		return errors.New("it has no command")
	case from.If != "":
		return errors.New("a hook cannot have an if: test the call in its command")
	case from.Args != nil:
		return errors.New("a hook is one command line, with no args")
	case from.Async && on == BeforeTool:
		return errors.New("it is async, and here every call would wait for it and fail with it")
	case len(t.Hooks) == maxRules:
		return fmt.Errorf("a file has at most %d hooks", maxRules)
	}
	hook := Hook{On: on, Command: from.Command, Timeout: time.Duration(min(max(from.Timeout, 0), 86_400) * float64(time.Second))}
	if on != "turn_end" {
		if hook.Tools, err = t.matched(strings.TrimSpace(matcher)); err != nil {
			return err
		}
	}
	// A hook that keeps a file from being replaced must keep it from being deleted.
	if on == BeforeTool && (slices.Contains(hook.Tools, "write_file") || slices.Contains(hook.Tools, "edit_file")) {
		hook.Tools = append(hook.Tools, "delete")
	}
	t.Hooks = append(t.Hooks, hook)
	return nil
}

// matched returns the tools that a matcher names. It is a list of names, or else a regular expression.
func (t *translator) matched(matcher string) (tools []string, err error) {
	if matcher == "" || matcher == "*" || matcher == ".*" {
		return nil, nil
	}
	choices := strings.FieldsFunc(matcher, func(r rune) bool { return r == '|' || r == ',' || r == ' ' })
	matches := func(name string) bool { return slices.Contains(choices, name) }
	if safeName(matcher, "|, ") != matcher {
		expression, err := regexp.Compile(matcher)
		if err != nil {
			return nil, fmt.Errorf("its matcher cannot be read: %w", err)
		}
		matches = expression.MatchString
	}
	for _, name := range slices.Sorted(maps.Keys(claudeTools)) {
		if matches(name) && name != "NotebookRead" {
			add(&tools, claudeTools[name][0])
		}
	}
	for _, choice := range choices {
		if !strings.Contains(choice, "mcp_") {
			continue
		}
		glob := strings.NewReplacer(".*", "*", ".+", "*").Replace(strings.Trim(choice, "^$()"))
		if !strings.HasPrefix(glob, mcpPrefix) || safeName(glob, "*") != glob || strings.Contains(matcher, "__(") {
			return nil, errors.New("its matcher for MCP tools is more than names and .*")
		}
		add(&tools, mcpTools(glob, t.Servers)...)
	}
	if tools == nil {
		return nil, errNoTool
	}
	return tools, nil
}
