//go:build unix && !linux

package container

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
)

const relayGap = "sandbox.network is not available, because it needs Paddock itself to run on Linux."

// Listen implements [executor.Sandbox].
func (*sandbox) Listen(netip.AddrPort) (net.Listener, error) {
	return nil, fmt.Errorf("%w: a container reaches listed hosts only when Paddock runs on Linux: remove sandbox.network, or choose another sandbox.isolation", errors.ErrUnsupported)
}
