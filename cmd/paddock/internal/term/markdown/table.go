package markdown

import (
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

const (
	maxColumns = 64
	// minColumn is the narrowest that a column is squeezed to.
	minColumn = 10
	gutter    = 3 // the width of the line between columns
)

// splitCells returns the cells of a table's row.
func splitCells(row string) (cells []string) {
	row = strings.TrimPrefix(row, "|")
	for start, i := 0, 0; start < len(row); i++ {
		if i == len(row) || row[i] == '|' && (i == 0 || row[i-1] != '\\') {
			cells, start = append(cells, strings.TrimSpace(row[start:i])), i+1
		}
	}
	return cells
}

// isDelimiter reports whether a line such as "|---|--:|" makes a table's header of the line above.
func isDelimiter(line, above string) bool {
	if !strings.Contains(line, "|") || strings.Trim(line, "|:- \t") != "" {
		return false
	}
	cells := splitCells(line)
	return len(cells) > 0 && len(cells) <= maxColumns && len(cells) == len(splitCells(above)) &&
		!slices.ContainsFunc(cells, func(cell string) bool { return !strings.Contains(cell, "-") })
}

type table struct {
	style      term.Style
	delimiters []string   // one for each column, which gives its alignment
	cells      [][]string // rendered, with the header first; a cell may have several lines
}

func newTable(lines []string, style term.Style) table {
	t := table{style: style, delimiters: splitCells(lines[1])}
	last, base := len(t.delimiters)-1, bold
	unescape := strings.NewReplacer(`\|`, "|", "<br>", "\n", "<br/>", "\n", "<br />", "\n")
	for _, line := range slices.Concat(lines[:1], lines[2:]) {
		cells := splitCells(line)
		if len(cells) > last { // Markdown would drop the extra cells, which hides text
			cells[last] = strings.Join(cells[last:], " | ")
		}
		row := make([]string, last+1)
		for i := range min(len(cells), len(row)) {
			row[i] = inline(unescape.Replace(cells[i]), style, base)
		}
		t.cells, base = append(t.cells, row), plain
	}
	return t
}

// rows lays the table out in width cells.
func (t table) rows(width int) (rows []string) {
	widths := t.fit(width)
	if widths == nil {
		return t.records(width)
	}
	for i, cells := range t.cells {
		if rows = append(rows, t.row(cells, widths)...); i == 0 {
			var rules []string
			for _, width := range widths {
				rules = append(rules, strings.Repeat("─", width))
			}
			rows = append(rows, t.style.Dim(strings.Join(rules, "─┼─")))
		}
	}
	return rows
}

// fit returns the columns' widths, narrowing the widest as needed. It returns nil if they cannot fit.
func (t table) fit(width int) []int {
	widths := make([]int, len(t.delimiters))
	for _, cells := range t.cells {
		for i, cell := range cells {
			for line := range strings.SplitSeq(cell, "\n") {
				widths[i] = min(max(widths[i], ansi.StringWidthWc(line), 1), width)
			}
		}
	}
	excess := gutter*(len(widths)-1) - width
	for _, width := range widths {
		excess += width
	}
	for ; excess > 0; excess-- {
		widest := slices.Index(widths, slices.Max(widths))
		if widths[widest]--; widths[widest] < minColumn {
			return nil
		}
	}
	return widths
}

func (t table) row(cells []string, widths []int) (rows []string) {
	wrapped, height := make([][]string, len(cells)), 0
	for i, cell := range cells {
		for line := range strings.SplitSeq(cell, "\n") {
			wrapped[i] = append(wrapped[i], term.WrapWithin(line, widths[i])...)
		}
		height = max(height, len(wrapped[i]))
	}
	for y := range height {
		parts := make([]string, len(cells))
		for i, lines := range wrapped {
			if y < len(lines) {
				parts[i] = lines[y]
			}
			parts[i] = align(parts[i], widths[i], t.delimiters[i])
		}
		rows = append(rows, strings.TrimRight(strings.Join(parts, t.style.Dim(" │ ")), " "))
	}
	return rows
}

func align(text string, width int, delimiter string) string {
	spare, left := max(width-ansi.StringWidthWc(text), 0), 0
	if strings.HasSuffix(delimiter, ":") {
		if left = spare; strings.HasPrefix(delimiter, ":") {
			left /= 2
		}
	}
	return strings.Repeat(" ", left) + text + strings.Repeat(" ", spare-left)
}

// records lists each row's cells under one another, for a window too narrow for columns.
func (t table) records(width int) (rows []string) {
	add := func(text string) { rows = append(rows, term.Wrap(strings.ReplaceAll(text, "\n", " "), width+1)...) }
	header, body := t.cells[0], t.cells[1:]
	if len(body) == 0 {
		add(strings.Join(header, ", "))
	}
	for i, cells := range body {
		if i > 0 {
			rows = append(rows, "")
		}
		for column, cell := range cells {
			if name := header[column]; i == 0 || cell != "" {
				if i > 0 {
					name = ansi.TruncateWc(name, width, "…") // a long name is repeated only in part
				}
				add(name + ": " + cell)
			}
		}
	}
	return rows
}
