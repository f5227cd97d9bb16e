package project

import (
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// A rule is an entry of permissions, with its comment.
type rule struct {
	policy.Rule
	comment string
}

func newRule(mode policy.Mode, ops policy.Op, comment string, paths ...string) rule {
	return rule{policy.Rule{Ops: ops, Mode: mode, Paths: paths}, comment}
}

// permissions returns the project's rules as YAML. Other agents' denials come first, and
// their other rules after those for secrets, so that none of them can open a secret.
func (p *Project) permissions(hasGitMount bool) (string, error) {
	const both = policy.Read | policy.Write
	file := func(name string) string { return literal(path.Join(p.Repository.Package, name)) }
	mounted := []string{"/workspace/**"}
	if hasGitMount {
		mounted = append(mounted, "/git/**")
	}
	imported := map[policy.Mode][]rule{}
	for _, r := range p.Others.shared.Rules() {
		imported[r.Mode] = append(imported[r.Mode], rule{r, "from " + strings.Join(p.Others.Settings, " and ")})
	}
	writes := newRule(policy.Interrupt, policy.Write, "each write and each commit waits for your approval", mounted...)
	writes.AcceptEdits = true
	var otherPackages []string
	if p.Repository.Package != "" {
		writes.Paths, otherPackages = []string{p.pattern("**")}, mounted
	}
	ordinary := slices.Concat(imported[policy.Interrupt], []rule{
		newRule(policy.Interrupt, policy.Write, "these say what agents may do and run, so every mode asks", each(p.Others.guarded, literal)...),
		newRule(policy.Allow, policy.Read, "", mounted...),
	}, imported[policy.Allow], []rule{
		writes,
		newRule(policy.Interrupt, policy.Write, "the other packages, which a checkout or a merge may change, and git's own files", otherPackages...),
	})
	all := slices.Concat(imported[policy.Deny], []rule{
		newRule(policy.Deny, both, "files that hold secrets",
			slices.Concat([]string{"/**/.env", p.pattern("secrets/**")}, each(p.Secrets, file), each(p.OtherSecrets, outside))...),
	}, forSamples(imported[policy.Interrupt]), []rule{
		newRule(policy.Deny, both, "the other .env files hold secrets too", "/**/.env.*"),
	}, ordinary, []rule{
		newRule(policy.Allow, both, "kept with the thread, and not on your disk", "/tmp/**", gate.PlanFile),
		newRule(policy.Deny, both, "everything else", "/**"),
	})
	all = slices.DeleteFunc(all, func(r rule) bool { return len(r.Paths) == 0 })
	if len(imported) > 0 || p.Others.guarded != nil { // "policy check" would report the patterns that never decide
		pruned, err := rules.Prune(plain(all))
		if err != nil {
			return "", err
		}
		for i := range all {
			all[i].Rule = pruned[i]
		}
	}
	var text strings.Builder
	for _, r := range all {
		text.WriteString(r.yaml())
	}
	return text.String(), nil
}

// forSamples returns the rules for files such as .env.example, which hold no secrets. Patterns
// cannot be negated, so they go above the denial of .env.*, and so above the imported rules that
// ask. They therefore ask whenever one of those might.
func forSamples(asking []rule) []rule {
	const (
		comment = "samples such as .env.example hold no secrets"
		samples = "/workspace/**/.env.{,local.}{example,sample,template,dist}" // a wildcard would be slow to compare
	)
	if slices.ContainsFunc(asking, func(r rule) bool { return r.Ops&policy.Read != 0 }) {
		return []rule{newRule(policy.Interrupt, policy.Read|policy.Write, comment, samples)}
	}
	return []rule{newRule(policy.Allow, policy.Read, comment, samples), newRule(policy.Interrupt, policy.Write, "", samples)}
}

func plain(list []rule) (public []policy.Rule) {
	for _, r := range list {
		public = append(public, r.Rule)
	}
	return public
}

func (r rule) yaml() string {
	if len(r.Paths) == 0 {
		return ""
	}
	text := fmt.Sprintf("\n  - operations: [%v]", r.Ops)
	if r.comment != "" {
		text += " # " + r.comment
	}
	if r.Mode != policy.Allow {
		text += fmt.Sprintf("\n    mode: %v", r.Mode)
	}
	if paths := each(r.Paths, scalar); len(paths) > 2 || len(strings.Join(paths, "")) > 60 {
		text += list("\n    paths:", "      ", paths)
	} else {
		text += "\n    paths: [" + strings.Join(paths, ", ") + "]"
	}
	if r.AcceptEdits {
		text += "\n    accept_edits: true # with --mode accept-edits, you review changes afterwards instead"
	}
	return text
}
