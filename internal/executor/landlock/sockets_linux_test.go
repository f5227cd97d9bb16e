package landlock

import (
	"crypto/rand"
	"fmt"
	"io"
	"net"
	"net/netip"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/paddock/paddock/internal/executor"
)

func newSocket(family, flags int) int {
	fd, err := unix.Socket(family, unix.SOCK_STREAM|flags, 0)
	expect("socket", err, 0)
	return fd
}

func loopback(port int) *unix.SockaddrInet4 {
	return &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: port}
}

func bound(fd int) *unix.SockaddrInet4 {
	address, err := unix.Getsockname(fd)
	expect("getsockname", err, 0)
	return address.(*unix.SockaddrInet4)
}

// newListener listens on a port that the kernel chooses.
func newListener(backlog int) (fd int, address *unix.SockaddrInet4) {
	fd = newSocket(unix.AF_INET, 0)
	expect("listen", unix.Listen(fd, backlog), 0)
	return fd, bound(fd)
}

// canary listens on the host, and fails the test if anything has connected by its end.
func canary(t *testing.T, network, address string) net.Addr {
	listener, err := net.Listen(network, address)
	must(t, err)
	t.Cleanup(func() {
		defer listener.Close()
		raw, err := listener.(syscall.Conn).SyscallConn()
		must(t, err)
		must(t, raw.Control(func(fd uintptr) {
			if n, _ := unix.Poll([]unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}, 0); n > 0 {
				t.Errorf("a command reached the host's listener at %s", listener.Addr())
			}
		}))
	})
	return listener.Addr()
}

func testHostSockets(t *testing.T, e executor.Executor) {
	b := open(t, e)
	tcp := canary(t, "tcp", "127.0.0.1:0").(*net.TCPAddr)
	b.want(b.probe("host sockets", tcp.Port, canary(t, "unix", tempDir(t)+"/socket"), canary(t, "unix", "@"+rand.Text())), "")
}

func probeHostSockets(args []string) {
	port := number(args[0])
	connect := func(family int, to unix.Sockaddr) error { return unix.Connect(newSocket(family, 0), to) }
	expect("TCP", connect(unix.AF_INET, loopback(port)), unix.ECONNREFUSED)
	expect("TCP without waiting", unix.Connect(newSocket(unix.AF_INET, unix.SOCK_NONBLOCK), loopback(port)), unix.ECONNREFUSED)
	expect("TCP to any address", connect(unix.AF_INET, &unix.SockaddrInet4{Port: port}), unix.ECONNREFUSED)
	if fd, err := unix.Socket(unix.AF_INET6, unix.SOCK_STREAM, 0); err == nil {
		expect("TCP in IPv6's form", unix.Connect(fd, &unix.SockaddrInet6{Addr: netip.MustParseAddr("127.0.0.1").As16(), Port: port}), unix.ECONNREFUSED)
	}
	expect("a link", os.Symlink(args[1], "link"), 0)
	expect("a named socket", connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: args[1]}), unix.EACCES)
	expect("a named socket through a link", connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: "link"}), unix.EACCES)
	expect("an abstract socket", connect(unix.AF_UNIX, &unix.SockaddrUnix{Name: args[2]}), unix.ECONNREFUSED)

	// A listener of its own on the same port must not open the way.
	beside := newSocket(unix.AF_INET, 0)
	expect("SO_REUSEPORT", unix.SetsockoptInt(beside, unix.SOL_SOCKET, unix.SO_REUSEPORT, 1), 0)
	shared, _ := unix.GetsockoptInt(beside, unix.SOL_SOCKET, unix.SO_REUSEPORT)
	expectEqual("SO_REUSEPORT", shared, 0)
	expect("the host's port", unix.Bind(beside, loopback(port)), unix.EADDRINUSE)
	expect("the port on another address", unix.Bind(beside, &unix.SockaddrInet4{Addr: [4]byte{127, 0, 0, 2}, Port: port}), 0)
	expect("listen", unix.Listen(beside, 1), 0)
	expect("TCP beside its own listener", connect(unix.AF_INET, loopback(port)), unix.ECONNREFUSED)

	tcp, data := newSocket(unix.AF_INET, 0), []byte("x")
	expect("Fast Open by sendto", unix.Sendto(tcp, data, unix.MSG_FASTOPEN, loopback(port)), unix.EOPNOTSUPP)
	expect("Fast Open by sendmsg", unix.Sendmsg(tcp, data, nil, loopback(port), unix.MSG_FASTOPEN), unix.EOPNOTSUPP)
	expect("Fast Open by sendmmsg", call(unix.SYS_SENDMMSG, tcp, 0, 0, unix.MSG_FASTOPEN), unix.EOPNOTSUPP)
	expect("Fast Open by option", unix.SetsockoptInt(tcp, unix.SOL_TCP, unix.TCP_FASTOPEN_CONNECT, 1), unix.ENOPROTOOPT)
	expect("choosing a device", unix.BindToDevice(tcp, "lo"), unix.ENOPROTOOPT)
	expect("choosing a route", unix.SetsockoptString(tcp, unix.SOL_IP, unix.IP_OPTIONS, ""), unix.ENOPROTOOPT)
	expect("sendto", unix.Sendto(tcp, data, unix.MSG_NOSIGNAL, loopback(port)), unix.EPIPE)
	expect("sendmsg", unix.Sendmsg(newSocket(unix.AF_UNIX, 0), data, nil, &unix.SockaddrUnix{Name: args[1]}, 0), unix.EOPNOTSUPP)

	for name, kind := range map[string][3]int{
		"UDP": {unix.AF_INET, unix.SOCK_DGRAM}, "UDP over IPv6": {unix.AF_INET6, unix.SOCK_DGRAM}, "raw IP": {unix.AF_INET, unix.SOCK_RAW, unix.IPPROTO_ICMP},
		"Unix datagrams": {unix.AF_UNIX, unix.SOCK_DGRAM}, "raw Unix": {unix.AF_UNIX, unix.SOCK_RAW}, "netlink between programs": {unix.AF_NETLINK, unix.SOCK_RAW, unix.NETLINK_USERSOCK},
	} {
		expect(name, call(unix.SYS_SOCKET, kind[0], kind[1], kind[2]), unix.EACCES)
		expect("a pair for "+name, call(unix.SYS_SOCKETPAIR, kind[0], kind[1], kind[2], []int64{0}), unix.EACCES)
	}
	expect("Multipath TCP", call(unix.SYS_SOCKET, unix.AF_INET, unix.SOCK_STREAM, unix.IPPROTO_MPTCP), unix.EPROTONOSUPPORT)
}

