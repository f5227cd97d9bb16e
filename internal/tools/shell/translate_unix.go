//go:build unix

package shell

import (
	"cmp"
	"os"
	"path"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock/internal/executor"
)

// translate rewrites the words of a command line that begin with a workspace path
// or a mount's host path, so that they lead into the mirrors. It leaves the words
// that are likely to be data. A path that is missed fails, with a hint, but data
// that is altered could go unnoticed.
func translate(line string, layout executor.Layout) string {
	if !layout.InPlace || !strings.Contains(line, "/") {
		return line
	}
	file, err := syntax.NewParser().Parse(strings.NewReader(line), "")
	if err != nil {
		return line // the shell reports it
	}
	t := &translator{line: line, layout: layout}
	syntax.Walk(file, t.visit)
	slices.SortFunc(t.edits, func(a, b edit) int { return cmp.Compare(a.start, b.start) })
	var b strings.Builder
	copied := 0
	for _, e := range t.edits {
		b.WriteString(line[copied:e.start] + e.text)
		copied = e.end
	}
	return b.String() + line[copied:]
}

type translator struct {
	line   string
	layout executor.Layout
	edits  []edit
}

// An edit replaces a part of the line.
type edit struct {
	start, end int
	text       string
}

func (t *translator) visit(node syntax.Node) bool {
	switch n := node.(type) {
	case *syntax.CallExpr:
		t.call(n.Args)
	case *syntax.Redirect:
		if !slices.Contains([]syntax.RedirOperator{syntax.Hdoc, syntax.DashHdoc, syntax.WordHdoc}, n.Op) {
			t.word(t.literalOf(n.Word), true)
		}
	case *syntax.Assign:
		t.word(t.literalOf(n.Value), false)
	case *syntax.ArrayElem:
		t.word(t.literalOf(n.Value), false)
	case *syntax.WordIter:
		for _, item := range n.Items {
			t.word(t.literalOf(item), false)
		}
	case *syntax.UnaryTest:
		if operand, ok := n.X.(*syntax.Word); ok {
			t.word(t.literalOf(operand), false)
		}
	}
	return true
}

// call translates a command's words, apart from text to print, patterns and messages.
// It looks for a program's name in every word, since xargs, env and others run programs.
func (t *translator) call(args []*syntax.Word) {
	var prints, git, searches, awaitsPattern, walks, makes bool
	previous := ""
	for _, arg := range args {
		word := t.literalOf(arg)
		text := word.text
		option, _, hasValue := strings.Cut(text, "=")
		switch {
		case prints && !word.glob, takesText(previous, git), searches && previous == "-e":
			awaitsPattern = false
		case strings.HasPrefix(text, "-") && (!hasValue || takesText(option, git)):
			awaitsPattern = awaitsPattern && !isOneOf(option, "-f --file --files --regexp")
		case awaitsPattern && !strings.HasPrefix(text, "-"):
			awaitsPattern = isOneOf(previous, "-A -B -C -m -g -t --include --exclude") // then this word is that option's value
		case hasValue && !strings.HasPrefix(text, "/"):
			t.word(word.from(len(option)+1), false)
		default:
			t.word(word, makes || walks && text == "/")
			program := path.Base(text)
			prints, git = prints || isOneOf(program, "echo printf"), git || program == "git"
			makes = makes || program == "mkdir"
			awaitsPattern = isOneOf(program, "grep egrep fgrep rg sed awk gawk")
			searches, walks = searches || awaitsPattern, walks || isOneOf(program, "cd ls find du tree")
		}
		previous = text
	}
}

// takesText reports whether an option's value is a message or a pattern.
func takesText(option string, git bool) bool {
	short := strings.HasPrefix(option, "-") && !strings.HasPrefix(option, "--")
	return isOneOf(option, "--message --title --subject --body --grep --regexp --expression --data") ||
		git && short && strings.ContainsAny(option[len(option)-1:], "mSG")
}

func isOneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }

