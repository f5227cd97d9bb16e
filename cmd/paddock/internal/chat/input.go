package chat

import (
	"slices"
	"strings"
	"time"

	tea "charm.land/bubbletea/v2"

	"github.com/paddock/paddock"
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
	askChoice questionKind = iota // decides an approval, so it waits for quietPeriod
	askAnswer                     // answers the agent's question, and waits too
	askText                       // free text that follows a choice, such as a reason
)

// The messages by which a screen drives its model.
type (
	openLineMsg string   // the transcript's unfinished line
	historyMsg  []string // earlier messages, the oldest first
	unqueueMsg  []string // queued messages that return to the draft
	modeKeyMsg  int      // the user has stayed on the mode of the Shift-Tab with this number
	quietMsg    int      // quietPeriod has passed since the key with this number
	tickMsg     struct{}
	// A workMsg reports that work has begun, and is the function that stops it. A
	// nil workMsg reports that the work has ended.
	workMsg func()
	// A previewMsg holds the unfinished part of a reply. Rendering it takes time, so
	// that waits for the next frame unless it is urgent.
	previewMsg struct {
		rows   func() []string
		urgent bool
	}
)

// modeKeys is what Shift-Tab works on.
type modeKeys struct {
	*modeSwitch
	apply func() // stores the chosen mode, and reports any failure
}

// A model is the live area at the bottom of the screen: the line being streamed,
// the status and the input.
type model struct {
	*screen
	open        string
	preview     []string
	nextPreview func() []string // nil if preview is up to date
	status      status
	jobs        jobsMsg
	stop        func()
	since       time.Time

	draft    field
	menu     menu
	history  []string
	recalled int    // the index in history of the message being shown
	unsent   string // the draft, while the history is shown
	leaving  bool   // the last key was Ctrl-C, with nothing to stop

	asked   *question
	answer  field
	keys    int
	idle    bool // the keyboard has been idle for quietPeriod
	focused bool // keys go to answer

	modes  modeKeys
	cycles int // how often Shift-Tab has been pressed

	ticking, exited bool
}

func (m *model) Init() tea.Cmd { return nil }

func (m *model) Update(msg tea.Msg) (tea.Model, tea.Cmd) {
	switch msg := msg.(type) {
	case tea.WindowSizeMsg:
		m.resize(msg.Width, msg.Height)
	case tea.KeyPressMsg:
		return m, tea.Batch(m.press(msg), m.suggest(), m.awaitQuiet())
	case tea.PasteMsg:
		if m.focused && m.asked.kind != askChoice {
			m.answer.paste(msg.Content)
			break
		}
		m.draft.paste(msg.Content)
		m.focused = false
		return m, tea.Batch(m.suggest(), m.awaitQuiet())
	case *question:
		m.asked, m.focused = msg, msg.kind == askText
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
		m.renderPreview()
		return m, m.tick()
	case openLineMsg:
		m.open = string(msg)
	case previewMsg:
		if m.nextPreview = msg.rows; msg.urgent {
			m.renderPreview()
		}
	case status:
		m.status = msg
	case jobsMsg:
		m.jobs = msg
	case historyMsg:
		m.history = append(msg, m.history...)
		m.recalled = len(m.history)
	case unqueueMsg:
		if len(msg) > 0 {
			m.draft.set(strings.TrimRight(strings.Join(append(msg, m.draft.String()), "\n"), "\n"))
			return m, m.suggest()
		}
	case commandsMsg:
		m.menu.commands = msg
	case forgetFilesMsg:
		m.menu = menu{commands: m.menu.commands, listFiles: msg, loads: m.menu.loads + 1}
		return m, m.suggest()
	case filesMsg:
		m.menu.loaded(msg)
	case modeKeyMsg:
		if int(msg) == m.cycles {
			return m, m.applyMode
		}
	case *handover:
		return m, tea.Exec(msg, msg.finished)
	case exitMsg:
		m.exited = true
		return m, tea.Quit
	}
	return m, nil
}

