package supervisor

import (
	"bytes"
	"errors"
	"strconv"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A notification is the kernel's seccomp_notif.
type notification struct {
	id     uint64
	thread int32
	_      uint32
	number uint32
	_      uint32
	_      uint64
	args   [6]uint64
}

// A call is a system call that waits for an answer.
type call struct {
	notification
	source int // the filter's listener
}

// errResume is the answer that lets the kernel run the call as it is.
var errResume = errors.New("resume the call")

func ioctl[T any](fd int, request uintptr, arg *T) (int, error) {
	for {
		result, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(fd), request, uintptr(unsafe.Pointer(arg)))
		if errno == 0 {
			return int(result), nil
		} else if errno != unix.EINTR {
			return -1, errno
		}
	}
}

func receive(source int) (*call, error) {
	c := &call{source: source}
	_, err := ioctl(source, unix.SECCOMP_IOCTL_NOTIF_RECV, &c.notification)
	return c, err
}

func (c *call) answer(value int, err error) {
	response := struct { // the kernel's seccomp_notif_resp
		id    uint64
		value int64
		errno int32
		flags uint32
	}{id: c.id}
	switch errno := unix.EPERM; {
	case err == nil:
		response.value = int64(value)
	case errors.Is(err, errResume):
		response.flags = unix.SECCOMP_USER_NOTIF_FLAG_CONTINUE
	default:
		errors.As(err, &errno)
		response.errno = -int32(errno)
	}
	_, _ = ioctl(c.source, unix.SECCOMP_IOCTL_NOTIF_SEND, &response) // the caller may have died
}

// give copies a descriptor to the caller, and returns its number there. It does
// not answer in the same step, which a signal to the supervisor would leave half done.
func (c *call) give(fd int, closeOnExec bool) (int, error) {
	request := struct { // the kernel's seccomp_notif_addfd
		id                        uint64
		_, source, _, targetFlags uint32
	}{id: c.id, source: uint32(fd)}
	if closeOnExec {
		request.targetFlags = unix.O_CLOEXEC
	}
	return ioctl(c.source, unix.SECCOMP_IOCTL_NOTIF_ADDFD, &request)
}

// stillWaiting returns an error unless the caller's id is still the caller's.
func (c *call) stillWaiting() error {
	_, err := ioctl(c.source, unix.SECCOMP_IOCTL_NOTIF_ID_VALID, &c.id)
	return err
}

// int returns an argument of C's type int, whose upper half the kernel ignores.
func (c *call) int(i int) int { return int(int32(c.args[i])) }

func (c *call) proc(name string) string { return "/proc/" + strconv.Itoa(int(c.thread)) + "/" + name }

// open opens an entry of the caller's in /proc.
func (c *call) open(name string, flags int) (int, error) {
	fd, err := unix.Open(c.proc(name), flags|unix.O_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	if err := c.stillWaiting(); err != nil {
		unix.Close(fd)
		return -1, err
	}
	return fd, nil
}

// readUpTo reads an entry of the caller's in /proc from an offset, and may stop short.
func (c *call) readUpTo(name string, offset uint64, size int) ([]byte, error) {
	fd, err := c.open(name, unix.O_RDONLY)
	if err != nil {
		return nil, err
	}
	defer unix.Close(fd)
	data := make([]byte, size)
	n, err := unix.Pread(fd, data, int64(offset))
	if err != nil {
		return nil, unix.EFAULT
	}
	return data[:n], c.stillWaiting()
}

// bytes copies the memory that an argument points to.
func (c *call) bytes(i, size int) ([]byte, error) {
	data, err := c.readUpTo("mem", c.args[i], size)
	if err == nil && len(data) < size {
		return nil, unix.EFAULT
	}
	return data, err
}

// path copies the string that an argument points to.
func (c *call) path(i int) (string, error) {
	data, err := c.readUpTo("mem", c.args[i], unix.PathMax)
	name, _, ended := bytes.Cut(data, []byte{0})
	switch {
	case err != nil || ended:
		return string(name), err
	case len(data) < unix.PathMax:
		return "", unix.EFAULT
	}
	return "", unix.ENAMETOOLONG
}

// status returns a number from the caller's status in /proc.
func (c *call) status(field string, base int) (int, error) {
	data, err := c.readUpTo("status", 0, 512)
	if err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(data, []byte("\n"+field+":\t"))
	text, _, _ := bytes.Cut(rest, []byte("\n"))
	value, err := strconv.ParseInt(string(text), base, 0)
	return int(value), err
}
