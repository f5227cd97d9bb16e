package gate

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock/paddock/internal/diskfs"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/policy"
)

// Limits on the search for secret values.
const (
	maxSecretFiles    = 1000
	maxSecretFileSize = 64 << 10
	maxSecretValues   = 5000
	// With more than fewSecretFiles, calls spend at most 1/refreshRatio of the time checking them.
	fewSecretFiles = 32
)

// A secretSet holds the values that are masked under one set of rules. They are
// kept only in memory.
type secretSet struct {
	under   *Workspace     // only its rules are set
	known   []secret.Value // those that come from no file
	onDisk  bool           // the rules may deny a file on a disk
	masker  atomic.Pointer[mask.Masker]
	warning atomic.Pointer[string] // nil once it has been taken

	mu               sync.Mutex
	checked, expires time.Time
	listing          int // the [aliasTable.listing] that files was made from
	files            []*secretFile
	unread           []string // the files past the limit
	values           []secret.Value
	warned           string
}

// A secretFile is a denied file, as it was last read.
type secretFile struct {
	name, host string
	info       fs.FileInfo // nil if it must be read again
	values     []secret.Value
	skipped    bool
}

// Mask turns masking on, for known and for the values in denied files. narrower
// lists the rules that [Workspace.Narrow] will be given. Call it before Open.
func (g *Gate) Mask(known []secret.Value, narrower []*rules.Set) {
	g.secrets = map[*rules.Set]*secretSet{}
	main := &Workspace{rules: append([]*rules.Set{g.rules}, g.layers...)}
	for _, own := range append([]*rules.Set{nil}, narrower...) {
		s := &secretSet{under: main.Narrow(own), known: known}
		for _, m := range g.mounts {
			for set := range s.under.rulesOn(m) {
				s.onDisk = s.onDisk || m.onDisk() && set.Below(policy.Read, m.Path).Has(policy.Deny)
			}
		}
		g.secrets[s.under.lastRules()] = s
	}
}

// selectDenied returns the [diskfs.Index.Select] that finds a mount's denied files.
func (g *Gate) selectDenied(m *mount) func(string) bool {
	var sets []*rules.Set
	for _, s := range g.secrets {
		for set := range s.under.rulesOn(m) {
			if s.onDisk && !slices.Contains(sets, set) {
				sets = append(sets, set)
			}
		}
	}
	if len(sets) == 0 {
		return nil
	}
	return func(rel string) bool { return anyDenies(slices.Values(sets), join(m.Path, rel)) }
}

func anyDenies(sets iter.Seq[*rules.Set], name string) bool {
	for set := range sets {
		if set.Judge(policy.Read, name).Mode == policy.Deny {
			return true
		}
	}
	return false
}

// collectDenied lists the files that any rules deny, those named like secrets first.
func (g *Gate) collectDenied() []string {
	var likely, others []string
	for m, index := range g.index.mounts {
		for rel := range index.Selected {
			switch name := join(m.Path, rel); {
			case g.mountOf(name) != m || m.guardOn(policy.Read, name) != "":
			case secret.LooksSecret(name):
				likely = append(likely, name)
			default:
				others = append(others, name)
			}
		}
	}
	// A project's own files tend to be nearer its root than those of its dependencies.
	byDepth := func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	}
	slices.SortFunc(likely, byDepth)
	slices.SortFunc(others, byDepth)
	return append(likely, others...)
}

func (w *Workspace) lastRules() *rules.Set { return w.rules[len(w.rules)-1] }

// secretSet skips rules that [Gate.Mask] was not told of, so that they cannot turn masking off.
func (w *Workspace) secretSet() *secretSet {
	for _, set := range slices.Backward(w.rules) {
		if s := w.gate.secrets[set]; s != nil {
			return s
		}
	}
	return nil
}

// Masker returns the masker of the values that [View.FindSecrets] last found under
// w's rules. It stays usable after w is closed.
func (w *Workspace) Masker() *mask.Masker {
	if s := w.secretSet(); s != nil {
		return s.masker.Load()
	}
	return nil
}

// Masker is [Workspace.Masker]. A nil view has none.
func (v *View) Masker() *mask.Masker { return v.LatestMasker()() }

// LatestMasker returns a function like [View.Masker] that does not keep v in memory.
func (v *View) LatestMasker() func() *mask.Masker {
	if v == nil || v.w.secretSet() == nil {
		return func() *mask.Masker { return nil }
	}
	return v.w.secretSet().masker.Load
}

