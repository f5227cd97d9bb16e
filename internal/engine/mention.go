package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/engine/prompt"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/internal/tools/builtin"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

// Limits on what one prompt attaches.
const (
	maxMentions     = 50
	maxMentionLines = 2_000
)

func workdirOf(cfg Config, mounts []gate.MountInfo) string {
	if cfg.Sandbox != nil && cfg.Sandbox.Workdir != "" {
		return path.Clean("/" + cfg.Sandbox.Workdir)
	}
	return shell.DefaultWorkdir(mounts)
}

// A mention is a file or folder that a prompt names as @path.
type mention struct {
	path  string
	isDir bool
}

// attach reads the files and lists the folders that names lead to. A name that leads
// nowhere is ordinary text, such as @acme/ui. A denied file is a [refusal].
func (w *worker) attach(ctx context.Context, names []string) (attached expansion, err error) {
	var mentions []mention
	view := w.files.View(gate.RecordInterrupts)
	for _, name := range names {
		plainlyFile := prompt.NamesFile(name)
		if !path.IsAbs(name) {
			name = path.Join(w.run.agent.info.Workdir, name)
		} else if inMount, ok := view.FromHost(name); ok {
			name = inMount
		}
		info, err := view.Stat(ctx, name)
		if denied, ok := errors.AsType[*gate.DeniedError](err); ok {
			refused := w.refuseMention(name, denied)
			// Outside the project's mounts, it is more often an import alias such as @/lib/db.ts.
			if plainlyFile && len(view.DiskMountsNear(path.Clean(name))) == 0 {
				return attached, refused
			}
			w.log.Audit(&refused.record)
			w.warn(fmt.Sprintf("%s was not attached: %v", name, err))
		}
		if m := (mention{path.Clean(name), info.Mode.IsDir()}); err == nil && !slices.Contains(mentions, m) {
			mentions = append(mentions, m)
		}
	}
	if len(mentions) > maxMentions {
		return attached, Errorf(ErrInvalid, "it mentions %d files, and the limit is %d: mention their folder instead", len(mentions), maxMentions)
	}
	budget := w.budget(w.conversation().Window)
	for _, m := range mentions {
		// A third of the prompt's limit is left for its text and the folders' instructions.
		if err := w.attachOne(ctx, m, budget.Prompt()*2/3/len(mentions), &attached); err != nil {
			return attached, err
		}
	}
	if len(attached.access.Folders) == 0 {
		return attached, ctx.Err()
	}
	built, err := w.buildPrompt(ctx) // to leave out what the system prompt will have
	parts, nested, warnings := w.folderInstructions(ctx, built.Folders, attached.access, min(budget.Nested(1), budget.Prompt()/4*window.BytesPerToken))
	attached.parts, attached.nested = append(attached.parts, parts...), nested
	for _, warning := range warnings {
		w.warn(warning)
	}
	return attached, err
}

// promptRecord returns the audit record of a file that a prompt brings in.
func (w *worker) promptRecord(action, name string) audit.Record {
	record := manualRecord(action, w.run.user, "", argsOf("path", name))
	record.Run = w.run.id
	return record
}

func (w *worker) refuseMention(name string, denied *gate.DeniedError) *refusal {
	record := w.promptRecord("mention", name)
	record.Outcome, record.Detail, record.Decision, record.Rule = outcomeError, denied.Error(), denied.Verdict.Mode.String(), denied.Verdict.Rule
	return &refusal{fmt.Errorf("%w: %w", Errorf(ErrInvalid, "it mentions a file that may not be read"), denied), record}
}

// attachOne adds what the built-in read_file or ls shows of a mention, so that
// encodings, images and limits are as they are for the model's own reads.
func (w *worker) attachOne(ctx context.Context, m mention, tokens int, to *expansion) error {
	name, args := "read_file", map[string]any{"file_path": m.path, "limit": maxMentionLines}
	if m.isDir {
		name, args = "ls", map[string]any{"path": m.path}
	}
	encoded, _ := json.Marshal(args) // strings and numbers always encode
	c := w.newCall(llm.ToolCall{ID: newCallID(), Name: name, Args: encoded}, thread.Progress{})
	c.resultTokens = max(tokens, 1)
	tools := builtin.FileTools()
	reader := tools[slices.IndexFunc(tools, func(t tool.Tool) bool { return t.Spec().Name == name })]
	t := &boundTool{Tool: reader, spec: reader.Spec(), kind: fileTool}

	tried := c.try(ctx, t, t.direct)
	if denied, ok := errors.AsType[*gate.DeniedError](tried.err); ok {
		return w.refuseMention(m.path, denied)
	} else if tried.err != nil {
		return Errorf(ErrInvalid, "%s cannot be attached: %v", m.path, tried.err)
	}
	verdict := tried.strictest
	if _, onCall, err := c.validate(); errors.Is(err, errRejectedBefore) {
		verdict = policy.Verdict{Mode: policy.Interrupt, Rule: "a person's earlier rejection of the same read"}
	} else if onCall.Mode > verdict.Mode {
		verdict = onCall
	}
	if verdict.Mode == policy.Allow && w.run.agent.hasBeforeHook(name) {
		verdict = beforeHookVerdict
	}
	record := w.promptRecord("mention", m.path)
	record.Decision, record.Rule = verdict.Mode.String(), cmp.Or(verdict.Rule, noRule.Rule)
	heading := fmt.Sprintf("\n\n[The prompt mentions %q. This is what %s shows of it.]\n", m.path, name)
	if verdict.Mode == policy.Allow {
		to.seen = append(to.seen, c.seen...)
		to.access.Folders, to.access.Files = append(to.access.Folders, c.access.Folders...), append(to.access.Files, c.access.Files...)
	} else {
		// The model's own call waits for the approval, which may be someone else's to give.
		heading, tried.parts = fmt.Sprintf("\n\n[The prompt mentions %q, which needs approval. Call %s to ask for it.]", m.path, name), nil
		record.Outcome, record.Detail = outcomeError, "it was not attached, because reading it needs approval"
		w.warn(fmt.Sprintf("%s was not attached, because reading it needs approval under %s", m.path, verdict.Rule))
	}
	to.parts = slices.Concat(to.parts, textParts(heading), tried.parts)
	w.log.Audit(&record)
	return nil
}