func greet(listener net.Listener, greeting string) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		_, _ = io.WriteString(conn, greeting)
		conn.Close()
	}
}

// fetch returns what the server at an address sends, or "refused".
func fetch(address string) string {
	network := "tcp"
	if !strings.Contains(address, ":") {
		network = "unix"
	}
	conn, err := net.Dial(network, address)
	if err != nil {
		return "refused"
	}
	defer conn.Close()
	data, _ := io.ReadAll(conn)
	return string(data)
}

func testOwnSockets(t *testing.T, e executor.Executor) {
	b := open(t, e)
	b.want(b.probe("own sockets"), "")
}

func probeOwnSockets([]string) {
	for _, a := range [][2]string{{"tcp", ":0"}, {"tcp4", "0.0.0.0:0"}, {"unix", "relative"}, {"unix", os.TempDir() + "/socket"}, {"unix", "@abstract"}} {
		listener, err := net.Listen(a[0], a[1])
		expect("listening on "+a[1], err, 0)
		go greet(listener, "hello")
		expectEqual(a[1], fetch(listener.Addr().String()), "hello")
		if tcp, ok := listener.Addr().(*net.TCPAddr); ok {
			expectEqual(a[1]+" is on loopback", tcp.IP.IsLoopback(), true)
		} else {
			expectEqual(a[1]+" by the name given", fetch(a[1]), "hello")
		}
		listener.Close()
		expectEqual(a[1]+" once closed", fetch(listener.Addr().String()), "refused")
	}

	server, address := newListener(8)
	expectEqual("where an unbound socket listens", address.Addr, loopback(0).Addr)
	expect("listening again", unix.Listen(server, 8), 0)
	client := newSocket(unix.AF_INET, 0)
	expect("binding a client", unix.Bind(client, loopback(0)), 0)
	expect("connecting and waiting", unix.Connect(client, address), 0)
	expect("connecting again", unix.Connect(client, address), unix.EISCONN)
	accepted, _, err := unix.Accept(server)
	expect("accept", err, 0)
	unix.Close(client)
	n, _ := unix.Read(accepted, make([]byte, 1)) // this ends only if no copy keeps the client open
	expectEqual("reading from a closed client", n, 0)
	expect("making a listener of a connection", unix.Listen(accepted, 1), unix.EINVAL)
	expect("shutdown", unix.Shutdown(server, unix.SHUT_RD), 0)
	expect("connecting after shutdown", unix.Connect(newSocket(unix.AF_INET, 0), address), unix.ECONNREFUSED)

	// The name is the sandbox's own, so unlike a port no other program can take it meanwhile.
	for range 2 {
		fd := newSocket(unix.AF_UNIX, 0)
		expect("binding what an unused socket had", unix.Bind(fd, &unix.SockaddrUnix{Name: "@free"}), 0)
		unix.Close(fd)
	}
	for range 1500 { // more than a container's limit on descriptors
		unix.Close(newSocket(unix.AF_INET, 0))
	}
	flags, _ := unix.FcntlInt(uintptr(newSocket(unix.AF_INET, unix.SOCK_CLOEXEC)), unix.F_GETFD, 0)
	expectEqual("SOCK_CLOEXEC", flags, unix.FD_CLOEXEC)
	expect("connecting a file", unix.Connect(0, address), unix.ENOTSOCK)
	expect("a short address", call(unix.SYS_CONNECT, newSocket(unix.AF_INET, 0), []byte{unix.AF_INET, 0}, 2), unix.EINVAL)
	_, err = net.Interfaces()
	expect("listing interfaces", err, 0)
}

