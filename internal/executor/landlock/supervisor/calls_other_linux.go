//go:build !amd64 && !arm64 && !riscv64

package supervisor

// These machines have no base filter, so no sandbox starts on them.

const firstUnused = 0

func semaphoreCalls() []uint32             { return nil }
func openCalls() map[uint32]int            { return nil }
func olderAttributeCalls() map[uint32]form { return map[uint32]form{} }
