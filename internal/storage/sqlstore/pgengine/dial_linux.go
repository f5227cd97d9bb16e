package pgengine

import (
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission covers what keep-alive does not: data that is sent and never acknowledged.
func limitRetransmission(patience time.Duration) func(network, address string, conn syscall.RawConn) error {
	return func(network, _ string, conn syscall.RawConn) error {
		if !strings.HasPrefix(network, "tcp") {
			return nil
		}
		return conn.Control(func(fd uintptr) {
			// A kernel without the option only leaves the wait as long as it was.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(patience.Milliseconds()))
		})
	}
}
