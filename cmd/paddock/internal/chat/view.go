package chat

import (
	"fmt"
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

const (
	frame     = 120 * time.Millisecond
	spinner   = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	inputRows = 8
)

// A status is what the live area shows about the conversation. Its text is escaped.
type status struct {
	activity string   // what the agent is doing
	details  []string // a command's latest line, and a line for each running subagent
	footer   string
}

func (m *model) View() tea.View {
	if m.exited {
		return tea.NewView("")
	}
	width, height := m.size()
	maxRows := liveRows(height)
	above, below := m.above(width), m.below()

	input, mark := &m.draft, m.style.Bold("> ")
	if m.focused {
		input, mark = &m.reply, m.style.Yellow("? ")
	}
	rows, x, y := input.view(width-2, max(min(inputRows, maxRows/2), 1))
	for i := range rows {
		rows[i], mark = mark+rows[i], "  "
	}
	// In a small window the input gets rows first, and then the lines just above it.
	above = above[max(len(above)-max(maxRows-len(rows)-1, 1), 0):]
	below = below[:max(min(len(below), maxRows-len(rows)-len(above)), 0)]

	lines := slices.Concat(above, rows, below)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.Cursor = tea.NewCursor(2+x, len(above)+y)
	return view
}

func (m *model) above(width int) (lines []string) {
	for _, row := range m.open {
		if row != "" {
			lines = append(lines, wrap(expandTabs(row), width)...)
		}
	}
	lines = append(append(lines, ""), m.jobs...)
	if m.stop != nil {
		elapsed := time.Since(m.since)
		turning := []rune(spinner)
		lines = append(lines, fmt.Sprintf("%c %s %s", turning[int(elapsed/frame)%len(turning)], m.status.activity,
			m.style.Dim(fmt.Sprintf("(%s, Ctrl-C stops)", elapsed.Truncate(time.Second)))))
		lines = append(lines, m.status.details...)
	}
	for _, text := range m.queue {
		lines = append(lines, m.style.Dim("Next: "+firstLine(text)))
	}
	switch {
	case m.focused:
		lines = append(lines, strings.Split(ansi.Wrap(m.asked.label, width, ""), "\n")...)
	case m.choicePending() && m.idle:
		lines = append(lines, m.style.Yellow("Tab answers the approval; your text is kept."))
	case m.choicePending():
		lines = append(lines, m.style.Dim("An approval is waiting."))
	}
	return lines
}

func (m *model) below() (lines []string) {
	switch matches := completions(m.draft.String()); {
	case m.leaving && len(m.jobs) > 0:
		return []string{m.style.Dim("Ctrl-C again leaves, and ends the running jobs.")}
	case m.leaving:
		return []string{m.style.Dim("Ctrl-C again leaves.")}
	case m.focused && m.asked.kind == askChoice:
		return []string{m.style.Dim("Type a letter, then Enter.")}
	case !m.focused && len(matches) > 0:
		for _, command := range matches {
			lines = append(lines, m.style.Dim(command.usage()))
		}
		return lines
	}
	return []string{m.style.Dim(m.status.footer)}
}

// liveRows returns the maximum height of the live area. The other rows are left
// for printing above it.
func liveRows(height int) int { return max(height/2, 2) }

func wrap(line string, width int) []string {
	return strings.Split(ansi.HardwrapWc(line, width, true), "\n")
}

func expandTabs(line string) string {
	var expanded strings.Builder
	for {
		before, after, found := strings.Cut(line, "\t")
		if expanded.WriteString(before); !found {
			return expanded.String()
		}
		expanded.WriteString(strings.Repeat(" ", 8-ansi.StringWidthWc(before)%8))
		line = after
	}
}

// quoted formats a user's message for the transcript.
func quoted(style term.Style, message string) string {
	lines := strings.Split(strings.TrimRight(term.Prose(message), "\n"), "\n")
	for i, line := range lines {
		lines[i] = style.Bold(line)
	}
	return "\n" + style.Bold("> ") + strings.Join(lines, "\n  ") + "\n\n"
}
