// Package seccomp builds and installs system call filters. [Base] is the one that
// every sandbox on Linux has.
package seccomp
