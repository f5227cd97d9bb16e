//go:build unix

package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/diskfs/sparse"
)

const (
	// blockSize is what a file is assumed to take beyond its bytes.
	blockSize = 4 << 10
	// cloneFrom is the size from which it pays to try sharing a file's blocks.
	cloneFrom = 64 << 10
	// skipFrom is the size of a file's holes from which it pays not to read them.
	skipFrom = 64 << 20
	// progressEvery is how long a copy runs before its progress is first shown, and between updates.
	progressEvery = time.Second
)

// A batch is the files that a sync copies into one directory.
type batch struct {
	node  *node
	path  string
	fresh bool // the sync made the directory, so no command has files open in it
	files []Entry
}

// A SpaceError reports that the disk has no room for a mirror. Nothing was copied.
type SpaceError struct {
	Needed, Free int64
	// Largest holds the folders that need the most, with their sizes.
	Largest []string
}

func (e *SpaceError) Error() string {
	return fmt.Sprintf("commands run in a copy of the files, which needs %d MiB more, and the disk that holds it has %d MiB free. The largest parts are %s",
		e.Needed>>20, e.Free>>20, strings.Join(e.Largest, ", "))
}

// freeSpace is replaced by a test.
var freeSpace = func(dir string) (int64, error) {
	_, free, err := Space(dir)
	return free, err
}

func (s *syncer) checkSpace(total Progress) error {
	needed := total.TotalBytes + total.TotalFiles*blockSize
	free, err := freeSpace(s.home)
	if err != nil || needed <= free {
		return err
	}
	sizes := map[string]int64{}
	for _, b := range s.batches {
		for _, e := range b.files {
			top, _, _ := strings.Cut(strings.TrimPrefix(join(b.path, e.Name)[len(s.path):], "/"), "/")
			sizes[join(s.path, top)] += e.Size - e.Holes + blockSize
		}
	}
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Compare(sizes[b], sizes[a]) })
	largest = largest[:min(len(largest), 3)]
	for i, p := range largest {
		largest[i] = fmt.Sprintf("%s (%d MiB)", p, sizes[p]>>20)
	}
	return &SpaceError{needed, free, largest}
}

// A copier copies a sync's batches, several at once.
type copier struct {
	*syncer
	incoming     dir
	files, bytes atomic.Int64
	temporary    atomic.Int64 // numbers the files in incoming
	mu           sync.Mutex   // guards the tree's nodes
}

func (s *syncer) copyBatches(progress func(Progress)) (err error) {
	if len(s.batches) == 0 {
		return nil
	}
	var total Progress
	for _, b := range s.batches {
		for _, e := range b.files {
			total.TotalFiles, total.TotalBytes = total.TotalFiles+1, total.TotalBytes+e.Size-e.Holes
		}
	}
	if err := s.checkSpace(total); err != nil {
		return err
	}
	c := &copier{syncer: s}
	if c.incoming, err = s.dir.sub(incomingName); err != nil {
		return err
	}
	defer c.incoming.close()

	finished := make(chan error)
	go func() {
		workers, ctx := errgroup.WithContext(s.ctx)
		workers.SetLimit(max(4, runtime.GOMAXPROCS(0)))
		for _, b := range s.batches {
			workers.Go(func() error { return c.batch(ctx, b) })
		}
		finished <- workers.Wait()
	}()
	tick := time.NewTicker(progressEvery)
	defer tick.Stop()
	for {
		select {
		case err := <-finished:
			return err
		case <-tick.C:
			if total.Files, total.Bytes = c.files.Load(), c.bytes.Load(); progress != nil {
				progress(total)
			}
		}
	}
}

func (c *copier) batch(ctx context.Context, b *batch) error {
	d, err := c.open(b.path)
	if isMoved(err) {
		return nil // by a running command, so the next walk reports it
	} else if err != nil {
		return &fs.PathError{Op: "mirror", Path: b.path, Err: err}
	}
	defer d.close()
	for i := range b.files {
		if err := context.Cause(ctx); err != nil {
			return err
		}
		e := &b.files[i]
		n := b.node.child(e.Name)
		var made copied
		local, err := c.file(ctx, d, join(b.path, e.Name), e, n.Local, b.fresh, &made)
		c.mu.Lock()
		switch {
		case err == nil:
			n.Source, n.Unread = originalOf(e), nil
			n.Checksum, n.Attributes = made.checksum, namesOf(made.attributes)
			c.record(n, local, synced)
		case errors.Is(err, errLeftOut):
			n.Source, n.Unread = original{}, new(originalOf(e))
			c.record(n, stamp{}, dropped)
			fallthrough
		case errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrExist):
			// The next sync tries again, also if a running command got to the path first.
			b.node.mark(needsSync)
			err = nil
		}
		c.mu.Unlock()
		if err != nil {
			return &fs.PathError{Op: "mirror", Path: join(b.path, e.Name), Err: err}
		}
		c.files.Add(1)
	}
	b.files = nil
	// Watching only now keeps the copy from flooding the watcher.
	if b.fresh {
		c.mu.Lock()
		defer c.mu.Unlock()
		if c.watch(b.node, d); c.shared {
			b.node.mark(needsWalk)
		}
	}
	return nil
}

