//go:build unix

// Package socketprobe lets the running program try sockets for the sandbox's
// self-test, since a shell cannot connect to a Unix socket.
//
// Run as "PROGRAM paddock-socket-probe TCP-PORT UDP-PORT SOCKET", the program tries
// all three, prints [Tried] and exits. The caller checks whether anything arrived.
package socketprobe

import (
	"os"
	"strconv"
	"syscall"
)

const (
	// Arg is the first argument that turns the program into the probe.
	Arg = "paddock-socket-probe"
	// Tried is the line that the probe prints when it has finished.
	Tried = "tried the sockets"
)

// The probe runs from init, so that a program that imports the library needs no code for it.
func init() {
	if len(os.Args) != 5 || os.Args[1] != Arg {
		return
	}
	try(syscall.AF_INET, syscall.SOCK_STREAM, loopback(os.Args[2]))
	try(syscall.AF_INET, syscall.SOCK_DGRAM, loopback(os.Args[3]))
	try(syscall.AF_UNIX, syscall.SOCK_STREAM, &syscall.SockaddrUnix{Name: os.Args[4]})
	_, _ = os.Stdout.WriteString(Tried + "\n")
	syscall.Exit(0)
}

func loopback(port string) syscall.Sockaddr {
	number, _ := strconv.Atoi(port)
	return &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}, Port: number}
}

func try(family, kind int, to syscall.Sockaddr) {
	fd, err := syscall.Socket(family, kind, 0)
	if err != nil {
		return
	}
	if kind == syscall.SOCK_DGRAM {
		_ = syscall.Sendto(fd, []byte{0}, 0, to)
	} else {
		_ = syscall.Connect(fd, to)
	}
}
