package agentfiles

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"github.com/paddock/paddock/policy"
)

// maxToolName is the length above which an MCP tool is offered under a shortened name.
const maxToolName = 64

// rule translates one of Claude Code's permission rules, given an entry with its text and mode.
func (t *translator) rule(e Entry, rule string) {
	restricts := e.Mode != policy.Allow
	tool, specifier, ok := splitRule(rule)
	reads := slices.Contains([]string{"Read", "NotebookRead", "Grep", "Glob", "LS"}, tool)
	writes := slices.Contains([]string{"Edit", "MultiEdit", "NotebookEdit", "Write"}, tool)
	switch {
	case !ok:
		t.note(restricts, e.Text, "it is not of the form Tool or Tool(specifier)")
	case specifier == "" && strings.HasPrefix(tool, "Notebook"):
		t.rule(e, tool+"(*.ipynb)")
	case reads && (specifier != "" || tool == "Read"):
		if e.Ops = policy.Read; e.Mode == policy.Deny {
			e.Ops |= policy.Write
		}
		t.files(e, specifier)
	case writes && (specifier != "" || tool == "Edit" || !restricts):
		e.Ops = policy.Write
		t.files(e, specifier)
	case tool == "Bash" && specifier != "":
		t.command(e, specifier)
	case tool == "WebFetch" && !restricts:
		t.note(false, e.Text, "it reaches outside the project, so you are asked instead: to allow a host, list it under sandbox.network")
	case tool == "WebFetch" && specifier != "" && e.Mode == policy.Deny:
		t.note(true, e.Text, "a host cannot be denied by name, but each host that is not under sandbox.network needs your approval")
	case !restricts: // other tools need no approval
	case specifier != "" && e.Mode == policy.Deny:
		t.note(true, e.Text, "only a whole tool can be denied: to do that, list it under disable_tools")
	default:
		t.tools(e, tool)
	}
}

// tools restricts every call of the tools that a name stands for.
func (t *translator) tools(e Entry, name string) {
	t.asksCommands = t.asksCommands || name == "Bash" && e.Mode == policy.Interrupt
	if strings.HasPrefix(name, mcpPrefix) {
		e.Tools = mcpTools(name, t.Servers)
	} else if name == "Bash" {
		e.Tools = []string{"execute"} // a job is started by execute
	} else if name != "MultiEdit" {
		e.Tools = claudeTools[name]
	}
	switch {
	case strings.Contains(name, "*") && !strings.HasPrefix(name, mcpPrefix):
		t.note(true, e.Text, "name each tool by itself")
	case name == "Skill" || name == "SlashCommand":
		t.note(true, e.Text, "skills are read as files: remove their folders from skills, or deny them")
	case e.Tools == nil:
		t.note(false, e.Text, "the agent has no such tool")
	case slices.ContainsFunc(e.Tools, func(tool string) bool { return len(tool) > maxToolName }):
		t.note(true, e.Text, "the tool is offered under a shorter name, which paddock doctor lists: use that")
	default:
		t.Entries = append(t.Entries, e)
	}
}

// files translates a rule about paths. An empty specifier is every file.
func (t *translator) files(e Entry, specifier string) {
	if strings.HasPrefix(specifier, "!") {
		t.note(e.Mode == policy.Allow, e.Text, "a rule cannot be an exception to another")
		return
	}
	if e.Mode == policy.Allow {
		t.allowFiles(e, specifier)
		return
	}
	if specifier == "" {
		specifier = "//**"
	}
	var err error
	switch e.Paths, err = t.patterns(specifier, true); {
	case err != nil:
		t.note(true, e.Text, err.Error())
	case e.Paths == nil:
		t.note(false, e.Text, "it is outside the project, where the agent can reach nothing")
	default:
		t.Entries = append(t.Entries, e)
	}
}

// allowFiles takes a permission only if it is for a part of the project, and not for git's files.
func (t *translator) allowFiles(e Entry, specifier string) {
	parts := names(path.Clean(specifier))
	var err error
	switch e.Paths, err = t.patterns(specifier, false); {
	case strings.HasPrefix(specifier, "//") || strings.HasPrefix(specifier, "~") || strings.Contains(specifier, ".."):
		t.note(false, e.Text, "only paths from the project's folder downwards are taken")
	case e.Ops == policy.Read: // all of the project is readable, apart from its secrets
	case strings.Trim(strings.Join(parts, ""), "*.") == "":
		t.note(false, e.Text, "it would end every review of writes: use --mode accept-edits when you want that")
	case err != nil:
		t.note(false, e.Text, err.Error())
	case slices.ContainsFunc(parts, namesGit):
		t.note(false, e.Text, "git runs what its own files say, so writing them needs approval")
	default:
		t.Entries = append(t.Entries, e)
	}
}

// namesGit reports whether a part of a pattern matches .git, other than by being all stars.
func namesGit(part string) bool {
	return strings.Trim(part, "*") != "" && matchesName(strings.ToLower(part), ".git")
}

// command translates a Bash rule. Paddock matches a command by its leading words, and
// asks either about all commands but the allowed ones, or about none.
func (t *translator) command(e Entry, specifier string) {
	words, isPrefix := strings.CutSuffix(specifier, ":*")
	if !isPrefix {
		words, isPrefix = strings.CutSuffix(specifier, " *")
	}
	words = strings.Join(strings.Fields(words), " ")
	stem := strings.TrimRight(words, "* ")
	overlaps := func(other Entry) bool { return other.Overlaps(words) }
	if e.Mode != policy.Allow && isAnyRemoval(stem) { // or the agent would use its own tool instead
		t.Entries = append(t.Entries, Entry{Text: e.Text, Mode: e.Mode, Tools: []string{"delete"}})
	}
	switch {
	case e.Mode == policy.Interrupt:
		start, _, _ := strings.Cut(words, "*")
		t.asksCommands, e.start, e.Tools = true, strings.TrimSpace(start), []string{"execute"}
		t.Entries = append(t.Entries, e)
	case e.Mode == policy.Deny && !arePlainWords(stem):
		t.note(true, e.Text, "commands are matched by their leading words, with no wildcard or operator: list such words under sandbox.commands.deny")
	case e.Mode == policy.Deny:
		e.Command = stem
		t.Entries = append(t.Entries, e)
		if stem != words {
			t.note(true, e.Text, "commands are matched by whole words, so only those that begin with \""+stem+"\" are refused")
		}
	case isPrefix && arePlainWords(words) && !slices.ContainsFunc(t.Entries, overlaps):
		e.Command = words
		t.Entries = append(t.Entries, e)
	case !t.asksCommands: // every command runs without approval, in the sandbox
	case isPrefix && arePlainWords(words):
		t.note(false, e.Text, "it would also allow a command that needs approval")
	default:
		t.note(false, e.Text, "commands are allowed by their leading words, which would allow more than this")
	}
}

// isAnyRemoval reports whether the words are rm and its options, with no path.
func isAnyRemoval(words string) bool {
	program, rest, _ := strings.Cut(words, " ")
	return program == "rm" && !slices.ContainsFunc(strings.Fields(rest), func(word string) bool { return word[0] != '-' })
}

func arePlainWords(text string) bool {
	first, _, _ := strings.Cut(text, " ")
	return text != "" && !strings.Contains(first, "=") && !strings.ContainsFunc(text, func(r rune) bool {
		return !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune(" -_./:=@+,%", r)
	})
}
