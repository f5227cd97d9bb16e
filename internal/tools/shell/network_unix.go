//go:build unix

package shell

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

// proxyAddress is where commands find the proxy, on their own loopback interface.
var proxyAddress = netip.MustParseAddrPort("127.0.0.1:31280")

// An auditor records a connection. After an error the connection must not be made.
type auditor interface {
	Connecting(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error
}

// A network connects one session's commands to the listed hosts. Each connection
// is audited under the call that is using the session, and refused if there is none.
type network struct {
	proxy    *egress.Proxy // nil if no host is listed or can be asked for
	forwards []egress.Forward

	// auditing is held for reading during an audit, so that none outlasts its call.
	auditing sync.RWMutex
	call     auditor

	mu       sync.Mutex
	refusals int
}

func (s *confined) newNetwork() *network {
	n := &network{forwards: s.forwards()}
	if !s.offline() {
		n.proxy = egress.NewProxy(s.hosts, s.authority, n.audit)
	}
	return n
}

func (n *network) services() map[netip.AddrPort]func(net.Listener) {
	if n.proxy == nil {
		return nil
	}
	services := map[netip.AddrPort]func(net.Listener){proxyAddress: n.proxy.Serve}
	for _, f := range n.forwards {
		services[f.Listen] = func(l net.Listener) { n.proxy.Forward(l, f.Target) }
	}
	return services
}

// forwards returns the listed ports that commands can reach without the proxy.
// In place there is no hosts file to give a name an address.
func (s *confined) forwards() []egress.Forward {
	return slices.DeleteFunc(s.hosts.Forwards(), func(f egress.Forward) bool { return s.inPlace && f.Name != "" })
}

// setUpForwards names the forwarded hosts for commands, and checks that this
// machine lets a sandbox listen for them.
func (s *confined) setUpForwards(ctx context.Context) error {
	var privileged []netip.AddrPort // any process may listen on the others
	for _, f := range s.forwards() {
		if f.Listen == proxyAddress {
			return fmt.Errorf("sandbox.network: the sandbox's proxy uses %s: move that server to another port", f.Target)
		}
		if f.Name != "" {
			s.host.AddName(f.Name, f.Listen.Addr())
		}
		if ip := f.Listen.Addr(); f.Listen.Port() < 1024 || !ip.Is4() || !ip.IsLoopback() {
			privileged = append(privileged, f.Listen)
		}
	}
	if privileged == nil || s.executor.Describe().SharesLoopback {
		return nil
	}
	dir, err := s.host.LockTemp()
	if err != nil {
		return err
	}
	defer dir.Release()
	if err := executor.CheckListen(ctx, s.executor, dir.Path, privileged); err != nil {
		return fmt.Errorf("sandbox.network: this machine does not let the sandbox forward a listed port (%w): "+
			"list the host by name with a port above 1023, or without a port if it is 80 or 443", err)
	}
	return nil
}

// maxRefusals keeps one call from filling the audit log.
const maxRefusals = 1000

func (n *network) audit(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error {
	n.auditing.RLock()
	defer n.auditing.RUnlock()
	if n.call == nil {
		return errors.New("there is no audit log")
	}
	n.mu.Lock()
	closed := n.refusals >= maxRefusals
	if !closed && verdict.Mode == policy.Deny {
		n.refusals++
	}
	n.mu.Unlock()
	if closed {
		return errors.New("too many connections were refused")
	}
	return n.call.Connecting(ctx, attempt, verdict)
}

// attach audits connections under c, until the returned function is called.
func (n *network) attach(c auditor) (detach func()) {
	n.auditing.Lock()
	defer n.auditing.Unlock()
	n.call, n.refusals = c, 0
	return func() {
		n.auditing.Lock()
		defer n.auditing.Unlock()
		if n.call = nil; n.proxy != nil {
			n.proxy.CloseIdle()
		}
	}
}
