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
	case rule.Mode != policy.Interrupt:
		return fmt.Errorf("nobody is asked under the mode %v: set mode: interrupt, or remove accept_edits", rule.Mode)
	}
	return nil
}
