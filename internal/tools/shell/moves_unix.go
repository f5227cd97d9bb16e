//go:build unix

package shell

import (
	"crypto/sha256"
	"encoding/hex"
	"io"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/workspace"
)

// A stray is a file that commands left where it never reaches the real files: in
// scratch space, in a /tmp that the rules deny, or in a temporary folder.
type stray struct {
	place string // what a message calls the folder
	root  string // a host directory
	name  string // below root
	hash  string // once it has been needed
}

// strays finds the stray that a deleted file has become.
type strays struct {
	bySize map[int64][]*stray
	// byName holds the places of files by their paths below a temporary folder, and
	// byOrigin those of renamed files by their old paths. Both find a file that was
	// edited as well as moved.
	byName, byOrigin map[string]string
}

func newStrays() strays {
	return strays{map[int64][]*stray{}, map[string]string{}, map[string]string{}}
}

func (s strays) isEmpty() bool { return len(s.bySize)+len(s.byName)+len(s.byOrigin) == 0 }

// addStray records a change that stays out of the real files, in the folder place.
func (c *collector) addStray(m executor.Mount, change mirror.Change, place string) {
	if change.Removed || !change.Mode.IsRegular() {
		return
	}
	name := strings.TrimPrefix(change.Path[len(m.Path):], "/")
	c.strays.add(&stray{place: place, root: c.session.MirrorOf(m.Path), name: name}, change.Size)
	if change.From != "" {
		c.strays.byOrigin[change.From] = place
	}
	if place == "/tmp" {
		c.strays.byName[change.Path[len(place):]] = place
	}
}

func (s strays) add(file *stray, size int64) {
	if size > 0 { // all empty files are alike
		s.bySize[size] = append(s.bySize[size], file)
	}
}

// addFolder records the files in a temporary folder, as far as it can be listed.
func (s strays) addFolder(place, dir string) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return
	}
	defer root.Close()
	var list func(folder string)
	list = func(folder string) {
		file, err := root.OpenFile(folder, os.O_RDONLY|syscall.O_DIRECTORY, 0)
		if err != nil {
			return
		}
		infos, _ := file.Readdir(-1)
		file.Close()
		for _, info := range infos {
			if name := path.Join(folder, info.Name()); info.IsDir() {
				list(name)
			} else if info.Mode().IsRegular() {
				s.add(&stray{place: place, root: dir, name: name}, info.Size())
				s.byName["/"+name] = place
			}
		}
	}
	list(".")
}

// refuseHalfMoves denies the deletion of each file that was moved to where it
// would not be kept.
func (c *collector) refuseHalfMoves() {
	if !c.deletes {
		return
	}
	for place, root := range c.session.Temporary() {
		c.strays.addFolder(place, root)
	}
	if !c.strays.isEmpty() && c.view.DenyHalfMoves(c.strays.placeOf) {
		c.notes = append(c.notes, "A file cannot be moved to scratch space or a temporary folder, where it would be lost. "+
			"Move it within the workspace, or delete it in a command that leaves no copy of it there")
	}
}

// placeOf returns the folder that holds what a deleted file has become, or "".
func (s strays) placeOf(name string, file workspace.Node) string {
	if place := s.byOrigin[name]; place != "" {
		return place
	}
	for i := range len(name) {
		if name[i] == '/' && s.byName[name[i:]] != "" {
			return s.byName[name[i:]]
		}
	}
	for _, candidate := range s.bySize[file.Size] {
		if candidate.hash == "" {
			candidate.hash = candidate.digest(file.Size)
		}
		if candidate.hash == file.Hash {
			return candidate.place
		}
	}
	return ""
}

// digest hashes as much of the file's first size bytes as can be read. A job may
// have replaced the file, so digest stays within the root and waits for no pipe.
func (s *stray) digest(size int64) string {
	sum := sha256.New()
	if root, err := os.OpenRoot(s.root); err == nil {
		defer root.Close()
		if file, err := root.OpenFile(s.name, os.O_RDONLY|syscall.O_NONBLOCK, 0); err == nil {
			defer file.Close()
			if info, err := file.Stat(); err == nil && info.Mode().IsRegular() {
				_, _ = io.CopyN(sum, file, size)
			}
		}
	}
	return hex.EncodeToString(sum.Sum(nil))
}
