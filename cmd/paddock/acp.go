package main

import (
	"fmt"
	"log/slog"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/acp"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func newACPCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "acp", Short: "Serve an editor over the Agent Client Protocol", Args: exactArgs(0),
		Long: "Serve an editor over the Agent Client Protocol, on standard input and output.\nThe editor starts this command, in the project's folder or with --config.",
		RunE: func(cmd *cobra.Command, _ []string) error {
			// An editor starts this in any folder that is opened, and would show no warning.
			if file, err := a.loadConfig(); err != nil {
				return err
			} else if !file.Trusted() {
				return usageErrorf("%s", a.untrusted(file))
			}
			agent, err := a.openAgent(cmd.Context())
			if err != nil {
				return err
			}
			if term.IsTerminal(a.stdin) {
				fmt.Fprintln(a.stderr, "Waiting for an editor's messages. To talk to the agent here, use paddock chat.")
			}
			slog.SetLogLoggerLevel(slog.LevelWarn) // the ACP library logs a normal disconnect at Info
			return acp.Serve(cmd.Context(), agent, a.stdin, a.stdout, acp.Options{User: osUser(), Version: buildVersion(), Mode: a.mode})
		},
	}
	a.addModelFlag(cmd)
	a.addModeFlag(cmd, "begin new sessions in this `MODE`: default, plan or accept-edits")
	return cmd
}
