package main

import (
	"bufio"
	"context"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"regexp"
	"strings"
	"testing"
)

func TestDemoLeavesAnotherServerAlone(t *testing.T) {
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	t.Setenv("PADDOCK_DATA", "")
	t.Setenv("PADDOCK_DATABASE", "not a database that opens")

	// demo runs the demo until it prints its first line, and returns that line.
	demo := func(addrChosen bool) (string, error) {
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		printed, stdout := io.Pipe()
		ended := make(chan error, 1)
		go func() {
			a := &app{stdout: stdout, stderr: io.Discard}
			err := a.demo(ctx, taken.Addr().String(), addrChosen)
			a.close()
			ended <- errors.Join(err, stdout.Close())
		}()
		line, _ := bufio.NewReader(printed).ReadString('\n')
		cancel()
		_, _ = io.Copy(io.Discard, printed)
		return line, <-ended
	}

	line, err := demo(false)
	found := regexp.MustCompile(`^Open http://(\S+) .* deletes (.+)\.\n`).FindStringSubmatch(line)
	if err != nil || found == nil || found[1] == taken.Addr().String() {
		t.Fatalf("with its usual port taken: %q, %v", line, err)
	}
	if _, err := os.Stat(found[2]); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the scratch folder is still there: %v", err)
	}
	if _, err := demo(true); err == nil || !strings.Contains(err.Error(), "--addr") {
		t.Errorf("with the chosen port taken: %v", err)
	}
}
