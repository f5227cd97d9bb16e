package mcp

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"sync"
	"syscall"
	"time"

	sdk "github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/tidwall/gjson"
)

// startProcess starts a server and returns a transport to it. The SDK's own
// transport closes the connection at the first line that is not a protocol
// message, and many servers print a banner or logs there. This transport writes
// such lines to stray.
func startProcess(cmd *exec.Cmd, stray io.Writer) (sdk.Transport, *process, error) {
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, nil, err
	}
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, nil, err
	}
	p := &process{WriteCloser: input, cmd: cmd}
	lines := bufio.NewScanner(output)
	lines.Buffer(nil, sdk.DefaultMaxLineLength)
	return &sdk.IOTransport{Reader: io.NopCloser(&messageReader{lines: lines, stray: stray}), Writer: p}, p, nil
}

// A process is a server's standard input. Closing it stops the server.
type process struct {
	io.WriteCloser
	cmd  *exec.Cmd
	once sync.Once
}

func (p *process) Close() error {
	p.once.Do(func() {
		_ = p.WriteCloser.Close() // the signals follow either way
		terminate := time.AfterFunc(exitWait, func() { _ = p.cmd.Process.Signal(syscall.SIGTERM) })
		defer terminate.Stop()
		kill := time.AfterFunc(2*exitWait, func() { killProcessGroup(p.cmd) })
		defer kill.Stop()
		_ = p.cmd.Wait() // the exit status is of no use to the caller
		killProcessGroup(p.cmd)
	})
	return nil
}

// A messageReader passes on the lines of a server's output that are protocol messages.
type messageReader struct {
	lines  *bufio.Scanner
	stray  io.Writer
	unread bytes.Buffer
}

func (m *messageReader) Read(p []byte) (int, error) {
	for m.unread.Len() == 0 {
		if !m.lines.Scan() {
			return 0, m.end()
		}
		line, to := bytes.Trim(m.lines.Bytes(), " \t\r\uFEFF"), m.stray
		if gjson.GetBytes(line, "jsonrpc").Exists() && json.Valid(line) {
			to = &m.unread
		}
		_, _ = fmt.Fprintf(to, "%s\n", line) // both are in memory
	}
	return m.unread.Read(p)
}

func (m *messageReader) end() error {
	if errors.Is(m.lines.Err(), bufio.ErrTooLong) {
		return fmt.Errorf("it sent a message of over %d MiB: ask for less at a time", sdk.DefaultMaxLineLength>>20)
	}
	return cmp.Or(m.lines.Err(), io.EOF)
}