// word translates the start of a word. If isPath is false, it may be data.
func (t *translator) word(w literal, isPath bool) {
	if !strings.HasPrefix(w.text, "/") {
		return
	}
	text := w.text
	if w.open {
		text += "\xff" // whatever follows may be more of the same name, and no folder's ends like this
	}
	dir, place := t.layout.Place(text)
	if dir == place {
		if text == dir || !t.inRoot(text, isPath) {
			return
		}
		dir, place = "/", t.layout.Locate("/")+"/"
	}
	if !isPath && strings.ContainsAny(text[len(dir):], " \t\n") && !t.exists(dir, text[len(dir):]) {
		return // a sentence
	}
	first, last := w.chars[0], w.chars[len(dir)-1]
	t.edits = append(t.edits, edit{first.start, last.end, first.quote + "'" + strings.ReplaceAll(place, "'", `'\''`) + "'" + last.quote})
}

// inRoot reports whether a path that lies in no other mount means the root mount's
// file. Where the host shows files too, it does if the workspace has the file, or
// has its folder and the host lacks it.
func (t *translator) inRoot(name string, isPath bool) bool {
	top, _, _ := strings.Cut(name[1:], "/")
	parent, shared := path.Dir(name), isOneOf(top, "dev proc sys")
	// A name that only lies beside what the host shows is the workspace's, as all below
	// it are. But a pattern may match what is shown, and a folder may lead to it.
	expands := strings.HasSuffix(name, "\xff") || strings.ContainsAny(path.Base(name), "*?[{")
	for dir, place := range t.layout.Places {
		matches := expands && parent != "/tmp" && executor.Within(dir, parent)
		leads := !isPath && top != "tmp" && executor.Within(dir, name)
		shared = shared || dir == place && (executor.Within(name, dir) || parent != "/" && (matches || leads))
	}
	if !shared {
		return isPath || t.exists("/", top)
	}
	_, err := os.Lstat(name)
	return t.exists("/", name) || err != nil && t.exists("/", parent)
}

// exists reports whether a name is in the mirror of the folder dir.
func (t *translator) exists(dir, name string) bool {
	root, err := os.OpenRoot(t.layout.Locate(dir))
	if err != nil {
		return false
	}
	defer root.Close()
	_, err = root.Lstat(strings.TrimLeft(name, "/"))
	return err == nil
}

// A literal is the start of a word, as far as it needs no expansion.
type literal struct {
	text  string
	chars []char // one for each byte of text
	open  bool   // an expansion follows
	glob  bool   // text has a wildcard that is not quoted
}

// A char says where in the line a byte of a word is written, and within which quotes.
type char struct {
	start, end int
	quote      string
}

func (w literal) from(i int) literal {
	w.text, w.chars = w.text[i:], w.chars[i:]
	return w
}

func (t *translator) literalOf(word *syntax.Word) (w literal) {
	var text []byte
	add := func(start, end uint, quote string) {
		for i := int(start); i < min(int(end), len(t.line)); i++ {
			c := char{i, i + 1, quote}
			if t.line[i] == '\\' && i+1 < len(t.line) && (quote == "" || quote == `"` && strings.IndexByte("$`\"\\", t.line[i+1]) >= 0) {
				i, c.end = i+1, i+2
			} else if quote == "" && strings.IndexByte("*?", t.line[i]) >= 0 {
				w.glob = true
			}
			text, w.chars = append(text, t.line[i]), append(w.chars, c)
		}
	}
	var parts func([]syntax.WordPart, string)
	parts = func(list []syntax.WordPart, quote string) {
		for _, part := range list {
			if w.open {
				return
			}
			switch p := part.(type) {
			case *syntax.Lit:
				add(p.Pos().Offset(), p.End().Offset(), quote)
			case *syntax.SglQuoted:
				if w.open = p.Dollar; !w.open {
					add(p.Left.Offset()+1, p.Right.Offset(), "'")
				}
			case *syntax.DblQuoted:
				parts(p.Parts, `"`)
			default:
				w.open = true
			}
		}
	}
	if word != nil {
		parts(word.Parts, "")
	}
	w.text = string(text)
	return w
}
