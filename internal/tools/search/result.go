package search

import (
	"slices"
	"strings"
	"sync"
	"sync/atomic"
)

// A Result holds the first matches of a search, in path order.
type Result struct {
	Files []File
	// More reports that the limit left matches out, and Ignored that a .gitignore left files out.
	More, Ignored bool
	// NoFiles reports that [Grep] found no file to search.
	NoFiles bool
	// Unreadable counts the files that the rules allow but the system would not open.
	Unreadable      int
	FirstUnreadable string
}

// A File is a file that matched.
type File struct {
	Path  string
	Count int    // of matching lines, for [Counts]
	Lines []Line // for [Lines]
}

// A Line is a line that matched. A long line is cut to the part around the match.
type Line struct {
	Number int
	Text   string
}

// A collector keeps the first limit results in path order, whatever order they
// arrive in. Each line counts as one result, as does each file that has no lines.
type collector struct {
	limit  int
	cutoff atomic.Pointer[string] // the results up to this path already exceed the limit

	mu    sync.Mutex
	found Result
	count int
}

// needs reports whether a file could still change the result.
func (c *collector) needs(path string) bool {
	cutoff := c.cutoff.Load()
	return cutoff == nil || path < *cutoff
}

func (c *collector) add(file File) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.found.Files = append(c.found.Files, file)
	if c.count += max(1, len(file.Lines)); c.count > c.limit+c.limit/4 {
		c.trim()
	}
}

func (c *collector) unreadable(path string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.found.Unreadable++; c.found.Unreadable == 1 || path < c.found.FirstUnreadable {
		c.found.FirstUnreadable = path
	}
}

func (c *collector) trim() {
	files := c.found.Files
	slices.SortFunc(files, func(a, b File) int { return strings.Compare(a.Path, b.Path) })
	if c.count <= c.limit {
		return
	}
	kept := 0
	for c.count = 0; c.count < c.limit; kept++ {
		file := &files[kept]
		file.Lines = file.Lines[:min(len(file.Lines), c.limit-c.count)]
		c.count += max(1, len(file.Lines))
	}
	c.found.Files, c.found.More = slices.Delete(files, kept, len(files)), true
	c.cutoff.Store(new(files[kept-1].Path))
}

func (c *collector) result(ignored bool) Result {
	c.trim()
	c.found.Ignored = ignored
	if c.found.More {
		// Which files past the limit were opened depends on timing, so the count is dropped.
		c.found.Unreadable, c.found.FirstUnreadable = 0, ""
	}
	return c.found
}
