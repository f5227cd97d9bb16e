package gate

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// Rule labels for the verdicts that do not come from a configured rule. Logs
// store this text, so it must not change.
const (
	ruleNothing    = "no rule applies"
	ruleOwnRead    = "a thread may read its own offloaded results and history"
	ruleOwnWrite   = "offloaded results and history are read-only"
	ruleHidden     = "Paddock's data folder is beyond the agent's reach"
	ruleProtected  = "Paddock's configuration is beyond the agent's writes"
	ruleMountPoint = "a mount point cannot be removed or replaced"
	ruleGit        = "built-in default (git runs what its hooks and config say; a rule that names .git can allow this)"
	ruleOutside    = "a symbolic link on this path leads out of the mounts"
	ruleLinkOut    = "built-in default (a new symbolic link that may point out of the mounts)"
	ruleLinkDenied = "built-in default (a new symbolic link to or in the way of a restricted path)"
	ruleKeepsFiles = "the folder holds files that the call cannot remove"
	ruleTemporary  = "this is a version of another file, which is being changed"
	ruleCollision  = "the disk takes this name for another in the folder, which differs only in letter case or Unicode form"
	otherName      = ", by another name of the same file"
)

// stricter returns the stricter verdict, or a if neither [Outranks] the other.
func stricter(a, b policy.Verdict) policy.Verdict {
	if Outranks(b, a) || a.Rule == "" {
		return b
	}
	return a
}

// inherit raises own to the verdict of another name of the same file, without
// revealing that name.
func inherit(own, other policy.Verdict) policy.Verdict {
	if other.Mode > own.Mode {
		own.Mode, own.Rule = other.Mode, strings.TrimSuffix(other.Rule, otherName)+otherName
	}
	return own
}

func denial(op policy.Op, name, rule string) policy.Verdict {
	return policy.Verdict{Mode: policy.Deny, Op: op, Path: name, Rule: rule}
}

func needsApproval(name, rule string) policy.Verdict {
	return policy.Verdict{Mode: policy.Interrupt, Op: policy.Write, Path: name, Rule: rule}
}

func (m *mount) rulesFor(set *rules.Set) *rules.Set {
	if m.ignoresCase {
		return set.Folded()
	}
	return set
}

// guardOn returns the rule label of a guard that denies op on a path, or "".
func (m *mount) guardOn(op policy.Op, name string) string {
	for _, g := range m.guards {
		if op == policy.Read && !g.hidden {
			continue
		}
		if rest, ok := m.cut(name, g.path); ok && (rest == "" || !g.link) {
			return guardRule(g.hidden)
		}
	}
	return ""
}

func guardRule(hidden bool) string {
	if hidden {
		return ruleHidden
	}
	return ruleProtected
}

// judgeName judges one name of a file, as though it had no other.
func (w *Workspace) judgeName(op policy.Op, name string) policy.Verdict {
	m := w.gate.mountOf(name)
	if rule := m.guardOn(op, name); rule != "" {
		return denial(op, name, rule)
	}
	switch {
	case m.reserved && op == policy.Read:
		return policy.Verdict{Op: op, Path: name, Rule: ruleOwnRead}
	case m.reserved:
		return denial(op, name, ruleOwnWrite)
	case op == policy.Read && hasTemporaryName(name): // the other file's rules would not match
		return denial(op, name, ruleTemporary)
	case m.ReadOnly && op == policy.Write:
		return denial(op, name, "mount "+m.Path+" is read-only")
	}
	var verdict policy.Verdict
	for set := range w.rulesOn(m) {
		verdict = stricter(verdict, w.accept(set, w.judgeBy(set, op, name)))
	}
	if op == policy.Write && verdict.Mode != policy.Deny && w.planDenies(name) {
		return denial(op, name, RulePlan)
	}
	if op == policy.Write && verdict.Mode == policy.Allow && isGitControlFile(name) && !w.allowsGit(name) {
		return needsApproval(name, ruleGit)
	}
	return verdict
}

// judge returns the strictest verdict among a path and the names that other
// mounts and symbolic links give it. It does not access the path, though for a
// write it reads the configuration of the git repositories above it.
func (v *View) judge(op policy.Op, name string) policy.Verdict {
	verdict := v.w.judgeName(op, name)
	if verdict.Mode == policy.Deny {
		return verdict
	}
	if op == policy.Write && verdict.Mode == policy.Allow && v.isGitProgram(name, false) {
		verdict = needsApproval(name, ruleGitProgram)
	}
	for _, other := range v.aliases(op, name) {
		theirs := v.w.judgeName(op, other.path)
		// A link affects its target only if a rule matches the link specifically.
		// Otherwise, under a catch-all deny rule, any link in node_modules would block
		// access to a source folder.
		if theirs.Mode > verdict.Mode && (!other.linked || theirs.Rule != v.w.judgeName(op, v.w.gate.mountOf(other.path).Path).Rule) {
			verdict = inherit(verdict, theirs)
		}
	}
	return verdict
}

