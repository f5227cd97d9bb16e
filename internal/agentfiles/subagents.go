package agentfiles

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/internal/text/suggest"
)

const (
	maxSubagents = 500 // in one folder
	// maxDescription limits what each subagent adds to every request, in characters.
	maxDescription = 4_000
)

// A Subagent is the content of a subagent's file.
type Subagent struct {
	Name, Description, Prompt string
	Model                     string // as typed
	// Only, unless it is nil, matches the tools that the subagent has. Disallowed matches those that it lacks.
	Only, Disallowed     []string
	Skills               []string // names
	Steps                int
	ReadOnly, Background bool
	Notes                []Note
}

// FindSubagents returns the Markdown files in and below a folder, which may be a link, or the
// file itself. Where a folder has an AGENTS.md, as Deep Agents' do, that is its only subagent.
func FindSubagents(folder string) (files []string, err error) {
	if info, err := os.Stat(folder); err != nil || !info.IsDir() {
		return []string{folder}, err
	}
	err = fs.WalkDir(os.DirFS(folder), ".", func(name string, entry fs.DirEntry, err error) error {
		file := filepath.Join(folder, name)
		switch {
		case err != nil:
			return err
		case len(files) > maxSubagents:
			return fmt.Errorf("it holds more than %d files, and the rest are left out", maxSubagents)
		case name != "." && !entry.Type().IsRegular() && isFile(filepath.Join(file, "AGENTS.md")):
			if files = append(files, filepath.Join(file, "AGENTS.md")); entry.IsDir() {
				return fs.SkipDir
			}
		case entry.IsDir():
		case strings.EqualFold(filepath.Ext(name), ".md") || entry.Type()&fs.ModeSymlink != 0 && !isFile(file):
			files = append(files, file)
		}
		return nil
	})
	return files, err
}

func isFile(name string) bool {
	info, err := os.Stat(name)
	return err == nil && info.Mode().IsRegular()
}

// ReadSubagent reads a subagent's file, given the names of the project's MCP servers.
// It fails if the file has a restriction that cannot be kept.
func ReadSubagent(file string, servers []string) (*Subagent, error) {
	text, err := readText(file)
	if err != nil {
		return nil, err
	}
	fields, body, err := parseFrontMatter(text)
	if err != nil {
		return nil, err
	}
	name := strings.TrimSuffix(filepath.Base(file), filepath.Ext(file))
	if name == "AGENTS" {
		name = filepath.Base(filepath.Dir(file))
	}
	name = strings.Join(strings.Fields(cmp.Or(scalar(fields["name"]), name)), "-")
	s := &Subagent{
		Name: fmt.Sprintf("%.64s", safeName(name, "")), Description: fmt.Sprintf("%.*s", maxDescription, scalar(fields["description"])),
		Prompt: body, Model: scalar(fields["model"]), Background: scalar(fields["background"]) == "true",
	}
	if s.Description == "" || s.Name == "" {
		return nil, errors.New("it needs a name, and a description that says when to use it")
	}
	s.Skills, _ = list(fields["skills"])
	if fields["maxturns"] != nil {
		if s.Steps, err = strconv.Atoi(scalar(fields["maxturns"])); err != nil || s.Steps <= 0 {
			return nil, errors.New("maxTurns must be a whole number above zero")
		}
	}
	return s, errors.Join(s.readTools(fields, servers), s.readOthers(fields))
}

func (s *Subagent) readTools(fields map[string]any, servers []string) error {
	only := fields["tools"]
	if only == nil || only == "" {
		only = fields["allowedtools"] // a skill's key, which authors use here too
	}
	var absent []string
	if all := strings.ToLower(scalar(only)); only != nil && only != "" && !slices.Contains([]string{"*", "all", "all tools", "inherit"}, all) {
		items, ok := list(only)
		if !ok {
			return errors.New("tools must be a list of names")
		}
		s.Only = []string{}
		for _, item := range items {
			tool, specifier, ok := splitRule(item)
			tools := equivalents(tool, servers)
			switch {
			case tools == nil:
				absent = append(absent, item)
			case !ok || specifier != "" && tools[0] != "task": // a subagent cannot delegate anyway
				s.Notes = append(s.Notes, Note{What: "tools " + item, Why: "a subagent has all of a tool or none, so this gives it nothing"})
			default:
				add(&s.Only, tools...)
			}
		}
	}
	if absent != nil {
		s.Notes = append(s.Notes, Note{What: "tools " + strings.Join(absent, ", "), Why: "the agent has no such tool"})
	}
	if fields["disallowedtools"] == nil {
		return nil
	}
	items, ok := list(fields["disallowedtools"])
	if !ok {
		return errors.New("disallowedTools must be a list of names")
	}
	for _, item := range items {
		tool, specifier, _ := splitRule(item)
		if tool == "NotebookEdit" && !slices.Contains(items, "Edit") {
			specifier = "notebooks"
		}
		tools := equivalents(tool, servers)
		// A real tool that Paddock lacks, such as TodoRead, may contain the name of another.
		if meant, ok := suggest.Nearest(tool, slices.Sorted(maps.Keys(claudeTools))); ok && tools == nil && !strings.Contains(tool, meant) {
			return fmt.Errorf("disallowedTools names %s, which is no tool: change it to %s, or remove it", tool, meant)
		}
		if add(&s.Disallowed, tools...); specifier != "" && tools != nil {
			s.Notes = append(s.Notes, Note{What: "disallowedTools " + item, Why: "a part of a tool cannot be taken away, so it lacks all of " + tools[0]})
		}
		if tool == "Write" || tool == "Edit" {
			add(&s.Disallowed, "delete")
		}
	}
	return nil
}

// equivalents returns the tools that a name stands for. The name may be Paddock's own, as Deep Agents' are.
func equivalents(name string, servers []string) []string {
	if strings.HasPrefix(name, mcpPrefix) {
		return mcpTools(name, servers)
	}
	for tools := range maps.Values(claudeTools) {
		if tools[0] == name {
			return []string{name}
		}
	}
	if name == "*" || name == "delete" {
		return []string{name}
	}
	return claudeTools[name]
}

func (s *Subagent) readOthers(fields map[string]any) error {
	switch mode := scalar(fields["permissionmode"]); strings.ToLower(mode) {
	case "", "default", "ask":
	case "plan":
		s.ReadOnly = true
	case "acceptedits", "bypasspermissions", "auto":
		s.Notes = append(s.Notes, Note{What: "permissionMode " + mode, Why: "a subagent's rules are never looser than the agent's"})
	default:
		return fmt.Errorf("its permissionMode, %s, has no equivalent", mode)
	}
	if fields["isolation"] != nil {
		return errors.New("it must work in isolation, and a subagent shares the agent's files")
	}
	if events, isMap := fields["hooks"].(map[string]any); fields["hooks"] != nil && (!isMap || events["PreToolUse"] != nil) {
		return errors.New("its own hooks check its calls, and a subagent has only the agent's hooks")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(subagentKeys, key) && (strings.Contains(key, "tool") || strings.Contains(key, "permission") || key == "readonly") {
			s.Notes = append(s.Notes, Note{What: "key " + key, Why: "it is unknown: limit a subagent with tools, disallowedTools or permissionMode", Restriction: true})
		}
	}
	var others []string
	for _, key := range []string{"hooks", "mcpServers", "memory", "effort", "initialPrompt"} {
		if fields[normalKey(key)] != nil {
			others = append(others, key)
		}
	}
	if others != nil {
		s.Notes = append(s.Notes, Note{What: strings.Join(others, ", "), Why: "a subagent has the agent's, and none of its own"})
	}
	return nil
}
