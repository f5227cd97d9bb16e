package container

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"path"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor/plan"
)

const relayGap = "sandbox.network needs a static build of Paddock, and forwards a listed port only for a name or a loopback address."

// The relay is a copy of this program. It and the socket on which it answers
// are in the session's private directory only while it runs.
const (
	relayProgram = plan.Private + "/relay"
	relaySocket  = plan.Private + "/relay.sock"
)

// The relay starts from init so that it works in every program that has this package.
func init() {
	if len(os.Args) != 2 || os.Args[0] != relayProgram {
		return
	}
	if err := sendListener(os.Args[1]); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	unix.Exit(0)
}

// sendListener listens in the container, and passes the socket to the host.
func sendListener(address string) error {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return err
	}
	file, err := listener.(*net.TCPListener).File()
	if err != nil {
		return err
	}
	defer file.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM, 0)
	if err != nil {
		return err
	}
	return unix.Sendmsg(fd, []byte{0}, unix.UnixRights(int(file.Fd())), &unix.SockaddrUnix{Name: relaySocket}, 0)
}

// Listen implements [executor.Sandbox].
func (sb *sandbox) Listen(address netip.AddrPort) (net.Listener, error) {
	if !address.Addr().IsLoopback() {
		return nil, errors.New("a container has only loopback addresses: list the host by its name")
	}
	sb.mu.Lock()
	defer sb.mu.Unlock()
	program, socket := filepath.Join(sb.private, path.Base(relayProgram)), filepath.Join(sb.private, path.Base(relaySocket))
	defer os.Remove(program)
	defer os.Remove(socket)
	if err := copySelf(program); err != nil {
		return nil, err
	}
	fd, err := bindDatagram(socket)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	if _, err := sb.executor.runtime.output(context.Background(), sb.executor.execArgs(sb.name, false, relayProgram, address.String())...); err != nil {
		return nil, fmt.Errorf("a copy of Paddock could not listen in the container (%w): it must be static (build it with CGO_ENABLED=0), "+
			"and the container must share this machine's kernel. Otherwise remove sandbox.network", err)
	}
	return receiveListener(fd)
}

func copySelf(name string) error {
	self, err := os.Open("/proc/self/exe")
	if err != nil {
		return err
	}
	defer self.Close()
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o700)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, self)
	return errors.Join(err, file.Close())
}

// bindDatagram returns a socket at a path, which may be longer than an address can hold.
func bindDatagram(name string) (int, error) {
	dir, err := os.Open(filepath.Dir(name))
	if err != nil {
		return 0, err
	}
	defer dir.Close()
	fd, err := unix.Socket(unix.AF_UNIX, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, 0)
	if err != nil {
		return 0, os.NewSyscallError("socket", err)
	}
	if err := unix.Bind(fd, &unix.SockaddrUnix{Name: fmt.Sprintf("/proc/self/fd/%d/%s", dir.Fd(), filepath.Base(name))}); err != nil {
		unix.Close(fd)
		return 0, os.NewSyscallError("bind", err)
	}
	return fd, nil
}

func receiveListener(fd int) (net.Listener, error) {
	rights := make([]byte, unix.CmsgLen(4))
	_, size, _, _, err := unix.Recvmsg(fd, make([]byte, 1), rights, unix.MSG_CMSG_CLOEXEC)
	if err != nil {
		return nil, os.NewSyscallError("recvmsg", err)
	}
	var fds []int
	if messages, _ := unix.ParseSocketControlMessage(rights[:size]); len(messages) == 1 {
		fds, _ = unix.ParseUnixRights(&messages[0])
	}
	if len(fds) != 1 {
		return nil, errors.New("the container sent no socket")
	}
	file := os.NewFile(uintptr(fds[0]), "listener")
	defer file.Close()
	return net.FileListener(file)
}
