package serve

import (
	"encoding/binary"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"
)

// The kinds of report.
const (
	Ready   = 'r' // the sandbox is built
	Started = 's' // a command has started
	Exited  = 'x' // it has ended, and so has every process that it started
	Created = 'c' // carries the socket
	Failed  = 'e' // answers the specification or any request
)

// A Report is a message from the first process to the launcher.
type Report struct {
	Kind byte
	ID   uint64 // of the request that it answers
	Code byte   // a command's exit code
	File *os.File

	reason string
}

// Err returns the reason of a failure, or nil.
func (r Report) Err() error {
	if r.Kind != Failed {
		return nil
	}
	return errors.New(r.reason)
}

// A report is its kind, its code, its id and then its reason.
const (
	headerSize    = 10
	maxReportSize = 4096
)

// send hangs up if it fails, which makes the launcher end the sandbox.
func (r Report) send(fds ...int) {
	if r.SendTo(ControlFD, fds...) != nil {
		_ = unix.Shutdown(ControlFD, unix.SHUT_RDWR)
	}
}

// SendTo sends the report on a socket, with at most one descriptor.
func (r Report) SendTo(socket int, fds ...int) error {
	data := append(binary.NativeEndian.AppendUint64([]byte{r.Kind, r.Code}, r.ID), r.reason...)
	var rights []byte
	if len(fds) > 0 {
		rights = unix.UnixRights(fds...)
	}
	return unix.Sendmsg(socket, data, rights, nil, unix.MSG_NOSIGNAL)
}

func fail(id uint64, err error) { Report{Kind: Failed, ID: id, reason: err.Error()}.send() }

// ReadReport reads a report with the ReadMsgUnix method of the control socket.
// It takes the method so that this package need not import net.
func ReadReport[Addr any](read func(data, rights []byte) (n, size, flags int, from Addr, err error)) (Report, error) {
	data, rights := make([]byte, maxReportSize), make([]byte, unix.CmsgSpace(4))
	n, size, _, _, err := read(data, rights)
	if err != nil {
		return Report{}, err
	} else if n < headerSize {
		return Report{}, io.ErrUnexpectedEOF
	}
	r := Report{Kind: data[0], Code: data[1], ID: binary.NativeEndian.Uint64(data[2:]), reason: string(data[headerSize:n])}
	if fds := parseRights(rights[:size]); len(fds) > 0 {
		r.File = os.NewFile(uintptr(fds[0]), "sandbox")
	}
	return r, nil
}

func parseRights(data []byte) []int {
	messages, _ := unix.ParseSocketControlMessage(data)
	if len(messages) == 0 {
		return nil
	}
	fds, _ := unix.ParseUnixRights(&messages[0])
	return fds
}
