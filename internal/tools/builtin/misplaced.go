package builtin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strconv"

	"golang.org/x/text/unicode/norm"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/text/suggest"
)

// maxNeighbours bounds the folder in which a misspelt name is looked for.
const maxNeighbours = 2_000

// withMeantPath adds to an error about a path the one that was likely meant.
// Models often leave out the mount, and would take the refusal for final.
// It looks only at what the rules let the agent read without asking.
func withMeantPath(ctx context.Context, view *gate.View, err error) error {
	var name string
	missing, ok := errors.AsType[*fs.PathError](err)
	if denied, isDenied := errors.AsType[*gate.DeniedError](err); isDenied {
		name = denied.Verdict.Path
	} else if ok && errors.Is(err, fs.ErrNotExist) {
		name = missing.Path
	} else {
		return err
	}
	view = view.Untracked()
	meant, found := onDisk(ctx, view, name)
	if !found && ok && missing.Op != "delete" { // a like name is no reason to delete a file
		meant, found = neighbour(ctx, view, name)
	}
	if !found {
		return err
	}
	// Quoting shows the odd spaces and split accents that make two names look alike.
	quote := strconv.Quote
	if !norm.NFC.IsNormalString(meant) {
		quote = strconv.QuoteToASCII
	}
	return fmt.Errorf("%w. Did you mean %s?", err, quote(meant))
}

// onDisk returns a path as it would be with its mount, if that or its folder exists.
func onDisk(ctx context.Context, view *gate.View, name string) (string, bool) {
	if meant, ok := view.WithMount(ctx, name); ok || len(view.DiskMountsNear(name)) == 0 {
		return meant, ok
	}
	dir, ok := view.WithMount(ctx, path.Dir(name))
	return path.Join(dir, path.Base(name)), ok
}

// neighbour returns the path beside a missing one that most resembles it.
func neighbour(ctx context.Context, view *gate.View, name string) (string, bool) {
	dir, base := path.Split(name)
	entries, err := view.ReadDir(ctx, dir)
	if err != nil || len(entries) > maxNeighbours {
		return "", false
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = norm.NFKC.String(entry.Name)
	}
	near, ok := suggest.Nearest(norm.NFKC.String(base), names)
	if !ok {
		return "", false
	}
	near = entries[slices.Index(names, near)].Name
	return dir + near, near != base // a link to nothing is listed, yet missing
}
