package shell

import (
	"io"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/expand"
	"mvdan.cc/sh/v3/syntax"
)

var (
	// An interpreter's first operand is a script. A launcher's is a program.
	interpreters = strings.Fields("sh bash dash zsh python node deno bun tsx ts-node ruby perl php source")
	launchers    = strings.Fields("env exec command time nice uv uvx npx bunx poetry pipenv xargs")

	scriptExtensions = strings.Fields(".sh .bash .py .js .mjs .cjs .ts .rb .pl .php")
)

// Scripts returns the paths of the programs and scripts that a hook's line names. It
// leaves out other operands, which the hook may be there to check or to write.
func Scripts(line, workdir string) (paths []string) {
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return nil // the shell reports it
	}
	variables := append(projectEnvironment(workdir), "PWD="+workdir)
	// A substitution at the start of a script's path almost always finds the project's folder.
	cfg := &expand.Config{Env: expand.ListEnviron(variables...), CmdSubst: func(w io.Writer, _ *syntax.CmdSubst) error {
		_, err := io.WriteString(w, workdir)
		return err
	}}
	dir := workdir
	resolve := func(name string) string {
		if path.IsAbs(name) {
			return path.Clean(name)
		}
		return path.Join(dir, name)
	}
	for node := range syntax.Preorder(file) {
		call, ok := node.(*syntax.CallExpr)
		if !ok {
			continue
		}
		var words []string
		for _, arg := range call.Args {
			if hasProcessSubstitution(arg) {
				break
			}
			word, _ := expand.Literal(cfg, arg) // a word that cannot be expanded names nothing
			words = append(words, word)
		}
		switch script, inline := scriptOf(words); {
		case len(words) == 2 && words[0] == "cd":
			dir = resolve(words[1])
		case script != "":
			paths = append(paths, resolve(script))
		case inline != "":
			paths = append(paths, Scripts(inline, dir)...)
		}
	}
	return paths
}

func hasProcessSubstitution(word *syntax.Word) bool {
	for node := range syntax.Preorder(word) {
		if _, ok := node.(*syntax.ProcSubst); ok {
			return true
		}
	}
	return false
}

// scriptOf returns the file that a command runs, or else the line that it gives to a shell.
func scriptOf(words []string) (script, inline string) {
	interpreter := ""
	for i, word := range words {
		switch name := strings.TrimRight(path.Base(word), "0123456789."); {
		case word == "-c" && strings.HasSuffix(interpreter, "sh") && i+1 < len(words):
			return "", words[i+1]
		case word == "" || !strings.HasSuffix(interpreter, "sh") && slices.Contains([]string{"-c", "-e", "-m", "-p"}, word):
			return "", ""
		case i > 0 && (word == "run" || strings.HasPrefix(word, "-") || strings.Contains(word, "=")):
		case interpreter != "":
			return word, ""
		case word == "." || slices.Contains(interpreters, name):
			interpreter = path.Base(word)
		case slices.Contains(launchers, name):
		case strings.Contains(word, "/") || i > 0 && slices.Contains(scriptExtensions, path.Ext(word)):
			return word, ""
		default:
			return "", ""
		}
	}
	return "", ""
}