// TakeSecretsWarning returns what the last search left out, unless that has been taken before.
func (w *Workspace) TakeSecretsWarning() string {
	if s := w.secretSet(); s != nil {
		if warning := s.warning.Swap(nil); warning != nil {
			return *warning
		}
	}
	return ""
}

// FindSecrets brings the masker up to date, and returns it. It finds the denied
// files in the index that verdicts need anyway, and reads only those that changed.
func (v *View) FindSecrets() *mask.Masker {
	s := v.w.secretSet()
	if s == nil {
		return nil
	}
	var table *aliasTable
	if s.onDisk {
		table = v.table()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	began, changed := time.Now(), s.checked.IsZero()
	if table != nil && table.listing > s.listing {
		s.listFiles(v.w.gate, table)
		changed = true
	} else if s.checked.After(v.w.opened) && s.expires.After(began) {
		return s.masker.Load()
	}
	for _, file := range s.files {
		changed = file.refresh() || changed
	}
	if s.checked = began; len(s.files) > fewSecretFiles {
		s.expires = time.Now().Add(min(refreshRatio*time.Since(began), time.Second))
	}
	if changed {
		s.rebuild()
	}
	return s.masker.Load()
}

// FindSecretsWhenNeeded puts off [View.FindSecrets] until v searches, or reaches a
// file that is not the thread's own. Call it before v is used.
func (v *View) FindSecretsWhenNeeded() { v.findSecrets = sync.OnceFunc(func() { v.FindSecrets() }) }

func (s *secretSet) listFiles(g *Gate, table *aliasTable) {
	before := map[string]*secretFile{}
	for _, file := range s.files {
		before[file.name] = file
	}
	s.listing, s.files, s.unread = table.listing, nil, nil
	for _, name := range table.denied {
		switch m := g.mountOf(name); {
		case !anyDenies(s.under.rulesOn(m), name):
		case len(s.files) == maxSecretFiles:
			s.unread = append(s.unread, name)
		default:
			s.files = append(s.files, cmp.Or(before[name], &secretFile{name: name, host: filepath.Join(m.HostDir, filepath.FromSlash(m.rel(name)))}))
		}
	}
}

func (s *secretSet) rebuild() {
	values := slices.Clone(s.known)
	var unread []string
	for _, file := range s.files {
		room := max(0, maxSecretValues-len(values))
		if values = append(values, file.values[:min(room, len(file.values))]...); file.skipped || len(file.values) > room {
			unread = append(unread, file.name)
		}
	}
	if !slices.Equal(values, s.values) {
		s.values = values
		s.masker.Store(mask.New(values))
	}
	if unread = append(unread, s.unread...); len(unread) == 0 {
		return
	}
	warning := fmt.Sprintf("Secrets in %d of the denied files, such as %q, may not be masked. Paddock reads at most %d files of %d KiB and %d values: keep secrets in small files with names like .env.",
		len(unread), unread[0], maxSecretFiles, maxSecretFileSize>>10, maxSecretValues)
	if warning != s.warned {
		s.warned = warning
		s.warning.Store(&warning)
	}
}

// refresh reads the file again if it may have changed, and reports whether it did.
// It follows a link even out of the mounts, since a .env is often a link to a shared one.
func (f *secretFile) refresh() bool {
	info, err := os.Stat(f.host)
	if err != nil || !info.Mode().IsRegular() {
		f.info = nil // its values stay, as an editor may be replacing it
		return false
	}
	if f.info != nil && os.SameFile(info, f.info) && info.Size() == f.info.Size() && info.ModTime().Equal(f.info.ModTime()) {
		return false
	}
	if f.info = info; !diskfs.Settled(info.ModTime(), time.Now()) {
		f.info = nil
	}
	data, err := readHead(f.host, maxSecretFileSize)
	if err != nil {
		f.info, f.skipped = nil, true
		return true
	}
	mark, isText := textfile.Sniff(data)
	if f.values, f.skipped = nil, isText && info.Size() > maxSecretFileSize; isText {
		data, _, _ = transform.Bytes(unicode.BOMOverride(mark.Encoding().NewDecoder()), data) // the decoders replace what is invalid
		if f.skipped {
			data = data[:bytes.LastIndexByte(data, '\n')+1]
		}
		f.values = secret.Values(string(data))
	}
	return true
}

func readHead(host string, limit int64) ([]byte, error) {
	file, err := os.Open(host)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, limit))
}
