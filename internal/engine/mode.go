package engine

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

var allModes = []string{string(gate.ModeDefault), string(gate.ModePlan), string(gate.ModeAcceptEdits)}

// CheckMode returns an error that matches [ErrInvalid] unless mode is empty or known.
func CheckMode(mode gate.Mode) error {
	if mode == "" || slices.Contains(allModes, string(mode)) {
		return nil
	}
	return Errorf(ErrInvalid, "there is no mode %.40q: %s", mode, suggest.From(string(mode), allModes))
}

// ModeOf returns a thread's mode.
func ModeOf(state *thread.State) gate.Mode { return cmp.Or(gate.Mode(state.Mode), gate.ModeDefault) }

// SetMode changes a thread's mode, during a run of this agent or between runs.
func (a *Agent) SetMode(ctx context.Context, threadID string, mode gate.Mode, user string) error {
	if err := CheckMode(mode); err != nil || mode == "" {
		return err
	}
	return a.editAnyTime(ctx, threadID, func(r *Run) error {
		r.setMode(mode, user)
		return nil
	})
}

// currentMode needs no lock, so the gate may call it at any time.
func (r *Run) currentMode() gate.Mode { return r.mode.Load().(gate.Mode) }

// setMode records a change of mode, unless mode is empty or is the thread's already.
func (r *Run) setMode(mode gate.Mode, user string) {
	from := r.currentMode()
	if mode == "" || mode == from {
		return
	}
	record := manualRecord("set_mode", user, "", argsOf("mode", string(mode)))
	record.Run, record.Mode, record.Detail = r.id, string(mode), "from "+string(from)+" to "+string(mode)
	r.log.Audit(&record, &thread.Entry{Kind: thread.KindMode, Mode: string(mode)})
	r.mode.Store(mode)
}

// auditedMode returns the mode for a call's audit record, which leaves out the default.
func (r *Run) auditedMode() string {
	if mode := r.currentMode(); mode != gate.ModeDefault {
		return string(mode)
	}
	return ""
}

// planVerdict returns plan mode's denial of a tool that could change things without
// the gate. It reports false if the mode has no objection.
func (c *activeCall) planVerdict(t *boundTool) (policy.Verdict, bool) {
	r := c.worker.run
	if r.currentMode() != gate.ModePlan || t.kind != externalTool || t.spec.ReadOnly || c.usesShell() && !r.agent.unconfined {
		return policy.Verdict{}, false
	}
	return policy.Verdict{Mode: policy.Deny, Rule: "plan mode (" + t.spec.Name + " may have effects that Paddock cannot take back)"}, true
}

// checkHeldInPlan refuses an approval of held writes that plan mode would then deny.
// The call cannot run again, so they would be lost.
func checkHeldInPlan(mode gate.Mode, asks []*thread.Ask, decisions []Decision) error {
	for i, d := range decisions {
		ask := asks[i]
		if mode != gate.ModePlan || d.Type != decisionApprove || ask.Held == nil {
			continue
		}
		if !slices.Equal(PreviewPaths(ask.Set), []string{gate.PlanFile}) || len(ask.Set.Git) > 0 {
			return Errorf(ErrInvalid, "decision %d: plan mode keeps no writes, so those of %s cannot be applied: change the mode and approve them, or reject them", i+1, ask.Call.Name)
		}
	}
	return nil
}

// modeNotePrefix begins the id of a note that states the mode, which follows it.
const modeNotePrefix = note.Prefix + "mode-"

// tellMode appends a note that states the mode, unless the model has it, and returns
// the conversation. A change to the system prompt or the tools would spoil the
// provider's cache.
func (w *worker) tellMode(ctx context.Context, c thread.Conversation) thread.Conversation {
	if readState(w.log, func(state *thread.State) bool { return state.Mode == "" }) {
		return c
	}
	mode, seen := w.run.currentMode(), c.View
	if mode == gate.ModeDefault { // it need not be stated again after a summary
		seen = c.Messages
	}
	if lastModeTold(seen) == mode {
		return c
	}
	entry := w.note(w.describeMode(ctx, mode))
	entry.Message.ID = modeNotePrefix + string(mode) + "." + newID()
	w.log.Append(entry)
	return w.conversation()
}

func lastModeTold(messages []*llm.Message) gate.Mode {
	for _, m := range slices.Backward(messages) {
		if rest, ok := strings.CutPrefix(m.ID, modeNotePrefix); ok {
			mode, _, _ := strings.Cut(rest, ".")
			return gate.Mode(mode)
		}
	}
	return gate.ModeDefault
}

func (w *worker) describeMode(ctx context.Context, mode gate.Mode) string {
	switch mode {
	case gate.ModeDefault:
		return "The mode is now default: writes are kept, as far as the rules allow them."
	case gate.ModeAcceptEdits:
		return "The mode is now accept-edits: writes are kept, as far as the rules allow them, and ordinary edits do not wait for approval."
	}
	text := "The mode is now plan: look into the task, but change nothing. You may read files and run sandboxed commands. " +
		"No write is kept, and tools with outside effects are refused. Only a person can change the mode."
	if w.task != "" { // a subagent or a grader has been told how to end
		return text
	}
	text += " End your turn with your plan."
	if verdict, err := w.files.Judge(ctx, policy.Write, gate.PlanFile); err == nil && verdict.Mode == policy.Allow && w.tools["write_file"] != nil {
		text += " You may also keep it in " + gate.PlanFile + ", the one file that you can write."
	}
	return text
}
