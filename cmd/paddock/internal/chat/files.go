package chat

import (
	"cmp"
	"context"
	"path"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

const (
	// maxIndexed limits the files that are offered for completion. Any other can be typed in full.
	maxIndexed     = 500_000
	suggestedFiles = 8
)

// A fileIndex holds the paths that complete a mention. Those in the working folder
// are relative to it, and a folder's ends with a slash.
type fileIndex struct {
	workdir string // ends with a slash
	names   []string
	folded  []string // names in lower case
}

// listFiles indexes a thread's files, without those that the rules or a .gitignore
// hide. A mount that cannot be listed offers nothing.
func listFiles(ctx context.Context, agent *paddock.Agent, thread string) *fileIndex {
	info := agent.Info()
	files, err := agent.Workspace(ctx, thread, "")
	if err != nil {
		return newFileIndex(info.Workdir, nil)
	}
	defer files.Close()
	var paths []string
	for _, mount := range info.Mounts {
		// A bucket may be vast, and every listing of it costs money.
		if mount.HostDir != "" || mount.Path == info.Workdir {
			found, _ := files.FindFiles(ctx, mount.Path, maxIndexed)
			paths = append(paths, found...)
		}
	}
	slices.Sort(paths)
	return newFileIndex(info.Workdir, slices.Compact(paths))
}

func newFileIndex(workdir string, paths []string) *fileIndex {
	x := &fileIndex{workdir: strings.TrimSuffix(workdir, "/") + "/"}
	add := func(name string) { x.names, x.folded = append(x.names, name), append(x.folded, strings.ToLower(name)) }
	folders := map[string]bool{".": true, "/": true}
	for _, name := range paths {
		if name = strings.TrimPrefix(name, x.workdir); strings.Contains(name, `"`) || term.Line(name) != name {
			continue // a mention cannot name it
		}
		add(name)
		for dir := path.Dir(name); !folders[dir]; dir = path.Dir(dir) {
			folders[dir] = true
			add(dir + "/")
		}
	}
	return x
}

// search returns the paths that match a query best. A nil index has none.
func (x *fileIndex) search(query string) (names []string) {
	if x == nil {
		return nil
	}
	type match struct {
		rank, depth int
		name        string
	}
	compare := func(a, b match) int {
		return cmp.Or(a.rank-b.rank, a.depth-b.depth, len(a.name)-len(b.name), strings.Compare(a.name, b.name))
	}
	query = strings.ToLower(strings.TrimPrefix(strings.TrimPrefix(query, "./"), x.workdir))
	var best []match
	for i, folded := range x.folded {
		rank, ok := rankPath(folded, query)
		if !ok {
			continue
		}
		m := match{rank, strings.Count(folded[:len(folded)-1], "/"), x.names[i]}
		if len(best) < suggestedFiles || compare(m, best[len(best)-1]) < 0 {
			at, _ := slices.BinarySearchFunc(best, m, compare)
			best = slices.Insert(best, at, m)
			best = best[:min(len(best), suggestedFiles)]
		}
	}
	for _, m := range best {
		names = append(names, m.name)
	}
	return names
}

// rankPath reports whether a path holds the letters of a query in order. A lower rank is a better match.
func rankPath(name, query string) (rank int, ok bool) {
	rest := name
	for i := range len(query) {
		at := strings.IndexByte(rest, query[i])
		if at < 0 {
			return 0, false
		}
		rest = rest[at+1:]
	}
	switch base := path.Base(name); {
	case name == query && strings.HasSuffix(name, "/"):
		return 0, false // what the folder holds is offered instead
	case strings.HasPrefix(name, query):
		return 0, true
	case strings.HasPrefix(base, query):
		return 1, true
	case strings.Contains(base, query):
		return 2, true
	case strings.Contains(name, query):
		return 3, true
	}
	return 4, true
}
