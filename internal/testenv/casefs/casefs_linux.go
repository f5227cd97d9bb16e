package casefs

import (
	"bufio"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"github.com/hanwen/go-fuse/v2/fuse/nodefs"
	"github.com/hanwen/go-fuse/v2/fuse/pathfs"
	"golang.org/x/text/unicode/norm"
)

// variable tells a copy of the test binary which folder to serve.
const variable = "PADDOCK_TEST_CASEFS"

// Dir returns an empty folder on a FUSE file system, since many kernels are built
// without casefold. It skips the test where this user cannot mount one.
//
// Another process serves it, because a Go program can deadlock on its own file
// system. That process runs the same test again, so Dir must be the first thing it calls.
func Dir(t *testing.T) string {
	t.Helper()
	if top := os.Getenv(variable); top != "" {
		fmt.Println(serve(top))
		os.Exit(0)
	}
	top := t.TempDir()
	server := exec.Command(os.Args[0], "-test.run=^"+strings.ReplaceAll(t.Name(), "/", "$/^")+"$")
	server.Env = append(os.Environ(), variable+"="+top)
	input, _ := server.StdinPipe() // Start reports the same failures
	output, _ := server.StdoutPipe()
	if err := server.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		input.Close()
		_ = server.Wait()
	})
	if line, _ := bufio.NewReader(output).ReadString('\n'); line != "mounted\n" {
		t.Skip("this test needs to mount a FUSE file system: " + line)
	}
	return filepath.Join(top, "mounted", "folder")
}

// serve mounts the file system until standard input ends.
func serve(top string) error {
	stored, mounted := filepath.Join(top, "stored"), filepath.Join(top, "mounted")
	for _, dir := range []string{stored + "/folder", mounted} {
		if err := os.MkdirAll(dir, 0o755); err != nil {
			return err
		}
	}
	syscall.Umask(0) // the kernel has applied the caller's
	root := pathfs.NewPathNodeFs(&folding{pathfs.NewLoopbackFileSystem(stored), stored}, nil).Root()
	// With no timeouts the kernel caches no name, since it does not know which are the same.
	server, err := fuse.NewServer(nodefs.NewFileSystemConnector(root, &nodefs.Options{}).RawFS(), mounted, &fuse.MountOptions{DirectMountStrict: true, DisableXAttrs: true})
	if err != nil {
		return err
	}
	go server.Serve()
	if err := server.WaitMount(); err != nil {
		return err
	}
	fmt.Println("mounted")
	_, _ = io.Copy(io.Discard, os.Stdin)
	return syscall.Unmount(mounted, syscall.MNT_DETACH)
}

// folding passes each call on with the names as they are stored.
type folding struct {
	pathfs.FileSystem
	root string
}

func (f *folding) stored(name string) string {
	if _, err := os.Lstat(path.Join(f.root, name)); err == nil || name == "" || name == "." {
		return name
	}
	dir, base := f.stored(path.Dir(name)), path.Base(name)
	entries, _ := os.ReadDir(path.Join(f.root, dir))
	for _, entry := range entries {
		if strings.EqualFold(norm.NFD.String(entry.Name()), norm.NFD.String(base)) {
			base = entry.Name()
		}
	}
	return path.Join(dir, base)
}

// Rename gives the entry the new spelling, also if it replaces another.
func (f *folding) Rename(from, to string, _ *fuse.Context) fuse.Status {
	replaced := path.Join(f.root, f.stored(to))
	if err := syscall.Rename(path.Join(f.root, f.stored(from)), replaced); err != nil {
		return fuse.ToStatus(err)
	}
	return fuse.ToStatus(syscall.Rename(replaced, path.Join(path.Dir(replaced), path.Base(to))))
}

func (f *folding) Link(from, to string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Link(f.stored(from), f.stored(to), c)
}

func (f *folding) Symlink(target, name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Symlink(target, f.stored(name), c)
}

func (f *folding) GetAttr(name string, c *fuse.Context) (*fuse.Attr, fuse.Status) {
	return f.FileSystem.GetAttr(f.stored(name), c)
}

func (f *folding) Access(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Access(f.stored(name), mode, c)
}

func (f *folding) Chmod(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Chmod(f.stored(name), mode, c)
}

func (f *folding) Chown(name string, uid, gid uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Chown(f.stored(name), uid, gid, c)
}

func (f *folding) Utimens(name string, accessed, modified *time.Time, c *fuse.Context) fuse.Status {
	return f.FileSystem.Utimens(f.stored(name), accessed, modified, c)
}

func (f *folding) Truncate(name string, size uint64, c *fuse.Context) fuse.Status {
	return f.FileSystem.Truncate(f.stored(name), size, c)
}

func (f *folding) Mkdir(name string, mode uint32, c *fuse.Context) fuse.Status {
	return f.FileSystem.Mkdir(f.stored(name), mode, c)
}

func (f *folding) Rmdir(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Rmdir(f.stored(name), c)
}

func (f *folding) Unlink(name string, c *fuse.Context) fuse.Status {
	return f.FileSystem.Unlink(f.stored(name), c)
}

func (f *folding) Readlink(name string, c *fuse.Context) (string, fuse.Status) {
	return f.FileSystem.Readlink(f.stored(name), c)
}

func (f *folding) Open(name string, flags uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Open(f.stored(name), flags, c)
}

func (f *folding) Create(name string, flags, mode uint32, c *fuse.Context) (nodefs.File, fuse.Status) {
	return f.FileSystem.Create(f.stored(name), flags, mode, c)
}

func (f *folding) OpenDir(name string, c *fuse.Context) ([]fuse.DirEntry, fuse.Status) {
	return f.FileSystem.OpenDir(f.stored(name), c)
}