// judgeHardLinks adds the verdicts of a file's hard links to its own.
//
// A write replaces one name, and the old content stays under the other names.
// Replacing a name that may not be read would therefore expose the content. So a
// read restriction on a hard or symbolic link also applies to writing it.
func (v *View) judgeHardLinks(own policy.Verdict, it item) policy.Verdict {
	if own.Op == policy.Write && it.isLink() {
		return inherit(own, v.judge(policy.Read, own.Path))
	}
	if it.Links < 2 || !it.Mode.IsRegular() || own.Mode == policy.Deny || !v.w.restricts(own.Op) && !v.w.gate.index.hides() {
		return own
	}
	known := v.tableWithIDs(it)
	if hidden, ok := known.guarded[it.ID]; ok && (hidden || own.Op == policy.Write) {
		return inherit(own, denial(own.Op, own.Path, guardRule(hidden)))
	}
	return inherit(own, v.judgeNames(own.Op, known, it.ID))
}

// A linkedFile is the key under which a view keeps the result of judgeNames.
type linkedFile struct {
	op    policy.Op
	table *aliasTable
	id    diskfs.ID
}

// judgeNames returns the strictest verdict among a file's hard links. It keeps the
// answer, because a walk asks once for each of the names.
func (v *View) judgeNames(op policy.Op, known *aliasTable, id diskfs.ID) (verdict policy.Verdict) {
	names, key := known.names[id], linkedFile{op, known, id}
	if len(names) > 2 {
		if kept, ok := v.linked.Load(key); ok {
			return kept.(policy.Verdict)
		}
	}
	for _, name := range names {
		verdict = stricter(verdict, v.judge(op, name))
		if op == policy.Write && len(names) > 1 {
			verdict = stricter(verdict, v.judge(policy.Read, name))
		}
	}
	if len(names) > 2 {
		v.linked.Store(key, verdict)
	}
	return verdict
}

// restricts reports whether the rules or the defaults restrict op on any path.
func (w *Workspace) restricts(op policy.Op) bool {
	return op == policy.Write || slices.ContainsFunc(w.rules, func(set *rules.Set) bool {
		return !set.Below(op, "/").Only(policy.Allow)
	})
}

// judgeKind applies the checks that depend on the kind of the new node. A nil
// node is a removal.
func (v *View) judgeKind(ctx context.Context, name string, node *node) (policy.Verdict, error) {
	if rule := v.w.guardOnWrapped(ctx, name, node != nil && !isDir(node)); rule != "" {
		return denial(policy.Write, name, rule), nil
	}
	m := v.w.gate.mountOf(name)
	switch {
	case isDir(node):
		return policy.Verdict{}, nil
	case name == m.Path || v.w.gate.mountParents[name] != nil:
		return denial(policy.Write, name, ruleMountPoint), nil
	case node == nil:
		return policy.Verdict{}, nil
	}
	for _, g := range m.guards {
		if m.contains(name, g.path) {
			return denial(policy.Write, name, guardRule(g.hidden)), nil
		}
	}
	// A .git that is a file or a link points git at the hooks and config of another
	// folder.
	if rules.Fold(path.Base(name)) == ".git" && !v.w.allowsGit(name) {
		return needsApproval(name, ruleGit), nil
	}
	if runs, err := v.makesGitRun(ctx, name, node); runs || err != nil {
		return needsApproval(name, ruleGit), err
	}
	if node.Kind != symlinkKind {
		return policy.Verdict{}, nil
	}
	target, err := v.w.readAll(ctx, name, item{hash: node.Hash}, rules.MaxPath)
	if err != nil {
		return policy.Verdict{}, err
	}
	return v.judgeLink(ctx, name, target), nil
}

// judgeLink judges a new symbolic link, which programs on the host will follow
// without asking the gate.
func (v *View) judgeLink(ctx context.Context, name, target string) policy.Verdict {
	m := v.w.gate.mountOf(name)
	next, inside := v.w.gate.destination(name, target)
	// The gate resolves ".." lexically and the host does not, so the two disagree
	// when ".." follows a link.
	climbs := climbsAfterName(target)
	if !inside || climbs || path.IsAbs(target) && m.onDisk() && v.w.gate.mountOf(next).Path == "/" {
		return needsApproval(name, ruleLinkOut)
	}
	for _, op := range []policy.Op{policy.Read, policy.Write} {
		to, err := v.resolve(ctx, op, next, true)
		switch {
		case err != nil || to.verdict.Rule == ruleOutside:
			return needsApproval(name, ruleLinkOut)
		case to.verdict.Mode == policy.Deny:
			return needsApproval(name, ruleLinkDenied)
		}
		for set := range v.w.rulesOn(m) {
			if slices.ContainsFunc(set.Literals(op), func(literal string) bool { return literal != name && m.contains(name, literal) }) {
				return needsApproval(name, ruleLinkDenied)
			}
		}
	}
	return policy.Verdict{}
}

// climbsAfterName reports whether ".." follows a name in target, as in "a/../b".
func climbsAfterName(target string) bool {
	named := false
	for element := range strings.SplitSeq(target, "/") {
		if element == ".." && named {
			return true
		}
		named = named || element != "" && element != "." && element != ".."
	}
	return false
}
