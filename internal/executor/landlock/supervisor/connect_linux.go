package supervisor

import (
	"errors"
	"net/netip"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/launch/serve"
)

// connect connects the caller's socket to a listener of its own sandbox or to a
// service. The copy shares the socket's flags, so it waits only if the caller would.
func (s *supervisor) connect(c *call) error {
	return s.withSocket(c, unix.EISCONN, func(sock *socket) error {
		a, err := c.address(sock)
		switch {
		case err != nil:
			return err
		case sock.family == unix.AF_NETLINK:
			return unix.EACCES
		case sock.family != unix.AF_UNIX:
			return s.connectInet(sock, a.inet())
		case a.path() != "":
			err = s.connectFile(c, sock, a.path())
		default:
			err = unix.Connect(sock.fd, s.Tag.abstract(a[2:]))
		}
		sock.finished = err == nil
		return err
	})
}

func (s *supervisor) connectFile(c *call, sock *socket, name string) error {
	file, err := c.pinPath(unix.AT_FDCWD, name, 0)
	if err != nil {
		return err
	}
	defer unix.Close(file)
	if place, _ := os.Readlink(ownPath(file)); !within(place, s.Own) {
		return unix.EACCES
	}
	return unix.Connect(sock.fd, &unix.SockaddrUnix{Name: ownPath(file)})
}

func (n *network) connectInet(sock *socket, to netip.AddrPort) error {
	at := func(ip netip.Addr) netip.AddrPort { return netip.AddrPortFrom(loopbackFor(ip), to.Port()) }
	if to.Addr().IsUnspecified() {
		to = at(to.Addr())
	}
	if launcher, ok := n.service(to); ok {
		return connectService(sock, loopbackFor(to.Addr()), launcher)
	}
	if to.Addr() == netip.IPv6Loopback() && !n.isListening(to) {
		to = at(netip.IPv4Unspecified()) // where a server for both kinds is bound
	}
	switch {
	case !to.Addr().IsLoopback():
		return unix.ENETUNREACH
	case !n.isListening(to):
		return unix.ECONNREFUSED
	}
	// A failed attempt unbinds a socket, which must then never get to listen.
	sock.finished = true
	watched, err := unix.FcntlInt(uintptr(sock.fd), unix.F_DUPFD_CLOEXEC, 0)
	if err != nil {
		return err
	}
	returned, released := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(released)
		defer unix.Close(watched)
		n.watchAttempt(watched, to, returned)
	}()
	err = unix.Connect(sock.fd, sockaddr(sock.family, to))
	close(returned)
	if !isConnecting(sock.fd) {
		<-released // the caller's close must be the last
	}
	return err
}

// watchAttempt ends an attempt to connect if its listener closes first. The kernel
// retries for minutes while a listener's queue is full, beginning after a second,
// and would reach whichever program took the port next.
func (n *network) watchAttempt(fd int, to netip.AddrPort, returned <-chan struct{}) {
	tick := time.NewTicker(50 * time.Millisecond)
	defer tick.Stop()
	for returned != nil || isConnecting(fd) {
		select {
		case <-returned:
			returned = nil
		case <-tick.C:
			if isConnecting(fd) && !n.isListening(to) {
				_ = unix.Shutdown(fd, unix.SHUT_RDWR)
			}
		}
	}
}

func isConnecting(fd int) bool {
	info, err := unix.GetsockoptTCPInfo(fd, unix.SOL_TCP, unix.TCP_INFO)
	return err == nil && info.State == unix.BPF_TCP_SYN_SENT
}

// Socket adds a service, and returns the socket on which its connections arrive.
func (n *network) Socket(r serve.Request) (int, error) {
	address := netip.AddrPortFrom(r.Address.Addr().Unmap(), r.Address.Port())
	n.mu.Lock()
	defer n.mu.Unlock()
	if _, taken := n.services[address]; taken {
		return -1, unix.EADDRINUSE
	}
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err == nil {
		n.services[address] = pair[0]
	}
	return pair[1], err
}

func (n *network) service(a netip.AddrPort) (launcher int, ok bool) {
	n.mu.Lock()
	defer n.mu.Unlock()
	launcher, ok = n.services[a]
	return launcher, ok
}

// connectService connects a socket to a port that is opened for it alone, and
// sends the other end to the launcher.
func connectService(sock *socket, loopback netip.Addr, launcher int) error {
	port, err := unix.Socket(sock.family, unix.SOCK_STREAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer unix.Close(port)
	if sock.family == unix.AF_INET6 { // the machine's default may differ
		_ = unix.SetsockoptInt(port, unix.SOL_IPV6, unix.IPV6_V6ONLY, 0)
	}
	if err := unix.Bind(port, sockaddr(sock.family, netip.AddrPortFrom(loopback, 0))); err != nil {
		return err
	}
	if err := unix.Listen(port, unix.SOMAXCONN); err != nil {
		return err
	}
	sock.finished = true
	result := unix.Connect(sock.fd, sockaddr(sock.family, localAddress(port)))
	if result != nil && !errors.Is(result, unix.EINPROGRESS) {
		return result
	}
	conn, err := acceptFrom(port, localAddress(sock.fd))
	if err == nil {
		err = serve.Report{Kind: serve.Created}.SendTo(launcher, conn)
		unix.Close(conn)
	}
	if err != nil {
		_ = unix.Shutdown(sock.fd, unix.SHUT_RDWR) // so that it does not try the port again
		return unix.ECONNREFUSED
	}
	return result
}

// acceptFrom accepts the connection from one address, and drops any that another
// program has made meanwhile.
func acceptFrom(port int, from netip.AddrPort) (int, error) {
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); {
		conn, peer, err := unix.Accept4(port, unix.SOCK_CLOEXEC)
		switch {
		case errors.Is(err, unix.EAGAIN):
			_, _ = unix.Poll([]unix.PollFd{{Fd: int32(port), Events: unix.POLLIN}}, 1000)
		case err != nil || inetOf(peer) == from:
			return conn, err
		default:
			unix.Close(conn)
		}
	}
	return -1, unix.ETIMEDOUT
}
