package main

import (
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

func newShowCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "show ID", Short: "Show a thread's conversation, files and pending approval",
		Args: exactArgs(1), ValidArgsFunction: a.completeThreads,
	}
	asJSON := cmd.Flags().Bool("json", false, "write the thread's state as JSON")
	diff := cmd.Flags().Bool("diff", false, "show only the diff of everything the thread wrote")
	cmd.MarkFlagsMutuallyExclusive("json", "diff")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		ctx := cmd.Context()
		agent, err := a.openOffline(ctx)
		if err != nil {
			return err
		}
		thread, err := a.threadToShow(ctx, agent, args[0])
		if err != nil {
			return err
		}
		if *asJSON {
			return term.WriteJSON(a.stdout, thread)
		}
		files, err := agent.Workspace(ctx, thread.ID, "")
		if err != nil {
			return err
		}
		defer files.Close()
		files.ShowTo(osUser(), policy.Groups{})
		if *diff {
			for line := range term.Diffs(ctx, files, "", term.StyleOf(a.stdout)) {
				fmt.Fprintln(a.stdout, line)
			}
			return nil
		}
		showThread(a.stdout, thread)
		set, err := files.ChangeSet(ctx, "")
		if err != nil {
			a.warn("the thread's git operations cannot be shown: " + err.Error())
		}
		if git := term.StyleOf(a.stdout).Git(set.Git); git != nil {
			fmt.Fprintf(a.stdout, "\n%s\n", strings.Join(git, "\n"))
		}
		if thread.Interrupt != nil {
			showCards(ctx, a.stdout, thread.Interrupt, files, 0)
			fmt.Fprintln(a.stdout, "\nAnswer with:", a.commandLine("resume", thread.ID, "--interrupt", shellQuote(thread.Interrupt.ID)))
		}
		return nil
	}
	return cmd
}

func showThread(w io.Writer, thread *paddock.Thread) {
	style := term.StyleOf(w)
	spent := term.Plural(thread.Usage.Total(), "token")
	if thread.Usage.Total() > 0 {
		spent += ", cost " + thread.Cost.String()
	}
	if thread.Mode == paddock.ModePlan || thread.Mode == paddock.ModeAcceptEdits {
		spent += ", in " + string(thread.Mode) + " mode"
	}
	fmt.Fprintf(w, "%s  %s, updated %s, %s\n", style.Bold("Thread "+term.Line(thread.ID)), term.Line(string(thread.Status)),
		thread.Updated.Local().Format(time.DateTime), spent)
	section := func(title string, lines ...string) {
		if len(lines) > 0 {
			fmt.Fprintf(w, "\n%s\n  %s\n", style.Bold(title), strings.ReplaceAll(strings.Join(lines, "\n"), "\n", "\n  "))
		}
	}
	calls := map[string]llm.ToolCall{}
	for _, message := range thread.Messages {
		for _, call := range message.Calls {
			calls[call.ID] = call
		}
		switch text := strings.TrimSpace(term.Prose(message.Text())); {
		case message.Role == llm.Tool:
			verdict := thread.Verdicts[message.CallID]
			fmt.Fprintln(w, style.Result(calls[message.CallID], message, &verdict))
		case paddock.IsNote(message):
			section("Paddock", text)
		case message.Role == llm.User:
			section("User", text)
		case text != "":
			section("Agent", text)
		}
	}
	for _, message := range thread.Inbox {
		section("User, not yet seen by the agent", strings.TrimSpace(term.Prose(message.Text())))
	}
	section("Plan", style.Todos(thread.Todos)...)
	var paths []string
	for _, path := range slices.Sorted(maps.Keys(thread.Files)) {
		paths = append(paths, term.Line(path))
	}
	section("Files", paths...)
	if thread.Error != "" {
		section("Error", term.Escape(thread.Error))
	}
}

func newGrantsCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "grants ID", Short: "List what was approved for the rest of a thread",
		Args: exactArgs(1), ValidArgsFunction: a.completeThreads,
	}
	asJSON := cmd.Flags().Bool("json", false, "write JSON Lines")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		agent, err := a.openOffline(cmd.Context())
		if err != nil {
			return err
		}
		thread, err := agent.Thread(cmd.Context(), args[0])
		switch {
		case err != nil:
			return err
		case *asJSON:
			return writeLines(a, thread.Grants)
		case len(thread.Grants) == 0:
			fmt.Fprintln(a.stderr, "No grants.")
			return nil
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "GRANT\tBY\tALLOWS")
		for _, grant := range thread.Grants {
			fmt.Fprintf(table, "%s\t%s\t%s\n", term.Line(grant.ID), term.Line(grant.User), term.Line(grant.Scope))
		}
		return table.Flush()
	}
	return cmd
}

func newRevokeCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "revoke ID GRANT", Short: "Revoke a grant, so that its calls need approval again",
		Args: exactArgs(2), ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, args []string) error {
			agent, err := a.openOffline(cmd.Context())
			if err != nil {
				return err
			}
			if err := agent.Revoke(cmd.Context(), args[0], args[1], osUser()); err != nil {
				return err
			}
			fmt.Fprintln(a.stdout, "Revoked", term.Line(args[1]))
			return nil
		},
	}
}
