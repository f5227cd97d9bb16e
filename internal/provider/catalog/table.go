package catalog

import (
	"fmt"
	"iter"
	"strconv"
	"strings"

	"github.com/paddock/paddock/llm"
)

// Header is the start of the table. Sorted rows follow it.
const Header = `# Generated from the data of https://models.dev. DO NOT EDIT: run "make models". See LICENSE.models.dev.
# provider, model, window, input limit, output limit, images, and then any prices.
# A price is input/output/cache read/cache write. A further one follows the input size above which it applies.
`

// Row returns a model's line of the table.
func Row(source, id string, m Model) string {
	row := fmt.Sprintf("%s\t%s\t%d\t%d\t%d\t%t", source, strings.ToLower(id), m.Window, m.Input, m.Output, m.Images)
	for p := m.Price; p != nil; p = p.Long {
		row += fmt.Sprintf("\t%g/%g/%g/%g", p.Input, p.Output, p.CacheRead, p.CacheWrite)
		if p.Long != nil {
			row += "\t" + strconv.Itoa(p.LongAbove)
		}
	}
	return row + "\n"
}

// rows yields the id and the rest of the row for each of a provider's models
// whose id begins with prefix.
func rows(source, prefix string) iter.Seq2[string, string] {
	return func(yield func(id, rest string) bool) {
		start := source + "\t" + prefix
		for line := range strings.Lines(table[strings.Index(table, "\n"+start)+1:]) {
			if !strings.HasPrefix(line, start) {
				return
			}
			if id, rest, _ := strings.Cut(line[len(source)+1:], "\t"); !yield(id, rest) {
				return
			}
		}
	}
}

// parseRow reads what follows the id in a row. It ignores errors, because a test
// checks that every row of the table is read back exactly.
func parseRow(row string) (m Model) {
	fields := strings.NewReader(strings.ReplaceAll(row, "/", " "))
	_, _ = fmt.Fscan(fields, &m.Window, &m.Input, &m.Output, &m.Images)
	for next := &m.Price; ; next = &(*next).Long {
		p := new(llm.Price)
		if n, _ := fmt.Fscan(fields, &p.Input, &p.Output, &p.CacheRead, &p.CacheWrite, &p.LongAbove); n == 0 {
			return m
		}
		*next = p
	}
}
