// Package policy defines the rules that say what an agent may do to a file.
//
// The first rule that matches an operation and a path decides. When none
// matches, the operation is allowed.
package policy

// Op is a set of operations on a file.
type Op uint8

// The operations. Combine them as Read|Write.
const (
	Read Op = 1 << iota
	Write
)

// Mode is what a rule does to the operations that it matches. A greater mode
// is stricter.
type Mode uint8

// The modes.
const (
	Allow     Mode = iota
	Interrupt      // wait for a person's approval
	Deny
)

// A Rule gives a mode to operations on the paths that match its patterns.
type Rule struct {
	Ops Op
	// Paths are absolute glob patterns with *, **, ?, classes and braces.
	Paths []string
	Mode  Mode
	// Approvers, if set, are the only people who can approve. Mode must be Interrupt.
	Approvers *Approvers
	// AcceptEdits makes the rule allow, instead of asking, while a thread is in
	// accept-edits mode. A rule that denies, has Approvers, or belongs to a layer
	// cannot be marked.
	AcceptEdits bool
}

// A Verdict is the rules' answer for one operation on one path.
type Verdict struct {
	Mode Mode   `json:"mode"`
	Op   Op     `json:"operation,omitempty"`
	Path string `json:"path,omitempty"`
	// Rule describes the rule that decided, for a person or a model to read, such as
	// "rule 2 (deny read, write /**/.env)". It is never empty.
	Rule string `json:"rule"`
}
