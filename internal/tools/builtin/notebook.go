package builtin

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/paddock/paddock/internal/text/notebook"
)

const (
	notebookNote = "[This is a notebook, shown as cells. edit_file changes one cell's source, and old_string may begin with that cell's heading. " +
		"In new_string, a line [New cell: code] or [New cell: markdown] starts another cell. Replace a heading and its source with nothing to delete the cell.]"
	notebookGrepNote = "[In a notebook, these are the lines of its JSON. read_file shows its cells, with other line numbers.]"
)

var (
	errInvalidNotebook = errors.New("the result would not be a valid notebook")

	cellHeading = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(?m)^\[(?:New cell|Cell \d+): (code|markdown|raw)\]$\n?`)
	})
)

// replaceInNotebook edits the source of a notebook's cells. If no cell has
// old_string, it edits the JSON, so that metadata can be changed too.
func (e editArgs) replaceInNotebook(book *notebook.Notebook, raw string) ([]byte, int, error) {
	for _, text := range []*string{&e.Old, &e.New} {
		var fits bool
		if *text, fits = book.Restore(*text, maxEditSize); !fits {
			return nil, 0, fmt.Errorf("the result would be over %d MiB", maxEditSize>>20)
		}
	}
	changes, matches, err := e.replaceInCells(book)
	if err != nil {
		return nil, 0, err
	} else if matches > 0 {
		return []byte(book.Replace(changes)), matches, nil
	}
	if old := toLF(e.Old); old != "" && !strings.Contains(toLF(raw), old) {
		var sources strings.Builder
		for _, cell := range book.Cells {
			sources.WriteString(cell.Source + "\n")
		}
		if strings.Contains(old, "[Cell ") || strings.Contains(old, "[Output of ") || strings.Contains(sources.String(), old) {
			return nil, 0, errors.New("old_string is not within one cell's source: edit each cell by itself, and leave out its output")
		}
		return nil, 0, errors.New("old_string is in no cell's source: read the notebook again, and copy it without the line numbers")
	}
	edited, matches, err := e.replace(raw)
	if _, valid := notebook.Parse(string(edited)); err == nil && !valid {
		return nil, 0, fmt.Errorf("old_string is in no cell's source, and if it were replaced in the JSON, %w", errInvalidNotebook)
	}
	return edited, matches, err
}

// replaceInCells returns the cells that take the place of each one that has old_string.
func (e editArgs) replaceInCells(book *notebook.Notebook) (changes map[int][]notebook.Cell, matches int, err error) {
	old, size := toLF(e.Old), 0
	changes = map[int][]notebook.Cell{}
	var places []string
	for i, cell := range book.Cells {
		// A heading counts only as a whole, or a word such as "code" would match it.
		heading, text := book.Heading(i)+"\n", cell.Source
		headed := strings.HasPrefix(old+"\n", heading)
		if headed && text == "" {
			text = book.Heading(i)
		} else if headed {
			text = heading + text
		}
		// read_file ends every source with a line end, which the cell need not have.
		padded := !strings.HasSuffix(text, "\n") && strings.HasSuffix(old, "\n")
		if padded {
			text += "\n"
		}
		if old == "" || !strings.Contains(toLF(text), old) {
			continue
		}
		if headed && e.New != "" && !strings.Contains(e.New, book.Heading(i)) && !cellHeading().MatchString(e.New) {
			return nil, 0, fmt.Errorf("old_string begins with %s: keep the heading in new_string too, or leave new_string empty to delete the cell", book.Heading(i))
		}
		edited, found, err := e.replace(text)
		if err != nil {
			return nil, 0, fmt.Errorf("in cell %d, counting its own lines: %w", i+1, err)
		}
		if size += len(edited); size > maxEditSize {
			return nil, 0, fmt.Errorf("the result would be over %d MiB", maxEditSize>>20)
		}
		if text = string(edited); padded {
			text = strings.TrimSuffix(text, "\n")
		}
		changes[i], matches, places = e.splitCells(cell, heading, text, headed), matches+found, append(places, book.Heading(i))
	}
	if len(places) > 1 && !e.ReplaceAll {
		return nil, 0, fmt.Errorf("old_string is in %d cells, such as %s and %s: add nearby text, begin it with a cell's heading, or set replace_all",
			len(places), places[0], places[1])
	}
	return changes, matches, nil
}

// splitCells returns the cells that an edited text describes. If headed, the
// text began with the cell's heading, and the cell is gone if nothing of it is left.
func (e editArgs) splitCells(cell notebook.Cell, heading, text string, headed bool) (cells []notebook.Cell) {
	starts := [][]int{}
	if cellHeading().MatchString(e.New) {
		starts = cellHeading().FindAllStringSubmatchIndex(text, -1)
	}
	starts = append(starts, []int{len(text)})
	kept := !headed || starts[0][0] > 0 && strings.TrimSpace(text[:starts[0][0]]) != ""
	if kept {
		cell.Source = text[:starts[0][0]]
		cells = append(cells, cell)
	}
	for i, at := range starts[:len(starts)-1] {
		next := notebook.Cell{Kind: text[at[2]:at[3]]}
		if !kept && strings.TrimSpace(text[at[0]:at[1]]) == strings.TrimSpace(heading) {
			next, kept = cell, true
		}
		if len(cells) > 0 { // the line end before a heading is not part of a source
			cells[len(cells)-1].Source = strings.TrimRight(cells[len(cells)-1].Source, "\r\n")
		}
		next.Source = text[at[1]:starts[i+1][0]]
		cells = append(cells, next)
	}
	return cells
}
