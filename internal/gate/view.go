package gate

import (
	"context"
	"path"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/policy"
)

const maxTouched = 64

// Reads says what a view does with a read that needs approval.
type Reads int

const (
	// DenyInterrupts denies the read. It is for callers that cannot pause.
	DenyInterrupts Reads = iota
	// RecordInterrupts allows the read and raises [View.Verdict] to Interrupt. The
	// caller must then withhold what was read until a person approves.
	RecordInterrupts
)

// A View is the workspace as one call sees it. Reads are checked against the
// rules. Writes are staged, and later reads through the same View see them. A
// View is safe for concurrent use.
//
// Paths need not be clean. A refusal is a [*DeniedError]. Errors name workspace
// paths, never host paths.
type View struct {
	w            *Workspace
	reads        Reads
	cachedTable  atomic.Pointer[aliasTable]
	scratch      atomic.Pointer[scratchLayer] // nil unless ShowScratch is in effect
	restricted   atomic.Int32                 // whether any read is restricted: 0 unknown, 1 no, 2 yes
	spellings    spellings
	programs     gitPrograms
	linked       sync.Map // verdicts by linkedFile
	asked        sync.Map // the accesses that need approval, as keys
	partialReads bool
	findSecrets  func()    // nil unless FindSecretsWhenNeeded was called
	lookups      *sync.Map // items by path; nil unless RememberLookups was called

	writing          sync.Mutex      // held for the whole of an operation that stages
	repos            []stagedRepo    // guarded by writing
	touches          []string        // guarded by writing; see SettleTouches
	masked           string          // guarded by writing; see Masked
	storedAttributes map[string]bool // guarded by writing; by hash

	mu      sync.RWMutex
	verdict policy.Verdict
	touched []string // folders
	opened  []string // files
	target  string
	seen    map[string]version // the files that were read
	staged  stagedChanges
	dropped dropped
}

// View returns an empty view.
func (w *Workspace) View(reads Reads) *View { return &View{w: w.withFixedMode(), reads: reads} }

// Untracked returns a new view of the same workspace, for reads that Paddock
// makes for itself and that must not be recorded in v. The new view denies reads
// that need approval.
func (v *View) Untracked() *View {
	untracked := v.w.View(DenyInterrupts)
	untracked.cachedTable.Store(v.cachedTable.Load())
	untracked.scratch.Store(v.scratch.Load())
	untracked.lookups = v.lookups
	return untracked
}

// Judge is like [Workspace.Judge], but takes staged changes into account. A
// denial is recorded in [View.Verdict].
func (v *View) Judge(ctx context.Context, op policy.Op, path string) (policy.Verdict, error) {
	name, err := Clean(ctx, path)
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

// Verdict returns the strictest verdict of the call so far, and the earliest if
// several are equally strict. The verdicts of StageWritten and StageRemove are
// reported by Finalize instead.
func (v *View) Verdict() policy.Verdict {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return stricter(v.verdict, policy.Verdict{Rule: ruleNothing})
}

// Touched returns the first folders that the call accessed, directly or through
// a file in them, and the first files. It omits denied accesses.
func (v *View) Touched() (folders, files []string) {
	v.mu.RLock()
	defer v.mu.RUnlock()
	return slices.Clone(v.touched), slices.Clone(v.opened)
}

// Target returns the resolved path of the call's first access through a symbolic
// link, or "" if there was none.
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

// authorize records the verdict for a path that the call asked for. It returns a
// [*DeniedError] if the access is refused.
func (v *View) authorize(p resolvedPath) error {
	verdict := p.verdict
	err := v.refusal(verdict)
	if err == nil {
		v.rememberAsked(verdict, p.requested)
	}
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
	if err == nil && !p.isDir() && len(v.opened) < maxTouched && !slices.Contains(v.opened, verdict.Path) {
		v.opened = append(v.opened, verdict.Path)
	}
	if err == nil && v.target == "" && p.path != p.requested {
		v.target = p.path
	}
	v.verdict = stricter(v.verdict, verdict)
	return err
}

func (v *View) refusal(verdict policy.Verdict) error {
	switch {
	case verdict.Mode == policy.Deny:
	case verdict.Op == policy.Read && verdict.Mode > v.maxReadMode():
		verdict.Mode = policy.Deny
		verdict.Rule += ", which needs an approval that this call cannot wait for; use read_file"
	default:
		return nil
	}
	return &DeniedError{verdict}
}

// maxReadMode returns the strictest mode under which the view still allows a
// read.
func (v *View) maxReadMode() policy.Mode {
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

// lstat is like files.lstat, but takes staged changes and scratch files into account.
func (v *View) lstat(ctx context.Context, name string) (item, error) {
	v.mu.RLock()
	d, ok := v.staged.get(name)
	var it item
	if ok {
		it = itemOf(d.after.unpack())
	}
	v.mu.RUnlock()
	if ok {
		return it, nil
	}
	it, err := v.lookUp(ctx, name)
	if layer := v.scratch.Load(); layer != nil && err == nil {
		it = layer.lstat(ctx, name, it)
	}
	return it, err
}

// RememberLookups makes the view ask a remote backend only once about a folder or an
// absent path. It is for a short call, and must be called before the view is used.
// [Workspace.Apply] notices if such a path has changed since.
func (v *View) RememberLookups() { v.lookups = new(sync.Map) }

func (v *View) lookUp(ctx context.Context, name string) (item, error) {
	if v.lookups == nil {
		return v.w.lstat(ctx, name)
	}
	if it, ok := v.lookups.Load(name); ok {
		return it.(item), nil
	}
	it, err := v.w.lstat(ctx, name)
	// A file's size and time must be fresh, since they can tell that it changed after a read.
	if m := v.w.gate.mountOf(name); err == nil && !m.state && !m.onDisk() && (!it.exists || it.isDir()) {
		v.lookups.Store(name, it)
	}
	return it, err
}

func itemOf(n *node) item {
	if n == nil {
		return item{}
	}
	return item{Stat: diskfs.Stat{Mode: modeOf(n), Size: n.Size}, exists: true, hash: n.Hash}
}
