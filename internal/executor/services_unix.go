//go:build unix

package executor

import (
	"context"
	"net"
	"net/netip"
)

// CheckServices starts an empty sandbox below the host directory dir, and
// reports whether each of the services gets its listener.
func CheckServices(ctx context.Context, e Executor, dir string, services map[netip.AddrPort]func(net.Listener)) error {
	s, err := Open(e, Config{Dir: dir, Workdir: "/", Limits: Limits{Processes: 256, Memory: 1 << 30, WriteBytes: 1 << 30}, Services: services})
	if err != nil {
		return err
	}
	defer s.Close()
	if _, err := s.Sync(ctx, Workspace{Mounts: []Mount{{Path: "/", Writable: true, Source: emptySource{}}}}); err != nil {
		return err
	}
	return s.ensureSandbox(ctx)
}
