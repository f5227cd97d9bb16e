//go:build unix

package gate

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate/gitrepo"
	"github.com/paddock/paddock/internal/gate/internal/dirindex"
)

const (
	// borrowedDir is where commands find the object databases that their repositories borrow from.
	borrowedDir = "/run/git-objects"
	// maxBorrowed limits the mounts that borrowing takes. Further repositories have their objects copied.
	maxBorrowed = 64
	// maxGitFileSize limits an index, a log or a file of packed refs, each of which is held in memory.
	maxGitFileSize = 256 << 20
)

// findRepositories returns the common git folders at and below a directory, by their paths in its index.
func findRepositories(found []string, d *dirindex.Dir) []string {
	var head, objects bool
	for _, e := range d.Entries {
		head, objects = head || e.Name == "HEAD" && e.Dir == nil, objects || e.Name == "objects" && e.Dir != nil
	}
	if head && objects && mayBeRepository(d.Path, "/", found) {
		found = append(found, d.Path)
	}
	for _, e := range d.Entries {
		if e.Dir != nil {
			found = findRepositories(found, e.Dir)
		}
	}
	return found
}

// mayBeRepository reports whether a folder is where git would look for one. A bare
// repository elsewhere is more likely to be a test's data, so it stays plain files.
func mayBeRepository(dir, mount string, others []string) bool {
	return dir == mount || path.Base(dir) == ".git" || slices.ContainsFunc(others, func(other string) bool {
		return below(dir, other) && strings.Contains("/"+after(dir, other), "/modules/") && gitrepo.Classify(after(dir, other)) == gitrepo.Plain
	})
}

// Repositories holds the git repositories of one set of mirrors, as commands were
// last shown them. The zero value is ready to use. It is not safe for concurrent use.
//
// A command finds every ref in a file of its own, however the host has packed
// them, and no lock of the host's. It borrows the host's objects instead of having
// a copy. In its index, the files that it cannot see are marked skip-worktree, or
// git would take them for deleted.
type Repositories struct {
	byDir map[string]*repository
	// changed holds the directories that the mirrors have yet to be told of, by mount.
	changed map[*mount][]string
	all     map[*mount]bool
	// kept holds the paths of the objects that stay in the mirrors in case a job needs them.
	// Some may be those of a refused operation, so one is added only if an update refers to it.
	kept map[string]bool
}

// A repository is a common git folder.
type repository struct {
	dir    string
	format gitrepo.Format
	// unsupported says why the repository cannot be updated. Commands then get a plain copy.
	unsupported error
	// tops holds the path of each worktree's files, if they are in the mounts.
	tops map[string]string

	files    map[string]*gitFile // as read from the host, by path in the folder
	snapshot gitrepo.Snapshot
	// shown holds the files that commands get in place of the host's, and listings their folders.
	shown    map[string][]byte
	listings map[string]map[string]mirror.Entry

	hiding   map[string]bool // the folders of the object database in which the rules hide something
	borrowed string          // where commands find the host's objects; empty if they are copied
}

type gitFile struct {
	mirror.Entry
	data []byte
	// For an index, marked holds the hidden files, and masked is data with their marks.
	marked map[string]gitrepo.TreeEntry
	masked []byte
}

// Refresh reads what has changed in the sources' repositories. It returns the
// host folders to show to commands read-only, by the path at which to show them.
// If fixed is set, no folder can be added to those.
func (rs *Repositories) Refresh(ctx context.Context, sources []*Source, fixed bool) (borrowed map[string]string, err error) {
	if rs.changed == nil {
		rs.changed, rs.all, rs.kept = map[*mount][]string{}, map[*mount]bool{}, map[string]bool{}
	}
	current, borrowed := map[string]*repository{}, map[string]string{}
	for _, s := range sources {
		for _, rel := range s.repositories {
			dir := path.Join(s.Path, rel)
			if s.v.w.gate.mountOf(dir) != s.mount || s.hides(ctx, join(dir, "HEAD")) {
				continue
			}
			r, changed := rs.byDir[dir], s.changedBelow(dir)
			all := s.all || r == nil
			if r == nil {
				r, rs.all[s.mount] = &repository{dir: dir}, true
			}
			wasBorrowed, wasSupported := r.borrowed, r.unsupported == nil
			if all || len(changed) > 0 {
				rs.changed[s.mount] = slices.AppendSeq(rs.changed[s.mount], maps.Keys(r.listings))
				if err := r.read(ctx, s, changed, all); err != nil {
					rs.byDir = nil
					return nil, fmt.Errorf("reading the git repository %s: %w", dir, err)
				}
			}
			if r.borrowed = r.borrowFrom(ctx, s); fixed && r.borrowed != wasBorrowed || len(borrowed) == maxBorrowed {
				r.borrowed = ""
			}
			if r.borrowed != "" {
				borrowed[r.borrowed] = s.v.w.gate.hostPath(join(dir, "objects"))
			}
			if r.borrowed != wasBorrowed || wasSupported != (r.unsupported == nil) {
				rs.all[s.mount], all = true, true
			}
			if all || len(changed) > 0 {
				r.list()
				rs.changed[s.mount] = slices.AppendSeq(rs.changed[s.mount], maps.Keys(r.listings))
			}
			current[dir] = r
		}
		for dir := range rs.byDir {
			rs.all[s.mount] = rs.all[s.mount] || current[dir] == nil && s.v.w.gate.mountOf(dir) == s.mount
		}
	}
	rs.byDir = current
	return borrowed, nil
}

