package servetest

import (
	"bufio"
	"context"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

// Timeout is far longer than any step takes, so that tests pass on a busy machine.
const Timeout = 3 * time.Minute

// Eventually waits until cond holds, and fails the test after [Timeout].
func Eventually(t testing.TB, what string, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(Timeout); !cond(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

// Command prepares paddock to run in dir, which is also its home. Of the test's
// environment it gets only PATH, and it ends with the test's process.
func Command(t testing.TB, dir string, env []string, args ...string) *exec.Cmd {
	cmd := exec.Command(Program(t), args...)
	cmd.Dir = dir
	cmd.Env = append([]string{"PATH=" + os.Getenv("PATH"), "HOME=" + dir}, env...)
	// Use a separate process group, since the kernel may send SIGHUP to a group that
	// contains a stopped process.
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	return cmd
}

// Warnings returns the last lines of a server's log that are not at the level INFO.
func Warnings(logFile string) string {
	log, _ := os.ReadFile(logFile) // there is none if no server started
	var lines []string
	for line := range strings.Lines(string(log)) {
		if !strings.Contains(line, `"level":"INFO"`) {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(len(lines)-40, 0):], "")
}

// A Server is one process of paddock serve.
type Server struct {
	Process *os.Process
	// Exited is done once the process has exited, and Err then holds the result.
	Exited context.Context
	Err    error

	t   testing.TB
	key string
	url atomic.Value // a string, once it listens
}

// Spawn starts a [Command] for "serve" on a free port, without waiting for it. The server
// appends to logFile, and is killed when the test ends. Requests use key, unless they have [WithKey].
func Spawn(t testing.TB, cmd *exec.Cmd, logFile, key string) *Server {
	t.Helper()
	log, err := os.OpenFile(logFile, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	cmd.Args, cmd.Stderr = append(cmd.Args, "--addr", "127.0.0.1:0", "--log-format", "json"), log
	stdout, err := cmd.StdoutPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		t.Fatal(err)
	}

	exited, exit := context.WithCancel(context.Background())
	s := &Server{Process: cmd.Process, Exited: exited, t: t, key: key}
	go func() {
		defer exit()
		for lines := bufio.NewScanner(stdout); lines.Scan(); {
			if _, address, ok := strings.Cut(lines.Text(), " at http://"); ok {
				s.url.Store("http://" + address)
			}
		}
		s.Err = cmd.Wait()
	}()
	t.Cleanup(s.Kill)
	return s
}

// URL returns the server's address, or "" if it has not begun to listen.
func (s *Server) URL() string {
	url, _ := s.url.Load().(string)
	return url
}

// AwaitListening waits until the server listens.
func (s *Server) AwaitListening() {
	s.t.Helper()
	Eventually(s.t, "a server listens", func() bool { return s.URL() != "" || s.Exited.Err() != nil })
	if s.Exited.Err() != nil {
		s.t.Fatalf("a server did not start: %v", s.Err)
	}
}

// Signal sends a signal, unless the process has exited.
func (s *Server) Signal(signal syscall.Signal) { _ = s.Process.Signal(signal) }

// Kill ends the process at once, and waits for it.
func (s *Server) Kill() {
	s.Signal(syscall.SIGKILL)
	<-s.Exited.Done()
}

// Stop shuts the server down gracefully.
func (s *Server) Stop() {
	s.t.Helper()
	s.Signal(syscall.SIGTERM)
	Eventually(s.t, "a server has stopped", func() bool { return s.Exited.Err() != nil })
	if s.Err != nil {
		s.t.Fatal(s.Err)
	}
}
