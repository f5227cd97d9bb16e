package main

import (
	"context"
	"errors"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/text/textfile"
)

// maxPrompt is far larger than any model's context window.
const maxPrompt = 32 << 20

func newRunCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "run [PROMPT]",
		Short: "Run one turn",
		Long: `Run one turn. Standard input is read if there is no PROMPT, and replaces any "-" argument.
"/NAME ARGUMENTS" runs a custom command or a skill. @path attaches a file or a
folder, unless part of the prompt comes from standard input.

The answer goes to standard output and progress to standard error. On a terminal
you are asked for approvals; elsewhere the run pauses, exits 3 and says how to resume.`,
		Example: `  paddock run "Add a test for the parser"
  git diff | paddock run --thread review "Review this:" -`,
		ValidArgsFunction: cobra.NoFileCompletions,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			// Piped text may be anyone's, so it attaches no files.
			typed := len(args) > 0 && !slices.Contains(args, "-")
			prompt, err := a.readPrompt(ctx, args)
			if err != nil {
				return err
			}
			agent, err := a.openAgent(ctx)
			if err != nil {
				return err
			}
			run, err := agent.Start(ctx, paddock.Request{Thread: a.end.thread, Mode: a.mode, Prompt: prompt, Mentions: typed})
			if err != nil {
				return err
			}
			return a.newTurn(agent).follow(ctx, run)
		},
	}
	cmd.Flags().StringVar(&a.end.thread, "thread", "", "continue the thread `ID`, or create it (default: a new thread)")
	_ = cmd.RegisterFlagCompletionFunc("thread", a.completeThreads) // the flag exists
	a.end.addFlag(cmd)
	a.addModelFlag(cmd)
	a.addModeFlag(cmd, threadModeUsage)
	return cmd
}

func (a *app) readPrompt(ctx context.Context, args []string) (string, error) {
	if len(args) == 0 && !term.IsTerminal(a.stdin) {
		args = []string{"-"}
	}
	separator := " "
	for i, word := range args {
		if word != "-" {
			continue
		}
		input, err := readText(ctx, a.stdin, maxPrompt)
		if err != nil {
			return "", usageErrorf("standard input: %w", err)
		}
		args[i], separator = strings.TrimRight(input, "\n"), "\n\n"
	}
	prompt := strings.Join(args, separator)
	if strings.TrimSpace(prompt) == "" {
		return "", usageErrorf(`there is no prompt: pass one, as in paddock run "Explain this project", or pipe it in`)
	}
	return prompt, nil
}

// readText reads and decodes at most limit bytes of text. It returns when ctx is
// cancelled, even if r is a pipe that is never closed.
func readText(ctx context.Context, r io.Reader, limit int64) (string, error) {
	var text string
	done := make(chan error, 1)
	go func() {
		var err error
		text, err = textfile.Read(r, limit)
		done <- err
	}()
	select {
	case <-ctx.Done():
		return "", context.Cause(ctx)
	case err := <-done:
		if errors.Is(err, textfile.ErrTooLarge) {
			err = statusError{err, exitUsage}
		}
		return text, err
	}
}
