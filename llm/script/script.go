// Package script provides a model that plays fixed steps, for tests and demos.
// It needs no key and no network, and its name always begins with "script:".
//
// The model keeps no state. It works out the next step from the request, so it
// serves many threads at once, continues in a new process, and starts over
// with each prompt. Messages that the agent adds itself, whose IDs begin with
// "note-", are not prompts.
package script

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/llm"
)

const provider = "script"

// A Step is one reply. One without calls ends the turn.
type Step struct {
	Text  string `json:"text"`
	Calls []Call `json:"calls"`
	// IfFailed is played instead when a call of the step before failed or was
	// rejected. If it has calls, the script goes on with the next step.
	IfFailed *Step `json:"if_failed"`
	// Delay is the wait before the reply.
	Delay time.Duration `json:"delay"`
	// WordDelay, if set, streams the text word by word with this wait after each.
	WordDelay time.Duration `json:"word_delay"`
	// Usage is what the reply claims to have cost.
	Usage llm.Usage `json:"usage"`
}

// A Call is a tool call in a [Step].
type Call struct {
	Name string `json:"name"`
	// Args is nil or anything that encodes as a JSON object.
	Args any `json:"args"`
}

// A Script is a list of steps for the prompts that contain a phrase.
type Script struct {
	// When is the phrase; letter case is ignored. Empty matches every prompt.
	When  string `json:"when"`
	Steps []Step `json:"steps"`
}

// New returns a model that plays steps after every prompt. If a step is
// invalid, the model's Generate returns an error.
func New(steps ...Step) llm.Model { return Choose(Script{Steps: steps}) }

// Choose returns a model that plays the first script that matches the prompt.
func Choose(scripts ...Script) llm.Model {
	m := &model{name: "inline"}
	for i, s := range scripts {
		if m.err = m.add(s, fmt.Sprintf("scripts[%d].", i)); m.err != nil {
			break
		}
	}
	return m
}

type model struct {
	name    string
	phrases []string
	replies [][]*reply // by script, then by step
	err     error
}

// A reply is a step with its calls encoded.
type reply struct {
	step     Step
	calls    []llm.ToolCall
	ifFailed *reply
}

// A pathError is a mistake in a script, at a path such as "steps[2].calls[0]".
type pathError struct {
	path string
	err  error
}

func (e *pathError) Error() string { return e.path + ": " + e.err.Error() }

func (m *model) add(s Script, path string) error {
	replies := make([]*reply, len(s.Steps))
	for i, step := range s.Steps {
		var err error
		if replies[i], err = prepare(step, i, fmt.Sprintf("%ssteps[%d]", path, i)); err != nil {
			return err
		}
	}
	m.phrases = append(m.phrases, strings.ToLower(strings.TrimSpace(s.When)))
	m.replies = append(m.replies, replies)
	return nil
}

func prepare(step Step, index int, path string) (r *reply, err error) {
	if step.Delay < 0 || step.WordDelay < 0 {
		return nil, &pathError{path, errors.New("a delay cannot be negative")}
	}
	r = &reply{step: step}
	for i, call := range step.Calls {
		args, err := call.encode()
		if err != nil {
			return nil, &pathError{fmt.Sprintf("%s.calls[%d]", path, i), err}
		}
		r.calls = append(r.calls, llm.ToolCall{ID: fmt.Sprintf("call_%d_%d", index+1, i+1), Name: call.Name, Args: args})
	}
	if step.IfFailed != nil {
		if step.IfFailed.IfFailed != nil {
			return nil, &pathError{path + ".if_failed", errors.New("if_failed cannot hold another if_failed")}
		}
		r.ifFailed, err = prepare(*step.IfFailed, index, path+".if_failed")
	}
	return r, err
}

func (c Call) encode() (json.RawMessage, error) {
	if c.Name == "" {
		return nil, errors.New("the call needs the name of a tool")
	}
	var args bytes.Buffer
	encoder := json.NewEncoder(&args)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(c.Args); err != nil {
		return nil, fmt.Errorf("args: %w", err)
	}
	switch data := bytes.TrimSpace(args.Bytes()); data[0] {
	case '{':
		return data, nil
	case 'n':
		return json.RawMessage("{}"), nil
	default:
		return nil, errors.New("args must map names to values")
	}
}

func (m *model) Info() llm.Info { return llm.Info{Name: provider + ":" + m.name, Images: true} }

func (m *model) Generate(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
	if m.err != nil {
		return nil, fmt.Errorf("invalid script: %w", m.err)
	}
	at, found := m.next(req.Messages)
	r := &reply{}
	switch {
	case !found:
		r.step.Text = "This is a scripted model. It cannot summarise or follow a conversation whose prompt is gone."
	case at.script < 0:
		r.step.Text = fmt.Sprintf("This is a scripted model, and it has no script for that prompt. It knows these phrases: %q.", m.phrases)
	case at.step >= len(m.replies[at.script]):
		r.step.Text = "This is a scripted model, and its script has ended."
	default:
		r = m.replies[at.script][at.step]
		if r.ifFailed != nil && lastResultsFailed(req.Messages) {
			r = r.ifFailed
		}
	}
	if emit == nil {
		emit = func(llm.Delta) {}
	}
	if err := r.stream(ctx, emit); err != nil {
		return nil, err
	}
	message := &llm.Message{Role: llm.Assistant, Calls: slices.Clone(r.calls), Usage: r.step.Usage}
	if found {
		message.Native = at.native()
	}
	if r.step.Text != "" {
		message.Parts = []llm.Part{llm.Text(r.step.Text)}
	}
	return message, nil
}

func (r *reply) stream(ctx context.Context, emit func(llm.Delta)) error {
	if err := sleep(ctx, r.step.Delay); err != nil {
		return err
	}
	for text := r.step.Text; text != ""; {
		end := len(text)
		if space := strings.IndexByte(text, ' '); r.step.WordDelay > 0 && space >= 0 {
			end = space + 1
		}
		emit(llm.Delta{Text: text[:end]})
		text = text[end:]
		if err := sleep(ctx, r.step.WordDelay); err != nil {
			return err
		}
	}
	for i, call := range r.calls {
		emit(llm.Delta{Call: &llm.CallDelta{Index: i, ID: call.ID, Name: call.Name, Args: string(call.Args)}})
	}
	return nil
}

func sleep(ctx context.Context, d time.Duration) error {
	if d > 0 {
		select {
		case <-ctx.Done():
		case <-time.After(d):
		}
	}
	return ctx.Err()
}
