package main

import (
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func newUndoCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:   "undo ID",
		Short: "Take back the files of a thread's last turn that wrote any",
		Long: `Take back the files of a thread's last turn that wrote any, by tool or by command.
Repeat it to go further back. If a file has changed since, nothing is undone.`,
		Args:              takes(1),
		ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := a.openOffline(cmd.Context())
			if err != nil {
				return err
			}
			set, err := agent.Undo(cmd.Context(), args[0], osUser())
			if _, ok := errors.AsType[*paddock.ConflictError](err); ok {
				return fmt.Errorf("nothing was undone: %w", err)
			} else if err != nil {
				return err
			}
			fmt.Fprintf(a.stdout, "Undone: %s.\n", term.Counts(set))
			for _, change := range set.Preview {
				fmt.Fprintln(a.stdout, " ", term.StyleOf(a.stdout).Change(change))
			}
			if more := set.Len() - len(set.Preview); more > 0 {
				fmt.Fprintf(a.stdout, "  and %d more\n", more)
			}
			return nil
		},
	}
}
