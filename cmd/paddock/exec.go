package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"unicode/utf8"

	"github.com/muesli/cancelreader"
	"github.com/spf13/cobra"
	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/llm"
)

// exitCancelled is what shells report for a command that Ctrl-C ended.
const exitCancelled = 130

func newExecCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "exec -- CMD...",
		Short: "Run a command under the rules, with no model",
		Long: `Run a command in the sandbox, in a thread of its own. It needs no model and no key.

Standard input, output and error are passed through. The exit status is the
command's, or 1 if it succeeded but a write was not kept. On a terminal you are
asked to approve its writes; elsewhere exec exits 3 and says how to resume.`,
		Example: `  paddock exec -- go test ./...
  paddock exec -- sh -c 'sort names.txt > sorted.txt'`,
		RunE: func(cmd *cobra.Command, args []string) error {
			line, err := shellLine(args)
			if err != nil {
				return err
			}
			return a.exec(cmd.Context(), line)
		},
	}
	a.addModeFlag(cmd, "run it in this `MODE`: default, plan or accept-edits")
	cmd.Flags().SetInterspersed(false) // the flags after CMD are its own
	return cmd
}

// shellLine returns the line that makes any POSIX shell run exactly args.
func shellLine(args []string) (string, error) {
	if len(args) == 0 {
		return "", usageErrorf("there is no command: pass one, as in paddock exec -- make test")
	}
	words := make([]string, len(args))
	for i, arg := range args {
		if !utf8.ValidString(arg) {
			return "", usageErrorf("the argument %q is not UTF-8, so the audit log cannot record it: pass it on standard input", arg)
		}
		var err error
		if words[i], err = syntax.Quote(arg, syntax.LangPOSIX); err != nil {
			// Quote refuses control characters, such as a script's newlines, which POSIX cannot escape.
			words[i] = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
	}
	return strings.Join(words, " "), nil
}

// An execution is one use of "paddock exec".
type execution struct {
	*app
	streams  shell.Streams
	endInput func()
	denied   bool // the rules denied some of the command's writes
	applied  bool
}

func (a *app) exec(ctx context.Context, line string) error {
	e := &execution{app: a, streams: shell.Streams{Out: a.stdout, Err: a.stderr}}
	agent, err := e.open(ctx)
	if err != nil {
		return err
	}
	// Without this, a closed pipe would end Paddock instead of the command.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	if e.streams.In, e.endInput, err = interruptible(a.stdin); err != nil {
		return err
	}
	run, err := agent.Exec(shell.WithStreams(ctx, &e.streams), paddock.Request{Prompt: line, Mode: a.mode})
	if err != nil {
		return err
	}
	id := run.Thread()
	for {
		result, err := e.wait(ctx, run)
		switch {
		case result.Status == paddock.Cancelled && !e.applied:
			return statusError{errors.New("cancelled: none of the command's writes were kept"), exitCancelled}
		case result.Status == paddock.Cancelled:
		case err != nil:
			return err
		}
		if result.Interrupt == nil {
			return e.finish(context.WithoutCancel(ctx), id)
		}
		if run, err = a.newTurn(agent).review(ctx, id, result.Interrupt); err != nil {
			return err
		}
	}
}

// open returns an agent that runs commands, or says why this configuration cannot.
func (e *execution) open(ctx context.Context) (*paddock.Agent, error) {
	cfg, err := e.execConfig(ctx)
	switch {
	case err != nil:
		return nil, err
	case cfg.Sandbox == nil:
		return nil, usageErrorf("%s does not enable the sandbox: add \"sandbox: {enabled: true}\"", e.configFlag)
	case cfg.Sandbox.Unconfined:
		return nil, usageErrorf("%s sets sandbox.unconfined, so the rules would not bind the command: remove that setting", e.configFlag)
	case slices.Contains(cfg.DisableTools, tools.Execute):
		return nil, usageErrorf("%s turns commands off: remove execute from disable_tools", e.configFlag)
	}
	cfg.Middleware = []paddock.Middleware{{Tool: e.afterCommand}}
	agent, err := e.newAgent(cfg)
	if err == nil && !slices.Contains(agent.Info().Tools, tools.Execute) {
		return nil, errors.New(strings.Join(agent.Info().Warnings, "; "))
	}
	return agent, err
}

// interruptible returns a reader of in, and a function that stops its reading.
// A read that was left waiting on a terminal would take the answer to an approval.
func interruptible(in io.Reader) (_ io.Reader, stop func(), _ error) {
	if !term.IsTerminal(in) {
		return in, func() {}, nil
	}
	reader, err := cancelreader.NewReader(in)
	if err != nil {
		return nil, nil, fmt.Errorf("standard input: %w", err)
	}
	return reader, func() { reader.Cancel() }, nil
}

// afterCommand is middleware that prints the sandbox's notes and the denied writes once the command has ended.
func (e *execution) afterCommand(next paddock.ToolFunc) paddock.ToolFunc {
	return func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
		parts, err := next(ctx, call)
		e.endInput()
		for _, note := range e.streams.Notes {
			fmt.Fprintln(e.stderr, term.StyleOf(e.stderr).Dim("note: "+term.Line(note)))
		}
		if err != nil {
			return parts, err
		}
		staged, err := gate.ViewFrom(ctx).Finalize(context.WithoutCancel(ctx))
		for _, verdict := range staged.Dropped {
			e.warn("the write to " + verdict.Path + " was denied by this rule: " + verdict.Rule)
		}
		if more := staged.DroppedCount - len(staged.Dropped); more > 0 {
			e.warn(fmt.Sprintf("and %d more", more))
		}
		e.denied = staged.DroppedCount > 0
		return parts, err
	}
}

// wait waits for a run, and prints its warnings and which files it changed.
func (e *execution) wait(ctx context.Context, run *paddock.Run) (paddock.Result, error) {
	for event, err := range run.Events(context.WithoutCancel(ctx)) {
		if err == nil && event.Type == paddock.EventWarning {
			e.warn(event.Text)
		}
		// A long output is offloaded to a file of the thread's, which is no write of the command's.
		if err == nil && event.Type == paddock.EventChanges && event.CallID != "" {
			e.applied = true
			summary := "Files: " + term.Counts(*event.Changes) + ". Undo with: " + e.commandLine("undo", run.Thread())
			fmt.Fprintln(e.stderr, term.StyleOf(e.stderr).Dim(summary))
		}
	}
	return run.Wait()
}

// finish returns the error that gives exec its exit status.
func (e *execution) finish(ctx context.Context, id string) error {
	record, err := e.execRecord(ctx, id)
	if err != nil {
		return err
	}
	status := exitFailed
	if record.ExitCode != nil && *record.ExitCode != 0 {
		status = *record.ExitCode
	}
	switch err := execFailure(record); {
	case err != nil:
		return statusError{err, status}
	case e.denied || record.ExitCode == nil || *record.ExitCode != 0:
		return statusError{errReported, status}
	}
	return nil
}

// execFailure says why a command did not run to its end or lost all its writes, or returns nil.
func execFailure(record audit.Record) error {
	switch {
	case record.Decision == string(paddock.Reject):
		return errors.New("the command's writes were rejected, so none was kept")
	case record.Outcome != "ok":
		return errors.New(record.Detail)
	}
	return nil
}
