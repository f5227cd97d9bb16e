package thread

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

// A Conversation is the main agent's messages, or those of one subagent's task.
type Conversation struct {
	Task, Subagent string

	// Messages is all that was said. View is what the model is sent: compacted,
	// shortened, and without the results of an open turn. View only grows or is
	// replaced, so a copy of the slice stays valid.
	Messages []*llm.Message
	View     []*llm.Message
	Todos    []Todo
	// Turn is nil unless calls await their results.
	Turn *Turn
	// Prompt is the latest message from a person, as the model sees it.
	Prompt *llm.Message
	Output json.RawMessage

	// Steps counts model calls since the prompt, and Repeats the failures of
	// the call that has failed most often.
	Steps, Repeats int
	Compactions    int
	Window         Window

	answered   bool
	estimated  int // tokens in View
	reported   int // the provider's count of the last request and reply, plus what followed
	failures   map[string]int
	rejections map[string]int
	remedies   map[string]bool // calls whose success has cleared failures
	nested     map[string]bool
	queued     []*Entry // said during an open turn, which they must not split
}

// A Turn is an assistant message's calls while some lack a result.
type Turn struct {
	Calls []llm.ToolCall
	// Reviewed reports that a person has decided on one of the calls.
	Reviewed bool

	progress map[string]*Progress
	answered int
}

// Progress is how far a call has come.
type Progress struct {
	Ask      *Ask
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

// Tokens estimates the next request, given the size of its fixed part.
func (c *Conversation) Tokens(fixed int) int { return max(fixed+c.estimated, c.reported) }

// Undecided returns what waits for a person, in call order.
func (c *Conversation) Undecided() []*Ask {
	var asks []*Ask
	for _, call := range c.Turn.Open() {
		if progress := c.Turn.progress[call.ID]; progress.Ask != nil && progress.Decision == nil {
			asks = append(asks, progress.Ask)
		}
	}
	return asks
}

// WasRejected reports whether a person has refused this very call since the prompt.
func (c *Conversation) WasRejected(call llm.ToolCall) bool {
	return len(c.rejections) > 0 && c.rejections[Fingerprint(call)] > 0
}

// HasNested reports whether the model can see folder instructions with this hash.
func (c *Conversation) HasNested(hash string) bool { return c.nested[hash] }

// Fingerprint is the same for calls that differ only in id, spacing and key order.
func Fingerprint(call llm.ToolCall) string {
	canonical := []byte(call.Args)
	decoder := json.NewDecoder(bytes.NewReader(call.Args))
	decoder.UseNumber()
	var args any
	if decoder.Decode(&args) == nil {
		canonical, _ = json.Marshal(args) // what was just decoded encodes
	}
	return Hash(call.Name + "\x00" + string(canonical))
}

// Hash returns the hexadecimal SHA-256 of text.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func (c *Conversation) say(entry *Entry) {
	m := entry.Message
	if m.Role == llm.Tool {
		c.answer(entry)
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
	c.show(shown)

	switch {
	case m.Role == llm.Assistant:
		c.Steps++
		c.answered = len(m.Calls) == 0 && m.Stop != llm.StopCancelled
		if m.Usage.Input > 0 {
			c.reported = m.Usage.Input + window.Tokens(m)
		}
		if len(m.Calls) > 0 {
			c.Turn = &Turn{Calls: m.Calls, progress: make(map[string]*Progress, len(m.Calls))}
			for _, call := range m.Calls {
				c.Turn.progress[call.ID] = new(Progress)
			}
		}
	case !IsNote(m):
		c.Prompt, c.Output, c.answered, c.rejections = shown, nil, false, nil
		c.resetLimits()
	}
}

func (c *Conversation) resetLimits() { c.Steps, c.Repeats, c.failures, c.remedies = 0, 0, nil, nil }

func (c *Conversation) show(m *llm.Message) {
	tokens := window.Tokens(m)
	c.View = append(c.View, m)
	c.estimated += tokens
	if c.reported > 0 {
		c.reported += tokens
	}
}

func (c *Conversation) answer(entry *Entry) {
	turn, m := c.Turn, entry.Message
	*turn.progress[m.CallID] = Progress{Result: m}
	c.Messages = append(c.Messages, m)
	c.count(entry)
	if entry.Output != nil {
		c.Output = entry.Output
	}
	if entry.Nested != "" {
		c.nested = put(c.nested, entry.Nested, true)
	}
	if turn.answered++; turn.answered < len(turn.Calls) {
		return
	}

	// Results come as calls finish, and providers want them in call order.
	results := c.Messages[len(c.Messages)-len(turn.Calls):]
	for i, call := range turn.Calls {
		results[i] = turn.progress[call.ID].Result
		c.show(results[i])
	}
	queued := c.queued
	c.Turn, c.queued, c.answered = nil, nil, c.Output != nil
	for _, entry := range queued {
		c.say(entry)
	}
}

// count tracks repeats. A success clears failures, since it may have mended
// their cause, unless the same call has done so before and they came back.
// Nothing short of a new prompt clears a rejection.
func (c *Conversation) count(entry *Entry) {
	succeeded := !entry.Message.Failed && (entry.ExitCode == nil || *entry.ExitCode == 0)
	if succeeded && len(c.failures) == 0 {
		return
	}
	at := slices.IndexFunc(c.Turn.Calls, func(call llm.ToolCall) bool { return call.ID == entry.Message.CallID })
	key, counts := Fingerprint(c.Turn.Calls[at]), &c.failures
	if succeeded {
		if !c.remedies[key] {
			c.remedies = put(c.remedies, key, true)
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
	c.show(entry.Message)
	for _, m := range kept {
		c.show(m)
	}
	c.Compactions++
	if entry.Window.Tokens > 0 {
		c.Window = entry.Window
	}
}

// withdraw forgets what was asked, decided and started in the open turn.
func (c *Conversation) withdraw() {
	if c.Turn == nil {
		return
	}
	c.Turn.Reviewed = false
	for _, progress := range c.Turn.progress {
		*progress = Progress{Result: progress.Result}
	}
}

func put[V any](m map[string]V, key string, value V) map[string]V {
	if m == nil {
		m = map[string]V{}
	}
	m[key] = value
	return m
}
