package rules

import (
	"errors"
	"fmt"
	"iter"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/policy"
)

// A Finding is a likely mistake in an agent's rules.
type Finding struct {
	Code     string `json:"code"`
	Severity string `json:"severity"` // error or warning
	Message  string `json:"message"`
	Mend     string `json:"mend"`           // the suggested fix
	Rule     int    `json:"rule,omitempty"` // from 1
	Path     string `json:"path,omitempty"`
	Layer    string `json:"layer,omitempty"`    // the layer that Rule counts in, if not the agent's own rules
	Subagent string `json:"subagent,omitempty"` // likewise, the subagent
}

// The severities. An error means that part of the configuration cannot take
// effect.
const (
	severityError   = "error"
	severityWarning = "warning"
)

// maxSecretFindings limits the readable secrets that are reported one by one.
const maxSecretFindings = 50

// LintInput is the configuration that [Lint] checks.
type LintInput struct {
	Rules       []policy.Rule
	Memory      []string // paths of the memory files
	InterruptOn []string // names of the tools that wait for approval
	Layers      []LintLayer
	// Subagents holds each subagent's own rules, under its name.
	Subagents []LintLayer
	// Judge returns a verdict that takes mounts and guards into account. If Judge is
	// nil, Lint uses the rules alone.
	Judge func(op policy.Op, cleanPath string) policy.Verdict
	// SuggestPath takes a path that is outside all mounts, and returns the path on a disk
	// mount that was probably intended. It may be nil.
	SuggestPath func(cleanPath string) (string, bool)
	// ReadableDiskFiles yields the workspace paths of files on disk. It may be nil.
	ReadableDiskFiles iter.Seq[string]
}

// A LintLayer holds the restrictions of a layer outside the project. Its rules are valid.
type LintLayer struct {
	Name        string
	Rules       []policy.Rule
	InterruptOn []string
}

// Lint reports likely mistakes, each with a suggested fix.
func Lint(in LintInput) []Finding {
	set, err := Compile(in.Rules, Options{})
	if err == nil && in.Judge == nil {
		var withMemory *Set
		withMemory, err = Compile(in.Rules, Options{Readable: in.Memory})
		in.Judge = withMemory.Judge
	}
	if err != nil {
		f := Finding{Code: "invalid", Severity: severityError, Message: err.Error(), Mend: "correct it; until then the agent does not start"}
		if bad, ok := errors.AsType[*RuleError](err); ok {
			f.Rule = bad.Index + 1
		}
		return []Finding{f}
	}
	for _, layer := range in.Layers {
		in.InterruptOn = slices.Concat(in.InterruptOn, layer.InterruptOn)
	}
	return slices.Concat(
		shadowFindings(set), patternFindings(set), mountFindings(in, set), catchAllFindings(set),
		memoryFindings(in, set), toolFindings(in, set), acceptFindings(in), secretFindings(in, set), layerFindings(in), subagentFindings(in),
	)
}

// layerFindings checks each layer by itself. A layer needs no catch-all rule, and its
// patterns should be unanchored, since it does not know the mounts.
func layerFindings(in LintInput) (findings []Finding) {
	for _, layer := range in.Layers {
		set, err := Compile(layer.Rules, Options{Label: layer.Name})
		if err != nil {
			continue // the agent reports this when it starts
		}
		for _, f := range slices.Concat(shadowFindings(set), patternFindings(set), mountFindings(in, set)) {
			if f.Layer = layer.Name; f.Code != "unanchored-interrupt" {
				findings = append(findings, f)
			}
		}
	}
	return findings
}

// subagentFindings reports the shadowed rules among each subagent's own.
func subagentFindings(in LintInput) (findings []Finding) {
	for _, subagent := range in.Subagents {
		set, err := Compile(subagent.Rules, Options{Label: "subagent " + subagent.Name})
		if err != nil {
			continue // the agent reports this when it starts
		}
		for _, f := range shadowFindings(set) {
			f.Subagent = subagent.Name
			findings = append(findings, f)
		}
	}
	return findings
}

func patternFindings(set *Set) (findings []Finding) {
	for _, e := range set.entries {
		unanchored := slices.ContainsFunc(e.patterns, func(p pattern) bool {
			anchor, whole := p.anchor()
			return anchor == "/" && !whole && !p.matchesEverything()
		})
		if e.mode == policy.Interrupt && unanchored {
			findings = append(findings, Finding{
				Code: "unanchored-interrupt", Severity: severityWarning, Rule: e.rule,
				Message: e.text + " is unanchored: a match in any mount, even in a dependency or build folder, pauses the run",
				Mend:    "start the pattern with the folder that you mean, as in /workspace" + e.glob,
			})
		}
		if slices.ContainsFunc(e.patterns, func(p pattern) bool { return p.strayDoubleStar }) {
			findings = append(findings, Finding{
				Code: "stray-double-star", Severity: severityWarning, Rule: e.rule,
				Message: e.text + " has ** inside a name, where it acts as * and does not cross folders",
				Mend:    "give ** a name of its own, as in /**/*.pem, or write a single *",
			})
		}
	}
	return findings
}

