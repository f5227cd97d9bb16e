package auditsearch

import (
	"bytes"
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

const pathsPerHit = 5

// A Query selects records. Zero fields select all.
type Query struct {
	// Text is found in any value of a record, and in any path that it changes, in either letter case.
	Text string
	// Changed is a clean path. It selects the records that changed it, or anything below it.
	// Without its first slash, it stands for that path in any folder.
	Changed        string
	Decision, Call string

	// needles are in the stored form of every matching record, if that lists all of its paths.
	needles [][]byte
}

var (
	// literal matches the text that JSON stores as it is, and that has only ASCII's letter case.
	literal = regexp.MustCompile(`[a-z0-9/._ -]+`)
	pathKey = []byte(`{"path":`)
)

// longPreview is how many paths a record must hold before it may have left some out.
const longPreview = 20

func (q *Query) prepare() {
	q.Text = strings.ToLower(q.Text)
	for _, needle := range literal.FindAllString(strings.ToLower(q.Text+"\n"+q.Changed+"\n"+q.Decision+"\n"+q.Call), 8) {
		q.needles = append(q.needles, []byte(needle))
	}
}

// mayMatch rules out most records without decoding them.
func (q *Query) mayMatch(link storage.Link) bool {
	if len(q.needles) == 0 || q.isHash(link.Hash) {
		return true
	}
	body := bytes.ToLower(link.Body)
	return !slices.ContainsFunc(q.needles, func(needle []byte) bool { return !bytes.Contains(body, needle) }) ||
		bytes.Count(body, pathKey) >= longPreview
}

// isHash reports whether the text is the start of a record's hash, which is not in its body.
func (q *Query) isHash(hash string) bool { return len(q.Text) >= 8 && strings.HasPrefix(hash, q.Text) }

// match reports whether a hit's record matches, and fills in its paths.
func (s *Search) match(ctx context.Context, row storage.Thread, hit *Hit) (bool, error) {
	record := hit.Record
	switch {
	case s.Decision != "" && record.Decision != s.Decision, s.Call != "" && record.CallID != s.Call:
		return false, nil
	case s.Changed != "" && (record.Changes == nil || record.Event == audit.Pause || record.Event == audit.Review):
		return false, nil
	}
	inValues := s.Text == "" || s.isHash(record.Hash) || s.hasText(gjson.ParseBytes(wire.JSON(record)))
	err := s.findPaths(ctx, row, hit, func(path string) bool {
		return s.isBelow(path) && strings.Contains(strings.ToLower(path), s.Text)
	})
	if err == nil && len(hit.Paths) == 0 && inValues && s.Text != "" {
		err = s.findPaths(ctx, row, hit, s.isBelow)
	}
	return len(hit.Paths) > 0 || inValues && s.Changed == "", err
}

func (q *Query) isBelow(path string) bool {
	if q.Changed == "" || q.Changed[0] == '/' {
		return strings.HasPrefix(path+"/", strings.TrimSuffix(q.Changed, "/")+"/")
	}
	return strings.Contains(path+"/", "/"+q.Changed+"/")
}

func (q *Query) hasText(value gjson.Result) (found bool) {
	if !value.IsObject() && !value.IsArray() {
		return strings.Contains(strings.ToLower(value.String()), q.Text)
	}
	value.ForEach(func(_, member gjson.Result) bool {
		found = q.hasText(member)
		return !found
	})
	return found
}

// findPaths sets a hit's paths to the first wanted ones that its record changes. A large
// set's paths are not all in the record, so it then reads the stored list.
func (s *Search) findPaths(ctx context.Context, row storage.Thread, hit *Hit, wanted func(string) bool) error {
	set := hit.Record.Changes
	if set == nil {
		return nil
	}
	listed := slices.Clone(set.Preview)
	for _, repo := range set.Git {
		for _, commit := range repo.Commits {
			for _, file := range commit.Files {
				listed = append(listed, file.Change)
			}
		}
	}
	add := func(change workspace.Change) {
		if len(hit.Paths) < pathsPerHit && !slices.Contains(hit.Paths, change.Path) {
			hit.Paths = append(hit.Paths, change.Path)
		}
	}
	for _, change := range listed {
		if wanted(change.Path) && (change.Path == s.Changed || !isParent(change.Path, listed)) {
			add(change)
		}
	}
	if len(hit.Paths) > 0 || set.Len() <= len(set.Preview) {
		return nil
	}
	s.spent += queryCost + set.Len()
	for change, err := range gate.Changes(ctx, thread.ReadBlobs(s.DB), *set) {
		if errors.Is(err, storage.ErrNotFound) || len(hit.Paths) == pathsPerHit {
			break // an import brings only the lists that the thread's log refers to
		} else if err != nil {
			return err
		} else if wanted(change.Path) && s.MayName(row, change.Path) {
			add(change)
		}
	}
	return nil
}

func isParent(path string, changes []workspace.Change) bool {
	return slices.ContainsFunc(changes, func(c workspace.Change) bool { return strings.HasPrefix(c.Path, path+"/") })
}
