package rules

import (
	"errors"
	"fmt"
	"slices"

	"github.com/paddock/paddock/policy"
)

// ErrOuterMarked is the error for a rule of a layer that has AcceptEdits.
var ErrOuterMarked = errors.New("no mode may loosen a managed or personal rule, so it cannot be marked: remove accept_edits")

// AcceptsEdits reports whether the rule that decides one operation on a path has AcceptEdits.
func (s *Set) AcceptsEdits(op policy.Op, cleanPath string) bool {
	return s.decide(op, cleanPath).acceptEdits
}

// HasAcceptEdits reports whether any rule for an operation has AcceptEdits.
func (s *Set) HasAcceptEdits(op policy.Op) bool {
	return slices.ContainsFunc(s.entries, func(e entry) bool { return e.acceptEdits && e.ops&op != 0 })
}

func checkAcceptEdits(rule policy.Rule, opts Options) error {
	switch {
	case !rule.AcceptEdits:
		return nil
	case opts.Outer:
		return ErrOuterMarked
	case rule.Approvers != nil:
		return errors.New("no mode may stand in for a rule's approvers, so it cannot be marked: remove accept_edits, or the approvers")
	case rule.Mode == policy.Deny: // on a rule that allows, the mark is merely idle
		return errors.New("no mode may loosen a rule that denies: set mode: interrupt, or remove accept_edits")
	}
	return nil
}

// acceptFindings reports marked rules that accept more, or less, than the mode's name suggests.
func acceptFindings(in LintInput) (findings []Finding) {
	asking := slices.IndexFunc(in.InterruptOn, func(tool string) bool { return tool == "write_file" || tool == "edit_file" })
	for i, rule := range in.Rules {
		if rule.AcceptEdits && rule.Ops&policy.Read != 0 {
			findings = append(findings, Finding{
				Code: "accepts-reads", Severity: severityWarning, Rule: i + 1,
				Message: fmt.Sprintf("rule %d has accept_edits and covers reads, so accept-edits mode also lets the agent read those files without asking", i+1),
				Mend:    "give the reads a rule of their own, without accept_edits",
			})
		}
		if rule.AcceptEdits && asking >= 0 {
			findings = append(findings, Finding{
				Code: "accept-edits-still-asks", Severity: severityWarning, Rule: i + 1,
				Message: fmt.Sprintf("rule %d has accept_edits, but interrupt_on makes %s ask in every mode", i+1, in.InterruptOn[asking]),
				Mend:    fmt.Sprintf("remove %s from interrupt_on, since the rule asks in the default mode, or remove accept_edits", in.InterruptOn[asking]),
			})
		}
	}
	return findings
}
