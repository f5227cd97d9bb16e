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

// Revoke ends a grant, and records user in the audit log.
func (a *Agent) Revoke(ctx context.Context, threadID, grantID, user string) error {
	return a.edit(ctx, threadID, func(r *Run) error {
		grants := readState(r.log, func(state *thread.State) []thread.Grant { return slices.Clone(state.Grants) })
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

// grantFor returns the grant that would cover the call under verdict, or nil if
// the call cannot be granted.
func (c *activeCall) grantFor(verdict policy.Verdict) *thread.Grant {
	t := c.worker.tools[c.call.Name]
	if argPolicy, ok := t.Tool.(call.ArgPolicy); ok {
		// A tool that itself requires approval, such as an unconfined shell, asks every
		// time.
		if own, decided := argPolicy.JudgeArgs(c.call.Args); decided && own.Mode == policy.Interrupt {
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

// namesOneFile reports whether file_path is the only argument that can hold a
// path. Otherwise the tool might use a different path from the one that the
// grant covers.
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
