// Paddock runs an AI agent under rules that say which files it may read and write.
// Run "paddock help" for its commands, or see docs/reference/cli.md.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/storage"
)

// The exit statuses.
const (
	exitFailed = 1
	exitUsage  = 2 // bad usage or configuration
	exitPaused = 3
)

// version may be set by the linker. Otherwise the version comes from the build information.
var version string

func main() {
	// The first signal cancels the command, which then shuts down cleanly. A second signal kills it.
	signals := []os.Signal{os.Interrupt, syscall.SIGTERM}
	if !signal.Ignored(syscall.SIGHUP) { // as it is under nohup
		signals = append(signals, syscall.SIGHUP)
		// Closing a terminal can send SIGHUP twice, so that one never kills.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
	}
	ctx, stop := signal.NotifyContext(context.Background(), signals...)
	context.AfterFunc(ctx, stop)
	os.Exit(execute(ctx, os.Args[1:]))
}

func commands(a *app) []*cobra.Command {
	return []*cobra.Command{
		newDemoCommand(a),
		newInitCommand(a),
		newChatCommand(a),
		newRunCommand(a),
		newExecCommand(a),
		newResumeCommand(a),
		newACPCommand(a),
		newThreadsCommand(a),
		newDiffCommand(a),
		newUndoCommand(a),
		newRedoCommand(a),
		newAbandonCommand(a),
		newMemoryCommand(a),
		newServeCommand(a),
		newPolicyCommand(a),
		newTrustCommand(a),
		newMCPCommand(a),
		newAuditCommand(a),
		newDoctorCommand(a),
	}
}

// execute runs a command line and returns its exit status.
func execute(ctx context.Context, args []string) int {
	a := &app{stdin: os.Stdin, stdout: os.Stdout, stderr: os.Stderr}
	root := group("paddock", "Run an AI agent under rules that say which files it may read and write", commands(a)...)
	root.Long = root.Short + ".\n\nStart with \"paddock init\". Exit status: 0 finished, 1 failed, 2 bad usage or configuration, 3 paused for approval."
	addVersionFlag(root)
	root.SilenceErrors, root.SilenceUsage = true, true
	a.addFlags(root)
	root.SetArgs(args)
	// An error before a command begins is a mistake in the command line.
	began := false
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := errors.Join(cmd.ValidateRequiredFlags(), cmd.ValidateFlagGroups())
		began = err == nil
		if cmd.Name() != "serve" { // a server needs the CPU time more than the memory
			limitHeapGrowth()
		}
		return err
	}

	cmd, err := root.ExecuteContextC(storage.WithActor(ctx, osUser()))
	if err != nil && !began {
		err = usageErrorf("%w\nSee: %s --help", err, cmd.CommandPath())
		a.end.refuse(cmd, args)
	}
	a.close()
	if err != nil && !errors.Is(err, errReported) {
		fmt.Fprintln(a.stderr, term.StyleOf(a.stderr).Red("paddock:"), term.Escape(err.Error()))
	}
	if endErr := a.end.write(a.stdout, err); err == nil {
		err = endErr
	}
	return statusOf(err)
}

// group returns a command that only holds subcommands.
func group(use, short string, members ...*cobra.Command) *cobra.Command {
	cmd := &cobra.Command{
		Use: use, Short: short, SuggestionsMinimumDistance: 2,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				return nil
			}
			hint := ""
			if near := cmd.SuggestionsFor(args[0]); len(near) > 0 {
				hint = ": did you mean " + strings.Join(near, " or ") + "?"
			}
			return fmt.Errorf("unknown command %q%s", args[0], hint)
		},
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(members...)
	return cmd
}

// exactArgs checks that a command has exactly the arguments that its usage names.
func exactArgs(count int) cobra.PositionalArgs {
	return func(cmd *cobra.Command, args []string) error {
		if len(args) != count {
			return fmt.Errorf("got %s; the usage is: %s", term.Plural(len(args), "argument"), cmd.UseLine())
		}
		return nil
	}
}

// A statusError is an error with an exit status of its own.
type statusError struct {
	error
	status int
}

func (e statusError) Unwrap() error { return e.error }

var (
	// errReported is returned by a command that has already printed why it failed.
	errReported = errors.New("see above")
	errPaused   = statusError{errReported, exitPaused}
)

func usageErrorf(format string, args ...any) error {
	return statusError{fmt.Errorf(format, args...), exitUsage}
}

func statusOf(err error) int {
	if own, ok := errors.AsType[statusError](err); ok {
		return own.status
	}
	if _, ok := errors.AsType[*config.Error](err); ok || errors.Is(err, paddock.ErrInvalid) {
		return exitUsage
	}
	if err != nil {
		return exitFailed
	}
	return 0
}

// addVersionFlag gives root a --version flag. Cobra's own flag can change its
// wording only through text/template, which stops the linker from removing
// unused methods.
func addVersionFlag(root *cobra.Command) {
	show := root.Flags().BoolP("version", "v", false, "print the version")
	root.RunE = func(cmd *cobra.Command, _ []string) error {
		if !*show {
			return cmd.Help()
		}
		_, err := fmt.Fprintln(cmd.OutOrStdout(), "paddock", buildVersion())
		return err
	}
}

func buildVersion() string {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" && info.Main.Version != "" {
		return info.Main.Version
	}
	return version
}
