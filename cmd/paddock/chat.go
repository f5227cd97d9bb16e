package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/chat"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

// chatOnThread is the command that reopens a chat. A thread id follows it.
const chatOnThread = "chat --thread"

func newChatCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "chat", Short: "Talk to the agent in this terminal", Args: exactArgs(0)}
	thread := cmd.Flags().String("thread", "", "open the thread `ID`, or create it (default: a new thread)")
	latest := cmd.Flags().BoolP("continue", "c", false, "open the latest thread")
	cmd.MarkFlagsMutuallyExclusive("thread", "continue")
	_ = cmd.RegisterFlagCompletionFunc("thread", a.completeThreads) // the flag exists
	a.addModelFlag(cmd)
	a.addModeFlag(cmd, "put the thread, and each new one, in this `MODE`: default, plan or accept-edits")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		if !term.IsTerminal(a.stdin) || !term.IsTerminal(a.stdout) || os.Getenv("TERM") == "dumb" {
			return usageErrorf("chat needs a terminal that can move its cursor, for both input and output: in a script or a pipe, use paddock run")
		}
		agent, err := a.openAgent(ctx)
		if err != nil {
			return err
		}
		if *latest {
			threads, err := agent.Threads(ctx, paddock.ThreadQuery{Limit: 1})
			if err != nil {
				return err
			}
			if len(threads) == 0 {
				return errors.New("there is no thread to continue: start one with paddock chat")
			}
			*thread = threads[0].ID
		}
		id, model, err := chat.Run(ctx, chat.Config{
			Agent: agent, Thread: *thread, User: osUser(), Mode: a.mode, OpenModels: a.file.Models,
			In: a.stdin, Out: a.stdout, DivertWarnings: a.divertWarnings,
		})
		a.modelFlag = cmp.Or(model, a.modelFlag) // the command below returns to the same model
		if _, lookupErr := agent.Thread(ctx, id); lookupErr == nil {
			fmt.Fprintln(a.stdout, term.StyleOf(a.stdout).Dim("The thread is kept. Return to it with:")+"\n  "+a.commandLine(chatOnThread, id))
		}
		return err
	}
	return cmd
}
