//go:build !linux

package pgengine

import (
	"syscall"
	"time"
)

func limitRetransmission(time.Duration) func(network, address string, conn syscall.RawConn) error {
	return nil
}
