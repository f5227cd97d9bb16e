package thread

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// A Conversation is the main agent's messages, or those of one subagent's task.
type Conversation struct {
	Task, Subagent string

	// Messages holds every message in full. View holds what is sent to the model: it
	// is compacted and shortened, and omits the results of an unfinished turn. View
	// is only appended to or replaced, so a copy of the slice stays valid.
	Messages []*llm.Message
	View     []*llm.Message
	Todos    []Todo
	// Turn is nil unless some tool calls have no result yet.
	Turn *Turn
	// Prompt is the latest message from a person, as the model sees it.
	Prompt *llm.Message
	// Steered is the prompt that the model was working on, if Prompt was sent during that work.
	Steered *llm.Message
	Output  json.RawMessage `json:",omitempty"` // a snapshot must not turn nil into null
	// Typed reports that the prompt is a person's own command, which no model answers.
	Typed bool
	// Completed holds the calls of the latest reply that have succeeded. It is only
	// appended to or replaced.
	Completed []Completed
	// Background is set for a background task, and Hook for a run of a hook.
	Background TaskStatus
	Hook       HookRun

	// Steps counts the model calls since the prompt. Repeats counts the failures of
	// the tool call that has failed most often.
	Steps, Repeats int
	// HookRounds and RubricRounds count how often each has sent the agent back since the prompt.
	HookRounds, RubricRounds int
	Compactions              int
	Window                   Window

	answered   bool
	estimated  int // tokens in View
	reported   int // tokens that the provider last reported, plus an estimate for later messages
	failures   map[string]int
	rejections map[string]int
	fixes      map[string]bool // calls whose success has cleared failures
	nested     map[string]bool
	hooks      []*Conversation // that have run for it since the latest reply
	queued     []*Entry        // messages that wait for the turn to finish
}

// A Turn tracks the tool calls of an assistant message until all have a result.
type Turn struct {
	Calls []llm.ToolCall
	// Reviewed reports that a person has decided on one of the calls.
	Reviewed bool

	progress map[string]*Progress
	answered int
}

// Progress is the state of one tool call.
type Progress struct {
	Ask      *Ask
	Votes    []*Vote
	Decision *Decision
	Started  bool
	Result   *llm.Message
}

// Progress returns a call's progress.
func (t *Turn) Progress(call string) Progress { return *t.progress[call] }

// Open returns the calls that have no result, in order.
func (t *Turn) Open() []llm.ToolCall {
	if t == nil {
		return nil
	}
	return slices.DeleteFunc(slices.Clone(t.Calls), func(call llm.ToolCall) bool { return t.progress[call.ID].Result != nil })
}

// Done reports whether the model has nothing to respond to.
func (c *Conversation) Done() bool { return c.answered || c.Prompt == nil }

// Tokens estimates the size of the next request. The argument is the size of the
// system prompt and the tool definitions.
func (c *Conversation) Tokens(fixed int) int { return max(fixed+c.estimated, c.reported) }

// Undecided returns the approval requests that have no decision yet, in call order.
func (c *Conversation) Undecided() []*Ask {
	var asks []*Ask
	for _, call := range c.Turn.Open() {
		if progress := c.Turn.progress[call.ID]; progress.Ask != nil && progress.Decision == nil {
			asks = append(asks, progress.Ask)
		}
	}
	return asks
}

// WasRejected reports whether a person has rejected an identical call since the prompt.
func (c *Conversation) WasRejected(call llm.ToolCall) bool {
	return len(c.rejections) > 0 && c.rejections[Fingerprint(call)] > 0
}

// HasNested reports whether the model can see the file of folder instructions with this hash.
func (c *Conversation) HasNested(hash string) bool { return c.nested[hash] }

// Fingerprint returns a hash that is equal for calls that differ only in id,
// spacing and key order.
func Fingerprint(call llm.ToolCall) string {
	canonical := []byte(call.Args)
	decoder := json.NewDecoder(bytes.NewReader(call.Args))
	decoder.UseNumber()
	var args any
	if decoder.Decode(&args) == nil {
		canonical, _ = json.Marshal(args) // a decoded value always encodes
	}
	return Hash(call.Name + "\x00" + string(canonical))
}

// Hash returns the hexadecimal SHA-256 of text.
func Hash(text string) string { return storage.HashText(text) }

