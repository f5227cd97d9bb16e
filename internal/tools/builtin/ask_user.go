package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/args"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

// QuestionRule is the label of the verdict that makes a question wait. Logs store
// it, so it must not change.
const QuestionRule = "ask_user (the agent has a question)"

const (
	maxQuestionBytes = 20_000
	maxOptions       = 20
	maxOptionBytes   = 1_000
)

// A Question is the arguments of ask_user.
type Question struct {
	Text    string   `json:"question"`
	Options []string `json:"options,omitempty"`
}

var questionDecoder = sync.OnceValue(func() *args.Decoder[Question] {
	decoder, err := args.For[Question](args.Options{Refine: func(s *jsonschema.Schema) {
		s.Properties["options"].Type, s.Properties["options"].Types = "array", nil
	}})
	if err != nil {
		panic(err) // the type is fixed at compile time
	}
	return decoder
})

// ParseQuestion decodes and checks the arguments of ask_user.
func ParseQuestion(raw json.RawMessage) (Question, error) {
	q, err := questionDecoder().Decode(raw)
	switch {
	case err != nil:
		return q, err
	case strings.TrimSpace(q.Text) == "":
		return q, errors.New(`"question" is empty: say what you need to know`)
	case len(q.Text) > maxQuestionBytes:
		return q, fmt.Errorf("the question is longer than %d bytes: shorten it", maxQuestionBytes)
	case len(q.Options) > maxOptions:
		return q, fmt.Errorf("a question has at most %d options, not %d: offer the likeliest, since the user can also answer freely", maxOptions, len(q.Options))
	case slices.ContainsFunc(q.Options, func(option string) bool { return strings.TrimSpace(option) == "" || len(option) > maxOptionBytes }):
		return q, fmt.Errorf("each option must be text of 1 to %d bytes", maxOptionBytes)
	}
	return q, nil
}

// AskUser is the ask_user tool. A valid call never runs: it waits like a call that
// needs approval, and the person's response becomes its result.
type AskUser struct{}

// Spec implements [tool.Tool].
func (AskUser) Spec() tool.Spec {
	return tool.Spec{Name: tools.AskUser, Description: "Asks the user what only they can tell you.", Schema: questionDecoder().Schema}
}

// JudgeArgs makes a valid question wait. Nobody is asked one that is not valid.
func (AskUser) JudgeArgs(raw json.RawMessage) (policy.Verdict, bool) {
	if _, err := ParseQuestion(raw); err != nil {
		return policy.Verdict{Rule: "no rule applies"}, true
	}
	return policy.Verdict{Mode: policy.Interrupt, Rule: QuestionRule}, true
}

// Call implements [tool.Tool].
func (AskUser) Call(_ context.Context, raw json.RawMessage) ([]llm.Part, error) {
	if _, err := ParseQuestion(raw); err != nil {
		return nil, err
	}
	return nil, errors.New("the question was not put to the user: ask it again")
}
