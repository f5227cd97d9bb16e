package supervisor

import (
	"maps"
	"net/netip"
	"os"
	"strconv"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

// typeMask separates a socket's type from its flags.
const typeMask = 0xf

// leastSweep is how many sockets may be held before the closed ones are looked for.
const leastSweep = 64

// A network is the sockets of one sandbox.
//
// The supervisor cannot take a socket from a command, since container runtimes
// refuse pidfd_getfd. So it makes each one, and holds a copy until the socket has
// connected or listens. After that a copy would keep it from closing.
type network struct {
	mu        sync.Mutex
	held      map[socketID]*socket
	sweepAt   int
	listeners map[socketID]*listener
	services  map[netip.AddrPort]int // a socket to the launcher for each
}

func newNetwork() network {
	return network{held: map[socketID]*socket{}, sweepAt: leastSweep, listeners: map[socketID]*listener{}, services: map[netip.AddrPort]int{}}
}

// A socketID is what a socket's link in /proc reads.
type socketID string

// A socket is the supervisor's copy of a command's socket.
type socket struct {
	id         socketID
	fd, family int
	boundAs    string // the address as the command gave it
	// finished reports that the supervisor has nothing more to do with the socket.
	finished bool
}

func (s *supervisor) socket(c *call) (int, error) {
	family, flags, protocol := c.int(0), c.int(1), c.int(2)
	switch kind := flags & typeMask; {
	case family == unix.AF_UNIX && (kind == unix.SOCK_STREAM || kind == unix.SOCK_SEQPACKET):
	case family == unix.AF_NETLINK && protocol == unix.NETLINK_ROUTE: // it lists the interfaces
	case family != unix.AF_INET && family != unix.AF_INET6 || kind != unix.SOCK_STREAM:
		return 0, unix.EACCES
	case protocol != 0 && protocol != unix.IPPROTO_TCP:
		return 0, unix.EPROTONOSUPPORT
	}
	s.mu.Lock()
	full := len(s.held) >= s.sweepAt
	s.mu.Unlock()
	if full {
		s.sweep()
	}
	fd, err := unix.Socket(family, flags|unix.SOCK_CLOEXEC, protocol)
	if err != nil {
		s.sweep() // so that a shortage of descriptors does not last
		return 0, err
	}
	id, err := os.Readlink(ownPath(fd))
	theirs := 0
	if err == nil {
		theirs, err = c.give(fd, flags&unix.SOCK_CLOEXEC != 0)
	}
	s.release(&socket{id: socketID(id), fd: fd, family: family, finished: err != nil})
	return theirs, err
}

// socketID identifies the socket in a call's first argument.
func (c *call) socketID() (socketID, error) {
	link, err := os.Readlink(c.proc("fd/" + strconv.Itoa(c.int(0))))
	switch {
	case os.IsNotExist(err):
		return "", unix.EBADF
	case err != nil:
		return "", err
	case !strings.HasPrefix(link, "socket:"):
		return "", unix.ENOTSOCK
	}
	return socketID(link), c.stillWaiting()
}

// withSocket calls fn with the copy of the call's socket, which no other call can
// use meanwhile. If there is no copy, it returns otherwise.
func (n *network) withSocket(c *call, otherwise error, fn func(*socket) error) error {
	id, err := c.socketID()
	if err != nil {
		return err
	}
	n.mu.Lock()
	sock := n.held[id]
	delete(n.held, id)
	n.mu.Unlock()
	if sock == nil {
		return otherwise
	}
	defer n.release(sock)
	return fn(sock)
}

func (n *network) release(sock *socket) {
	if sock.finished {
		unix.Close(sock.fd)
		return
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.held[sock.id] = sock
}

// sweep closes the copies of sockets that commands have closed unused.
func (s *supervisor) sweep() {
	s.mu.Lock()
	defer s.mu.Unlock()
	closed := maps.Clone(s.held)
	for range 2 { // a socket may pass to a new child during one search
		for _, pid := range s.Processes() {
			dir := "/proc/" + strconv.Itoa(pid) + "/fd/"
			list, _ := os.ReadDir(dir)
			for _, item := range list {
				link, _ := os.Readlink(dir + item.Name())
				delete(closed, socketID(link))
			}
		}
	}
	for id, sock := range closed {
		unix.Close(sock.fd)
		delete(s.held, id)
	}
	s.sweepAt = len(s.held) + max(leastSweep, len(s.held)/4)
}
