package seccomp

import (
	"fmt"
	"runtime"

	"golang.org/x/sys/unix"
)

// Namespaces is every flag of clone that makes a namespace.
const Namespaces = unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_NEWPID | unix.CLONE_NEWNET |
	unix.CLONE_NEWIPC | unix.CLONE_NEWUTS | unix.CLONE_NEWCGROUP

// Base returns the filter of every sandbox. It rejects system calls that could
// modify or escape the sandbox, and calls that are mostly used to attack the
// kernel.
func Base() (Program, error) {
	arch, ok := map[string]uint32{
		"amd64":   unix.AUDIT_ARCH_X86_64,
		"arm64":   unix.AUDIT_ARCH_AARCH64,
		"riscv64": unix.AUDIT_ARCH_RISCV64,
	}[runtime.GOARCH]
	if !ok {
		return nil, fmt.Errorf("there is no system call filter for %s", runtime.GOARCH)
	}
	const x32 = 0x40000000 // a second numbering of amd64's calls
	refused := []uint32{
		unix.SYS_MOUNT, unix.SYS_UMOUNT2, unix.SYS_PIVOT_ROOT, unix.SYS_CHROOT, unix.SYS_OPEN_TREE, unix.SYS_MOVE_MOUNT,
		unix.SYS_FSOPEN, unix.SYS_FSCONFIG, unix.SYS_FSMOUNT, unix.SYS_FSPICK, unix.SYS_MOUNT_SETATTR, unix.SYS_OPEN_TREE_ATTR,
		unix.SYS_UNSHARE, unix.SYS_SETNS, unix.SYS_OPEN_BY_HANDLE_AT,
		unix.SYS_PTRACE, unix.SYS_PROCESS_VM_READV, unix.SYS_PROCESS_VM_WRITEV, unix.SYS_PIDFD_GETFD,
		unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY, unix.SYS_SYSLOG,
		unix.SYS_BPF, unix.SYS_PERF_EVENT_OPEN, unix.SYS_USERFAULTFD, unix.SYS_FANOTIFY_INIT,
		unix.SYS_INIT_MODULE, unix.SYS_FINIT_MODULE, unix.SYS_DELETE_MODULE, unix.SYS_KEXEC_LOAD,
		unix.SYS_REBOOT, unix.SYS_SWAPON, unix.SYS_SWAPOFF, unix.SYS_ACCT, unix.SYS_QUOTACTL, unix.SYS_QUOTACTL_FD,
		unix.SYS_LSM_SET_SELF_ATTR, // under another AppArmor profile, a process may be safe from the signal that ends it
	}
	return Join(
		Arch.Is(arch,
			Number.AtLeast(x32, Fail(unix.ENOSYS)),
			Number.In(refused, Fail(unix.EPERM)),
			// A filter cannot inspect the arguments of these calls. ENOSYS makes programs fall
			// back to older calls.
			Number.In([]uint32{unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP}, Fail(unix.ENOSYS)),
			On(unix.SYS_CLONE, Arg(0).Has(Namespaces, Fail(unix.EPERM))),
			On(unix.SYS_IOCTL, Arg(1).In([]uint32{unix.TIOCSTI, unix.TIOCLINUX}, Fail(unix.EPERM))),
			// The network namespace does not isolate some address families, such as vsock.
			On(unix.SYS_SOCKET, Arg(0).In([]uint32{unix.AF_UNIX, unix.AF_INET, unix.AF_INET6, unix.AF_NETLINK}, Allow()), Fail(unix.EAFNOSUPPORT)),
			Allow(),
		),
		act(unix.SECCOMP_RET_KILL_PROCESS),
	), nil
}

// InstallBase adds [Base] to the calling thread.
func InstallBase() error {
	filter, err := Base()
	if err == nil {
		_, err = filter.Install(0)
	}
	return err
}
