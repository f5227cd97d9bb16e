// Package namespaces is the executor that confines commands with Linux
// namespaces and a seccomp filter.
//
// A sandbox's root is the mirror of the workspace's root. The other mirrors and
// the host's system directories are bound into it. Its first process, package
// boot, lasts as long as the sandbox and starts each command.
package namespaces