func (m *model) renderPreview() {
	if m.nextPreview == nil {
		return
	}
	width, height := m.size()
	rows := m.nextPreview()
	m.preview, m.nextPreview = nil, nil
	for _, row := range rows[max(len(rows)-height, 0):] {
		m.preview = append(m.preview, wrap(expandTabs(row), width)...)
	}
}

func (m *model) tick() tea.Cmd {
	if m.stop == nil || m.ticking {
		return nil
	}
	m.ticking = true
	return tea.Tick(frame, func(time.Time) tea.Msg { return tickMsg{} })
}

// suggest updates the menu. It stays closed on a message from the history, where Up and Down must go on.
func (m *model) suggest() tea.Cmd {
	load := m.menu.update(&m.draft)
	if m.recalled < len(m.history) && m.draft.String() == m.history[m.recalled] {
		m.menu.close()
	}
	return load
}

// cycleMode chooses the next mode. A run in progress gets plan mode at once, and
// another only if the user stays there, so that passing accept-edits approves nothing.
func (m *model) cycleMode() tea.Cmd {
	m.modes.cycle()
	if m.cycles++; m.modes.current() == paddock.ModePlan {
		return m.applyMode
	}
	cycles := m.cycles
	return tea.Tick(2*quietPeriod, func(time.Time) tea.Msg { return modeKeyMsg(cycles) })
}

func (m *model) applyMode() tea.Msg {
	m.modes.apply()
	return struct{}{} // any message redraws the mode
}

// choicePending reports whether an approval or a question is waiting while keys still go to the draft.
func (m *model) choicePending() bool {
	return m.asked != nil && m.asked.kind != askText && !m.focused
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
	reviewing := m.asked != nil
	switch stopping := name == "ctrl+c" || name == "esc"; {
	case name == "ctrl+z":
		return tea.Suspend
	case name == "shift+tab":
		return m.cycleMode()
	case !m.focused && (name != "tab" || !m.choicePending() || !m.idle) && m.menu.press(name, &m.draft):
	case reviewing && (stopping || name == "ctrl+d" && m.focused && m.answer.empty()):
		m.decline()
	case m.stop != nil && stopping:
		m.stop()
	case m.focused && name == "enter":
		return m.respond()
	case m.focused:
		m.answer.press(key)
	case name == "tab" && m.choicePending():
		m.focused = m.idle
	case name == "ctrl+c" && !m.draft.empty():
		m.remember(m.draft.take())
	case name == "ctrl+c" && !leaving:
		m.leaving = true
	case name == "ctrl+c", name == "ctrl+d" && m.draft.empty() && m.stop == nil && !reviewing:
		m.quit()
	case name == "enter":
		return m.submit()
	case !m.draft.press(key):
		m.recall(name == "up" || name == "ctrl+p")
	}
	return nil
}

func (m *model) submit() tea.Cmd {
	if at := m.draft.at; at > 0 && m.draft.text[at-1] == '\\' {
		m.draft.text[at-1] = '\n'
		return nil
	}
	if text := m.draft.take(); strings.TrimSpace(text) != "" {
		return m.post(text)
	}
	return nil
}

// post queues text for the conversation. A change of mode is meant for the run in
// progress, if there is one, so it does not wait for that to end.
func (m *model) post(text string) tea.Cmd {
	m.remember(text)
	if mode := modeSetBy(text); mode != "" && (m.stop != nil || m.asked != nil) {
		m.modes.chosen.Store(&mode)
		return m.applyMode
	}
	m.outbox.add(text)
	return nil
}

// respond submits the answer. A sentence at an approval's prompt was meant for the
// agent, so it becomes a message, and the approval goes on waiting.
func (m *model) respond() tea.Cmd {
	text := m.answer.take()
	if m.asked.kind == askChoice && len(strings.Fields(text)) > 1 || modeSetBy(text) != "" {
		return m.post(text)
	}
	m.asked.answer <- text
	m.decline()
	return nil
}

func (m *model) decline() {
	close(m.asked.answer)
	m.asked, m.focused = nil, false
	m.answer.set("")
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
