package seccomp

import (
	"fmt"
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// A Program is a filter or a part of one. A part that reaches no action goes on
// to whatever follows it.
type Program []unix.SockFilter

// A Field is the offset of a word in the kernel's seccomp_data, on a little-endian machine.
type Field uint32

// The fields that are not arguments.
const (
	Number Field = 0
	Arch   Field = 4
)

// Arg returns the low half of an argument. The kernel ignores the rest of an int.
func Arg(i int) Field { return Field(16 + 8*i) }

// Allow lets the call run.
func Allow() Program { return act(unix.SECCOMP_RET_ALLOW) }

// Notify passes the call to the filter's supervisor.
func Notify() Program { return act(unix.SECCOMP_RET_USER_NOTIF) }

// Fail returns an error without running the call.
func Fail(errno unix.Errno) Program { return act(unix.SECCOMP_RET_ERRNO | uint32(errno)) }

func act(action uint32) Program { return Program{{Code: unix.BPF_RET | unix.BPF_K, K: action}} }

// Join returns a program that runs the parts in order, until one reaches an action.
func Join(parts ...Program) Program { return slices.Concat(parts...) }

// On runs then for one system call.
func On(number uint32, then ...Program) Program { return Number.Is(number, then...) }

// Is runs then if the field equals value.
func (f Field) Is(value uint32, then ...Program) Program {
	return when(f.load(), unix.BPF_JEQ, value, then)
}

// In runs then if the field equals one of the values.
func (f Field) In(values []uint32, then ...Program) (p Program) {
	for _, value := range values {
		p = append(p, f.Is(value, then...)...)
	}
	return p
}

// Masked runs then if the field's bits in mask equal value.
func (f Field) Masked(mask, value uint32, then ...Program) Program {
	return when(append(f.load(), unix.SockFilter{Code: unix.BPF_ALU | unix.BPF_AND | unix.BPF_K, K: mask}), unix.BPF_JEQ, value, then)
}

// Has runs then if the field has any of the bits.
func (f Field) Has(bits uint32, then ...Program) Program {
	return when(f.load(), unix.BPF_JSET, bits, then)
}

// AtLeast runs then if the field is value or more, without sign.
func (f Field) AtLeast(value uint32, then ...Program) Program {
	return when(f.load(), unix.BPF_JGE, value, then)
}

// IsNull runs then if both halves of an argument are zero.
func (f Field) IsNull(then ...Program) Program { return f.Is(0, (f+4).Is(0, then...)) }

func (f Field) load() Program {
	return Program{{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: uint32(f)}}
}

func when(load Program, test uint16, value uint32, then []Program) Program {
	body := Join(then...)
	if len(body) > 255 {
		panic("seccomp: a branch is too long to jump over")
	}
	return Join(load, Program{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body)
}

// Install adds the filter to the calling thread and whatever that starts later.
// If the flags ask for a listener, it returns that.
func (p Program) Install(flags uintptr) (listener int, err error) {
	program := unix.SockFprog{Len: uint16(len(p)), Filter: &p[0]}
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, fmt.Errorf("installing the system call filter: %w", errno)
	}
	return int(fd), nil
}
