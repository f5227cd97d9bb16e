package boot

import (
	"fmt"
	"runtime"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Offsets in the kernel's seccomp_data, on a little-endian machine.
const (
	offsetNumber = 0
	offsetArch   = 4
	offsetArg0   = 16
	offsetArg1   = 24
)

// Namespaces is every flag of clone that makes a namespace.
const Namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Filter returns the seccomp program. The program rejects system calls that could
// modify or escape the sandbox, and calls that are mostly used to attack the
// kernel.
func Filter() ([]unix.SockFilter, error) {
	arch, ok := map[string]uint32{
		"amd64":   unix.AUDIT_ARCH_X86_64,
		"arm64":   unix.AUDIT_ARCH_AARCH64,
		"riscv64": unix.AUDIT_ARCH_RISCV64,
	}[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	type op = unix.SockFilter
	load := func(offset uint32) op { return op{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset} }
	jump := func(test uint16, k uint32, yes, no uint8) op {
		return op{Code: unix.BPF_JMP | test | unix.BPF_K, K: k, Jt: yes, Jf: no}
	}
	ret := func(action uint32) op { return op{Code: unix.BPF_RET | unix.BPF_K, K: action} }
	fail := func(errno unix.Errno) op { return ret(unix.SECCOMP_RET_ERRNO | uint32(errno)) }
	allow := ret(unix.SECCOMP_RET_ALLOW)

	const x32 = 0x40000000 // a second numbering of amd64's calls
	program := []op{
		load(offsetArch), jump(unix.BPF_JEQ, arch, 1, 0), ret(unix.SECCOMP_RET_KILL_PROCESS),
		load(offsetNumber), jump(unix.BPF_JGE, x32, 0, 1), fail(unix.ENOSYS),
	}
	on := func(number uint32, body ...op) {
		program = append(append(program, jump(unix.BPF_JEQ, number, 0, uint8(len(body)))), body...)
	}
	for _, number := range []uint32{
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR,
		unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT,
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
		unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_QUOTACTL,
	} {
		on(number, fail(unix.EPERM))
	}
	// A filter cannot inspect the arguments of these calls. ENOSYS makes programs fall
	// back to older calls.
	on(unix.SYS_CLONE3, fail(unix.ENOSYS))
	on(unix.SYS_IO_URING_SETUP, fail(unix.ENOSYS))
	on(unix.SYS_CLONE, load(offsetArg0), jump(unix.BPF_JSET, Namespaces, 0, 1), fail(unix.EPERM), allow)
	on(unix.SYS_IOCTL, load(offsetArg1),
		jump(unix.BPF_JEQ, unix.TIOCSTI, 1, 0), jump(unix.BPF_JEQ, unix.TIOCLINUX, 0, 1), fail(unix.EPERM), allow)
	// The network namespace does not isolate some address families, such as vsock.
	on(unix.SYS_SOCKET, load(offsetArg0),
		jump(unix.BPF_JEQ, unix.AF_UNIX, 4, 0), jump(unix.BPF_JEQ, unix.AF_INET, 3, 0),
		jump(unix.BPF_JEQ, unix.AF_INET6, 2, 0), jump(unix.BPF_JEQ, unix.AF_NETLINK, 1, 0),
		fail(unix.EAFNOSUPPORT), allow)
	return append(program, allow), nil
}

func installFilter() error {
	filter, err := Filter()
	if err != nil {
		return err
	}
	program := unix.SockFprog{Len: uint16(len(filter)), Filter: &filter[0]}
	if _, _, errno := unix.Syscall(unix.SYS_PRCTL, unix.PR_SET_SECCOMP, unix.SECCOMP_MODE_FILTER, uintptr(unsafe.Pointer(&program))); errno != 0 {
		return fmt.Errorf("installing the system call filter: %w", errno)
	}
	return nil
}
