package config

import (
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/agentfiles"
	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/text/frontmatter"
	"github.com/paddock/paddock/policy"
)

type importedSubagent struct {
	*agentfiles.Subagent
	file   string
	skills []string // the folders of its skills, as the agent sees them
}

// readSubagents reads subagent_files. Of two subagents with one name, the later is kept.
func (f *File) readSubagents() {
	var found []importedSubagent
	restriction := sync.OnceValue(f.readRestrictions)
	for _, folder := range f.named(f.doc.SubagentFiles, func(o outerDocument) []string { return o.SubagentFiles }) {
		files, err := agentfiles.FindSubagents(folder)
		if err != nil {
			if f.leftOut(folder, "", err); isAbsent(err) {
				continue
			}
		}
		for _, file := range files {
			switch sub, err := f.readSubagent(folder, file, restriction()); {
			case errors.Is(err, frontmatter.ErrMissing): // such as a README
				f.noted(file, agentfiles.Note{Why: err.Error()})
			case err != nil:
				f.leftOut(file, "subagent", err)
			default:
				found = append(found, importedSubagent{Subagent: sub, file: file})
			}
		}
	}
	for i, sub := range found {
		what := "subagent " + sub.Name
		if slices.ContainsFunc(f.doc.Subagents, func(own subagent) bool { return own.Name == sub.Name }) ||
			slices.ContainsFunc(found[i+1:], func(later importedSubagent) bool { return later.Name == sub.Name }) {
			f.noted(sub.file, agentfiles.Note{What: what, Why: "another of that name replaces it"})
			continue
		}
		f.took(sub.file, what)
		f.noted(sub.file, sub.Notes...)
		if _, served := modelNamed(sub.Model, f.doc.Model); !served {
			f.noted(sub.file, agentfiles.Note{What: "model " + sub.Model, Why: "the project's provider is not known to serve it, so the project's model is used"})
		}
		for _, name := range sub.Skills {
			if folder := f.skillFolder(name); folder != "" {
				sub.skills = append(sub.skills, folder)
			} else {
				f.noted(sub.file, agentfiles.Note{What: "skill " + name, Why: "no folder under skills has it"})
			}
		}
		f.imports.subagents = append(f.imports.subagents, sub)
	}
}

func (f *File) readSubagent(folder, file string, restriction func(string) string) (*agentfiles.Subagent, error) {
	if target := realPath(file); !agentfiles.Within(realPath(folder), target) {
		if !agentfiles.Within(realPath(filepath.Dir(f.path)), target) {
			return nil, errors.New("it is a link that leads out of the project: name its target under subagent_files")
		}
		f.imports.protected = append(f.imports.protected, file)
	}
	if rule := restriction(realPath(file)); rule != "" {
		return nil, fmt.Errorf("%s keeps it from the model", rule)
	}
	return agentfiles.ReadSubagent(file, f.serverNames())
}

// readRestrictions returns a function that gives the rule, if any, under which the agent could
// not read a host file. A subagent's file reaches the model without passing the gate.
func (f *File) readRestrictions() func(file string) string {
	var sets, onHost []*rules.Set
	compile := func(label string, list []policy.Rule) *rules.Set {
		set, err := rules.Compile(list, rules.Options{Label: label})
		if err == nil { // or else Load fails
			sets = append(sets, set)
		}
		return set
	}
	compile("", toRules(f.doc.Permissions))
	for _, s := range f.imports.settings {
		compile(f.shown(s.file), s.Rules())
	}
	for _, o := range f.outer {
		onHost = append(onHost, compile(o.name, toRules(o.doc.Permissions)).Unanchored())
	}
	mounts := f.diskMounts()
	return func(file string) string {
		judges, name := onHost, path.Clean("/"+filepath.ToSlash(file))
		for _, mount := range mounts {
			if rest, err := filepath.Rel(mount.Host, file); err == nil && filepath.IsLocal(rest) {
				judges, name = sets, path.Join(mount.Path, filepath.ToSlash(rest))
			}
		}
		for _, set := range judges {
			if verdict := set.Judge(policy.Read, name); verdict.Mode != policy.Allow {
				return verdict.Rule
			}
		}
		return ""
	}
}

