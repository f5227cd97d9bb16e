package shell

import (
	"context"
	"fmt"
	"maps"
	"path/filepath"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/host"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/sandbox"
)

// unconfined runs commands on the host.
type unconfined struct {
	dir string
	env []string
}

func newUnconfined(cfg sandbox.Config, mounts []gate.MountInfo) (runner, error) {
	m := mountOf(mounts, cfg.Workdir)
	if m.HostDir == "" {
		return nil, fmt.Errorf("sandbox.workdir: unconfined commands need a folder on disk, and %s is on a %s mount", cfg.Workdir, m.Kind)
	}
	env := map[string]string{}
	inherit(env, `PATH HOME USER LANG LC_ALL LC_CTYPE TZ TMPDIR
		SystemRoot ComSpec PATHEXT TEMP TMP USERPROFILE APPDATA LOCALAPPDATA`)
	maps.Copy(env, cfg.Env)
	return &unconfined{dir: filepath.Join(m.HostDir, filepath.FromSlash(cfg.Workdir[len(m.Path):])), env: environ(env)}, nil
}

func mountOf(mounts []gate.MountInfo, p string) (found gate.MountInfo) {
	for _, m := range mounts {
		if executor.Within(p, m.Path) && len(m.Path) > len(found.Path) {
			found = m
		}
	}
	return found
}

func (u *unconfined) run(ctx context.Context, c *command) error {
	c.notes = append(c.notes, "This ran unconfined: the rules did not apply")
	return c.supervise(ctx, func(ctx context.Context) (int, error) {
		return host.Run(ctx, c.line, u.dir, u.env, c.output)
	})
}

func (*unconfined) confinement() confinement { return confinement{tier: "unconfined"} }

func (*unconfined) close() error { return nil }
