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
	frame       = 40 * time.Millisecond
	spinnerStep = 3 * frame
	spinner     = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"
	inputRows   = 8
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
	above := m.above(width)

	input, mark := &m.draft, m.style.Bold("> ")
	if m.focused {
		input, mark = &m.answer, m.style.Yellow("? ")
	}
	rows, x, y := input.view(width-2, max(min(inputRows, maxRows/2), 1))
	for i := range rows {
		rows[i], mark = mark+rows[i], "  "
	}
	// In a small window the input gets rows first, and then the lines just above it.
	above = above[max(len(above)-max(maxRows-len(rows)-1, 1), 0):]
	below := m.below(maxRows - len(rows) - len(above))

	lines := slices.Concat(above, rows, below)
	for i, line := range lines {
		lines[i] = ansi.Truncate(line, width, "…")
	}
	view := tea.NewView(strings.Join(lines, "\n"))
	view.Cursor = tea.NewCursor(2+x, len(above)+y)
	return view
}

func (m *model) above(width int) (lines []string) {
	if m.open != "" {
		lines = wrap(expandTabs(m.open), width)
	}
	lines = append(lines, m.preview...)
	lines = append(append(lines, ""), m.jobs...)
	if m.stop != nil {
		elapsed := time.Since(m.since)
		turning := []rune(spinner)
		lines = append(lines, fmt.Sprintf("%c %s %s", turning[int(elapsed/spinnerStep)%len(turning)], m.status.activity,
			m.style.Dim(fmt.Sprintf("(%s, Ctrl-C stops)", elapsed.Truncate(time.Second)))))
		lines = append(lines, m.status.details...)
	}
	sent, queued := m.outbox.waiting()
	for _, text := range append(sent, queued...) {
		lines = append(lines, m.style.Dim("Next: "+firstLine(text)))
	}
	subject, article := "approval", "An"
	if m.asked != nil && m.asked.kind == askAnswer {
		subject, article = "question", "A"
	}
	switch {
	case m.focused:
		lines = append(lines, strings.Split(ansi.Wrap(m.asked.label, width, ""), "\n")...)
	case m.choicePending() && m.idle:
		lines = append(lines, m.style.Yellow("Tab answers the "+subject+"; your text is kept."))
	case m.choicePending():
		lines = append(lines, m.style.Dim(article+" "+subject+" is waiting."))
	}
	return lines
}

// below returns the rows under the input. The first is shown however small the
// window is, if it names a mode.
func (m *model) below(height int) []string {
	var rows []string
	mode := modeLabel(m.style, m.modes.current())
	if mode != "" {
		rows, mode = []string{mode}, mode+m.style.Dim(" · ")
	}
	if items := m.menu.view(m.style, height-len(rows)); len(items) > 0 && !m.focused {
		return append(rows, items...)
	}
	if height < 1 {
		return rows
	}
	return []string{mode + m.style.Dim(m.hint())}
}

func (m *model) hint() string {
	switch {
	case m.leaving && len(m.jobs) > 0:
		return "Ctrl-C again leaves, and ends the running jobs."
	case m.leaving:
		return "Ctrl-C again leaves."
	case m.focused && m.asked.kind == askChoice:
		return "Type a letter, then Enter."
	case m.focused && m.asked.kind == askAnswer:
		return "Enter answers, and Ctrl-C leaves it for later."
	case !m.focused && !m.draft.empty() && m.draft.text[0] == '!':
		return "Enter runs this in the sandbox."
	}
	return m.status.footer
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
