//go:build linux

package docs

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/interp"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock/internal/testenv"
)

// projectPlaceholder is the only text in a tutorial that a reader has to replace.
const projectPlaceholder = "path/to/your-project"

// TestTutorials follows each tutorial in one shell, from the root of the
// repository and with no API key. It saves the blocks that name a file, runs the
// sh blocks, and compares their output with the text block that follows.
func TestTutorials(t *testing.T) {
	testenv.SkipIfShort(t, "builds the command and a Go program")
	tutorials := slices.DeleteFunc(pages(t), func(p page) bool { return !p.isTutorial() })
	if len(tutorials) == 0 {
		t.Fatal("the manual has no tutorial")
	}
	for _, p := range tutorials {
		t.Run(filepath.Base(p.name), func(t *testing.T) {
			shell := newTerminal(t)
			var output string
			for _, b := range p.blocks {
				switch {
				case b.file != "":
					write(t, filepath.Join(shell.runner.Dir, b.file), b.text)
				case b.language == "sh":
					if strings.Contains(b.text, projectPlaceholder) {
						b.text = strings.ReplaceAll(b.text, projectPlaceholder, "'"+realProject(t)+"'")
					}
					// This prompt makes the scripted model run a command.
					if strings.Contains(b.text, "List the packages") && !strings.Contains(shell.run(t, "paddock doctor || true"), " execute,") {
						testenv.Missing(t, "the rest of the tutorial needs the sandbox")
					}
					output = shell.run(t, b.text)
				case b.language == "text":
					if !outputPattern(b.text).MatchString(output) {
						t.Errorf("%s shows:\n%s\nbut the output is:\n%s", b.place, b.text, output)
					}
				default:
					t.Errorf("%s is not a file, a command or its output", b.place)
				}
			}
		})
	}
}

// outputPattern matches the output that a tutorial shows. An ellipsis stands for
// any text within a line or, on a line of its own, for any number of lines.
func outputPattern(shown string) *regexp.Regexp {
	wildcards := strings.NewReplacer("\n…\n", `\n(?:.*\n)*`, "…", ".*")
	return regexp.MustCompile(`\A` + wildcards.Replace(regexp.QuoteMeta(shown)) + `\z`)
}

// realProject returns a git repository with the source of one of this package's
// dependencies, and an ignored .env file.
func realProject(t *testing.T) string {
	testenv.Program(t, "git")
	source, err := exec.CommandContext(t.Context(), "go", "list", "-m", "-f", "{{.Dir}}", "github.com/creack/pty").Output()
	check(t, err)
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS(strings.TrimSpace(string(source)))))
	write(t, filepath.Join(dir, ".env"), "TOKEN=dummy\n")
	newTerminal(t).run(t, "cd '"+dir+`'
		git init -q
		echo .env >>.gitignore
		git add .
		git -c user.name=test -c user.email=test@example.com commit -qm import`)
	return dir
}

// A terminal is a shell that keeps its folder and variables between scripts.
type terminal struct {
	runner *interp.Runner
	output *os.File // standard output and standard error, in the order written
}

func newTerminal(t *testing.T) *terminal {
	env := slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return strings.HasPrefix(name, "PADDOCK_") || strings.HasPrefix(name, "GIT_") || strings.HasSuffix(name, "_API_KEY")
	})
	bin := t.TempDir()
	env = append(env, "GOBIN="+bin, "PATH="+bin+":"+os.Getenv("PATH"),
		"XDG_CONFIG_HOME="+t.TempDir(), "GOFLAGS="+os.Getenv("GOFLAGS")+" "+testenv.NoManagedFile,
		"XDG_STATE_HOME="+t.TempDir(), "TMPDIR="+t.TempDir(), "GIT_CONFIG_GLOBAL="+os.DevNull)
	output, err := os.OpenFile(filepath.Join(t.TempDir(), "output"), os.O_CREATE|os.O_WRONLY|os.O_APPEND, 0o600)
	check(t, err)
	t.Cleanup(func() { check(t, output.Close()) })
	runner, err := interp.New(interp.Dir(root), interp.Env(expand.ListEnviron(env...)), interp.StdIO(nil, output, output))
	check(t, err)
	return &terminal{runner, output}
}

// run runs a script and returns its output. Each command must succeed or pause for approval.
func (term *terminal) run(t *testing.T, script string) string {
	t.Helper()
	file, err := syntax.NewParser().Parse(strings.NewReader(script), "")
	check(t, err)
	check(t, term.output.Truncate(0))
	for _, statement := range file.Stmts {
		if err := term.runner.Run(t.Context(), statement); err != nil && !errors.Is(err, interp.ExitStatus(paused)) {
			t.Fatalf("%s\nfailed with %v:\n%s", script, err, read(t, term.output.Name()))
		}
	}
	return read(t, term.output.Name())
}