// mountFindings reports deny and interrupt rules that miss their files because
// they use host paths, or paths relative to the project's folder.
func mountFindings(in LintInput, set *Set) (findings []Finding) {
	for _, e := range set.entries {
		if e.mode == policy.Allow || in.SuggestPath == nil {
			continue
		}
		isLooser := func(op policy.Op, name string) bool { return e.ops&op != 0 && in.Judge(op, name).Mode < e.mode }
		for _, p := range e.patterns {
			anchor, _ := p.anchor()
			if anchor == "/" {
				continue
			}
			if meant, ok := in.SuggestPath(anchor); ok && (isLooser(policy.Read, meant) || isLooser(policy.Write, meant)) {
				findings = append(findings, Finding{
					Code: "outside-mounts", Severity: severityWarning, Rule: e.rule, Path: meant,
					Message: fmt.Sprintf("%s does not cover %s: %s is outside every mount except the thread's own root", e.text, meant, anchor),
					Mend:    "write the path as the agent sees it, starting with " + escape(meant),
				})
				break
			}
		}
	}
	return findings
}

func catchAllFindings(set *Set) []Finding {
	var open policy.Op
	for _, op := range []policy.Op{policy.Read, policy.Write} {
		if !slices.ContainsFunc(set.entries, func(e entry) bool { return e.isCatchAll(op) }) {
			open |= op
		}
	}
	if open == 0 {
		return nil
	}
	return []Finding{{
		Code: "no-closing-rule", Severity: severityWarning,
		Message: fmt.Sprintf("there is no catch-all rule for %v, so every path that no rule names is allowed", open),
		Mend:    "allow what the agent needs, and end the list with " + ruleYAML(open, "/**", policy.Deny),
	}}
}

func memoryFindings(in LintInput, set *Set) (findings []Finding) {
	for _, typed := range in.Memory {
		name, err := Clean(typed)
		if err != nil {
			continue // the agent reports this when it starts
		}
		f, verdict, problem := Finding{Code: "memory-unreadable", Severity: severityError}, in.Judge(policy.Read, name), "cannot be read"
		op := policy.Read
		if verdict.Mode != policy.Deny {
			op = policy.Write
			f, verdict, problem = Finding{Code: "memory-read-only", Severity: severityWarning}, in.Judge(op, name), "cannot be updated by the agent"
		}
		if verdict.Mode != policy.Deny {
			continue
		}
		f.Path, f.Message = name, fmt.Sprintf("the memory file %s %s: %s", name, problem, verdict.Rule)
		f.Mend = "keep the file on a mount that is not read_only, and outside the data folder"
		for _, layer := range in.Layers {
			if strings.Contains(verdict.Rule, " of "+layer.Name+" (") {
				f.Mend = "keep the file where " + layer.Name + " allows it, or have that changed"
			}
		}
		if e := set.decide(op, name); e.mode == policy.Deny {
			f.Rule = e.rule
			f.Mend = fmt.Sprintf("add %s above rule %d", ruleYAML(policy.Read|policy.Write, escape(name), policy.Allow), e.rule)
		}
		findings = append(findings, f)
	}
	return findings
}

func toolFindings(in LintInput, set *Set) []Finding {
	listed, unlisted := "edit_file", "write_file"
	if slices.Contains(in.InterruptOn, unlisted) {
		listed, unlisted = unlisted, listed
	}
	if !slices.Contains(in.InterruptOn, listed) || slices.Contains(in.InterruptOn, unlisted) || !set.Below(policy.Write, "/").Has(policy.Allow) {
		return nil
	}
	return []Finding{{
		Code: "gate-bypass", Severity: severityWarning,
		Message: fmt.Sprintf("interrupt_on requires approval for %s, but %s changes the same files without asking", listed, unlisted),
		Mend: fmt.Sprintf("add `%s: true` to interrupt_on, or require approval for every write with a rule such as %s",
			unlisted, ruleYAML(policy.Write, "/workspace/**", policy.Interrupt)),
	}}
}

func secretFindings(in LintInput, set *Set) (findings []Finding) {
	if in.ReadableDiskFiles == nil {
		return nil
	}
	var names []string
	for name := range in.ReadableDiskFiles {
		if secret.LooksSecret(name) && in.Judge(policy.Read, name).Mode == policy.Allow {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for i, name := range names {
		f := Finding{Code: "readable-secret", Severity: severityWarning}
		if i == maxSecretFindings {
			f.Message = fmt.Sprintf("%d more files look like secrets and are readable", len(names)-i)
			f.Mend = "deny those above, and check again"
			return append(findings, f)
		}
		f.Path, f.Rule = name, set.decide(policy.Read, name).rule
		f.Message = fmt.Sprintf("%s looks like a secret and is readable: %s", name, in.Judge(policy.Read, name).Rule)
		f.Mend = fmt.Sprintf("add %s as the first rule", ruleYAML(policy.Read|policy.Write, "/**/"+escape(path.Base(name)), policy.Deny))
		findings = append(findings, f)
	}
	return findings
}

// ruleYAML formats a rule for paddock.yaml.
func ruleYAML(ops policy.Op, glob string, mode policy.Mode) string {
	if strings.ContainsAny(glob, `\,:#'" `) {
		glob = "'" + strings.ReplaceAll(glob, "'", "''") + "'"
	}
	return fmt.Sprintf("{operations: [%v], paths: [%s], mode: %v}", ops, glob, mode)
}

// escape returns a glob that matches name literally.
func escape(name string) string {
	var b strings.Builder
	for _, r := range name {
		if strings.ContainsRune(`\*?[]{}(`, r) {
			b.WriteByte('\\')
		}
		b.WriteRune(r)
	}
	return b.String()
}
