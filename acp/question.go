package acp

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// A permission request can offer choices, but takes no text. To get an answer in the
// user's own words, the turn ends with the question, and the next prompt answers it.

// errNeedsText means that a question waits for the editor's next prompt.
var errNeedsText = errors.New("the answer must be typed")

// askQuestion offers a question's options, if it has any.
func (t *turn) askQuestion(pending *paddock.Interrupt, action paddock.Action) (none paddock.Decision, err error) {
	if len(action.Options) == 0 {
		return none, errNeedsText
	}
	var options []sdk.PermissionOption
	for i, option := range action.Options {
		options = append(options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId(fmt.Sprint("option_", i+1)), Kind: sdk.PermissionOptionKindAllowOnce, Name: oneLine(option)})
	}
	options = append(options, sdk.PermissionOption{OptionId: "other", Kind: sdk.PermissionOptionKindRejectOnce, Name: "Type another answer"})
	chosen, err := t.choose(pending, action, options, []sdk.ToolCallContent{verbatim(describeQuestion(action))})
	switch {
	case err != nil:
		return none, err
	case chosen == len(action.Options):
		return none, errNeedsText
	}
	return paddock.Decision{Type: paddock.Respond, Message: action.Options[chosen]}, nil
}

func describeQuestion(action paddock.Action) string {
	return strings.Join(append([]string{action.Question}, action.Options...), "\n- ")
}

// answeredBy returns the interrupt whose first action is a question that a prompt answers,
// and the answer. It returns nil if no question waits, or if the prompt holds more than text.
func (t *turn) answeredBy(parts []llm.Part) (*paddock.Interrupt, paddock.Decision) {
	thread, err := t.agent.Thread(t.ctx, string(t.id))
	text := (&llm.Message{Parts: parts}).Text()
	if err != nil || thread.Interrupt == nil || thread.Interrupt.Actions[0].Question == "" ||
		strings.TrimSpace(text) == "" || slices.ContainsFunc(parts, func(part llm.Part) bool { return part.Kind != llm.TextPart }) {
		return nil, paddock.Decision{}
	}
	return thread.Interrupt, paddock.Decision{Type: paddock.Respond, Message: text}
}
