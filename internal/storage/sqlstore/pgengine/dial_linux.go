package pgengine

import (
	"strings"
	"syscall"
	"time"

	"golang.org/x/sys/unix"
)

// limitRetransmission returns a dialer control function that limits how long
// sent data may stay unacknowledged. TCP keep-alive does not cover that case.
func limitRetransmission(timeout time.Duration) func(network, address string, conn syscall.RawConn) error {
	return func(network, _ string, conn syscall.RawConn) error {
		if !strings.HasPrefix(network, "tcp") {
			return nil
		}
		return conn.Control(func(fd uintptr) {
			// If the kernel lacks the option, its default timeout applies.
			_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_USER_TIMEOUT, int(timeout.Milliseconds()))
		})
	}
}