// changedBelow returns the directories at and below dir that may have changed.
func (s *Source) changedBelow(dir string) (changed []string) {
	for _, rel := range s.dirs {
		if name := path.Join(s.Path, rel); within(name, dir) {
			changed = append(changed, name)
		}
	}
	return changed
}

// read takes a new snapshot. Unless all is set, it reads only the files that have changed.
func (r *repository) read(ctx context.Context, s *Source, changed []string, all bool) error {
	gate, previous := s.v.w.gate, r.files
	if all {
		previous, r.hiding, changed = nil, map[string]bool{}, []string{join(r.dir, "objects")}
	}
	for _, dir := range changed {
		if within(dir, join(r.dir, "objects")) {
			r.findHiddenObjects(ctx, s, dir, all)
		}
	}
	r.files, r.snapshot, r.tops = map[string]*gitFile{}, gitrepo.Snapshot{}, map[string]string{}
	// Git packs a ref before it removes its file, so the packed ones are read last.
	if err := errors.Join(r.readFolder(ctx, s, "refs", previous), r.readFolder(ctx, s, "", previous)); err != nil {
		return err
	}
	for name, file := range r.files {
		r.snapshot[name] = file.data
	}
	r.snapshot.Unpack()

	r.format, r.unsupported = gitrepo.Supported(gate.hostPath(r.dir))
	for _, worktree := range r.snapshot.Worktrees() {
		r.tops[worktree] = gate.fromHost(gitrepo.WorkingTree(gate.hostPath(r.dir), worktree))
		if index := r.files[worktree+"index"]; index != nil && index.masked == nil && r.unsupported == nil {
			r.unsupported = index.mask(ctx, s, r.tops[worktree], r.format)
		}
	}
	return nil
}

// fromHost returns the workspace path of a host path, or "" if it is outside the mounts.
func (g *Gate) fromHost(host string) string {
	if host == "" {
		return ""
	}
	host, _, _ = resolveHostPath(host)
	for _, m := range g.mounts {
		if name, ok := m.fromHost(host); ok && g.mountOf(name) == m {
			return name
		}
	}
	return ""
}

func (r *repository) findHiddenObjects(ctx context.Context, s *Source, dir string, recursive bool) {
	list, err := s.v.list(ctx, dir, nil)
	list.close()
	hiding := err != nil && !isAbsent(err) || s.hides(ctx, dir)
	for _, entry := range list.entries {
		name := join(dir, entry.name)
		hiding = hiding || s.v.w.gate.mountOf(name) != s.mount || s.hides(ctx, name)
		if it, _ := s.v.w.lstat(ctx, name); recursive && it.isDir() {
			r.findHiddenObjects(ctx, s, name, true)
		}
	}
	if delete(r.hiding, dir); hiding {
		r.hiding[dir] = true
	}
}

// borrowFrom returns where commands would find the host's objects, or "" if they may not see them all.
func (r *repository) borrowFrom(ctx context.Context, s *Source) string {
	it, err := s.v.w.lstat(ctx, join(r.dir, "objects"))
	if err != nil || !it.isDir() || len(r.hiding) > 0 || r.unsupported != nil {
		return ""
	}
	// A folder that has been replaced gets a new name, since the old one may still be mounted.
	return fmt.Sprintf("%s/%x-%x", borrowedDir, it.ID.Device, it.ID.Inode)
}