func (c *Conversation) addMessage(entry *Entry) {
	for key := range strings.FieldsSeq(entry.Nested) {
		c.nested = put(c.nested, key, true)
	}
	m := entry.Message
	if m.Role == llm.Tool {
		c.addResult(entry)
		return
	}
	if c.Turn != nil {
		c.queued = append(c.queued, entry)
		return
	}
	shown := m
	if entry.Shown != nil {
		shown = entry.Shown
	}
	c.Messages = append(c.Messages, m)
	if !entry.Typed {
		c.addToView(shown)
	}
	c.Typed = entry.Typed || c.Typed && note.Is(m)

	switch {
	case m.Role == llm.Assistant:
		c.Steps, c.Completed, c.hooks = c.Steps+1, nil, nil
		c.answered = len(m.Calls) == 0 && m.Stop != llm.StopCancelled && m.Stop != llm.StopRefusal
		if m.Usage.Input > 0 {
			c.reported = m.Usage.Input + window.Tokens(m)
		}
		if len(m.Calls) > 0 {
			c.Turn = &Turn{Calls: m.Calls, progress: make(map[string]*Progress, len(m.Calls))}
			for _, call := range m.Calls {
				c.Turn.progress[call.ID] = new(Progress)
			}
		}
	case entry.Resumes != "":
		c.resume(entry.Resumes)
	case !note.Is(m):
		c.Prompt, c.Output, c.answered, c.rejections = shown, nil, false, nil
		c.resetLimits()
	}
}

func (c *Conversation) resetLimits() {
	c.Steps, c.Repeats, c.failures, c.fixes = 0, 0, nil, nil
	c.HookRounds, c.RubricRounds = 0, 0
}

func (c *Conversation) addToView(m *llm.Message) {
	tokens := window.Tokens(m)
	c.View = append(c.View, m)
	c.estimated += tokens
	if c.reported > 0 {
		c.reported += tokens
	}
}

func (c *Conversation) addResult(entry *Entry) {
	turn, m := c.Turn, entry.Message
	c.noteCompleted(entry)
	*turn.progress[m.CallID] = Progress{Result: m}
	c.Messages = append(c.Messages, m)
	c.countRepeats(entry)
	if entry.Output != nil {
		c.Output = entry.Output
	}
	if turn.answered++; turn.answered < len(turn.Calls) {
		return
	}

	// Results arrive as calls finish, but providers require them in call order.
	results := c.Messages[len(c.Messages)-len(turn.Calls):]
	for i, call := range turn.Calls {
		results[i] = turn.progress[call.ID].Result
		if c.Typed {
			c.addToView(typedResult(results[i]))
		} else {
			c.addToView(results[i])
		}
	}
	queued := c.queued
	c.Turn, c.queued, c.answered = nil, nil, c.Output != nil || c.Typed
	for _, entry := range queued {
		c.addMessage(entry)
	}
}

// countRepeats counts repeated failures and rejections. A successful call clears
// the failure counts, since it may have fixed their cause. Each distinct call
// does so only once, so that a loop of one failing and one successful call is
// still detected. Only a new prompt clears the rejection counts.
func (c *Conversation) countRepeats(entry *Entry) {
	succeeded := !entry.Message.Failed && (entry.ExitCode == nil || *entry.ExitCode == 0)
	if succeeded && len(c.failures) == 0 {
		return
	}
	at := slices.IndexFunc(c.Turn.Calls, func(call llm.ToolCall) bool { return call.ID == entry.Message.CallID })
	key, counts := Fingerprint(c.Turn.Calls[at]), &c.failures
	if succeeded {
		if !c.fixes[key] {
			c.fixes = put(c.fixes, key, true)
			clear(c.failures)
		}
		return
	}
	if entry.Rejected {
		counts = &c.rejections
	}
	*counts = put(*counts, key, (*counts)[key]+1)
	c.Repeats = max(c.Repeats, (*counts)[key])
}

func (c *Conversation) compact(entry *Entry) {
	kept := c.View[entry.Cut:]
	c.View, c.estimated, c.reported, c.nested = nil, 0, 0, nil
	c.addToView(entry.Message)
	for _, m := range kept {
		c.addToView(m)
	}
	c.Compactions++
	if entry.Window.Tokens > 0 {
		c.Window = entry.Window
	}
}

// resetOpenCalls forgets the approval requests, decisions and starts of the
// unfinished turn. Results are kept.
func (c *Conversation) resetOpenCalls() {
	if c.Turn == nil {
		return
	}
	c.Turn.Reviewed = false
	for _, progress := range c.Turn.progress {
		*progress = Progress{Result: progress.Result}
	}
}

func put[K comparable, V any](m map[K]V, key K, value V) map[K]V {
	if m == nil {
		m = map[K]V{}
	}
	m[key] = value
	return m
}
