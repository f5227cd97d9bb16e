package supervisor

import (
	"bytes"
	"errors"
	"net/netip"
	"os"
	"runtime"
	"strconv"

	"golang.org/x/sys/unix"
)

func (s *supervisor) bind(c *call) error {
	return s.withSocket(c, unix.EINVAL, func(sock *socket) error {
		a, err := c.address(sock)
		// Older kernels may restart a call that a signal and its answer reach together.
		if err != nil || sock.boundAs == string(a) {
			return err
		}
		// A program finds a free port by binding it and closing the socket. The
		// supervisor's copy then still has the port.
		if err = s.bindTo(c, sock, a); errors.Is(err, unix.EADDRINUSE) {
			s.sweep()
			err = s.bindTo(c, sock, a)
		}
		if err == nil {
			sock.boundAs = string(a)
		}
		return err
	})
}

func (s *supervisor) bindTo(c *call, sock *socket, a address) error {
	switch {
	case sock.family == unix.AF_NETLINK:
		err := unix.Bind(sock.fd, a.netlink())
		sock.finished = err == nil
		return err
	case sock.family != unix.AF_UNIX:
		return s.bindInet(sock, a.inet())
	case a.path() != "":
		return bindFile(c, sock, a.path())
	case len(a) == 2: // any free name will do
		return unix.Bind(sock.fd, s.Tag.abstract([]byte(sock.id)))
	}
	return unix.Bind(sock.fd, s.Tag.abstract(a[2:]))
}

// bindInet binds to a loopback address, which stands in for "any".
func (n *network) bindInet(sock *socket, a netip.AddrPort) error {
	ip := a.Addr()
	if ip == netip.IPv6Unspecified() {
		if only, err := unix.GetsockoptInt(sock.fd, unix.SOL_IPV6, unix.IPV6_V6ONLY); err == nil && only == 0 {
			ip = netip.IPv4Unspecified() // connect leads IPv6 clients here too
		}
	}
	if ip.IsUnspecified() {
		ip = loopbackFor(ip)
	}
	a = netip.AddrPortFrom(ip, a.Port())
	if _, taken := n.service(a); taken {
		return unix.EADDRINUSE
	} else if !ip.IsLoopback() {
		return unix.EADDRNOTAVAIL
	}
	return unix.Bind(sock.fd, sockaddr(sock.family, a))
}

// bindFile makes a socket's file. It passes the name on as it is, since programs
// read that back, and so it leaves the check to Landlock, on a thread of its own.
// Nothing else in the supervisor depends on the working directory.
func bindFile(c *call, sock *socket, name string) error {
	umask, err := c.status("Umask", 8)
	if err != nil {
		return err
	}
	dir, err := c.open("cwd", unix.O_PATH)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if name[0] == '@' {
		name = "./" + name // package unix would take it for an abstract name
	}
	if name[0] != '/' {
		if err := unix.Fchdir(dir); err != nil {
			return err
		}
		defer func() { _ = unix.Chdir("/") }()
	}
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // the thread ends with the goroutine
		err := errors.Join(restrictThread(), unix.Fchmod(sock.fd, uint32(0o777&^umask)))
		if err == nil {
			err = unix.Bind(sock.fd, &unix.SockaddrUnix{Name: name})
		}
		result <- err
	}()
	return <-result
}

// A listener is a socket on which a command has listened.
type listener struct {
	address netip.AddrPort // unless it is a Unix socket
	// watch is an epoll instance that holds only the socket. That does not keep the
	// socket open, and the kernel empties it when the socket closes.
	watch int
}

// isLive reports whether the socket is still open and listening.
func (l *listener) isLive() bool {
	hungUp, err := unix.EpollWait(l.watch, make([]unix.EpollEvent, 1), 0)
	info, _ := os.ReadFile("/proc/self/fdinfo/" + strconv.Itoa(l.watch))
	return err == nil && hungUp == 0 && bytes.Contains(info, []byte("\ntfd:"))
}

func (n *network) listen(c *call) error {
	id, err := c.socketID()
	if err != nil {
		return err
	}
	n.mu.Lock()
	for id, l := range n.listeners {
		if !l.isLive() {
			unix.Close(l.watch)
			delete(n.listeners, id)
		}
	}
	already := n.listeners[id] != nil
	n.mu.Unlock()
	if already {
		return nil
	}
	return n.withSocket(c, unix.EINVAL, func(sock *socket) error { return n.startListening(sock, c.int(1)) })
}

func (n *network) startListening(sock *socket, backlog int) error {
	// The kernel would bind an unbound socket to every interface.
	if a := localAddress(sock.fd); a.Addr().IsUnspecified() {
		if err := n.bindInet(sock, a); err != nil {
			return err
		}
	}
	watch, err := unix.EpollCreate1(unix.EPOLL_CLOEXEC)
	if err != nil {
		return err
	}
	if err = unix.Listen(sock.fd, backlog); err == nil {
		err = unix.EpollCtl(watch, unix.EPOLL_CTL_ADD, sock.fd, &unix.EpollEvent{})
	}
	if err != nil {
		unix.Close(watch)
		return err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.listeners[sock.id], sock.finished = &listener{localAddress(sock.fd), watch}, true
	return nil
}

// isListening reports whether one of the sandbox's own sockets listens at an address.
func (n *network) isListening(a netip.AddrPort) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, l := range n.listeners {
		if l.address == a && l.isLive() {
			return true
		}
	}
	return false
}