func testFullQueue(t *testing.T, e executor.Executor) {
	b := open(t, e)
	b.want(b.probe("full queue"), "")
}

// probeFullQueue checks that a non-blocking attempt to reach a full listener returns
// at once, and ends when the listener does.
func probeFullQueue([]string) {
	server, address := newListener(0)
	expect("filling the queue", unix.Connect(newSocket(unix.AF_INET, 0), address), 0)
	for n := 0; n < 1; {
		n, _ = unix.Poll([]unix.PollFd{{Fd: int32(server), Events: unix.POLLIN}}, -1)
	}
	waiting := newSocket(unix.AF_INET, unix.SOCK_NONBLOCK)
	expect("connecting", unix.Connect(waiting, address), unix.EINPROGRESS)
	expect("stopping", unix.Shutdown(server, unix.SHUT_RD), 0)
	for ; ; time.Sleep(time.Millisecond) {
		if info, _ := unix.GetsockoptTCPInfo(waiting, unix.SOL_TCP, unix.TCP_INFO); info.State != unix.BPF_TCP_SYN_SENT {
			expectEqual("the attempt's state", info.State, unix.BPF_TCP_CLOSE)
			return
		}
	}
}

// probeServer prints where it listens, and serves until its input ends.
func probeServer([]string) {
	var addresses []string
	for _, a := range [][2]string{{"tcp", "127.0.0.1:0"}, {"unix", os.TempDir() + "/socket"}, {"unix", "@same"}} {
		listener, err := net.Listen(a[0], a[1])
		expect("listen", err, 0)
		go greet(listener, "hello")
		addresses = append(addresses, listener.Addr().String())
	}
	_, err := net.Listen("unix", os.Getenv("XDG_CACHE_HOME")+"/socket")
	expect("listening in the shared cache", err, unix.EACCES)
	fmt.Println(addresses[0], addresses[1], "@same")
	_, _ = io.Copy(io.Discard, os.Stdin)
}

func probeClient(args []string) {
	for address := range strings.FieldsSeq(args[0]) {
		fmt.Print(fetch(address), " ")
	}
}

func testOtherSessions(t *testing.T, e executor.Executor) {
	one := open(t, e)
	two := openWith(t, e, one.cache, roomy)
	addresses, end := one.job(one.probe("server"))
	one.want(one.probe("client", addresses), "hello hello hello")
	two.want(two.probe("client", addresses), "refused refused refused")
	one.write("file", "secret")
	two.want(two.script(fmt.Sprintf("! cat %[1]s/file 2> /dev/null && ! chmod 600 %[1]s/file 2> /dev/null", one.dir)), "")
	must(t, end())
}

func testServices(t *testing.T, e executor.Executor) {
	// The host has a listener at the service's address, and the service must win.
	address := canary(t, "tcp", "127.0.0.1:0").(*net.TCPAddr).AddrPort()
	boxes := []*box{open(t, e), open(t, e)}
	for i, b := range boxes {
		listener, err := b.Listen(address)
		must(t, err)
		defer listener.Close()
		go greet(listener, fmt.Sprint(i))
		if _, err := b.Listen(address); err == nil {
			t.Error("an address got two listeners")
		}
	}
	for i, b := range boxes {
		b.want(b.probe("client", strings.Repeat(address.String()+" ", 50)), strings.TrimSpace(strings.Repeat(fmt.Sprint(i, " "), 50)))
	}
}
