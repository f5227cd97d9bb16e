//go:build linux

package docs

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"syscall"
	"time"

	"github.com/creack/pty"
)

// awaitTimeout is long enough for a build on a loaded machine.
const awaitTimeout = 10 * time.Minute

// await reads until a pattern has appeared, and returns its first group.
func await(output *os.File, pattern string) (string, error) {
	defer time.AfterFunc(awaitTimeout, func() { output.Close() }).Stop()
	wanted, chunk := regexp.MustCompile(pattern), make([]byte, 4096)
	for seen := ""; ; {
		n, err := output.Read(chunk)
		seen += string(chunk[:n])
		if match := wanted.FindStringSubmatch(seen); match != nil {
			return match[1], nil
		}
		if err != nil {
			return "", fmt.Errorf("no %s in %q: %w", pattern, seen, err)
		}
	}
}

// serve starts a server, uses it at the address that it prints, and presses Ctrl-C.
func serve(cmd *exec.Cmd, use func(url string) error) error {
	output, input, err := os.Pipe()
	if err != nil {
		return err
	}
	defer output.Close()
	cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = input, input, &syscall.SysProcAttr{Setpgid: true}
	if err := errors.Join(cmd.Start(), input.Close()); err != nil {
		return err
	}
	address, err := await(output, `(127\.0\.0\.1:[1-9]\d*)\D`)
	if err == nil {
		err = use("http://" + address)
	}
	err = errors.Join(err, syscall.Kill(-cmd.Process.Pid, syscall.SIGINT))
	_, _ = io.Copy(io.Discard, output)
	_ = cmd.Wait() // `go run` reports any interrupt as a failure
	return err
}

func getWebUI(url string) error {
	response, err := http.Get(url)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	return nil
}

// chat sends one message in a terminal, and exits the chat.
func chat(cmd *exec.Cmd) error {
	cmd.Stdin, cmd.Stdout, cmd.Stderr = nil, nil, nil
	terminal, err := pty.StartWithSize(cmd, &pty.Winsize{Rows: 40, Cols: 100})
	if err != nil {
		return err
	}
	defer terminal.Close()
	for _, turn := range [][2]string{{`(Enter sends)`, "Hello\r"}, {`(Nothing to add)`, "/exit\r"}} {
		if _, err := await(terminal, turn[0]); err != nil {
			return errors.Join(err, cmd.Process.Kill(), cmd.Wait())
		}
		if _, err := terminal.WriteString(turn[1]); err != nil {
			return err
		}
	}
	_, _ = io.Copy(io.Discard, terminal) // ends with an error when the chat does
	return cmd.Wait()
}
