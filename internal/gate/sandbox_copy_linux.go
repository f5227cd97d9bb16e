package gate

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// copyWorkers is how many files are fetched at once, since a backend may be
// remote.
const copyWorkers = 8

// A CopyBudget is the number of files and bytes that may still be copied for one
// command.
type CopyBudget struct{ Files, Bytes int64 }

// CopyOut copies the readable files of a mount that is not on disk into an empty
// host directory, for a command to use. It returns the paths that it left out.
func (v *View) CopyOut(ctx context.Context, mount, hostDir string, budget *CopyBudget) (hidden []string, err error) {
	c := copier{v: v.Untracked(), caller: v, mount: v.w.gate.mountOf(mount), hostDir: hostDir, budget: budget}
	c.workers, ctx = errgroup.WithContext(ctx)
	c.workers.SetLimit(copyWorkers)
	err = c.dir(ctx, mount)
	if failed := c.workers.Wait(); failed != nil {
		err = failed
	}
	return c.hidden, err
}

type copier struct {
	v       *View // untracked, for reading
	caller  *View // records the versions that were copied
	mount   *mount
	hostDir string
	budget  *CopyBudget
	workers *errgroup.Group
	hidden  []string
}

func (c *copier) dir(ctx context.Context, dir string) error {
	list, err := c.v.list(ctx, dir, nil)
	if err != nil {
		return err
	}
	defer list.close()
	for _, entry := range list.entries {
		p, err := c.v.judgeEntry(ctx, resolvedPath{requested: dir, path: dir}, entry)
		switch {
		case err != nil:
			return err
		case !filepath.IsLocal(entry.name) || entry.name == "." || strings.Contains(entry.name, "/"):
			return fmt.Errorf("the backend of %s lists %q, which is not a file's name", c.mount.Path, entry.name)
		case c.v.w.gate.mountOf(p.path) != c.mount:
			continue
		case p.verdict.Mode != policy.Allow:
			c.hidden = append(c.hidden, p.path)
			continue
		}
		if p.item, err = c.v.statEntry(ctx, list, entry, p.path); err != nil {
			return err
		}
		c.budget.Files, c.budget.Bytes = c.budget.Files-1, c.budget.Bytes-p.Size
		if c.budget.Files < 0 || c.budget.Bytes < 0 {
			return fmt.Errorf("files that are not on disk are copied for each command, and %s holds too much: deny reading part of it, or mount it from disk", c.mount.Path)
		}
		host := filepath.Join(c.hostDir, after(p.path, c.mount.Path))
		if !p.isDir() {
			c.workers.Go(func() error { return c.file(ctx, p, host) })
		} else if err := errors.Join(os.Mkdir(host, 0o700), os.Chmod(host, p.Mode.Perm()|0o700)); err != nil {
			return pathError("copy", p.path, err)
		} else if err := c.dir(ctx, p.path); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) file(ctx context.Context, p resolvedPath, host string) error {
	r, err := c.v.w.content(ctx, p.path, p.item)
	if isAbsent(err) {
		return nil // deleted since it was listed
	} else if err != nil {
		return err
	}
	defer r.Close()
	sum := sha256.New()
	if err := writeCopy(host, p.item, io.TeeReader(r, sum)); err != nil {
		return pathError("copy", p.path, err)
	}
	c.caller.recordVersion(p.path, version{hash: hex.EncodeToString(sum.Sum(nil))})
	return nil
}

func writeCopy(host string, it item, content io.Reader) error {
	if it.isLink() {
		target, err := io.ReadAll(io.LimitReader(content, rules.MaxPath))
		if err != nil {
			return err
		}
		return os.Symlink(string(target), host)
	}
	file, err := os.OpenFile(host, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return errors.Join(err, file.Chmod(it.Mode.Perm()), file.Close(), os.Chtimes(host, it.Modified, it.Modified))
}
