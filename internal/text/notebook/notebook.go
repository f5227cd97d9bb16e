// Package notebook shows a Jupyter notebook as its cells, and changes cells
// without touching the rest of the file.
package notebook

import (
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"path"
	"regexp"
	"strings"
	"sync"

	"github.com/charmbracelet/x/ansi"
	"github.com/tidwall/gjson"
)

// An output is shown up to this many lines and bytes.
const (
	maxOutputLines = 20
	maxOutputBytes = 1500
)

// A Notebook is the JSON text of a notebook of format 4, and the cells in it.
type Notebook struct {
	Cells []Cell
	text  string
	list  gjson.Result
}

// A Cell is one cell of a notebook.
type Cell struct {
	Kind   string // code, markdown or raw
	Source string
	node   gjson.Result
}

// HasName reports whether a path is named like a notebook.
func HasName(name string) bool { return strings.EqualFold(path.Ext(name), ".ipynb") }

// Parse reports false if text is not a notebook, as when it has the marks of a merge conflict.
func Parse(text string) (*Notebook, bool) {
	if !json.Valid([]byte(text)) { // unlike gjson, it limits nesting
		return nil, false
	}
	n := &Notebook{text: text, list: gjson.Get(text, "cells")}
	ok := n.list.IsArray()
	n.list.ForEach(func(_, node gjson.Result) bool {
		kind, source := node.Get("cell_type"), node.Get("source")
		ok = ok && kind.Type == gjson.String && (source.IsArray() || source.Type == gjson.String)
		n.Cells = append(n.Cells, Cell{kind.Str, joined(source), node})
		return ok
	})
	return n, ok
}

// joined returns text that is stored as one string or as a list of lines.
func joined(value gjson.Result) string {
	var text strings.Builder
	value.ForEach(func(_, line gjson.Result) bool {
		text.WriteString(line.Str)
		return true
	})
	return text.String()
}

// Heading returns the line that stands before the cell at an index.
func (n *Notebook) Heading(i int) string {
	return fmt.Sprintf("[Cell %d: %.20s]", i+1, n.Cells[i].Kind)
}

// Render returns each cell's heading and source, with its outputs in short. An
// output goes through mask before it is cut, since half a secret would not be recognised.
func (n *Notebook) Render(mask func(string) string) string {
	var out strings.Builder
	for i, cell := range n.Cells {
		out.WriteString(n.Heading(i) + "\n")
		if cell.Source != "" {
			out.WriteString(strings.TrimSuffix(embedded().ReplaceAllStringFunc(cell.Source, placeholder), "\n") + "\n")
		}
		var outputs []string
		for _, output := range cell.node.Get("outputs").Array() {
			outputs = append(outputs, strings.TrimRight(describe(output), "\n"))
		}
		if text := strings.Join(outputs, "\n"); text != "" {
			fmt.Fprintf(&out, "[Output of cell %d]\n%s\n", i+1, shorten(mask(text)))
		}
	}
	return cmp.Or(out.String(), "[The notebook has no cells.]\n")
}

// embedded matches the data of an image that was pasted into a cell's source.
var embedded = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`;base64,[A-Za-z0-9+/=]{200,}`) })

const placeholderStart = ";base64,[not shown: "

func placeholder(data string) string {
	return fmt.Sprintf("%s%.4x]", placeholderStart, sha256.Sum256([]byte(data)))
}

// Restore puts back the data that [Notebook.Render] left out of sources, in text that was copied from it.
// It reports false if the result would have more than limit bytes.
func (n *Notebook) Restore(text string, limit int) (restored string, fits bool) {
	for _, cell := range n.Cells {
		if !strings.Contains(text, placeholderStart) {
			break
		}
		for _, data := range embedded().FindAllString(cell.Source, -1) {
			short := placeholder(data)
			if len(text)+strings.Count(text, short)*len(data) > limit {
				return "", false
			}
			text = strings.ReplaceAll(text, short, data)
		}
	}
	return text, true
}

// describe returns an output's plain text, and names its other forms.
func describe(output gjson.Result) string {
	if output.Get("output_type").Str == "error" {
		return ansi.Strip(output.Get("ename").Str + ": " + output.Get("evalue").Str)
	}
	text := joined(output.Get("text"))
	var others []string
	output.Get("data").ForEach(func(mediaType, value gjson.Result) bool {
		if mediaType.Str == "text/plain" {
			text = joined(value)
		} else {
			others = append(others, mediaType.Str)
		}
		return true
	})
	if others != nil {
		text = "[Not shown: " + strings.Join(others, ", ") + "]\n" + text
	}
	var lines []string
	for line := range strings.SplitSeq(text, "\n") {
		line = strings.TrimRight(line, "\r")
		lines = append(lines, ansi.Strip(line[strings.LastIndexByte(line, '\r')+1:])) // a progress bar redraws its line
	}
	return strings.Join(lines, "\n")
}

// shorten keeps the start of a long output, and its end, where an error would be.
func shorten(text string) string {
	lines := strings.Split(text, "\n")
	if len(lines) <= maxOutputLines && len(text) <= maxOutputBytes {
		return text
	}
	half := min(len(lines), maxOutputLines/2)
	head, tail := strings.Join(lines[:half], "\n"), strings.Join(lines[len(lines)-half:], "\n")
	head = head[:min(len(head), maxOutputBytes/2)]
	tail = tail[max(len(tail)-maxOutputBytes/2, 0):]
	return strings.ToValidUTF8(fmt.Sprintf("%s\n[%d bytes of output are left out.]\n%s", head, len(text)-len(head)-len(tail), tail), "")
}
