package engine

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

// Revoke ends a grant. The user is for the audit log.
func (a *Agent) Revoke(ctx context.Context, threadID, grantID, user string) error {
	return a.edit(ctx, threadID, func(r *Run) error {
		grants := peek(r.log, func(state *thread.State) []thread.Grant { return slices.Clone(state.Grants) })
		at := slices.IndexFunc(grants, func(grant thread.Grant) bool { return grant.ID == grantID })
		if at < 0 {
			return Errorf(ErrNotFound, "thread %q has no grant %q", threadID, grantID)
		}
		record := manualRecord("revoke", user, "", argsOf("grant", grantID))
		record.Detail = grants[at].Scope
		r.log.Audit(&record, &thread.Entry{Kind: thread.KindRevoke, Grant: &grants[at]})
		return nil
	})
}

// grantFor returns the grant that would answer a verdict on the call, or nil if none may.
func (c *activeCall) grantFor(verdict policy.Verdict) *thread.Grant {
	t := c.worker.tools[c.call.Name]
	if screener, ok := t.Tool.(call.ArgPolicy); ok {
		// A tool that asks of its own accord, as an unconfined shell does, asks every time.
		if own, decided := screener.JudgeArgs(c.call.Args); decided && own.Mode == policy.Interrupt {
			return nil
		}
	}
	covered, scope := thread.Fingerprint(c.call), c.call.Name+" with exactly these arguments"
	var args struct {
		Path    string `json:"file_path"`
		Command string `json:"command"`
	}
	if json.Unmarshal(c.call.Args, &args) == nil {
		path, err := rules.Clean(args.Path)
		switch {
		case t.kind == fileTool && args.Path != "" && err == nil && slices.Contains(singleFileTools, c.call.Name) && namesOneFile(c.call.Args):
			covered, scope = path, c.call.Name+" on "+path
		case c.call.Name == tools.Execute && args.Command != "":
			scope = "exactly the command " + args.Command
		}
	}
	if c.target != "" {
		covered, scope = covered+"\x00"+c.target, scope+", while it leads to "+c.target
	}
	if c.worker.subagent != "" {
		scope += ", by " + c.worker.subagent
	}
	key := fmt.Sprintf("%q", []string{c.worker.subagent, c.call.Name, covered, verdict.Rule, verdict.Path})
	return &thread.Grant{ID: thread.Hash(key)[:24], Tool: c.call.Name, Scope: scope}
}

var singleFileTools = []string{"read_file", "write_file", "edit_file"}

// namesOneFile reports that the arguments give the path under file_path alone,
// so the tool cannot read it differently than a grant does.
func namesOneFile(args json.RawMessage) bool {
	var fields map[string]json.RawMessage
	if json.Unmarshal(args, &fields) != nil {
		return false
	}
	for key := range fields {
		if !slices.Contains([]string{"file_path", "content", "old_string", "new_string", "replace_all", "offset", "limit", "column"}, key) {
			return false
		}
	}
	return true
}
