package chat

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// modeOrder is the order in which Shift-Tab goes through the modes.
var modeOrder = []paddock.Mode{paddock.ModeDefault, paddock.ModeAcceptEdits, paddock.ModePlan}

var modeEffects = map[paddock.Mode]string{
	paddock.ModeDefault:     "the rules apply as they are written",
	paddock.ModeAcceptEdits: "rules marked accept_edits do not ask",
	paddock.ModePlan:        "the agent reads and plans, and no other write is kept",
}

// A modeSwitch keeps the open thread's mode in step with the one that the user has
// chosen. It is safe for concurrent use.
type modeSwitch struct {
	agent *paddock.Agent
	user  string
	// chosen is set at the key press, so that it binds a message that follows at once.
	chosen atomic.Pointer[paddock.Mode]

	mu     sync.Mutex // held while the thread is read or changed
	thread string
	stored paddock.Mode
}

func (s *modeSwitch) current() paddock.Mode {
	return *cmp.Or(s.chosen.Load(), new(paddock.ModeDefault))
}

func (s *modeSwitch) cycle() {
	s.chosen.Store(new(modeOrder[(slices.Index(modeOrder, s.current())+1)%len(modeOrder)]))
}

// open switches to a thread, and chooses a mode for it unless that is empty.
func (s *modeSwitch) open(thread string, stored, chosen paddock.Mode) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.stored = cmp.Or(stored, paddock.ModeDefault); s.thread == "" {
		s.chosen.CompareAndSwap(nil, new(cmp.Or(chosen, s.stored))) // the key may have been pressed already
	} else {
		s.chosen.Store(new(cmp.Or(chosen, s.stored)))
	}
	s.thread = thread
}

// read calls load for the thread, and follows a change of mode that was made elsewhere.
func (s *modeSwitch) read(load func() (*paddock.Thread, error)) (*paddock.Thread, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	thread, err := load()
	if err == nil && thread.Mode != "" {
		if chosen := s.chosen.Load(); chosen != nil && *chosen == s.stored {
			s.chosen.CompareAndSwap(chosen, new(thread.Mode))
		}
		s.stored = thread.Mode
	}
	return thread, err
}

// store gives the thread the chosen mode, or else takes the choice back. A thread
// that does not exist yet gets the mode from its first run. Leaving the chat does
// not cancel it.
func (s *modeSwitch) store(ctx context.Context) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	mode := s.current()
	if mode == s.stored || s.thread == "" {
		return nil
	}
	switch err := s.agent.SetMode(context.WithoutCancel(ctx), s.thread, mode, s.user); {
	case err == nil:
		s.stored = mode
	case !errors.Is(err, paddock.ErrNotFound):
		s.chosen.Store(new(s.stored))
		return fmt.Errorf("the mode is still %s: %w", s.stored, err)
	}
	return nil
}

// A starter starts a run. It gives the thread a mode, unless that is empty.
type starter func(context.Context, paddock.Mode) (*paddock.Run, error)

// start starts a run in the chosen mode.
func (s *modeSwitch) start(ctx context.Context, start starter) (*paddock.Run, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	mode := s.current()
	if mode == s.stored {
		mode = ""
	}
	run, err := start(ctx, mode)
	if err == nil {
		s.stored = cmp.Or(mode, s.stored)
	}
	return run, err
}

// modeLabel names a mode in the live area. It is empty for the default.
func modeLabel(style term.Style, mode paddock.Mode) string {
	if mode == paddock.ModeDefault {
		return ""
	}
	return style.Yellow(term.Line(string(mode)) + " mode")
}

// modeSetBy returns the mode that a line such as "/mode plan" names, or "" for any other line.
func modeSetBy(text string) paddock.Mode {
	name, argument, ok := parseCommand(strings.ToLower(text))
	if mode, err := paddock.ParseMode(argument); ok && name == "/mode" && err == nil {
		return mode
	}
	return ""
}

func (c *chat) mode(ctx context.Context, name string) error {
	mode, err := paddock.ParseMode(strings.ToLower(name))
	if err != nil {
		return err
	}
	if mode == "" {
		c.refresh(ctx)
		for _, mode := range modeOrder {
			fmt.Fprintf(c, "%s %-13s %s\n", tick(mode == c.modes.current()), mode, modeEffects[mode])
		}
		c.note("/mode NAME or Shift-Tab changes it.")
		return nil
	}
	c.modes.chosen.Store(&mode)
	if err := c.modes.store(ctx); err != nil {
		return err
	}
	c.note(fmt.Sprintf("The mode is %s: %s.", mode, modeEffects[mode]))
	return nil
}

func tick(chosen bool) string {
	if chosen {
		return "*"
	}
	return " "
}