// skillFolder returns the folder of the last skill of that name on a disk mount, or "".
func (f *File) skillFolder(name string) string {
	for _, source := range slices.Backward(f.doc.Skills) {
		for _, mount := range f.diskMounts() {
			rest, ok := strings.CutPrefix(path.Clean(source)+"/", strings.TrimSuffix(mount.Path, "/")+"/")
			if ok && filepath.IsLocal(name) && !isMissing(filepath.Join(mount.Host, rest, name)) {
				return path.Join(source, name)
			}
		}
	}
	return ""
}

// aliases are the models that Claude Code's short names stand for.
var aliases = map[string]string{"fable": "claude-fable-5-1", "opus": "claude-opus-5-5", "sonnet": "claude-sonnet-5-5", "haiku": "claude-haiku-5-5"}

// modelNamed returns the model that a subagent's file names, or "" for the agent's own. It
// never leaves the agent's provider, so that such a file cannot send data anywhere new.
func modelNamed(typed string, main model) (name string, served bool) {
	provider, own, _ := main.split()
	id := strings.TrimPrefix(strings.TrimSuffix(strings.ToLower(typed), "[1m]"), provider+":")
	if id == "" || id == "inherit" || id == own || aliases[id] != "" && strings.Contains(own, "claude-"+id) {
		return "", true
	}
	if full := aliases[id]; full != "" {
		id = full
	}
	if region, _, isClaude := strings.Cut(own, "claude-"); isClaude && strings.HasPrefix(id, "claude-") {
		id = region + id
	}
	// A gateway, an Azure deployment or a server with a compatible API has its own choice of models.
	if main.BaseURL != "" || provider == "azure" || !catalog.Lists(provider+":"+id) {
		return "", false
	}
	return provider + ":" + id, true
}

func (f *File) addSubagents(cfg *paddock.Config, servers *mcpSet, opts Options) {
	for _, from := range f.imports.subagents {
		sub := paddock.Subagent{
			Name: from.Name, Description: from.Description, SystemPrompt: from.Prompt,
			Skills: from.skills, Steps: from.Steps, Background: from.Background,
		}
		if from.skills != nil { // Claude Code puts them in the prompt
			sub.SystemPrompt += "\n\nRead each of your skills before you begin."
		}
		if limit := f.doc.Limits.Steps; limit > 0 {
			sub.Steps = min(sub.Steps, limit)
		}
		if from.ReadOnly {
			sub.Permissions = []policy.Rule{{Ops: policy.Write, Paths: []string{"/**"}, Mode: policy.Deny}}
		}
		if from.Only != nil || from.Disallowed != nil {
			sub.OnlyTools = slices.DeleteFunc(slices.Concat(builtinTools, servers.names), func(name string) bool {
				// A pattern names a server's tools, so the server's name must not make it match a built-in one.
				named := slices.Contains(from.Only, name) || slices.Contains(from.Only, "*") || !slices.Contains(builtinTools, name) && agentfiles.Matches(from.Only, name)
				return from.Only != nil && !named || agentfiles.Matches(from.Disallowed, name)
			})
		}
		main, _ := f.mainModel(opts.Model) // addModels has reported a mistake
		if name, _ := modelNamed(from.Model, main); name != "" && !opts.Keyless && !opts.Offline {
			if opened, err := f.openModels("", model{Name: name, APIKeyEnv: main.APIKeyEnv, Headers: main.Headers}); err == nil {
				sub.Model, sub.Fallback = opened[0], append(opened[1:], cfg.Model)
			}
		}
		cfg.Subagents = append(cfg.Subagents, sub)
	}
}
