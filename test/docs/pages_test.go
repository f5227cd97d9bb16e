package docs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const root = "../.."

// A page is a Markdown file, split into its fenced blocks and the rest.
type page struct {
	name   string // from the root of the repository
	prose  []string
	blocks []block
}

func (p page) isTutorial() bool { return strings.HasPrefix(p.name, "docs/tutorial/") }

type block struct {
	place    string // page and line
	language string
	file     string // the name to save the block under, if the fence gives one after the language
	text     string
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err)
	return string(data)
}

func write(t *testing.T, name, text string) {
	t.Helper()
	check(t, os.MkdirAll(filepath.Dir(name), 0o755))
	check(t, os.WriteFile(name, []byte(text), 0o644))
}

func readPage(t *testing.T, name string) page {
	p := page{name: name}
	var open *block
	for n, line := range strings.Split(read(t, filepath.Join(root, name)), "\n") {
		info, fence := strings.CutPrefix(strings.TrimSpace(line), "```")
		switch {
		case fence && open == nil:
			language, file, _ := strings.Cut(info, " ")
			open = &block{place: fmt.Sprintf("%s:%d", name, n+1), language: language, file: file}
		case fence:
			p.blocks, open = append(p.blocks, *open), nil
		case open != nil:
			open.text += line + "\n"
		default:
			p.prose = append(p.prose, line)
		}
	}
	return p
}

// pages returns every page of the manual.
func pages(t *testing.T) []page {
	names := []string{"README.md", "CONTRIBUTING.md", "SECURITY.md", "examples/README.md"}
	check(t, fs.WalkDir(os.DirFS(root), "docs", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() && filepath.Ext(name) == ".md" {
			names = append(names, name)
		}
		return err
	}))
	var all []page
	for _, name := range names {
		all = append(all, readPage(t, name))
	}
	return all
}

// blocks returns the manual's blocks in one language. It leaves out the
// tutorials, whose blocks depend on each other and are run by TestTutorials.
func blocks(t *testing.T, language string) []block {
	var found []block
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if b.language == language && !p.isTutorial() {
				found = append(found, b)
			}
		}
	}
	if len(found) == 0 {
		t.Fatalf("the manual has no %s block", language)
	}
	return found
}

// theBlock returns the one block in a language that holds a phrase.
func theBlock(t *testing.T, language, phrase string) block {
	found := slices.DeleteFunc(blocks(t, language), func(b block) bool { return !strings.Contains(b.text, phrase) })
	if len(found) != 1 {
		t.Fatalf("%d %s blocks hold %q, not one", len(found), language, phrase)
	}
	return found[0]
}

// Blocks of output and diagrams are marked as text, or have no language.
func TestEveryLanguageHasATest(t *testing.T) {
	for _, p := range pages(t) {
		for _, b := range p.blocks {
			if !slices.Contains([]string{"sh", "go", "js", "yaml", "json", "markdown", "text", ""}, b.language) {
				t.Errorf("%s: no test runs %s", b.place, b.language)
			}
		}
	}
}

var (
	link        = regexp.MustCompile(`\]\(([^)\s:]+)\)`)
	notInAnchor = regexp.MustCompile(`[^\pL\pN _-]`)
)

func (p page) hasAnchor(anchor string) bool {
	return slices.ContainsFunc(p.prose, func(line string) bool {
		title := strings.TrimSpace(notInAnchor.ReplaceAllString(line, ""))
		return strings.HasPrefix(line, "#") && strings.ToLower(strings.ReplaceAll(title, " ", "-")) == anchor
	})
}

func TestLinksAndAnchorsResolve(t *testing.T) {
	all := pages(t)
	linked := map[string]bool{"README.md": true}
	for _, p := range all {
		for _, match := range link.FindAllStringSubmatch(strings.Join(p.prose, "\n"), -1) {
			file, anchor, _ := strings.Cut(match[1], "#")
			target := p.name
			if file != "" {
				target = filepath.ToSlash(filepath.Join(filepath.Dir(p.name), file))
				linked[target] = true
			}
			if _, err := os.Stat(filepath.Join(root, target)); err != nil {
				t.Errorf("%s links to %s, which does not exist", p.name, match[1])
			} else if anchor != "" && !readPage(t, target).hasAnchor(anchor) {
				t.Errorf("%s links to %s, which has no such heading", p.name, match[1])
			}
		}
	}
	for _, p := range all {
		if !linked[p.name] {
			t.Errorf("nothing links to %s", p.name)
		}
	}
}
