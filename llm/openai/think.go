package openai

import (
	"strings"

	"github.com/paddock/paddock/internal/provider"
)

const (
	openThink  = "<think>"
	closeThink = "</think>"
	whiteSpace = " \t\r\n"
)

// A thinkSplitter separates the answer from the <think> element with which some
// models, such as MiniMax's, open their content. A tag may arrive in pieces.
type thinkSplitter struct {
	reply *provider.Reply
	state thinkState
	// prefix is the content before the answer, exactly as it came, for the model to get back.
	prefix strings.Builder
	held   string // what may be the start of a tag
}

type thinkState int

const (
	beforeThink thinkState = iota
	insideThink
	afterThink
	inAnswer
)

func (s *thinkSplitter) write(text string) {
	text, s.held = s.held+text, ""
	if s.state == beforeThink {
		text = s.skipSpace(text)
		if rest, found := strings.CutPrefix(text, openThink); found {
			s.keep(openThink)
			text, s.state = rest, insideThink
		} else if strings.HasPrefix(openThink, text) {
			s.held = text
			return
		} else {
			s.beginAnswer()
		}
	}
	if s.state == insideThink {
		thought, rest, closed := strings.Cut(text, closeThink)
		if i := strings.LastIndexByte(thought, '<'); !closed && i >= 0 && strings.HasPrefix(closeThink, thought[i:]) {
			thought, s.held = thought[:i], thought[i:]
		}
		s.think(thought)
		if !closed {
			return
		}
		s.keep(closeThink)
		text, s.state = rest, afterThink
	}
	if s.state == afterThink {
		if text = s.skipSpace(text); text != "" {
			s.state = inAnswer
		}
	}
	s.reply.Text(text)
}

// close passes on what is still held at the end of the reply.
func (s *thinkSplitter) close() {
	switch s.state {
	case beforeThink:
		s.beginAnswer()
		s.reply.Text(s.held)
	case insideThink:
		s.think(s.held)
	}
}

// beginAnswer is for content without the element, whose leading space is part of the answer.
func (s *thinkSplitter) beginAnswer() {
	s.reply.Text(s.prefix.String())
	s.prefix.Reset()
	s.state = inAnswer
}

func (s *thinkSplitter) think(text string) {
	s.reply.Reasoning(text)
	s.keep(text)
}

func (s *thinkSplitter) skipSpace(text string) string {
	rest := strings.TrimLeft(text, whiteSpace)
	s.keep(text[:len(text)-len(rest)])
	return rest
}

func (s *thinkSplitter) keep(text string) {
	if s.reply.Reserve(len(text)) {
		s.prefix.WriteString(text)
	}
}
