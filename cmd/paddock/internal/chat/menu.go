package chat

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	tea "charm.land/bubbletea/v2"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// A suggestion is one way to complete the word at the cursor.
type suggestion struct {
	text  string // what replaces the word
	label string // escaped
}

type (
	// A commandsMsg holds the commands that can be typed.
	commandsMsg []command
	// A filesMsg holds the files that can be mentioned.
	filesMsg struct {
		index *fileIndex
		load  int // which load it answers
	}
	// A forgetFilesMsg reports that another thread is open. It lists that thread's files.
	forgetFilesMsg func() *fileIndex
)

// A menu offers completions for a command or an @path in the draft.
type menu struct {
	commands []command

	listFiles func() *fileIndex
	files     *fileIndex // nil until the first load has ended
	fresh     bool       // the files were listed since the user began this message
	loads     int

	word   string // that the items complete
	start  int    // of word, in the draft
	items  []suggestion
	chosen int
	moved  bool // the user has moved the choice, so Enter takes it
}

// update brings the items up to date with the draft. The command lists the files, if they are needed.
func (m *menu) update(draft *field) (load tea.Cmd) {
	start, word := wordAt(draft)
	if draft.empty() {
		m.fresh = false
	}
	if start == m.start && word == m.word {
		return nil
	}
	m.start, m.word = start, word
	if strings.HasPrefix(word, "@") && !m.fresh && m.listFiles != nil {
		m.fresh, m.loads = true, m.loads+1
		list, number := m.listFiles, m.loads
		load = func() tea.Msg { return filesMsg{list(), number} }
	}
	m.search()
	return load
}

func (m *menu) search() {
	m.close()
	if query, ok := strings.CutPrefix(m.word, "@"); ok {
		for _, name := range m.files.search(strings.TrimPrefix(query, `"`)) {
			m.items = append(m.items, suggestion{mention(name), term.Line(name)})
		}
		return
	}
	for _, command := range m.commands {
		if m.word != "" && strings.HasPrefix(strings.ToLower(command.name), strings.ToLower(m.word)) {
			m.items = append(m.items, suggestion{command.name + " ", command.usage()})
		}
	}
	// A name that is typed in full comes first: /mode before /model.
	if at := slices.IndexFunc(m.items, func(s suggestion) bool { return s.text == m.word+" " }); at > 0 {
		m.items[0], m.items[at] = m.items[at], m.items[0]
	}
}

// loaded takes a list of files, unless a later one is on its way.
func (m *menu) loaded(msg filesMsg) {
	if msg.load != m.loads {
		return
	}
	if m.files = msg.index; !m.moved && strings.HasPrefix(m.word, "@") {
		m.search()
	}
}

func (m *menu) close() { m.items, m.chosen, m.moved = nil, 0, false }

// wordAt returns the command or mention that ends at the cursor, if there is one.
func wordAt(draft *field) (start int, word string) {
	const longest = 1024
	from := max(draft.at-longest, 0)
	before := string(draft.text[from:draft.at])
	word = before[strings.LastIndexAny(before, " \t\n")+1:]
	if quote := strings.LastIndex(before, `@"`); quote >= 0 && !strings.ContainsAny(before[quote+2:], "\"\n") {
		word = before[quote:]
	}
	start = draft.at - len([]rune(word))
	switch {
	case start == 0 && strings.HasPrefix(word, "/"):
	case strings.HasPrefix(word, "@") && draft.text[0] != '!' && (start == 0 || unicode.IsSpace(draft.text[start-1])):
	default:
		return 0, ""
	}
	return start, word
}

// mention returns the text that mentions a file. A folder is left open, to be completed further.
func mention(name string) string {
	const special = " `#" // each would end the path
	text, end := "@"+name, " "
	if strings.ContainsAny(name, special) || strings.ContainsAny(name[len(name)-1:], ".,;:!?)*'") {
		text, end = `@"`+name, `" `
	}
	if strings.HasSuffix(name, "/") {
		return text
	}
	return text + end
}

// press applies a key to an open menu, and reports whether it used it.
func (m *menu) press(key string, draft *field) bool {
	switch {
	case len(m.items) == 0:
		return false
	case key == "tab", key == "enter" && m.moved:
		draft.cut(m.start, draft.at)
		draft.insert(m.items[m.chosen].text)
		m.close()
	case key == "down", key == "ctrl+n":
		m.chosen, m.moved = (m.chosen+1)%len(m.items), true
	case key == "up", key == "ctrl+p":
		m.chosen, m.moved = (m.chosen+len(m.items)-1)%len(m.items), true
	case key == "esc":
		m.close()
	default:
		return false
	}
	return true
}

// view returns at most height rows, which include the chosen item.
func (m *menu) view(style term.Style, height int) (rows []string) {
	if strings.HasPrefix(m.word, "@") && m.files == nil && height > 0 {
		return []string{style.Dim("Listing the files…")}
	}
	for i := max(m.chosen-height+1, 0); i < len(m.items) && len(rows) < height; i++ {
		if i == m.chosen {
			rows = append(rows, fmt.Sprint("› ", m.items[i].label))
		} else {
			rows = append(rows, style.Dim("  "+m.items[i].label))
		}
	}
	return rows
}
