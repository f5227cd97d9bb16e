package acp

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	sdk "github.com/coder/acp-go-sdk"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// Limits on the diffs sent to an editor: the number of files, and the size of each.
const (
	maxDiffs     = 50
	maxDiffBytes = 512 << 10
)

// errUndecided means that an approval request was not answered. The thread stays paused.
var errUndecided = errors.New("left undecided")

// waitsForOthers reports whether an interrupt, as the user may answer it, needs approvals that they cannot give.
func waitsForOthers(theirs *paddock.Interrupt) bool {
	return len(theirs.Quorums) > 0 && !slices.Contains(theirs.Actions[0].Allowed, paddock.Approve)
}

// review asks about each action in turn. It returns no decisions unless every action is decided,
// or a question that needs a typed answer follows them.
func (t *turn) review(pending *paddock.Interrupt) (decisions []paddock.Decision, err error) {
	for _, action := range pending.Actions {
		decision, err := t.ask(pending, action)
		if errors.Is(err, errNeedsText) && decisions != nil {
			break
		} else if err != nil {
			return nil, err
		}
		decisions = append(decisions, decision)
	}
	return decisions, nil
}

func (t *turn) ask(pending *paddock.Interrupt, action paddock.Action) (none paddock.Decision, err error) {
	if action.Question != "" {
		return t.askQuestion(pending, action)
	}
	var options []sdk.PermissionOption
	var decisions []paddock.Decision
	offer := func(kind sdk.PermissionOptionKind, name string, decision paddock.Decision) {
		if slices.Contains(action.Allowed, decision.Type) {
			options = append(options, sdk.PermissionOption{OptionId: sdk.PermissionOptionId(kind), Kind: kind, Name: name})
			decisions = append(decisions, decision)
		}
	}
	offer(sdk.PermissionOptionKindAllowOnce, "Allow once", paddock.Decision{Type: paddock.Approve})
	if action.Grant != "" {
		offer(sdk.PermissionOptionKindAllowAlways, "Allow for this thread: "+oneLine(action.Grant), paddock.Decision{Type: paddock.Approve, Remember: true})
	}
	offer(sdk.PermissionOptionKindRejectOnce, "Reject", paddock.Decision{Type: paddock.Reject})
	if options == nil {
		return none, fmt.Errorf("%s can only be edited or responded to, which an editor cannot do: run paddock resume %s", action.Tool, t.id)
	}

	content, err := t.card(pending, action)
	if err != nil {
		return none, err
	}
	chosen, err := t.choose(pending, action, options, content)
	if err != nil {
		return none, err
	}
	return decisions[chosen], nil
}

// choose shows an action in a permission request, and returns the index of the option that the user chose.
func (t *turn) choose(pending *paddock.Interrupt, action paddock.Action, options []sdk.PermissionOption, content []sdk.ToolCallContent) (int, error) {
	asked := llm.ToolCall{ID: action.CallID, Name: action.Tool, Args: action.Args}
	t.announce(asked, pending.Subagent)
	shown := t.describe(asked, pending.Subagent)
	answer, err := t.conn.RequestPermission(t.asking, sdk.RequestPermissionRequest{SessionId: t.id, Options: options, ToolCall: sdk.ToolCallUpdate{
		ToolCallId: shown.ToolCallId, Title: sdk.PatchSet(shown.Title), Kind: sdk.PatchSet(shown.Kind), Status: sdk.PatchSet(shown.Status),
		RawInput: sdk.PatchSet(shown.RawInput), Locations: sdk.PatchSet(shown.Locations), Content: sdk.PatchSet(content),
	}})
	switch {
	case t.asking.Err() != nil, err == nil && answer.Outcome.Selected == nil:
		return 0, errUndecided
	case err != nil:
		return 0, requestError(codeInternal, "the editor could not ask for approval, so the thread stays paused: %v", err)
	}
	chosen := slices.IndexFunc(options, func(option sdk.PermissionOption) bool { return option.OptionId == answer.Outcome.Selected.OptionId })
	if chosen < 0 {
		return 0, requestError(codeInvalid, "the option %q was not offered, so the thread stays paused", answer.Outcome.Selected.OptionId)
	}
	return chosen, nil
}

