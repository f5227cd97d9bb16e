//go:build unix

package executor

import (
	"cmp"
	"io"
	"os"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

// Streams holds the host's ends of a command's pipes. A command never gets the
// caller's own files, which may be a terminal.
type Streams struct {
	input   *os.File
	outputs []*os.File
	copying sync.WaitGroup
}

// Open returns the command's standard input, output and error. The caller closes them, even after an error.
func (s *Streams) Open(c Command) (theirs [3]*os.File, err error) {
	if theirs[0], s.input, err = os.Pipe(); err != nil {
		return theirs, err
	}
	if c.Stdin == nil {
		s.input.Close()
	} else {
		go func() {
			_, _ = io.Copy(s.input, c.Stdin)
			s.input.Close()
		}()
	}
	if theirs[1], err = s.output(cmp.Or(c.Stdout, io.Discard)); err != nil || c.Stderr == nil {
		theirs[2] = theirs[1]
		return theirs, err
	}
	theirs[2], err = s.output(c.Stderr)
	return theirs, err
}

func (s *Streams) output(to io.Writer) (*os.File, error) {
	ours, theirs, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	s.outputs = append(s.outputs, ours)
	s.copying.Go(func() {
		defer ours.Close() // so that the command gets SIGPIPE if the writer fails
		if _, err := io.Copy(to, struct{ io.Reader }{ours}); os.IsTimeout(err) {
			drain(to, ours)
		}
	})
	return theirs, nil
}

// Finish copies what the command's processes wrote before they ended. It cannot
// wait for the pipes to close, since they may have been passed to a job.
func (s *Streams) Finish() {
	for _, file := range s.outputs {
		_ = file.SetReadDeadline(time.Now())
	}
	s.Close()
}

// Close ends the input, and waits until the outputs have ended.
func (s *Streams) Close() {
	s.input.Close()
	s.copying.Wait()
}

// maxPipeSize is the most that a command can make a pipe hold.
const maxPipeSize = 1 << 20

// drain copies what a pipe holds, without waiting for more. Whoever else has the
// pipe may go on writing, hence the limit.
func drain(to io.Writer, pipe *os.File) {
	raw, err := pipe.SyscallConn()
	if err != nil {
		return
	}
	_ = raw.Control(func(fd uintptr) {
		buffer := make([]byte, 16<<10)
		for left := maxPipeSize; left > 0; {
			n, _ := unix.Read(int(fd), buffer)
			if n <= 0 {
				return
			}
			_, _ = to.Write(buffer[:n])
			left -= n
		}
	})
}
