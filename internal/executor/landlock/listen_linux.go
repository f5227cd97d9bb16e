package landlock

import (
	"net"
	"net/netip"

	"github.com/paddock/paddock/internal/executor/launch/serve"
)

// Listen implements [executor.Sandbox]. No port stays open on the host: the
// supervisor makes each connection, and sends one end of it here.
func (sb sandbox) Listen(address netip.AddrPort) (net.Listener, error) {
	file, err := sb.Socket(address)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	conn, err := net.FileConn(file)
	if err != nil {
		return nil, err
	}
	return listener{conn.(*net.UnixConn), net.TCPAddrFromAddrPort(address)}, nil
}

type listener struct {
	supervisor *net.UnixConn
	address    net.Addr
}

func (l listener) Addr() net.Addr { return l.address }
func (l listener) Close() error   { return l.supervisor.Close() }

func (l listener) Accept() (net.Conn, error) {
	for {
		report, err := serve.ReadReport(l.supervisor.ReadMsgUnix)
		if err != nil {
			return nil, net.ErrClosed // or the sandbox has ended
		}
		// If this process is out of descriptors, only the one connection is lost.
		if report.File == nil {
			continue
		}
		conn, err := net.FileConn(report.File)
		report.File.Close()
		if err == nil {
			return conn, nil
		}
	}
}
