package notebook

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/tidwall/gjson"
)

const space = " \t\r\n"

// Replace returns the notebook's text with some cells replaced, by their index, each
// with any number of cells. A replacement that is a copy of the cell with another
// Source changes only that value, and keeps the spelling of its unchanged lines.
func (n *Notebook) Replace(changes map[int][]Cell) string {
	open, separator, end := layoutOf(n.list)
	var items, gaps []string // each gap is what stood before its item
	for i, old := range n.Cells {
		gap := separator
		if i > 0 {
			gap = n.text[n.Cells[i-1].node.Index+len(n.Cells[i-1].node.Raw) : old.node.Index]
		}
		cells, changed := changes[i]
		if !changed {
			cells = []Cell{old}
		}
		for j, cell := range cells {
			if cell.node.Exists() {
				items = append(items, n.withSource(cell))
			} else {
				items = append(items, n.newCell(cell, open, fmt.Sprint(i, j)))
			}
			gaps, gap = append(gaps, gap), separator
		}
	}
	var list strings.Builder
	for i, item := range items {
		if i > 0 {
			list.WriteString(gaps[i])
		}
		list.WriteString(item)
	}
	if items == nil {
		open, end = "", ""
	}
	return n.text[:n.list.Index] + "[" + open + list.String() + end + "]" + n.text[n.list.Index+len(n.list.Raw):]
}

// layoutOf returns what follows a list's opening bracket, separates its items, and precedes its closing bracket.
func layoutOf(list gjson.Result) (open, separator, end string) {
	inner := list.Raw[1 : len(list.Raw)-1]
	open, end = inner[:len(inner)-len(strings.TrimLeft(inner, space))], inner[len(strings.TrimRight(inner, space)):]
	if items := list.Array(); len(items) > 1 {
		rest := inner[len(open)+len(items[0].Raw):]
		return open, rest[:len(rest)-len(strings.TrimLeft(rest, space+","))], end
	}
	return open, "," + open, end
}

// withSource returns the JSON of a cell that is in the notebook, with its new source.
func (n *Notebook) withSource(cell Cell) string {
	old := cell.node.Get("source")
	if joined(old) == cell.Source {
		return cell.node.Raw
	}
	before, after := n.text[cell.node.Index:old.Index], n.text[old.Index+len(old.Raw):cell.node.Index+len(cell.node.Raw)]
	if !old.IsArray() {
		return before + quote(cell.Source) + after
	}
	spelling := map[string]string{}
	for _, line := range old.Array() {
		spelling[line.Str] = line.Raw
	}
	open, separator, end := layoutOf(old)
	if len(spelling) == 0 { // an empty list shows no layout, but the cell's first key does
		end = before[1:strings.IndexByte(before, '"')]
		open = end + n.indent()
		separator = "," + open
	}
	var lines []string
	for line := range strings.Lines(cell.Source) {
		if spelling[line] == "" {
			spelling[line] = quote(line)
		}
		lines = append(lines, spelling[line])
	}
	if lines == nil {
		return before + "[]" + after
	}
	return before + "[" + open + strings.Join(lines, separator) + end + "]" + after
}

// indent returns one level of the file's indentation.
func (n *Notebook) indent() string {
	start := n.text[:strings.IndexByte(n.text, '"')]
	if at := strings.LastIndexByte(start, '\n'); at >= 0 {
		return start[at+1:]
	}
	return ""
}

// newCell returns the JSON of a cell as Jupyter writes it. lineStart is the line end and indentation before a cell.
func (n *Notebook) newCell(cell Cell, lineStart, place string) string {
	fields := map[string]any{"cell_type": cell.Kind, "metadata": struct{}{}, "source": slices.AppendSeq([]string{}, strings.Lines(cell.Source))}
	if cell.Kind == "code" {
		fields["execution_count"], fields["outputs"] = nil, []string{}
	}
	if gjson.Get(n.text, "nbformat_minor").Int() >= 5 {
		// An approved edit runs again, and must then give the same file.
		fields["id"] = fmt.Sprintf("%.4x", sha256.Sum256([]byte(place+n.text)))
	}
	return strings.ReplaceAll(encode(fields, n.indent()), "\n", lineStart)
}

func quote(text string) string { return encode(text, "") }

func encode(value any, indent string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	_ = encoder.Encode(value) // it holds only strings
	return strings.TrimSuffix(out.String(), "\n")
}
