package prompt

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
)

const (
	skillFile = "SKILL.md"
	maxSkills = 1_000

	// The Agent Skills format's limits, in characters.
	maxName          = 64
	maxDescription   = 1_024
	maxCompatibility = 500
)

// A Skill is the front matter of a SKILL.md.
type Skill struct {
	Name, Description      string
	Path                   string // of the SKILL.md
	License, Compatibility string
	Metadata               map[string]string
	// AllowedTools is advice from the skill's author. It grants nothing.
	AllowedTools []string
}

func (p *Prompt) loadSkills(ctx context.Context, view *gate.View, sources []string) {
	byName := map[string]Skill{}
	for _, source := range sources {
		for _, file := range p.findSkills(ctx, view, path.Clean(source)) {
			skill, err := p.readSkill(ctx, view, file)
			earlier, duplicate := byName[skill.Name]
			switch {
			case err != nil:
				p.skip(file, err)
			case !duplicate && len(byName) == maxSkills:
				p.skip(file, fmt.Errorf("an agent has at most %d skills", maxSkills))
			default:
				if byName[skill.Name] = skill; duplicate && earlier.Path != file {
					p.skip(earlier.Path, fmt.Errorf("%s has the same name and comes later", file))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		p.Skills = append(p.Skills, byName[name])
	}
}

func (p *Prompt) skip(name string, why error) {
	p.SkillErrors = append(p.SkillErrors, fmt.Sprintf("skipped %s: %v", name, why))
}

// findSkills returns the path of the SKILL.md in source. If source has none,
// findSkills returns those in its subfolders.
func (p *Prompt) findSkills(ctx context.Context, view *gate.View, source string) (files []string) {
	if strings.EqualFold(path.Base(source), skillFile) {
		return []string{source}
	}
	entries, err := view.ReadDir(ctx, source)
	if err != nil {
		p.skip(source, err)
		return nil
	}
	if name, ok := findSkillFile(entries); ok {
		return []string{path.Join(source, name)}
	}
	for _, entry := range entries {
		if entry.Mode.IsRegular() {
			continue
		}
		dir := path.Join(source, entry.Name)
		if entry.Mode&fs.ModeSymlink != 0 {
			if info, err := view.Stat(ctx, dir); err == nil && !info.Mode.IsDir() {
				continue
			}
		}
		inside, err := view.ReadDir(ctx, dir)
		switch name, ok := findSkillFile(inside); {
		case ok:
			files = append(files, path.Join(dir, name))
		case strings.HasPrefix(entry.Name, "."): // .git and the like were never meant as skills
		case err != nil:
			p.skip(dir, err)
		default:
			p.skip(dir, errors.New("it holds no readable "+skillFile+"; if it is a folder of skills, list it as a source"))
		}
	}
	return files
}

// findSkillFile returns the name of the SKILL.md among entries, in any letter
// case. Entries are sorted, so the standard spelling is preferred.
func findSkillFile(entries []backend.Info) (string, bool) {
	for _, entry := range entries {
		if strings.EqualFold(entry.Name, skillFile) && !entry.Mode.IsDir() {
			return entry.Name, true
		}
	}
	return "", false
}

// readSkill loads any skill that a model can use, and warns if the skill does
// not follow the format.
func (p *Prompt) readSkill(ctx context.Context, view *gate.View, file string) (Skill, error) {
	text, err := readText(ctx, view, file)
	if err != nil {
		return Skill{}, err
	}
	skill, err := parseSkill(text)
	if err != nil {
		return Skill{}, err
	}
	warn := func(format string, values ...any) {
		p.Warnings = append(p.Warnings, "skill "+file+": "+fmt.Sprintf(format, values...))
	}
	clip := func(field string, value *string, most int) {
		if utf8.RuneCountInString(*value) > most {
			*value = string([]rune(*value)[:most])
			warn("its %s was cut to %d characters", field, most)
		}
	}
	skill.Path = file
	folder := path.Base(path.Dir(file))
	switch {
	case skill.Name == "":
		skill.Name = folder
		warn("it has no name, so its folder's is used")
	case !validName(skill.Name):
		warn("its name should be lower-case letters and digits, joined by single hyphens")
	case norm.NFKC.String(skill.Name) != norm.NFKC.String(folder):
		warn("its name, %.64q, should be that of its folder", skill.Name)
	}
	clip("name", &skill.Name, maxName)
	clip("description", &skill.Description, maxDescription)
	clip("compatibility", &skill.Compatibility, maxCompatibility)
	return skill, nil
}

func validName(name string) bool {
	for word := range strings.SplitSeq(name, "-") {
		if word == "" || strings.ContainsFunc(word, func(r rune) bool {
			return unicode.IsUpper(r) || !unicode.In(r, unicode.Letter, unicode.Digit, unicode.Mark)
		}) {
			return false
		}
	}
	return true
}