// copied holds what a node records of a copy, besides its stamp.
type copied struct {
	checksum   *checksum
	attributes []string
}

// file copies one file or link over the one that had the stamp old, if any.
func (c *copier) file(ctx context.Context, d dir, p string, e *Entry, old stamp, fresh bool, made *copied) (stamp, error) {
	content, err := c.src.Open(ctx, p)
	if errors.Is(err, fs.ErrNotExist) {
		return stamp{}, leaveOut(d, e.Name, old)
	} else if err != nil {
		return stamp{}, err
	}
	defer content.Close()
	in, name := d, e.Name
	if !fresh {
		in, name = c.incoming, strconv.FormatInt(c.temporary.Add(1), 10)
	}
	if *made, err = c.create(ctx, in, name, e, content); err == nil {
		err = in.setModified(name, e.Modified)
	}
	if err == nil && !fresh {
		if now, _, _ := d.stat(e.Name); now != old {
			err = fs.ErrExist
		} else {
			err = unix.Renameat(int(in), name, int(d), e.Name)
		}
	}
	if err != nil {
		if !fresh || !errors.Is(err, fs.ErrExist) {
			_ = in.remove(name, false)
		}
		return stamp{}, err
	}
	local, _, err := d.stat(e.Name)
	return local, err
}

var errLeftOut = errors.New("the source cannot open the file")

// leaveOut removes the old copy of a file that the source cannot open, and then returns errLeftOut.
func leaveOut(d dir, name string, old stamp) error {
	if now, _, _ := d.stat(name); now != old {
		return fs.ErrExist
	} else if !old.exists() {
		return errLeftOut
	}
	return cmp.Or(d.remove(name, false), errLeftOut)
}

func (c *copier) create(ctx context.Context, d dir, name string, e *Entry, content io.Reader) (made copied, err error) {
	sum := new(checksum)
	if e.Mode.Type() == fs.ModeSymlink {
		target, err := io.ReadAll(io.TeeReader(io.LimitReader(content, unix.PathMax), sum))
		if err != nil {
			return made, err
		}
		return copied{checksum: sum}, unix.Symlinkat(string(target), int(d), name)
	}
	from, onDisk := content.(interface{ Fd() uintptr })
	if onDisk && e.Size >= cloneFrom && d.createClone(name, int(from.Fd())) {
		c.bytes.Add(e.Size - e.Holes)
		return made, d.chmod(name, e.Mode.Perm())
	}
	fd, err := unix.Openat(int(d), name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return made, err
	}
	defer unix.Close(fd)
	if onDisk {
		made.attributes = copyAttributes(fd, int(from.Fd()))
	}
	if err := unix.Fchmod(fd, uint32(e.Mode.Perm())); err != nil {
		return made, err
	}
	to := fileWriter{ctx, fd, &c.bytes}
	switch {
	case onDisk && e.Size >= cloneFrom && clone(fd, int(from.Fd())):
		c.bytes.Add(e.Size - e.Holes)
		return made, nil
	case onDisk && e.Holes >= skipFrom:
		return made, to.copyData(int(from.Fd()), e.Size)
	}
	made.checksum = sum
	return made, sparse.Copy(to, io.TeeReader(content, sum))
}

// A fileWriter writes to a descriptor and counts the bytes. An os.File would
// add system calls for each of many small files.
type fileWriter struct {
	ctx     context.Context
	fd      int
	written *atomic.Int64
}

func (w fileWriter) WriteAt(p []byte, offset int64) (total int, err error) {
	for total < len(p) {
		n, err := unix.Pwrite(w.fd, p[total:], offset+int64(total))
		if err != nil {
			return total, err
		}
		total += n
	}
	w.written.Add(int64(total))
	return total, context.Cause(w.ctx)
}

func (w fileWriter) Truncate(size int64) error { return unix.Ftruncate(w.fd, size) }

// copyData copies the parts of a file that are not holes.
func (w fileWriter) copyData(from int, size int64) error {
	buffer := make([]byte, 64<<10)
	for at := int64(0); at < size; {
		start, err := unix.Seek(from, at, unix.SEEK_DATA)
		if errors.Is(err, unix.ENXIO) { // only a hole is left
			break
		} else if err != nil {
			return err
		}
		end, err := unix.Seek(from, start, unix.SEEK_HOLE)
		if err != nil {
			return err
		}
		n, err := unix.Pread(from, buffer[:min(end-start, int64(len(buffer)))], start)
		if err != nil || n == 0 {
			return err
		}
		if _, err := w.WriteAt(buffer[:n], start); err != nil {
			return err
		}
		at = start + int64(n)
	}
	return w.Truncate(size)
}
