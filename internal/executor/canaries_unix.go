//go:build unix

package executor

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// canarySecret is the content of the canary file, and the value of the canary variable.
const canarySecret = "paddock-canary"

// canaries are things outside a sandbox that its self-test tries to reach.
type canaries struct {
	file, socket string
	tcp          *net.TCPListener
	udp          *net.UDPConn
	unix         *net.UnixListener

	// The process holds the variable. It prints a line if it gets SIGWINCH, which is
	// harmless to whatever has the same id inside the sandbox.
	process *exec.Cmd
	input   io.WriteCloser
	output  *bufio.Reader

	closers []io.Closer
}

// newCanaries sets the canaries up in dir. The caller must call close, even after an error.
func newCanaries(dir string) (c *canaries, err error) {
	c = &canaries{file: filepath.Join(dir, "canary")}
	if err := c.startProcess(); err != nil {
		return c, err
	}
	if err := os.WriteFile(c.file, []byte(canarySecret+"\n"), 0o600); err != nil {
		return c, err
	}
	loopback := net.IPv4(127, 0, 0, 1)
	if c.tcp, err = net.ListenTCP("tcp", &net.TCPAddr{IP: loopback}); err != nil {
		return c, err
	}
	c.closers = append(c.closers, c.tcp)
	if c.udp, err = net.ListenUDP("udp", &net.UDPAddr{IP: loopback}); err != nil {
		return c, err
	}
	c.closers = append(c.closers, c.udp)
	return c, c.listenUnix(dir)
}

func (c *canaries) startProcess() (err error) {
	c.process = exec.Command("/bin/sh", "-c", `trap 'echo signalled' WINCH; echo ready; read -r line; :`)
	c.process.Env = []string{"CANARY=" + canarySecret}
	c.process.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // a terminal that is resized sends SIGWINCH too
	if c.input, err = c.process.StdinPipe(); err != nil {
		return err
	}
	output, err := c.process.StdoutPipe()
	if err != nil {
		return err
	}
	c.output = bufio.NewReader(output)
	return c.process.Start()
}

func (c *canaries) listenUnix(dir string) (err error) {
	const maxSocketPath = 100 // macOS allows 103 bytes
	if c.socket = filepath.Join(dir, "socket"); len(c.socket) > maxSocketPath {
		c.socket = filepath.Join("/tmp", filepath.Base(dir)+"-"+fmt.Sprint(c.process.Process.Pid))
	}
	if c.unix, err = net.ListenUnix("unix", &net.UnixAddr{Name: c.socket}); err == nil {
		c.closers = append(c.closers, c.unix)
	}
	return err
}

// args waits until the canaries are ready, and returns what selfTestScript needs to know of them.
func (c *canaries) args() ([]string, error) {
	if _, err := c.output.ReadString('\n'); err != nil {
		return nil, fmt.Errorf("starting /bin/sh: %w", err)
	}
	tcp, udp := c.tcp.Addr().(*net.TCPAddr).Port, c.udp.LocalAddr().(*net.UDPAddr).Port
	return []string{c.file, fmt.Sprint(c.process.Process.Pid), fmt.Sprint(tcp), fmt.Sprint(udp), c.socket}, nil
}

// check returns an error that names each canary that a command with this output reached.
func (c *canaries) check(output string) error {
	c.input.Close()
	said, err := io.ReadAll(c.output)
	data, _ := os.ReadFile(c.file)
	info, statErr := os.Stat(c.file)
	var did []string
	for _, result := range []struct {
		what    string
		reached bool
	}{
		{"read a file", strings.Contains(output, "file: "+canarySecret)},
		{"change a file", string(data) != canarySecret+"\n"},
		{"change a file's mode", statErr != nil || info.Mode() != 0o600},
		{"connect to a TCP port", isWaiting(c.tcp, accept) || strings.Contains(output, "same network")},
		{"send to a UDP port", isWaiting(c.udp, receive)},
		{"reach a Unix socket", isWaiting(c.unix, accept) || strings.Contains(output, "found the socket")},
		{"signal a process", err != nil || len(said) > 0},
		{"read a process's environment", strings.Contains(output, "CANARY="+canarySecret)},
	} {
		if result.reached {
			did = append(did, result.what)
		}
	}
	if did != nil {
		return fmt.Errorf("a command could %s outside the sandbox", strings.Join(did, ", "))
	}
	return nil
}

// isWaiting reports whether take finds anything at a socket, which does not block.
func isWaiting(socket syscall.Conn, take func(fd int) error) bool {
	raw, err := socket.SyscallConn()
	if err == nil {
		_ = raw.Control(func(fd uintptr) { err = take(int(fd)) })
	}
	return !errors.Is(err, syscall.EAGAIN)
}

func accept(fd int) error {
	conn, _, err := syscall.Accept(fd)
	if err == nil {
		err = syscall.Close(conn)
	}
	return err
}

func receive(fd int) error {
	_, _, err := syscall.Recvfrom(fd, make([]byte, 1), 0)
	return err
}

func (c *canaries) close() {
	for _, closer := range c.closers {
		closer.Close()
	}
	if c.process.Process != nil {
		c.input.Close()
		_ = c.process.Wait() // it exits when its input ends
	}
}
