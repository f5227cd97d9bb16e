//go:build arm64 || riscv64

package supervisor

import "golang.org/x/sys/unix"

// firstUnused begins the numbers below firstShared that have no call yet.
const firstUnused = unix.SYS_KEXEC_FILE_LOAD + 1

func semaphoreCalls() []uint32             { return []uint32{unix.SYS_SEMOP, unix.SYS_SEMTIMEDOP} }
func openCalls() map[uint32]int            { return map[uint32]int{unix.SYS_OPENAT: 2} }
func olderAttributeCalls() map[uint32]form { return map[uint32]form{} }
