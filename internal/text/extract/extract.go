// Package extract turns PDF files and web pages into text for a model.
//
// A small document can make a parser loop, overflow its stack or allocate without
// limit, and Go cannot stop a goroutine. Each is therefore parsed by a new process
// of this program, which is ended when it passes a limit.
package extract

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"runtime"
	"runtime/debug"
	"strings"
	"time"
)

const (
	// MaxPDF is the size in bytes of the largest PDF that callers should pass.
	MaxPDF = 64 << 20

	maxText   = 16 << 20
	maxMemory = 768 << 20
	maxStack  = 64 << 20
	timeout   = 30 * time.Second

	// childName is the name under which this program parses a document.
	childName = "paddock-extract"
	// exitRefused means that the child has written a message for the user in place of the text.
	exitRefused = 3
)

// slots bounds the memory of all children together.
var slots = make(chan struct{}, 2)

// PDF returns the text of a PDF file, with a line such as "[Page 1 of 2]" before each page.
func PDF(ctx context.Context, data []byte) (string, error) { return inChild(ctx, data, "pdf") }

// IsPDF reports whether a file that begins with head is a PDF.
func IsPDF(head []byte) bool { return bytes.HasPrefix(head, []byte("%PDF-")) }

// Markdown converts a page of HTML in UTF-8. Its links are resolved against address.
func Markdown(ctx context.Context, page []byte, address string) (string, error) {
	return inChild(ctx, page, "html", address)
}

func inChild(ctx context.Context, input []byte, args ...string) (string, error) {
	select {
	case slots <- struct{}{}:
		defer func() { <-slots }()
	case <-ctx.Done():
		return "", context.Cause(ctx)
	}
	self, err := "/proc/self/exe", error(nil) // it works even after an upgrade has replaced the file
	if runtime.GOOS != "linux" {
		if self, err = os.Executable(); err != nil {
			return "", err
		}
	}
	ctx, cancel := context.WithTimeoutCause(ctx, timeout, fmt.Errorf("it could not be read within %v", timeout))
	defer cancel()
	cmd := exec.CommandContext(ctx, self, args...)
	// Without the last setting, a test's child would wait for a second as it exits.
	cmd.Args[0], cmd.Stdin, cmd.Env = childName, bytes.NewReader(input), []string{"GORACE=atexit_sleep_ms=0"}
	output, err := cmd.Output()
	switch exit, exited := errors.AsType[*exec.ExitError](err); {
	case err == nil:
		return string(output), nil
	case ctx.Err() != nil:
		return "", context.Cause(ctx)
	case !exited:
		return "", fmt.Errorf("starting a process to read it: %w", err)
	case exit.ExitCode() == exitRefused:
		return "", errors.New(string(output))
	}
	return "", errComplex
}

func init() {
	if len(os.Args) < 2 || os.Args[0] != childName {
		return
	}
	debug.SetMaxStack(maxStack)
	debug.SetMemoryLimit(maxMemory * 3 / 4)
	go enforceLimits()
	text, err := parse(os.Args[1:])
	if err != nil {
		refuse(err)
	}
	if _, err := io.WriteString(os.Stdout, strings.ToValidUTF8(text, "\uFFFD")); err != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

func parse(args []string) (text string, err error) {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		return "", err
	}
	if args[0] == "pdf" {
		text, err = pdfText(input)
	} else {
		text, err = markdown(input, args[len(args)-1])
	}
	if len(text) > maxText {
		return "", fmt.Errorf("it has over %d MiB of text", maxText>>20)
	}
	return text, err
}

func refuse(why error) {
	fmt.Print(why)
	os.Exit(exitRefused)
}

// enforceLimits ends the child when it takes too much memory, or outlives a parent that was killed.
func enforceLimits() {
	var stats runtime.MemStats
	for start := time.Now(); time.Since(start) < 2*timeout; time.Sleep(20 * time.Millisecond) {
		if runtime.ReadMemStats(&stats); stats.Sys-stats.HeapReleased > maxMemory {
			refuse(fmt.Errorf("it is damaged, or too complex to read in %d MiB of memory", maxMemory>>20))
		}
	}
	os.Exit(1)
}
