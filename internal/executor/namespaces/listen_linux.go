package namespaces

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Listen implements [executor.Sandbox]. The first process only makes the socket,
// which then belongs to the sandbox's network. The rest happens here, because the
// owner of a user namespace has every capability over it from outside. So a low
// port or a new address needs no capability inside, under either launcher.
func (sb sandbox) Listen(address netip.AddrPort) (net.Listener, error) {
	ip, port := address.Addr(), int(address.Port())
	local := unix.Sockaddr(&unix.SockaddrInet6{Addr: ip.As16(), Port: port})
	if ip.Is4() {
		local = &unix.SockaddrInet4{Addr: ip.As4(), Port: port}
	}
	file, err := sb.Socket(address)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	fd := int(file.Fd())
	if !ip.IsLoopback() {
		if err := addAddress(fd, ip); err != nil && !errors.Is(err, unix.EEXIST) {
			return nil, fmt.Errorf("adding the address to the sandbox: %w", err)
		}
	}
	if err := unix.Bind(fd, local); err != nil {
		return nil, os.NewSyscallError("bind", err)
	}
	if err := unix.Listen(fd, unix.SOMAXCONN); err != nil {
		return nil, os.NewSyscallError("listen", err)
	}
	return net.FileListener(file)
}

// addAddress gives an address to the loopback interface of a socket's network.
func addAddress(fd int, ip netip.Addr) error {
	if ip.Is4() {
		// Under a label of its own, the address replaces no other.
		request, err := unix.NewIfreq(fmt.Sprintf("lo:%x", ip.As4()))
		if err != nil {
			return err
		}
		if err := request.SetInet4Addr(ip.AsSlice()); err != nil {
			return err
		}
		return unix.IoctlIfreq(fd, unix.SIOCSIFADDR, request)
	}
	const loopbackIndex = 1
	request := struct { // the kernel's in6_ifreq
		address       [16]byte
		prefix, index int32
	}{ip.As16(), 128, loopbackIndex}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), unix.SIOCSIFADDR, uintptr(unsafe.Pointer(&request))); errno != 0 && errno != unix.EEXIST {
		return errno
	}
	// A new IPv6 address is tentative for a moment, and an ordinary bind would fail.
	return unix.SetsockoptInt(fd, unix.IPPROTO_IP, unix.IP_FREEBIND, 1)
}
