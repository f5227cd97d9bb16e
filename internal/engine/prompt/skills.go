package prompt

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/text/frontmatter"
)

const (
	skillFile = "SKILL.md"
	maxSkills = 1_000

	// Limits on the search below one entry of skills, commands or memory.
	maxDepth   = 5
	maxFolders = 2_000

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

// loadSkills returns the skills in sources, sorted by name, including those that
// the model is not offered.
func (p *Prompt) loadSkills(ctx context.Context, view *reader, sources []string) (skills []document) {
	byName := map[string]document{}
	for _, source := range sources {
		files := p.findSkills(ctx, view, path.Clean(source))
		for _, file := range files {
			skill, err := p.readSkill(ctx, view, file)
			earlier, duplicate := byName[skill.Name]
			// Projects link or copy a skill into the folder of each agent that they use.
			differs := duplicate && (earlier.body != skill.body || earlier.Description != skill.Description)
			switch {
			case err != nil:
				p.skip(file, err)
			case duplicate && slices.Contains(files, earlier.Path) && strings.Count(earlier.Path, "/") < strings.Count(file, "/"):
				if differs { // such as an old version in .archive
					p.skip(file, fmt.Errorf("%s has the same name and is in a higher folder", earlier.Path))
				}
			case !duplicate && len(byName) == maxSkills:
				p.skip(file, fmt.Errorf("an agent has at most %d skills", maxSkills))
			default:
				if byName[skill.Name] = skill; differs {
					p.skip(earlier.Path, fmt.Errorf("%s has the same name and comes later", file))
				}
			}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		skills = append(skills, byName[name])
	}
	return skills
}

func (p *Prompt) skip(name string, why error) {
	p.SkillErrors = append(p.SkillErrors, fmt.Sprintf("skipped %s: %v", name, why))
}

// findSkills returns the paths of the SKILL.md files in and below source. It does
// not look inside a skill for more.
func (p *Prompt) findSkills(ctx context.Context, view *reader, source string) (files []string) {
	if IsSkillFile(source) {
		return []string{source}
	}
	var groups []string // the visible folders directly in source
	reported := len(p.SkillErrors)
	walk(ctx, view, source, p.skip, func(dir string, entries []backend.Info) bool {
		name, isSkill := findSkillFile(entries)
		if isSkill {
			files = append(files, path.Join(dir, name))
		} else if dir != source && path.Dir(dir) == source && !strings.HasPrefix(path.Base(dir), ".") {
			groups = append(groups, dir)
		}
		return !isSkill
	})
	known := slices.Concat(files, p.SkillErrors[reported:])
	for _, dir := range groups {
		if !slices.ContainsFunc(known, func(text string) bool { return strings.Contains(text, dir+"/") }) {
			p.skip(dir, errors.New("it holds no readable "+skillFile))
		}
	}
	return files
}

// IsSkillFile reports whether a path names a SKILL.md, in any letter case.
func IsSkillFile(name string) bool { return strings.EqualFold(path.Base(name), skillFile) }

// findSkillFile returns the name of the SKILL.md among entries, in any letter
// case. Entries are sorted, so the standard spelling is preferred.
func findSkillFile(entries []backend.Info) (string, bool) {
	for _, entry := range entries {
		if IsSkillFile(entry.Name) && !entry.Mode.IsDir() {
			return entry.Name, true
		}
	}
	return "", false
}

// readSkill loads any skill that a model can use, and warns if the skill does
// not follow the format.
func (p *Prompt) readSkill(ctx context.Context, view *reader, file string) (document, error) {
	text, err := view.readText(ctx, file)
	if err != nil {
		return document{}, err
	}
	skill, err := parseSkill(text)
	if errors.Is(err, errNoFrontMatter) || errors.Is(err, errNoDescription) {
		// The model could not tell when to use it, but a person can still run it by name.
		p.skip(file, err)
		skill.Name, skill.notForModel, err = cmp.Or(skill.Name, path.Base(path.Dir(file))), true, nil
	}
	if err != nil {
		return document{}, err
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
	if implicit, err := allowsImplicitUse(ctx, view, path.Dir(file)); !implicit {
		if skill.notForModel = true; err != nil {
			warn("the model is not offered it, because its %s cannot be read: %v", codexPolicyFile, err)
		}
	}
	return skill, nil
}

const codexPolicyFile = "agents/openai.yaml"

// allowsImplicitUse reads policy.allow_implicit_invocation from the file in which
// Codex keeps a skill's settings.
func allowsImplicitUse(ctx context.Context, view *reader, dir string) (bool, error) {
	const key = "allow_implicit_invocation"
	name := path.Join(dir, codexPolicyFile)
	if !view.isFile(ctx, name) {
		return true, nil
	}
	text, err := view.readText(ctx, name)
	if err != nil || !strings.Contains(text, key) {
		return err == nil, err
	}
	if len(text) > frontmatter.MaxSize {
		return false, fmt.Errorf("it is over %d KiB", frontmatter.MaxSize>>10)
	}
	fields, err := frontmatter.Parse(text)
	for _, field := range fields {
		if section, _ := scalar(field.Key); section == "policy" {
			return !isFalse(stringMap(field.Value)[key]), nil
		}
	}
	return err == nil, err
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
