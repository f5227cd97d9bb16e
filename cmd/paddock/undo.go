package main

import (
	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func newUndoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "undo ID",
		Short: "Undo a thread's latest file changes",
		Long: `Undo the file changes of the last turn that made any, by tool or by command.
Repeat it to go further back. If a file has changed since, nothing is undone.`,
		Args:              takes(1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := a.openOffline(cmd.Context())
			if err != nil {
				return err
			}
			set, err := agent.Undo(cmd.Context(), args[0], osUser())
			return term.StyleOf(a.stdout).WriteUndo(a.stdout, set, err)
		},
	}
}