// card returns what a reviewer sees: why the call needs approval, and its diffs or full arguments.
func (t *turn) card(pending *paddock.Interrupt, action paddock.Action) (content []sdk.ToolCallContent, err error) {
	if action.Changes != nil {
		if content, err = t.diffs(t.ctx, *action.Changes); err != nil {
			return nil, err
		}
	}
	why := action.Description
	if !strings.Contains(why, action.Verdict.Rule) {
		why += "\nAsked by: " + action.Verdict.Rule
	}
	if action.Held {
		why += "\nThe call has run. Its changes are held back until you decide."
	}
	for _, line := range slices.Concat(review.Approvers(pending), review.Outcome(action)) {
		why += "\n" + line
	}
	if kindOf(action.Tool) != sdk.ToolKindEdit || !slices.ContainsFunc(content, func(c sdk.ToolCallContent) bool { return c.Diff != nil }) {
		var args bytes.Buffer
		if err := json.Indent(&args, action.Args, "", "  "); err != nil {
			return nil, err
		}
		why += "\n" + args.String()
	}
	if action.Output != "" {
		content = slices.Insert(content, 0, verbatimLines(review.Output(action)))
	}
	return slices.Insert(content, 0, verbatim(why)), nil
}

func (t *turn) diffs(ctx context.Context, set workspace.ChangeSet) (content []sdk.ToolCallContent, err error) {
	files, err := t.agent.Workspace(ctx, string(t.id), "")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	files.ShowTo(t.opts.User, policy.Groups{})
	if len(set.Git) > 0 {
		content = append(content, verbatimLines(review.Git(set.Git)))
	}
	for heading, change := range review.Unseen(set.Git) {
		diff, err := files.Diff(ctx, change)
		if err != nil {
			return nil, err
		}
		content = append(content, verbatim(heading+"\n"+diff))
	}
	changes := set.Preview // lists changes that need approval first, in case not all can be shown
	if set.Len() > len(changes) && set.Len() <= maxDiffs {
		changes = nil
		for change, err := range files.Changes(ctx, set.ID) {
			if err != nil {
				return nil, err
			}
			changes = append(changes, change)
		}
	}
	for _, change := range changes {
		diff, err := t.diff(ctx, files, change)
		if err != nil {
			return nil, err
		}
		content = append(content, diff)
	}
	if more := set.Len() - len(changes); more > 0 {
		content = append(content, verbatim(fmt.Sprintf("%d more changes are not shown. See them with: paddock threads show %s", more, t.id)))
	}
	return content, nil
}

// diff returns both versions of a text file. A change that the two versions cannot
// show, such as a new mode, is returned as text instead.
func (t *turn) diff(ctx context.Context, files *paddock.Workspace, change workspace.Change) (sdk.ToolCallContent, error) {
	before, beforeIsText := textOf(ctx, files, change.Path, change.Before)
	after, afterIsText := textOf(ctx, files, change.Path, change.After)
	sameMode := change.Before == nil || change.After == nil || change.Before.Mode == change.After.Mode
	if !beforeIsText || !afterIsText || !sameMode || change.After == nil {
		text, err := files.Diff(ctx, change)
		return verbatim(text), err
	}
	path, onDisk := t.mounts.hostPath(change.Path)
	if !onDisk {
		path = change.Path
	}
	if change.Before == nil {
		return sdk.ToolDiffContent(path, after), nil
	}
	return sdk.ToolDiffContent(path, after, before), nil
}

// textOf returns the content of one version of a file. It reports true if that
// version is absent, or is readable text that is small enough to send.
func textOf(ctx context.Context, files *paddock.Workspace, path string, node *workspace.Node) (text string, ok bool) {
	if node == nil || node.Kind != workspace.File || node.Size > maxDiffBytes {
		return "", node == nil
	}
	content, err := files.Content(ctx, path, *node)
	if err != nil {
		return "", false
	}
	defer content.Close()
	data, err := io.ReadAll(content)
	return string(data), err == nil && utf8.Valid(data) && bytes.IndexByte(data, 0) < 0
}
