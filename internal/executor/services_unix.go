//go:build unix

package executor

import (
	"context"
	"net"
	"net/netip"
)

// CheckListen reports whether a sandbox can listen on all the addresses. It starts
// an empty one, below the host directory dir.
func CheckListen(ctx context.Context, e Executor, dir string, addresses []netip.AddrPort) error {
	services := map[netip.AddrPort]func(net.Listener){}
	for _, address := range addresses {
		services[address] = func(net.Listener) {}
	}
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
