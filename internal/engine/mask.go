package engine

import (
	"context"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/llm"
)

// Text is masked where it enters a run: as input, as a model's reply or as a tool's
// result. Events, the log and the audit log are made from those. A tool that cuts
// text masks it first, since half a value would not be recognised here.

// credentialVariables are the environment variables from which Paddock reads credentials.
const credentialVariables = `ANTHROPIC_API_KEY OPENAI_API_KEY AZURE_OPENAI_API_KEY AZURE_OPENAI_AD_TOKEN GEMINI_API_KEY GOOGLE_API_KEY
	AWS_BEARER_TOKEN_BEDROCK AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN CLOUDSDK_AUTH_ACCESS_TOKEN PADDOCK_API_KEY PGPASSWORD`

const secretInArgs = "Its arguments held a secret value, which is now masked, so it was not run. Have the program read the value from a file or from its input."

const maskWritten = "\n[The text for %s holds a secret's mask, which is only text there: the value was not written. " +
	"If you are moving or copying a file, do not delete the original. Use mv or cp, which keep the value, or ask the user to.]"

// startMasking tells the gate of the agent's credentials and of its subagents' rules.
func (a *Agent) startMasking(cfg Config) {
	var known []secret.Value
	for _, name := range slices.Sorted(maps.Keys(cfg.Secrets)) {
		known = append(known, secret.Known(name, cfg.Secrets[name])...)
	}
	for name := range strings.FieldsSeq(credentialVariables) {
		known = append(known, secret.Known(name, os.Getenv(name))...)
	}
	if cfg.Sandbox != nil {
		for _, route := range cfg.Sandbox.Routes {
			for _, name := range slices.Sorted(maps.Keys(route.Headers)) {
				known = append(known, secret.InHeader(name, route.Headers[name])...)
			}
		}
	}
	for _, model := range a.main.models {
		known = append(known, model.secrets...)
	}
	if a.grader != nil {
		for _, model := range a.grader.models {
			known = append(known, model.secrets...)
		}
	}
	var narrower []*rules.Set
	for _, name := range slices.Sorted(maps.Keys(a.subagents)) {
		for _, model := range a.subagents[name].models {
			known = append(known, model.secrets...)
		}
		if own := a.subagents[name].rules; own != nil {
			narrower = append(narrower, own)
		}
	}
	a.gate.Mask(known, narrower)
}

// findSecrets brings the worker's masker up to date.
func (w *worker) findSecrets() { w.files.View(gate.DenyInterrupts).FindSecrets() }

// maskSpecs masks what the model is told of its tools, since an MCP server may
// describe one with its own connection string.
func (w *worker) maskSpecs() {
	masker := w.files.Masker()
	if masker == nil {
		return
	}
	own := *w.role // the original is shared with other workers
	own.specs = convert(own.specs, func(spec llm.ToolSpec) llm.ToolSpec {
		spec.Description, spec.Schema = masker.String(spec.Description), masker.JSON(spec.Schema)
		return spec
	})
	w.role = &own
}

// maskParts returns parts with their text masked. It does not change parts.
func maskParts(masker *mask.Masker, parts []llm.Part) []llm.Part {
	if masker == nil {
		return parts
	}
	parts = slices.Clone(parts)
	for i := range parts {
		parts[i].Text = masker.String(parts[i].Text)
	}
	return parts
}

// maskMessage masks a message that is not in the log yet. A call whose arguments
// change must not run, or it would use the mask as the value.
func maskMessage(masker *mask.Masker, m *llm.Message) {
	m.Parts = maskParts(masker, m.Parts)
	for i, call := range m.Calls {
		if masker.Contains(call.Args) {
			m.Calls = slices.Clone(m.Calls)
			m.Calls[i].Args, m.Calls[i].Malformed = masker.JSON(call.Args), secretInArgs
		} else if masker.Contains([]byte(call.Malformed)) {
			m.Calls = slices.Clone(m.Calls)
			m.Calls[i].Malformed = masker.String(call.Malformed)
		}
	}
	if m.Native != nil && masker.Contains(m.Native.Data) {
		m.Native = nil // it is signed, so it cannot be changed
	}
}

type maskerKey struct{}

// maskReplies masks what next streams and returns, with the context's masker.
func maskReplies(next ModelFunc) ModelFunc {
	return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
		masker, _ := ctx.Value(maskerKey{}).(*mask.Masker)
		if masker == nil {
			return next(ctx, req, emit)
		}
		deltas := deltaMasker{masker: masker, emit: emit}
		reply, err := next(ctx, req, deltas.add)
		if err == nil { // after an error, what is held may be most of a value
			deltas.end()
		}
		if reply != nil {
			maskMessage(masker, reply)
		}
		return reply, masker.Error(err)
	}
}

// A deltaMasker masks a reply's text, reasoning and arguments, each as one stream.
type deltaMasker struct {
	masker          *mask.Masker
	emit            func(llm.Delta)
	text, reasoning mask.Stream
	args            map[int]*mask.Stream
}

func (d *deltaMasker) add(delta llm.Delta) {
	if delta.Restart {
		*d = deltaMasker{masker: d.masker, emit: d.emit}
	}
	if delta.Text != "" || delta.Call != nil {
		d.send(llm.Delta{Reasoning: string(d.reasoning.End(d.masker))})
	}
	if delta.Text != "" {
		delta.Text = string(d.text.Next(d.masker, []byte(delta.Text)))
	}
	if delta.Reasoning != "" {
		delta.Reasoning = string(d.reasoning.Next(d.masker, []byte(delta.Reasoning)))
	}
	if delta.Call != nil {
		d.send(llm.Delta{Text: string(d.text.End(d.masker))})
		call := *delta.Call
		if d.args == nil {
			d.args = map[int]*mask.Stream{}
		}
		if d.args[call.Index] == nil {
			d.args[call.Index] = new(mask.Stream)
		}
		call.Args = string(d.args[call.Index].Next(d.masker, []byte(call.Args)))
		delta.Call = &call
	}
	d.send(delta)
}

func (d *deltaMasker) end() {
	d.send(llm.Delta{Reasoning: string(d.reasoning.End(d.masker))})
	d.send(llm.Delta{Text: string(d.text.End(d.masker))})
	for _, index := range slices.Sorted(maps.Keys(d.args)) {
		if rest := d.args[index].End(d.masker); len(rest) > 0 {
			d.send(llm.Delta{Call: &llm.CallDelta{Index: index, Args: string(rest)}})
		}
	}
}

func (d *deltaMasker) send(delta llm.Delta) {
	if delta != (llm.Delta{}) {
		d.emit(delta)
	}
}
