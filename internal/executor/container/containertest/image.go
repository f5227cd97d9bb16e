//go:build unix

package containertest

import (
	"archive/tar"
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path"
	"slices"
	"strings"
)

// A file is one entry of an image.
type file struct {
	kind       byte
	mode       int64
	link, text string
}

// A root holds an image's files by their absolute paths.
type root map[string]file

// rootArchive returns a root file system as a tar archive. The same programs give the same bytes.
func rootArchive(programs []string) ([]byte, error) {
	r := root{}
	r.add("/tmp", file{kind: tar.TypeDir, mode: 0o1777})
	r.add("/bin", file{kind: tar.TypeSymlink, link: "usr/bin"})
	r.add("/etc/passwd", file{kind: tar.TypeReg, mode: 0o644, text: "root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n"})
	r.add("/etc/group", file{kind: tar.TypeReg, mode: 0o644, text: "root:x:0:\nnogroup:x:65534:\n"})
	applets, err := exec.Command("busybox", "--list").Output()
	if err != nil {
		return nil, fmt.Errorf("listing BusyBox's programs: %w", err)
	}
	for name := range strings.FieldsSeq(string(applets)) {
		r.add("/usr/bin/"+name, file{kind: tar.TypeSymlink, link: "busybox"})
	}
	for _, name := range append([]string{"busybox"}, programs...) {
		if err := r.addProgram(name); err != nil {
			return nil, err
		}
	}

	// With the race detector a test is not static, and it may run itself in the image.
	self, err := os.Executable()
	if err == nil {
		err = r.addLibraries(self)
	}
	if err != nil {
		return nil, err
	}

	var archive bytes.Buffer
	w := tar.NewWriter(&archive)
	for _, name := range slices.Sorted(maps.Keys(r)) {
		f := r[name]
		if err := w.WriteHeader(&tar.Header{Name: name[1:], Typeflag: f.kind, Mode: f.mode, Linkname: f.link, Size: int64(len(f.text))}); err != nil {
			return nil, err
		}
		if _, err := w.Write([]byte(f.text)); err != nil {
			return nil, err
		}
	}
	err = w.Close()
	return archive.Bytes(), err
}

func (r root) add(name string, f file) {
	r[name] = f
	for dir := path.Dir(name); dir != "/"; dir = path.Dir(dir) {
		r[dir] = file{kind: tar.TypeDir, mode: 0o755}
	}
}

func (r root) addProgram(name string) error {
	program, err := exec.LookPath(name)
	if err != nil {
		return err
	}
	return errors.Join(r.addCopy("/usr/bin/"+path.Base(name), program), r.addLibraries(program))
}

func (r root) addLibraries(program string) error {
	libraries, err := exec.Command("ldd", program).Output()
	if errors.Is(err, exec.ErrNotFound) {
		return err // any other failure means that the program is static
	}
	for word := range strings.FieldsSeq(string(libraries)) {
		if path.IsAbs(word) {
			if err := r.addCopy(word, word); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r root) addCopy(target, source string) error {
	data, err := os.ReadFile(source)
	r.add(target, file{kind: tar.TypeReg, mode: 0o755, text: string(data)})
	return err
}
