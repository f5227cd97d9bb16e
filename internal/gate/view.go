package gate

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

const maxTouched = 64

// Reads says what a view does with a read that needs approval.
type Reads int

const (
	// DenyInterrupts counts it as denied, for a caller that cannot pause.
	DenyInterrupts Reads = iota
	// RecordInterrupts lets it through and turns [View.Verdict] to Interrupt. The
	// caller must then withhold what was read until a person approves.
	RecordInterrupts
)

// A View is the workspace as one call sees it: it reads through the rules, and
// stages writes, which it reads back. It is safe for concurrent use.
//
// Paths may be spelled in any way. A refusal is a [*DeniedError]. Errors name
// workspace paths and never the host's.
type View struct {
	w          *Workspace
	reads      Reads
	known      atomic.Pointer[aliasTable]
	restricted atomic.Int32 // whether any read is restricted: 0 unknown, 1 no, 2 yes

	writing sync.Mutex // held for the whole of an operation that stages

	mu       sync.RWMutex
	verdict  policy.Verdict
	touched  []string
	target   string
	seen     map[string]version // the files that were read whole
	staged   map[string]*draft
	stagedIn map[string][]string // by directory
	dropped  dropped
}

// View returns an empty view.
func (w *Workspace) View(reads Reads) *View { return &View{w: w, reads: reads} }

// Untracked returns a fresh view of the same workspace, for reads that are not the
// call's own and that leave no trace in v. Gated paths are denied to it.
func (v *View) Untracked() *View {
	aside := v.w.View(DenyInterrupts)
	aside.known.Store(v.known.Load())
	return aside
}

// Judge is [Workspace.Judge], with what is staged counted. A denial counts for [View.Verdict].
func (v *View) Judge(ctx context.Context, op policy.Op, path string) (policy.Verdict, error) {
	name, err := rules.Clean(path)
	if err != nil {
		return policy.Verdict{}, err
	}
	var verdict policy.Verdict
	for _, one := range []policy.Op{policy.Write, policy.Read} {
		if op&one != 0 {
			p, err := v.resolve(ctx, one, name, true)
			if err != nil {
				return policy.Verdict{}, err
			}
			verdict = stricter(verdict, p.verdict)
		}
	}
	if verdict.Mode == policy.Deny {
		v.note(verdict)
	}
	return verdict, nil
}

// Verdict returns the strictest verdict that the call has met, and the first
// among equals. What Stage and StageRemove meet is reported by Seal.
func (v *View) Verdict() policy.Verdict {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return stricter(v.verdict, policy.Verdict{Rule: ruleNothing})
}

// Touched returns the first folders that the call named, or named a file in,
// and was not denied.
func (v *View) Touched() []string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Clone(v.touched)
}

// Target returns where symbolic links led the call from a path that it named,
// or "" if it passed none.
func (v *View) Target() string {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return v.target
}

func (v *View) note(verdict policy.Verdict) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.verdict = stricter(v.verdict, verdict)
}

// admit records the verdict for a path that the call named, and returns its refusal, if any.
func (v *View) admit(p place) error {
	verdict := p.verdict
	err := v.refusal(verdict)
	folder := verdict.Path
	if !p.isDir() {
		folder = path.Dir(folder)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	if err != nil {
		verdict.Mode = policy.Deny
	} else if len(v.touched) < maxTouched && !slices.Contains(v.touched, folder) {
		v.touched = append(v.touched, folder)
	}
	if err == nil && v.target == "" && p.path != p.named {
		v.target = p.path
	}
	v.verdict = stricter(v.verdict, verdict)
	return err
}

func (v *View) refusal(verdict policy.Verdict) error {
	switch {
	case verdict.Mode == policy.Deny:
	case verdict.Op == policy.Read && verdict.Mode > v.ceiling():
		verdict.Mode = policy.Deny
		verdict.Rule += ", which needs an approval that this call cannot wait for; use read_file"
	default:
		return nil
	}
	return &DeniedError{verdict}
}

// ceiling is the strictest mode under which the view reads.
func (v *View) ceiling() policy.Mode {
	if v.reads == RecordInterrupts {
		return policy.Interrupt
	}
	return policy.Allow
}

func (v *View) readsRestricted() bool {
	if v.restricted.Load() == 0 {
		answer := int32(1)
		if v.w.restricts(policy.Read) {
			answer = 2
		}
		v.restricted.Store(answer)
	}
	return v.restricted.Load() == 2
}

// lstat is files.lstat with what is staged counted.
func (v *View) lstat(ctx context.Context, name string) (item, error) {
	v.mu.RLock()
	d, ok := v.staged[name]
	var it item
	if ok {
		it = itemOf(d.after)
	}
	v.mu.RUnlock()
	if ok {
		return it, nil
	}
	return v.w.lstat(ctx, name)
}

func itemOf(n *node) item {
	if n == nil {
		return item{}
	}
	return item{Stat: diskfs.Stat{Mode: modeOf(n), Size: n.Size}, exists: true, hash: n.Hash}
}
