package seccomp

import (
	"encoding/binary"
	"testing"

	"golang.org/x/net/bpf"
	"golang.org/x/sys/unix"
)

func TestBase(t *testing.T) {
	filter, err := Base()
	if err != nil {
		t.Fatal(err)
	}
	var program []bpf.Instruction
	for _, op := range filter {
		program = append(program, bpf.RawInstruction{Op: op.Code, Jt: op.Jt, Jf: op.Jf, K: op.K}.Disassemble())
	}
	machine, err := bpf.NewVM(program)
	if err != nil {
		t.Fatal(err)
	}
	const allow, errno = unix.SECCOMP_RET_ALLOW, unix.SECCOMP_RET_ERRNO
	native, refused := filter[1].K, errno|uint32(unix.EPERM)
	for name, call := range map[string]struct{ arch, number, arg0, arg1, want uint32 }{
		"read":            {native, unix.SYS_READ, 0, 0, allow},
		"another machine": {unix.AUDIT_ARCH_I386, unix.SYS_READ, 0, 0, unix.SECCOMP_RET_KILL_PROCESS},
		"x32":             {native, 0x40000000 | unix.SYS_MOUNT, 0, 0, errno | uint32(unix.ENOSYS)},
		"mount":           {native, unix.SYS_MOUNT, 0, 0, refused},
		"a new label":     {native, unix.SYS_LSM_SET_SELF_ATTR, 0, 0, refused},
		"keyctl":          {native, unix.SYS_KEYCTL, 0, 0, refused},
		"a thread":        {native, unix.SYS_CLONE, unix.CLONE_VM | unix.CLONE_THREAD, 0, allow},
		"a namespace":     {native, unix.SYS_CLONE, unix.CLONE_NEWUSER | uint32(unix.SIGCHLD), 0, refused},
		"clone3":          {native, unix.SYS_CLONE3, 0, 0, errno | uint32(unix.ENOSYS)},
		"window size":     {native, unix.SYS_IOCTL, 1, unix.TIOCGWINSZ, allow},
		"faked typing":    {native, unix.SYS_IOCTL, 1, unix.TIOCSTI, refused},
		"console paste":   {native, unix.SYS_IOCTL, 1, unix.TIOCLINUX, refused},
		"unix socket":     {native, unix.SYS_SOCKET, unix.AF_UNIX, 0, allow},
		"inet6 socket":    {native, unix.SYS_SOCKET, unix.AF_INET6, 0, allow},
		"netlink socket":  {native, unix.SYS_SOCKET, unix.AF_NETLINK, 0, allow},
		"vsock":           {native, unix.SYS_SOCKET, unix.AF_VSOCK, 0, errno | uint32(unix.EAFNOSUPPORT)},
	} {
		data := make([]byte, 64)
		for offset, value := range map[Field]uint32{Arch: call.arch, Number: call.number, Arg(0): call.arg0, Arg(1): call.arg1} {
			binary.BigEndian.PutUint32(data[offset:], value) // the BPF virtual machine loads words in network byte order
		}
		if got, err := machine.Run(data); err != nil || uint32(got) != call.want {
			t.Errorf("%s: got %#x, %v; want %#x", name, got, err, call.want)
		}
	}
}
