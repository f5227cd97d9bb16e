package chat

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// quietPeriod is how long the keyboard must be idle before keys can answer an
// approval. Keys typed earlier were meant for the next message, so they go to the
// draft.
const quietPeriod = 400 * time.Millisecond

// A question is a request from the conversation for typed text.
type question struct {
	kind   questionKind
	label  string
	answer chan string // closed if the user declines
}

type questionKind int

const (
	askMessage questionKind = iota
	askChoice               // decides an approval, so it waits for quietPeriod
	askText                 // free text, such as a reason
)

// The messages by which a screen drives its model.
type (
	openLineMsg []string // the transcript's unfinished line
	historyMsg  []string // earlier messages, the oldest first
	unqueueMsg  struct{} // move the queued messages back to the draft
	quietMsg    int      // quietPeriod has passed since the key with this number
	tickMsg     struct{}
	// A workMsg reports that work has begun, and is the function that stops it. A
	// nil workMsg reports that the work has ended.
	workMsg func()
)

// A model is the live area at the bottom of the screen: the line being streamed,
// the status and the input.
type model struct {
	*screen
	open   []string
	status status
	jobs   jobsMsg
	stop   func()
	since  time.Time

	draft    field
	queue    []string // messages submitted while the agent was running
	history  []string
	recalled int    // the index in history of the message being shown
	unsent   string // the draft, while the history is shown
	leaving  bool   // the last key was Ctrl-C, with nothing to stop

	asked   *question
	reply   field
	keys    int
	idle    bool // the keyboard has been idle for quietPeriod
	focused bool // keys go to reply

	ticking, exited bool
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
		if int(msg) == m.keys && m.choicePending() {
			m.idle, m.focused = true, m.draft.empty()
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
	case jobsMsg:
		m.jobs = msg
	case historyMsg:
		m.history = append(msg, m.history...)
		m.recalled = len(m.history)
	case unqueueMsg:
		m.draft.set(strings.TrimSpace(strings.Join(append(m.queue, m.draft.String()), "\n")))
		m.queue = nil
	case *handover:
		return m, tea.Exec(msg, msg.finished)
	case exitMsg:
		m.exited = true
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

// choicePending reports whether an approval is waiting while keys still go to the draft.
func (m *model) choicePending() bool {
	return m.asked != nil && m.asked.kind == askChoice && !m.focused
}

func (m *model) awaitQuiet() tea.Cmd {
	if !m.choicePending() {
		return nil
	}
	m.keys++
	m.idle = false
	keys := m.keys
	return tea.Tick(quietPeriod, func(time.Time) tea.Msg { return quietMsg(keys) })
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
	case name == "tab" && m.choicePending():
		m.focused = m.idle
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

// deliver passes the next queued message to the conversation, if it is waiting for one.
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

// firstLine abbreviates text to one escaped line.
func firstLine(text string) string {
	line, _, more := strings.Cut(term.Clip(text, 200), "\n")
	if more {
		line += " …"
	}
	return term.Line(line)
}
