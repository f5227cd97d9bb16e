// Package prompt builds the system prompt: the base text, the agent's mounts
// and rules, its skills and its memory.
package prompt

import (
	"context"
	_ "embed"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
)

// Limits on what the prompt lists. The gate enforces every rule regardless.
const (
	maxRules    = 40
	maxPatterns = 20 // for each rule
	maxProblems = 20 // skills and imports that were skipped
)

var (
	//go:embed text/base.md
	baseText string
	//go:embed text/rules.md
	rulesText string
	//go:embed text/memory.md
	memoryText string
	//go:embed text/remember.md
	rememberText string
	//go:embed text/skills.md
	skillsText string
)

// Input describes an agent.
type Input struct {
	// Base, if set, replaces the base text and the description of mounts and rules.
	Base         *string
	Instructions string
	Mounts       []gate.MountInfo
	Rules        []policy.Rule
	Layers       []gate.Layer
	// OwnRules are a subagent's, which narrow Rules.
	OwnRules []policy.Rule
	Tools    []string // the tools' names
	// Memory lists memory files, or folders of rules. Skills lists skills, or folders of skills.
	Memory, Skills []string
	// MemoryLimit, if set, lowers how many bytes of memory are loaded in all,
	// for a model with a small window.
	MemoryLimit int
}

// A Prompt is a system prompt, and what went into it.
type Prompt struct {
	System string
	Memory []MemoryFile
	Skills []Skill // those that the model is offered, sorted by name
	// Folders loads the instructions that are not in System.
	Folders *Folders
	// Warnings and SkillErrors are for the user, and do not overlap. SkillErrors
	// gives the reason for each skill that was skipped.
	Warnings, SkillErrors []string
}

// Build reads memory and skills and returns the system prompt. The same files
// always give the same prompt, and the parts that change most often come last,
// so that providers can cache it.
//
// A file that cannot be used causes a warning. Build returns an error only if
// ctx ends.
func Build(ctx context.Context, view *gate.View, in Input) (Prompt, error) {
	p := Prompt{Folders: &Folders{inPrompt: map[string]bool{}}}
	var out writer
	out.Grow(2048 + len(in.Instructions))
	if in.Base != nil {
		out.paragraph(*in.Base)
	} else {
		out.paragraph(baseText)
	}
	out.paragraph(in.Instructions)
	if in.Base == nil {
		out.mounts(in.Mounts)
		out.boundaries(in)
	}
	if len(in.Skills) > 0 {
		for _, skill := range p.loadSkills(ctx, newReader(view), in.Skills) {
			if !skill.notForModel {
				p.Skills = append(p.Skills, skill.Skill)
			}
		}
		out.skills(p.Skills, p.SkillErrors)
	}
	if len(in.Memory) > 0 {
		out.paragraph("# Memory")
		out.paragraph(memoryText)
		if slices.Contains(in.Tools, "edit_file") || slices.Contains(in.Tools, "write_file") {
			out.paragraph(rememberText)
		}
		p.loadMemory(ctx, newReader(view), in, &out)
	}
	p.System = out.String()
	return p, ctx.Err()
}

// Environment returns the last paragraph of the system prompt. It has no time of
// day, so that a provider can cache the prompt until midnight. The system is a GOOS.
func Environment(now time.Time, system string) string {
	if name, ok := map[string]string{"linux": "Linux", "darwin": "macOS", "windows": "Windows"}[system]; ok {
		system = name
	}
	return "\n\nToday is " + now.Format("Monday, "+time.DateOnly) + ". The operating system is " + system + "."
}

type writer struct{ strings.Builder }

func (w *writer) paragraph(text string) {
	if text = strings.TrimSpace(text); text != "" && w.Len() > 0 {
		w.WriteString("\n\n")
	}
	w.WriteString(text)
}

func (w *writer) line(pieces ...string) {
	w.WriteByte('\n')
	for _, piece := range pieces {
		w.WriteString(piece)
	}
}

func (w *writer) mounts(mounts []gate.MountInfo) {
	if len(mounts) == 0 {
		return
	}
	w.paragraph("# Files\n\nPaths are absolute. The longest matching mount holds each:")
	for _, mount := range mounts {
		if mount.Path == gate.ResultsDir || mount.Path == gate.HistoryDir {
			continue // the model is told of these when it first needs them
		}
		kept := "kept in " + mount.Kind
		switch mount.Kind {
		case "state":
			kept = "kept with this conversation only"
		case "disk":
			kept = "real files on disk"
		case "store":
			kept = "kept across conversations"
		}
		if w.line("- ", mount.Path, ": ", kept); mount.ReadOnly {
			w.WriteString(", read-only")
		}
	}
}

func (w *writer) boundaries(in Input) {
	lists := [][]policy.Rule{in.Rules, in.OwnRules}
	for _, layer := range in.Layers {
		lists = append(lists, layer.Rules)
	}
	if lists = slices.DeleteFunc(lists, func(list []policy.Rule) bool { return len(list) == 0 }); len(lists) == 0 {
		return
	}
	w.paragraph("# Boundaries")
	w.paragraph(rulesText)
	for i, list := range lists {
		if i == 1 {
			w.paragraph("This second list also applies. Where the two differ, the stricter holds.")
		} else if i > 1 {
			w.paragraph("So does this list.")
		}
		w.rules(list)
	}
}

func (w *writer) rules(rules []policy.Rule) {
	for i, rule := range rules[:min(len(rules), maxRules)] {
		w.line(strconv.Itoa(i+1), ". ", rule.Mode.String(), " ", rule.Ops.String(), ":")
		for _, pattern := range rule.Paths[:min(len(rule.Paths), maxPatterns)] {
			w.WriteByte(' ')
			w.WriteString(pattern)
		}
		if len(rule.Paths) > maxPatterns {
			w.WriteString(" and more")
		}
	}
	if len(rules) > maxRules {
		w.line("More rules follow. A refusal names the one that decided.")
	}
}

func (w *writer) skills(skills []Skill, problems []string) {
	if len(skills)+len(problems) == 0 {
		return
	}
	w.paragraph("# Skills")
	w.paragraph(skillsText)
	w.paragraph("<" + skillsTag + ">")
	for _, skill := range skills {
		w.line("- ", inline(skill.Name), " (", inline(skill.Path), "): ", inline(skill.Description))
	}
	for _, problem := range problems[:min(len(problems), maxProblems)] {
		w.line("[", inline(problem), "]")
	}
	w.line("</", skillsTag, ">")
}
