package chat

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// quiet is how long the keyboard must rest before keys can answer an approval.
// Until then they were meant for the next message, and go there.
const quiet = 400 * time.Millisecond

// A question is the conversation's wait for typed text.
type question struct {
	kind   questionKind
	label  string
	answer chan string // closed if the person declines
}

type questionKind int

const (
	askMessage questionKind = iota
	askChoice               // decides an approval, so it is guarded
	askText                 // such as a reason
)

// The messages by which a screen drives its model.
type (
	openLineMsg []string // the transcript's unfinished line
	historyMsg  []string // earlier messages, the oldest first
	unqueueMsg  struct{} // put what waits to be sent back in the draft
	quietMsg    int      // no key has come since this count of them
	tickMsg     struct{}
	// workMsg says that work has begun, and how to stop it; or, if nil, that it has ended.
	workMsg func()
)

// A model is the live foot of the screen: the line being streamed, the status and the input.
type model struct {
	*screen
	open   []string
	status status
	stop   func()
	since  time.Time

	draft    field
	queue    []string // sent while the agent was at work
	history  []string
	recalled int    // the draft's place in the history
	unsent   string // the draft, while the history is shown
	leaving  bool   // the last key was Ctrl-C, with nothing to stop

	asked   *question
	reply   field
	keys    int
	rested  bool // the keyboard has been quiet since the question came
	focused bool // keys go to reply

	ticking, gone bool
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg.Width, msg.Height)
	case tea.KeyPressMsg:
		return m, tea.Batch(m.press(msg), m.awaitQuiet())
	case tea.PasteMsg:
		if m.focused && m.asked.kind == askText {
			m.reply.paste(msg.Content)
			break
		}
		m.draft.paste(msg.Content)
		m.focused = false
		return m, m.awaitQuiet()
	case *question:
		m.asked, m.focused = msg, msg.kind == askText
		m.deliver()
		return m, m.awaitQuiet()
	case quietMsg:
		if int(msg) == m.keys && m.guarding() {
			m.rested, m.focused = true, m.draft.empty()
		}
	case workMsg:
		m.stop, m.since = msg, time.Now()
		return m, m.tick()
	case tickMsg:
		m.ticking = false
		return m, m.tick()
	case openLineMsg:
		m.open = msg
	case status:
		m.status = msg
	case historyMsg:
		m.history = append(msg, m.history...)
		m.recalled = len(m.history)
	case unqueueMsg:
		m.draft.set(strings.TrimSpace(strings.Join(append(m.queue, m.draft.String()), "\n")))
		m.queue = nil
	case *handover:
		return m, tea.Exec(msg, msg.finished)
	case goneMsg:
		m.gone = true
		return m, tea.Quit
	}
	return m, nil
}

func (m *model) tick() tea.Cmd {
	if m.stop == nil || m.ticking {
		return nil
	}
	m.ticking = true
	return tea.Tick(frame, func(time.Time) tea.Msg { return tickMsg{} })
}

// guarding reports whether an approval waits while keys still go to the draft.
func (m *model) guarding() bool { return m.asked != nil && m.asked.kind == askChoice && !m.focused }

func (m *model) awaitQuiet() tea.Cmd {
	if !m.guarding() {
		return nil
	}
	m.keys++
	m.rested = false
	keys := m.keys
	return tea.Tick(quiet, func(time.Time) tea.Msg { return quietMsg(keys) })
}

func (m *model) press(key tea.KeyPressMsg) tea.Cmd {
	name, leaving := key.String(), m.leaving
	m.leaving = false
	reviewing := m.asked != nil && m.asked.kind != askMessage
	switch stopping := name == "ctrl+c" || name == "esc"; {
	case name == "ctrl+z":
		return tea.Suspend
	case reviewing && (stopping || name == "ctrl+d" && m.focused && m.reply.empty()):
		m.decline()
	case m.stop != nil && stopping:
		m.stop()
	case m.focused && name == "enter":
		m.respond(m.reply.take())
	case m.focused:
		m.reply.press(key)
	case name == "tab" && m.guarding():
		m.focused = m.rested
	case name == "tab":
		if matches := completions(m.draft.String()); len(matches) > 0 {
			m.draft.set(matches[0].name + " ")
		}
	case name == "ctrl+c" && !m.draft.empty():
		m.remember(m.draft.take())
	case name == "ctrl+c" && !leaving:
		m.leaving = true
	case name == "ctrl+c", name == "ctrl+d" && m.draft.empty() && m.stop == nil && !reviewing:
		m.quit()
	case name == "enter":
		m.submit()
	case !m.draft.press(key):
		m.recall(name == "up" || name == "ctrl+p")
	}
	return nil
}

func (m *model) submit() {
	if at := m.draft.at; at > 0 && m.draft.text[at-1] == '\\' {
		m.draft.text[at-1] = '\n'
		return
	}
	if text := m.draft.take(); strings.TrimSpace(text) != "" {
		m.remember(text)
		m.queue = append(m.queue, text)
		m.deliver()
	}
}

// deliver hands the conversation its next message, if it waits for one.
func (m *model) deliver() {
	if m.asked != nil && m.asked.kind == askMessage && len(m.queue) > 0 {
		m.respond(m.queue[0])
		m.queue = m.queue[1:]
	}
}

func (m *model) respond(text string) {
	m.asked.answer <- text
	m.decline()
}

func (m *model) decline() {
	close(m.asked.answer)
	m.asked, m.focused = nil, false
	m.reply.set("")
}

func (m *model) remember(text string) {
	m.history = slices.Compact(append(m.history, text))
	m.recalled = len(m.history)
}

func (m *model) recall(earlier bool) {
	if m.recalled == len(m.history) {
		m.unsent = m.draft.String()
	}
	if earlier {
		m.recalled = max(m.recalled-1, 0)
	} else {
		m.recalled = min(m.recalled+1, len(m.history))
	}
	m.draft.set(append(slices.Clip(m.history), m.unsent)[m.recalled])
}

// firstLine stands for a message where there is room for one line.
func firstLine(text string) string {
	line, _, more := strings.Cut(term.Clip(text, 200), "\n")
	if more {
		line += " …"
	}
	return term.Line(line)
}
