package engine

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

// Revoke ends a grant, and records user in the audit log.
func (a *Agent) Revoke(ctx context.Context, threadID, id, user string) error {
	return a.editAnyTime(ctx, threadID, func(r *Run) error {
		grants := readState(r.log, func(state *thread.State) []thread.Grant { return slices.Clone(state.Grants) })
		at := slices.IndexFunc(grants, func(grant thread.Grant) bool { return grant.ID == id })
		if at < 0 {
			return Errorf(ErrNotFound, "thread %q has no grant %q", threadID, id)
		}
		record := manualRecord("revoke", user, "", argsOf("grant", id))
		record.Detail = grants[at].Scope
		r.log.Audit(&record, &thread.Entry{Kind: thread.KindRevoke, Grant: &grants[at]})
		return nil
	})
}

// grantFor returns the grant to offer with ask, or nil if the call cannot be
// granted.
func (c *activeCall) grantFor(ctx context.Context, ask *thread.Ask) *thread.Grant {
	w, t := c.worker, c.worker.tools[c.call.Name]
	if argPolicy, ok := t.Tool.(call.ArgPolicy); ok {
		// A tool that itself requires approval, such as an unconfined shell, asks every
		// time.
		if own, decided := argPolicy.JudgeArgs(c.call.Args); decided && own.Mode == policy.Interrupt {
			return nil
		}
	}
	// A grant that was given earlier must not stand for an approval that is now forbidden.
	for _, reviews := range w.reviews {
		if len(reviews[c.call.Name].narrow([]string{decisionApprove})) == 0 {
			return nil
		}
	}
	grant := &thread.Grant{Tool: c.call.Name, Scope: c.call.Name + " with exactly these arguments"}
	if t.kind == fileTool {
		grant.File = realFile(ctx, w.files, ask)
	}
	var args struct {
		Command string `json:"command"`
	}
	switch {
	case grant.File != "":
		grant.Scope = c.call.Name + " on " + grant.File
	case c.target != "":
		grant.Scope += ", while it leads to " + c.target
	case c.call.Name == tools.Execute && json.Unmarshal(c.call.Args, &args) == nil && args.Command != "":
		grant.Scope = "exactly the command " + args.Command
	}
	if w.subagent != "" {
		grant.Scope += ", by " + w.subagent
	}
	grant.ID = grantID(w.subagent, grant.File, ask)
	return grant
}

// grantID identifies what a grant covers. It leaves out the configured rule,
// whose label changes when other rules move. It keeps a built-in default, which
// may object to the new content of a file that has been granted.
func grantID(subagent, file string, ask *thread.Ask) string {
	key := []string{subagent, ask.Call.Name, file}
	if file == "" {
		key = append(key, thread.Fingerprint(ask.Call), ask.Target, ask.Verdict.Path)
	}
	if strings.HasPrefix(ask.Verdict.Rule, "built-in default") {
		key = append(key, ask.Verdict.Rule)
	}
	return thread.Hash(fmt.Sprintf("%q", key))[:24]
}

// coveringGrant returns the thread's grant that covers what ask would offer.
func (w *worker) coveringGrant(ctx context.Context, ask *thread.Ask) (thread.Grant, bool) {
	if ask.Grant == nil {
		return thread.Grant{}, false
	}
	for _, grant := range readState(w.log, func(state *thread.State) []thread.Grant { return slices.Clone(state.Grants) }) {
		// Earlier releases computed other ids, so compute theirs again.
		if grant.ID == ask.Grant.ID || grant.Ask != nil && grantID(grant.Subagent, grantedFile(ctx, w.files, grant), grant.Ask) == ask.Grant.ID {
			return grant, true
		}
	}
	return thread.Grant{}, false
}

// grantedFile returns the file that a grant covers, or "" if it covers one exact call.
func grantedFile(ctx context.Context, files *gate.Workspace, grant thread.Grant) string {
	if grant.File == "" && grant.Ask != nil && strings.HasPrefix(grant.Scope, grant.Tool+" on ") {
		return realFile(ctx, files, grant.Ask)
	}
	return grant.File
}

// realFile returns the one file that a file tool's call uses, after links and
// host paths, or "" if the call may use others.
func realFile(ctx context.Context, files *gate.Workspace, ask *thread.Ask) string {
	var args struct {
		Path string `json:"file_path"`
	}
	if singleFileOps[ask.Call.Name] == 0 || !namesOneFile(ask.Call.Args) || json.Unmarshal(ask.Call.Args, &args) != nil || args.Path == "" {
		return ""
	}
	path, err := rules.Clean(files.Unalias(ctx, args.Path))
	if err != nil {
		return ""
	}
	return cmp.Or(ask.Target, path)
}

// WorkingGrants returns a thread's grants, without those on a file that the rules
// now deny or that has become a link to another. Those stay in the log, and
// are listed again if they work again. A grant that cannot be checked is listed,
// so that it can be revoked.
func (a *Agent) WorkingGrants(ctx context.Context, row storage.Thread, state *thread.State) []thread.Grant {
	if len(state.Grants) == 0 || state.Run.Agent != a.info.Name {
		return state.Grants
	}
	all, err := a.OpenFiles(ctx, row, state, a.Blobs())
	if err != nil {
		return state.Grants
	}
	defer all.Close()
	return slices.DeleteFunc(slices.Clone(state.Grants), func(grant thread.Grant) bool {
		files := all
		if role := a.subagents[grant.Subagent]; role != nil {
			files = all.Narrow(role.rules)
		}
		file := grantedFile(ctx, files, grant)
		if file == "" {
			return false
		}
		view := files.View(gate.RecordInterrupts)
		verdict, err := view.Judge(ctx, singleFileOps[grant.Tool], file)
		_, _ = view.Stat(ctx, file) // only to follow links
		return err == nil && verdict.Mode == policy.Deny || view.Target() != ""
	})
}

// singleFileOps holds the tools that use one file, and what they do to it.
var singleFileOps = map[string]policy.Op{"read_file": policy.Read, "write_file": policy.Write, "edit_file": policy.Read | policy.Write}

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
