package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func newUndoCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "undo ID",
		Short: "Undo a thread's latest file changes",
		Long: `Undo the file changes of the last turn that made any, by tool or by command.
Repeat it to go further back. If a file has changed since, nothing is undone.`,
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeThreads,
	}
	turn := cmd.Flags().Int("turn", 0, "undo only the turn of prompt `N`, counting from 1; repeating this changes nothing")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if cmd.Flags().Changed("turn") && *turn < 1 {
			return usageErrorf("--turn cannot be %d: turns count from 1", *turn)
		}
		agent, err := a.openOffline(cmd.Context())
		if err != nil {
			return err
		}
		undone, err := agent.UndoTurn(cmd.Context(), args[0], osUser(), *turn)
		return term.StyleOf(a.stdout).WriteReversal(a.stdout, "Undone", undone, err)
	}
	return cmd
}

func newRedoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "redo ID",
		Short: "Take back a thread's latest undo",
		Long: `Bring back the file changes that the last undo removed.
Repeat it to take back earlier undos. If a file has changed since, nothing is redone.`,
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := a.openOffline(cmd.Context())
			if err != nil {
				return err
			}
			redone, err := agent.Redo(cmd.Context(), args[0], osUser())
			return term.StyleOf(a.stdout).WriteReversal(a.stdout, "Redone", redone, err)
		},
	}
}

func newAbandonCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "abandon ID",
		Short: "Give up a thread's change that was cut off and cannot be finished",
		Long: `Try once more to finish a change that was cut off, and otherwise give up the rest of it.
Your files stay as they are. The part of the change that is in place can then be undone.`,
		Args:              exactArgs(1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := a.openOffline(cmd.Context())
			if err != nil {
				return err
			}
			warnings, err := agent.Abandon(cmd.Context(), args[0], osUser())
			if err != nil {
				return err
			}
			if len(warnings) == 0 {
				warnings = []string{"The thread has no change that was cut off."}
			}
			for _, warning := range warnings {
				fmt.Fprintln(a.stdout, term.Line(warning))
			}
			return nil
		},
	}
}
