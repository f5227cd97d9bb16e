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

// maxSiblings is the size of the largest folder that is searched for a misspelt name.
const maxSiblings = 2_000

// withPathHint adds the path that was probably meant to a not-found or denied
// error. Models often leave out the mount, and would otherwise treat the error as
// final. The hint uses only paths that the agent may read without approval.
func withPathHint(ctx context.Context, view *gate.View, err error) error {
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
	meant, found := underDiskMount(ctx, view, name)
	if !found && ok && missing.Op != "delete" { // never suggest deleting a similarly named file
		meant, found = nearestSibling(ctx, view, name)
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

// underDiskMount returns name with a disk mount's prefix added, if that path or its folder exists.
func underDiskMount(ctx context.Context, view *gate.View, name string) (string, bool) {
	if meant, ok := view.WithMount(ctx, name); ok || len(view.DiskMountsNear(name)) == 0 {
		return meant, ok
	}
	dir, ok := view.WithMount(ctx, path.Dir(name))
	return path.Join(dir, path.Base(name)), ok
}

// nearestSibling returns the path in the same folder that most resembles a missing one.
func nearestSibling(ctx context.Context, view *gate.View, name string) (string, bool) {
	dir, base := path.Split(name)
	entries, err := view.ReadDir(ctx, dir)
	if err != nil || len(entries) > maxSiblings {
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
	return dir + near, near != base // a dangling link is listed, but is also missing
}
