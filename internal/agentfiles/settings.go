package agentfiles

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/policy"
)

// maxRules limits the rules and the hooks of one file.
const maxRules = 5_000

// A Place says what a settings file's paths and tools refer to. Its host paths have no links.
type Place struct {
	Project string
	Mounts  []Mount
	Servers []string // the names of the project's MCP servers
}

// An Entry is one rule of a settings file. Exactly one of Paths, Tools and Command is set.
type Entry struct {
	Text    string // as the file has it
	Mode    policy.Mode
	Ops     policy.Op
	Paths   []string
	Tools   []string // a star matches any text
	Command string   // the leading words of a command

	// start is the text with which the commands begin, in a rule that asks about some.
	start string
}

// Overlaps reports whether allowing the commands that begin with these words would allow one that e asks about.
func (e Entry) Overlaps(words string) bool {
	return e.Mode == policy.Interrupt && slices.Contains(e.Tools, "execute") && (strings.HasPrefix(words, e.start) || strings.HasPrefix(e.start, words))
}

// Settings are the contents of a settings file.
type Settings struct {
	Entries []Entry
	Hooks   []Hook
	Notes   []Note
}

// ReadSettings reads Claude Code's settings.json, or Codex's config.toml.
func ReadSettings(name string, place Place) (*Settings, error) {
	top, err := readObject(name)
	if err != nil {
		return nil, err
	}
	t := &translator{Place: place}
	if isTOML(name) {
		t.codex(top)
		return &t.Settings, nil
	}
	return &t.Settings, t.claude(top)
}

type translator struct {
	Place
	Settings
	asksCommands bool
}

func (t *translator) note(restriction bool, what, why string) {
	t.Notes = append(t.Notes, Note{what, why, restriction})
}

func (t *translator) claude(top object) error {
	var permissions object
	if err := decode(top["permissions"], &permissions); err != nil {
		return fmt.Errorf("permissions %w", err)
	}
	// The order matters, because an allowed command must not be one that needs approval.
	for _, list := range []struct {
		key  string
		mode policy.Mode
	}{{"deny", policy.Deny}, {"ask", policy.Interrupt}, {"allow", policy.Allow}} {
		var rules []string
		if decode(permissions[list.key], &rules) != nil || len(rules) > maxRules {
			return fmt.Errorf("permissions.%s must be a list of at most %d strings", list.key, maxRules)
		}
		for _, rule := range rules {
			t.rule(Entry{Text: list.key + " " + rule, Mode: list.mode}, rule)
		}
		delete(permissions, list.key)
	}
	var disabled []string
	if err := decode(top["disabledMcpjsonServers"], &disabled); err != nil {
		return fmt.Errorf("disabledMcpjsonServers %w", err)
	}
	for _, server := range disabled {
		t.rule(Entry{Text: "disabledMcpjsonServers " + server, Mode: policy.Deny}, mcpPrefix+server)
	}
	if string(top["disableAllHooks"]) != "true" {
		t.hooks(top["hooks"])
	} else if top["hooks"] != nil {
		t.note(false, "hooks", "disableAllHooks switches them off")
	}

	switch mode := strings.Trim(string(permissions["defaultMode"]), `"`); mode {
	case "", "default":
	case "plan":
		t.note(true, "defaultMode plan", "a mode is chosen for each thread: use --mode plan")
	case "dontAsk":
		t.note(true, "defaultMode dontAsk", "Paddock asks where this mode refuses, and commands run in the sandbox without approval")
	default:
		t.note(false, "defaultMode "+mode, "a mode is chosen for each thread: use --mode accept-edits")
	}
	t.others(permissions, "permissions.", map[string]Note{
		"defaultMode": {}, "disableBypassPermissionsMode": {}, "disableAutoMode": {}, // Paddock has no such modes
		"additionalDirectories": {Why: "they are outside the project: add those that you want under mounts"},
	}, Note{Why: "Paddock does not know this key", Restriction: true})
	t.others(top, "", map[string]Note{
		"$schema": {}, "permissions": {}, "hooks": {}, "disableAllHooks": {}, "disabledMcpjsonServers": {},
		"enableAllProjectMcpServers": {}, "enabledMcpjsonServers": {}, // paddock trust decides
		"env":               {Why: "put the variables that commands need under sandbox.env"},
		"mcpServers":        {Why: "servers are read from .mcp.json"},
		"sandbox":           {Why: "commands run in Paddock's sandbox: put the paths that it denies under permissions", Restriction: true},
		"ignorePatterns":    {Why: "put these paths in a deny rule", Restriction: true},
		"deniedMcpServers":  {Why: "put these servers under disable_tools, as SERVER_*", Restriction: true},
		"allowedMcpServers": {Why: "list these servers under allow.mcp_servers in a managed or personal file", Restriction: true},
	}, noEquivalent)
	return nil
}

