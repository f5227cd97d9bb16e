package supervisor

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"net/netip"
	"strings"

	"golang.org/x/sys/unix"
)

// An address is a copy of a command's sockaddr, whose family is its socket's.
type address []byte

// address copies the address that bind or connect was given.
func (c *call) address(sock *socket) (address, error) {
	size := c.int(2)
	least := map[int]int{unix.AF_INET: unix.SizeofSockaddrInet4, unix.AF_INET6: 24, unix.AF_NETLINK: unix.SizeofSockaddrNetlink, unix.AF_UNIX: 2}
	if size < least[sock.family] || size > 128 {
		return nil, unix.EINVAL
	}
	data, err := c.bytes(1, size)
	if err == nil && int(binary.NativeEndian.Uint16(data)) != sock.family {
		return nil, unix.EAFNOSUPPORT
	}
	return data, err
}

// inet returns an internet address. An IPv4 address is never in its IPv6 form.
func (a address) inet() netip.AddrPort {
	port := binary.BigEndian.Uint16(a[2:])
	if binary.NativeEndian.Uint16(a) == unix.AF_INET {
		return netip.AddrPortFrom(netip.AddrFrom4([4]byte(a[4:])), port)
	}
	return netip.AddrPortFrom(netip.AddrFrom16([16]byte(a[8:])).Unmap(), port)
}

// path returns the file that a Unix address names, or "" if it is abstract.
func (a address) path() string {
	name, _, _ := bytes.Cut(a[2:], []byte{0})
	return string(name)
}

func (a address) netlink() unix.Sockaddr {
	return &unix.SockaddrNetlink{Pid: binary.NativeEndian.Uint32(a[4:]), Groups: binary.NativeEndian.Uint32(a[8:])}
}

// abstract returns what an abstract name is called on the host. Such names belong
// to the whole machine, so each sandbox's get a prefix.
func (t Tag) abstract(name []byte) unix.Sockaddr {
	prefix := fmt.Sprintf("\x00paddock-%x/", uint64(t))
	if strings.HasPrefix(string(name), prefix) { // as getsockname reported it
		return &unix.SockaddrUnix{Name: string(name)}
	}
	hash := fnv.New128a() // the name itself might not fit
	hash.Write(name)
	return &unix.SockaddrUnix{Name: fmt.Sprintf("%s%x", prefix, hash.Sum(nil))}
}

// loopbackFor returns the usual loopback address of ip's kind.
func loopbackFor(ip netip.Addr) netip.Addr {
	if ip.Is4() {
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return netip.IPv6Loopback()
}

// sockaddr returns an internet address in the form for a family of sockets.
func sockaddr(family int, a netip.AddrPort) unix.Sockaddr {
	if family == unix.AF_INET {
		return &unix.SockaddrInet4{Addr: a.Addr().As4(), Port: int(a.Port())}
	}
	return &unix.SockaddrInet6{Addr: a.Addr().As16(), Port: int(a.Port())}
}

// inetOf returns what getsockname or accept reported, if that is an internet address.
func inetOf(reported unix.Sockaddr) netip.AddrPort {
	switch a := reported.(type) {
	case *unix.SockaddrInet4:
		return netip.AddrPortFrom(netip.AddrFrom4(a.Addr), uint16(a.Port))
	case *unix.SockaddrInet6:
		return netip.AddrPortFrom(netip.AddrFrom16(a.Addr).Unmap(), uint16(a.Port))
	}
	return netip.AddrPort{}
}

func localAddress(fd int) netip.AddrPort {
	reported, _ := unix.Getsockname(fd)
	return inetOf(reported)
}
