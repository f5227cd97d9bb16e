package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync/atomic"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/cmd/paddock/internal/term/markdown"
)

// maxOpenLine is the length in bytes at which an unfinished line is ended, so that
// it is no longer redrawn as it grows.
const maxOpenLine = 16 << 10

var errDeclined = errors.New("the question was declined")

// A screen is the conversation's view of the terminal: a writer whose lines go
// into the scrollback, and a way to ask blocking questions. The conversation uses
// it from one goroutine.
type screen struct {
	program       *tea.Program
	style         term.Style
	quit          func() // ends the conversation
	outbox        *outbox
	width, height atomic.Int32
	unfinished    string
	prose         bool // sentences are being written, which are wrapped between words
	spaced        bool // the last line was empty
	reply         markdown.Stream
}

type exitMsg struct{}

// newScreen returns a screen whose program has yet to be run.
func newScreen(in io.Reader, out io.Writer, quit func(), modes modeKeys) *screen {
	s := &screen{style: term.StyleOf(out), quit: quit, outbox: newOutbox()}
	s.reply.Style = s.style
	s.resize(0, 0)
	s.program = tea.NewProgram(&model{screen: s, modes: modes, menu: menu{commands: builtinCommands()}}, tea.WithInput(in), tea.WithOutput(out), tea.WithoutSignalHandler())
	return s
}

func (s *screen) resize(width, height int) {
	s.width.Store(int32(max(cmp.Or(width, 80), 8)))
	s.height.Store(int32(cmp.Or(height, 24)))
}

func (s *screen) size() (width, height int) { return int(s.width.Load()), int(s.height.Load()) }

func (s *screen) send(msg tea.Msg) { s.program.Send(msg) }

// warn prints a warning above the live area. Unlike Write, any goroutine may call it.
func (s *screen) warn(text string) {
	width, _ := s.size()
	rows := term.Wrap(s.style.Yellow("warning:")+" "+term.Line(text), width)
	s.send(tea.Println(strings.Join(rows, "\n"))())
}

// Write prints p, which must already be escaped.
func (s *screen) Write(p []byte) (int, error) {
	lines := strings.Split(s.unfinished+string(p), "\n")
	if len(lines[len(lines)-1]) > maxOpenLine {
		lines = append(lines, "")
	}
	width, _ := s.size()
	var finished []string
	for _, line := range lines[:len(lines)-1] {
		switch {
		case line == "" && s.spaced:
		case s.prose:
			finished = append(finished, term.Wrap(line, width)...)
		default:
			finished = append(finished, line)
		}
		s.spaced = line == ""
	}
	if last := lines[len(lines)-1]; last != s.unfinished {
		s.unfinished = last
		s.send(openLineMsg(last))
	}
	s.print(finished)
	return len(p), nil
}

// printWrapped prints escaped text, wrapped between its words.
func (s *screen) printWrapped(text string) {
	s.prose = true
	fmt.Fprintln(s, text)
	s.prose = false
}

// AddReply implements [term.Replies]. What the rest of the reply may still change
// stays in the live area.
func (s *screen) AddReply(text string) {
	s.reply.Width, _ = s.size()
	rows := s.reply.Add(text)
	s.send(previewMsg{rows: s.reply.Preview(), urgent: len(rows) > 0})
	s.print(rows)
}

// EndReply implements [term.Replies].
func (s *screen) EndReply() {
	rows := s.reply.End()
	s.send(previewMsg{rows: func() []string { return nil }, urgent: true})
	s.print(rows)
}

// print puts finished lines into the scrollback.
func (s *screen) print(lines []string) {
	width, height := s.size()
	for _, batch := range batches(lines, width, max(height-liveRows(height), 1)) {
		s.program.Println(cmp.Or(batch, " ")) // it would skip an empty line
	}
	if len(lines) > 0 {
		s.spaced = lines[len(lines)-1] == ""
	}
}

// batches groups lines so that each group takes at most maxRows rows, because a
// taller group would push the live area into the scrollback. Where possible it
// leaves tabs and wrapping to the terminal, so that copied text matches the
// original.
func batches(lines []string, width, maxRows int) (groups []string) {
	var group []string
	used := 0
	add := func(line string, rows int) {
		if used+rows > maxRows {
			groups, group, used = append(groups, strings.Join(group, "\n")), nil, 0
		}
		group, used = append(group, line), used+rows
	}
	for _, line := range lines {
		expanded := expandTabs(line)
		cells := ansi.StringWidthWc(expanded)
		if cells < width {
			add(line, 1)
			continue
		}
		// A wide character that wraps early can make more rows than the renderer counts.
		if rows := wrap(expanded, width); len(rows) <= maxRows && len(rows) == (cells+width-1)/width {
			add(expanded, len(rows))
		} else {
			for _, row := range rows {
				add(row, 1)
			}
		}
	}
	if group != nil {
		groups = append(groups, strings.Join(group, "\n"))
	}
	return groups
}

func (s *screen) ask(ctx context.Context, kind questionKind, label string) (string, error) {
	q := &question{kind, label, make(chan string, 1)}
	s.send(q)
	select {
	case <-ctx.Done():
		return "", ctx.Err()
	case text, answered := <-q.answer:
		if !answered {
			return "", errDeclined
		}
		return text, nil
	}
}

// notify rings for an interrupt.
func (s *screen) notify(interrupt *paddock.Interrupt) {
	s.send(tea.Raw(term.Notification(interrupt))())
}

// work calls do while showing the spinner. Ctrl-C cancels do's context.
func (s *screen) work(ctx context.Context, do func(context.Context) error) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.send(workMsg(stop))
	defer s.send(workMsg(nil))
	return do(ctx)
}

// release hands the terminal over while run is running, as an editor requires.
func (s *screen) release(ctx context.Context, run func() error) error {
	h := &handover{run, make(chan error, 1)}
	s.send(h)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err := <-h.done:
		return err
	}
}

// A handover is a [tea.ExecCommand] whose function opens the standard streams itself.
type handover struct {
	run  func() error
	done chan error
}

func (h *handover) Run() error        { return h.run() }
func (*handover) SetStdin(io.Reader)  {}
func (*handover) SetStdout(io.Writer) {}
func (*handover) SetStderr(io.Writer) {}

func (h *handover) finished(err error) tea.Msg {
	h.done <- err
	return nil
}
