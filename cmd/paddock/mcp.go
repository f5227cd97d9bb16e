package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func newMCPCommand(a *app) *cobra.Command {
	login := &cobra.Command{
		Use: "login NAME", Short: "Sign in to an MCP server with OAuth", Args: exactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			if !file.Trusted() { // the file says where the user would be sent
				return usageErrorf("%s", a.untrusted(file))
			}
			err = file.MCPLogin(cmd.Context(), args[0], func(address string) {
				fmt.Fprintf(a.stdout, "To sign in, open this address in a browser on this machine:\n\n%s\n\n", term.Line(address))
			})
			if err == nil {
				fmt.Fprintf(a.stdout, "Signed in to %s.\n", term.Line(args[0]))
			}
			return err
		},
	}
	logout := &cobra.Command{
		Use: "logout NAME", Short: "Delete an MCP server's stored tokens", Args: exactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			file, err := a.loadConfig()
			if err != nil {
				return err
			}
			switch deleted, err := file.MCPLogout(args[0]); {
			case err != nil:
				return err
			case deleted:
				fmt.Fprintf(a.stdout, "Signed out of %s.\n", term.Line(args[0]))
			default:
				fmt.Fprintf(a.stdout, "You were not signed in to %s.\n", term.Line(args[0]))
			}
			return nil
		},
	}
	return group("mcp", "Sign in to MCP servers, and out", login, logout)
}
