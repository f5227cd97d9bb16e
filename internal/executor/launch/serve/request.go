// Package serve is what the first process of every sandbox on Linux does: it
// starts the commands, and ends what they leave behind. Package launch is the
// host's side.
//
// The process reads a specification and then each [Request] from standard input,
// as gobs, because JSON would damage names that are not UTF-8. It answers with
// reports on a socket, and ends the sandbox when its standard input closes.
package serve

import "net/netip"

// ControlFD is the socket that carries reports, and descriptors in both directions.
const ControlFD = 3

// An Op is a type of request.
type Op int

// The types of request.
const (
	// Start starts a command, whose three standard files arrive on the control socket.
	Start Op = iota + 1
	// Kill kills the command that was started under the same ID.
	Kill
	// Socket makes a socket through which the launcher gets the connections to an address.
	Socket
)

// A Request asks the first process to do something.
type Request struct {
	Op Op
	ID uint64 // never zero

	Argv, Env []string
	Dir       string

	Address netip.AddrPort // of a socket
}
