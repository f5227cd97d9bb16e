package launch

import (
	"net"
	"os"
	"os/exec"
	"time"

	"golang.org/x/sys/unix"
)

// A Process is a sandbox's first process. Its executor sets the functions before [Open].
type Process struct {
	// Stop makes the process end, and does not wait. The default is to hang up.
	Stop func()
	// Ended, if not nil, is called once the process has been collected.
	Ended func()
	// List returns the sandbox's other processes, and the proc file system that holds them.
	List func() (proc string, pids []int)

	cmd     *exec.Cmd
	input   *os.File // its standard input, which carries the requests
	errors  *os.File // its standard error
	control *net.UnixConn
}

// Start starts a first process, which then waits for its specification. The
// command's extra files follow the control socket. It gets only the environment
// that the command names.
func Start(cmd *exec.Cmd) (*Process, error) {
	p := &Process{}
	p.Stop = p.hangUp
	if err := p.start(cmd); err != nil {
		p.release()
		return nil, err
	}
	return p, nil
}

func (p *Process) start(cmd *exec.Cmd) error {
	pair, err := unix.Socketpair(unix.AF_UNIX, unix.SOCK_SEQPACKET|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	ours, theirs := os.NewFile(uintptr(pair[0]), "control"), os.NewFile(uintptr(pair[1]), "control")
	defer ours.Close()
	defer theirs.Close()
	conn, err := net.FileConn(ours)
	if err != nil {
		return err
	}
	p.control = conn.(*net.UnixConn)
	var stdin, stderr *os.File
	if stdin, p.input, err = os.Pipe(); err != nil {
		return err
	}
	defer stdin.Close()
	if p.errors, stderr, err = os.Pipe(); err != nil {
		return err
	}
	defer stderr.Close()

	// One goroutine must be able to run while another waits in a fork.
	cmd.Env = append([]string{"GOMAXPROCS=2"}, cmd.Env...)
	cmd.Dir = "/"
	cmd.Stdin, cmd.Stdout, cmd.Stderr = stdin, stderr, stderr
	cmd.ExtraFiles = append([]*os.File{theirs}, cmd.ExtraFiles...)
	if err := cmd.Start(); err != nil {
		return err
	}
	p.cmd = cmd
	return nil
}

// hangUp asks the process to end its commands and exit, and kills it if it does not.
func (p *Process) hangUp() {
	if p.input.Close() == nil {
		process := p.cmd.Process
		time.AfterFunc(killTimeout, func() { _ = process.Kill() })
	}
}

// end returns once no process of the sandbox is running.
func (p *Process) end() {
	if p.cmd == nil || p.cmd.ProcessState != nil {
		return
	}
	p.Stop()
	_ = p.cmd.Wait()
	if p.Ended != nil {
		p.Ended()
	}
}

func (p *Process) release() {
	p.end()
	p.input.Close()
	p.errors.Close()
	if p.control != nil {
		p.control.Close()
	}
}
