package egress

import (
	"context"
	"io"
	"net"
	"net/netip"
	"strconv"
	"sync"
)

// A Forward lets programs that know nothing of proxies reach one listed host and port.
type Forward struct {
	// Listen is where such programs connect, on the sandbox's own loopback interface.
	Listen netip.AddrPort
	// Name must resolve to the address of Listen in the sandbox. It is empty for
	// an address and for localhost, which need no entry in the hosts file.
	Name string
	// Target is the host and port to connect to.
	Target string
}

// Forwards returns a forward for each entry that names one host and a port, unless a route covers it.
// Each name gets a loopback address of its own, so two hosts can use the same port.
func (hosts Hosts) Forwards() (forwards []Forward) {
	addresses := map[string]netip.Addr{"localhost": netip.AddrFrom4([4]byte{127, 0, 0, 1})}
	used := map[netip.Addr]bool{}
	for _, h := range hosts {
		if address, err := netip.ParseAddr(h.name); err == nil {
			addresses[h.name], used[address.Unmap()] = address.Unmap(), true
		}
	}
	next := netip.AddrFrom4([4]byte{127, 77, 0, 1})
	listening := map[netip.AddrPort]bool{}
	for _, h := range hosts {
		port, err := strconv.ParseUint(h.port, 10, 16)
		if err != nil || h.wildcard || hosts.routes(net.JoinHostPort(h.name, h.port)) != nil {
			continue
		}
		f := Forward{Target: net.JoinHostPort(h.name, h.port)}
		if _, known := addresses[h.name]; !known {
			for used[next] {
				next = next.Next()
			}
			addresses[h.name], used[next] = next, true
		}
		if h.name != "localhost" && !isAddress(h.name) {
			f.Name = h.name
		}
		f.Listen = netip.AddrPortFrom(addresses[h.name], uint16(port))
		if at := f.Listen.Addr(); (at.IsLoopback() || at.IsGlobalUnicast()) && at.Zone() == "" && !listening[f.Listen] {
			forwards, listening[f.Listen] = append(forwards, f), true
		}
	}
	return forwards
}

// Forward relays each connection to target, with the checks and the audit of a
// tunnel. It serves until the listener is closed, and then closes its connections.
func (p *Proxy) Forward(listener net.Listener, target string) {
	ctx, cancel := context.WithCancel(context.Background())
	var relays sync.WaitGroup
	defer relays.Wait()
	defer cancel()
	listener = limit(listener)
	for {
		client, err := listener.Accept()
		if err != nil {
			return
		}
		relays.Go(func() { p.relay(ctx, client, target) })
	}
}

func (p *Proxy) relay(ctx context.Context, client net.Conn, target string) {
	defer client.Close()
	upstream, err := p.dial(ctx, "tcp", target)
	if err != nil {
		return
	}
	defer upstream.Close()
	splice(ctx, client, client, upstream)
}

// splice copies in both directions until upstream has no more to send, or ctx ends.
func splice(ctx context.Context, toClient io.Writer, fromClient io.Reader, upstream net.Conn) {
	defer context.AfterFunc(ctx, func() { upstream.Close() })()
	go func() {
		_, _ = io.Copy(upstream, fromClient)
		_ = upstream.(*net.TCPConn).CloseWrite()
	}()
	_, _ = io.Copy(toClient, upstream)
}
