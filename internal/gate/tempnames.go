package gate

import (
	"cmp"
	"regexp"
	"strings"

	"github.com/paddock/paddock/internal/storage"
)

// Each path that a set changes has three temporary names beside it. They follow
// from the set and the path, so recovery finds them without any other record.
const (
	// newSuffix names the new version while it is written. It is never the user's work.
	newSuffix = ".new"
	// oldSuffix names the complete version that is not in place. It may be the user's
	// work, so it is removed only if it equals a side of the change.
	oldSuffix = ".old"
	// asideSuffix names a version halfway through a swap that takes three renames.
	asideSuffix = ".aside"
)

var temporaryName = regexp.MustCompile(`(?i)/\.paddock-[0-9a-f]{20}\.(new|old|aside)(/|$)`)

// hasTemporaryName reports whether a path, or a folder above it, could be taken for a
// version of another.
func hasTemporaryName(name string) bool {
	const prefix = "/.paddock-"
	for rest := name; ; rest = rest[1:] { // every path is judged, so spare most the expression
		at := strings.Index(rest, "/.")
		if at < 0 {
			return false
		}
		if rest = rest[at:]; strings.EqualFold(rest[:min(len(rest), len(prefix))], prefix) {
			return temporaryName.MatchString(rest)
		}
	}
}

// temp returns where a step's path is while it, or the folder that is handled as a
// whole, has a temporary name.
func (w *diskWriter) temp(s step, suffix string) string {
	top := cmp.Or(w.top, s.Path)
	base := ".paddock-" + storage.Hash([]byte(w.set.ID + top))[:20] + suffix
	return strings.TrimPrefix(w.mount.rel(parent(top))+"/", "./") + base + s.Path[len(top):]
}