var noEquivalent = Note{Why: "Paddock has no such setting, or sets it in its own way"}

// others adds a note for each key that known gives a reason for, and one for all the unknown keys.
func (t *translator) others(keys object, prefix string, known map[string]Note, otherwise Note) {
	var rest []string
	for _, key := range slices.Sorted(maps.Keys(keys)) {
		switch note, isKnown := known[key]; {
		case slices.Contains([]string{"[]", "{}", "null"}, string(keys[key])):
		case !isKnown && slices.ContainsFunc([]string{"permissions", "hooks", "deny", "ask"}, func(name string) bool { return strings.EqualFold(name, key) }):
			t.note(true, prefix+key, "the key is misspelled or in the wrong place")
		case !isKnown:
			rest = append(rest, prefix+key)
		case note.Why != "":
			t.note(note.Restriction, prefix+key, note.Why)
		}
	}
	if rest != nil {
		t.note(otherwise.Restriction, strings.Join(rest, ", "), otherwise.Why)
	}
}

func (t *translator) codex(top object) {
	if strings.EqualFold(string(top["sandbox_mode"]), `"read-only"`) {
		t.files(Entry{Text: "sandbox_mode read-only", Mode: policy.Deny, Ops: policy.Write}, "")
		delete(top, "sandbox_mode")
	}
	if strings.EqualFold(string(top["approval_policy"]), `"untrusted"`) {
		t.rule(Entry{Text: "approval_policy untrusted", Mode: policy.Interrupt}, "Bash")
		delete(top, "approval_policy")
	}
	t.others(top, "", map[string]Note{
		"mcp_servers": {},
		"permissions": {Why: "put the paths that these profiles deny under permissions", Restriction: true},
		"hooks":       {Why: "Codex's hooks get other input: write them under hooks", Restriction: true},
	}, noEquivalent)
}

// Rules returns the entries' paths as rules: those that deny, then ask, then allow.
func (s *Settings) Rules() (list []policy.Rule) {
	for _, mode := range []policy.Mode{policy.Deny, policy.Interrupt, policy.Allow} {
		for _, ops := range []policy.Op{policy.Read | policy.Write, policy.Read, policy.Write} {
			paths := s.collect(mode, func(e Entry) []string {
				if e.Ops != ops {
					return nil
				}
				return e.Paths
			})
			if paths != nil {
				list = append(list, policy.Rule{Ops: ops, Paths: paths, Mode: mode})
			}
		}
	}
	return list
}

// Tools returns the tools that have a mode.
func (s *Settings) Tools(mode policy.Mode) []string {
	return s.collect(mode, func(e Entry) []string { return e.Tools })
}

// Commands returns the commands that have a mode, which is never Interrupt.
func (s *Settings) Commands(mode policy.Mode) []string {
	return s.collect(mode, func(e Entry) []string { return slices.DeleteFunc([]string{e.Command}, isEmpty) })
}

func isEmpty(text string) bool { return text == "" }

func (s *Settings) collect(mode policy.Mode, of func(Entry) []string) (all []string) {
	for _, e := range s.Entries {
		if e.Mode == mode {
			add(&all, of(e)...)
		}
	}
	return all
}