func (r *repository) readFolder(ctx context.Context, s *Source, dir string, previous map[string]*gitFile) error {
	entries, err := s.List(ctx, join(r.dir, dir))
	if err != nil {
		return err
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name)
		switch kind := gitrepo.Classify(name); {
		case e.Mode.IsDir() && name != "refs" && (kind.InSnapshot() || kind == gitrepo.Ignored):
			err = r.readFolder(ctx, s, name, previous)
		case !e.Mode.IsRegular() || !kind.InSnapshot():
		case previous[name] != nil && previous[name].Version == e.Version:
			r.files[name] = previous[name]
		default:
			err = r.readFile(ctx, s, name, e)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (r *repository) readFile(ctx context.Context, s *Source, name string, e mirror.Entry) error {
	content, err := s.Open(ctx, join(r.dir, name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer content.Close()
	data, err := readGitFile(name, content)
	r.files[name] = &gitFile{Entry: e, data: data}
	return err
}

func readGitFile(name string, content io.Reader) ([]byte, error) {
	data, err := io.ReadAll(io.LimitReader(content, maxGitFileSize+1))
	if len(data) > maxGitFileSize {
		return nil, fmt.Errorf("%s is over %d MiB: deny reading the git folder to work without git", name, maxGitFileSize>>20)
	}
	return data, err
}

// mask marks the hidden files in the index of the working tree at top.
func (f *gitFile) mask(ctx context.Context, s *Source, top string, format gitrepo.Format) error {
	index, err := gitrepo.ParseIndex(f.data, format)
	if err != nil {
		return err
	}
	f.marked, f.masked = map[string]gitrepo.TreeEntry{}, f.data
	for i := range index.Entries {
		// A mark that is already there is the user's own, and stays.
		if e := &index.Entries[i]; top != "" && !e.Skipped() && s.hides(ctx, join(top, e.Name)) {
			e.SetSkipped(true)
			f.marked[e.Name] = e.TreeEntry
		}
	}
	if len(f.marked) > 0 {
		f.masked = index.Encode()
	}
	return nil
}

// list works out the files that commands get in place of the host's.
func (r *repository) list() {
	r.shown, r.listings = map[string][]byte{}, map[string]map[string]mirror.Entry{}
	if r.unsupported != nil {
		return
	}
	for name, data := range r.snapshot {
		e := mirror.Entry{Mode: filePerm}
		if file := r.files[name]; file != nil && file.masked != nil {
			// Git rereads the files that are no older than the index, and compares only seconds here.
			data, e.Modified = file.masked, file.Modified.Truncate(time.Second)
			e.Version = sha256.Sum256(fmt.Append(nil, file.Version, slices.Sorted(maps.Keys(file.marked))))
		}
		r.show(name, e, data)
	}
	for worktree, top := range r.tops {
		if worktree != "" && top == "" { // git would prune a worktree whose files it cannot see
			r.show(worktree+"locked", mirror.Entry{Mode: filePerm, Synthetic: true}, []byte("its files are outside the sandbox\n"))
		}
	}
	for _, dir := range []string{"refs/heads", "refs/tags", "objects/info", "objects/pack"} {
		r.show(dir, mirror.Entry{Mode: fs.ModeDir | dirPerm}, nil)
	}
	if r.borrowed != "" {
		r.show(gitrepo.Alternates, mirror.Entry{Mode: filePerm}, []byte(r.borrowed+"\n"))
	}
}

func (r *repository) show(rel string, e mirror.Entry, data []byte) {
	name := join(r.dir, rel)
	if !e.Mode.IsDir() {
		if r.shown[name], e.Size = data, int64(len(data)); e.Modified.IsZero() {
			e.Modified, e.Version = time.Now(), sha256.Sum256(data)
		}
	}
	for ; name != r.dir; name, e = parent(name), (mirror.Entry{Mode: fs.ModeDir | dirPerm}) {
		if r.listings[parent(name)] == nil {
			r.listings[parent(name)] = map[string]mirror.Entry{}
		}
		e.Name = path.Base(name)
		r.listings[parent(name)][e.Name] = e
	}
}

// holding returns the innermost repository whose git folder is a path or holds it, or nil.
func (rs *Repositories) holding(name string) *repository {
	for ; len(rs.byDir) > 0; name = parent(name) {
		if r := rs.byDir[name]; r != nil || name == "/" {
			return r
		}
	}
	return nil
}

// Wrap returns a source that shows the repositories in s as the last Refresh found them.
func (rs *Repositories) Wrap(s *Source) mirror.Source { return &gitSource{s, rs} }

type gitSource struct {
	*Source
	repos *Repositories
}

func (s *gitSource) Changed() (dirs []string, all bool) {
	dirs, all = s.Source.Changed()
	dirs, all = append(dirs, s.repos.changed[s.mount]...), all || s.repos.all[s.mount]
	delete(s.repos.changed, s.mount)
	delete(s.repos.all, s.mount)
	return dirs, all
}

func (s *gitSource) List(ctx context.Context, dir string) (entries []mirror.Entry, err error) {
	r := s.repos.holding(dir)
	if r == nil || r.unsupported != nil {
		return s.Source.List(ctx, dir)
	}
	rel := after(dir, r.dir)
	if kind := gitrepo.Classify(rel); kind != gitrepo.Ref && kind != gitrepo.Log && (kind != gitrepo.Object || r.borrowed == "") {
		if entries, err = s.Source.List(ctx, dir); err != nil {
			return nil, err
		}
	}
	entries = slices.DeleteFunc(entries, func(e mirror.Entry) bool {
		_, replaced := r.listings[dir][e.Name]
		kind := gitrepo.Classify(path.Join(rel, e.Name))
		return replaced || kind != gitrepo.Plain && kind != gitrepo.Object && !e.Mode.IsDir()
	})
	return slices.AppendSeq(entries, maps.Values(r.listings[dir])), nil
}

func (s *gitSource) Open(ctx context.Context, name string) (io.ReadCloser, error) {
	if r := s.repos.holding(name); r != nil {
		if data, ok := r.shown[name]; ok {
			return io.NopCloser(bytes.NewReader(data)), nil
		}
	}
	return s.Source.Open(ctx, name)
}
