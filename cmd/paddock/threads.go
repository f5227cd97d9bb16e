package main

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"text/tabwriter"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/text/suggest"
	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/internal/tools/shell"
)

func newThreadsCommand(a *app) *cobra.Command {
	cmd := group("threads", "List, show, delete, prune, export and import threads",
		asList(a, &cobra.Command{Use: "list", Aliases: []string{"ls"}, Short: "List threads, the latest first", Args: exactArgs(0)}),
		newShowCommand(a), newDeleteCommand(a), newPruneCommand(a),
		newGrantsCommand(a), newRevokeCommand(a), newExportCommand(a), newImportCommand(a),
	)
	return asList(a, cmd)
}

// asList adds the flags and the action of "threads list" to cmd.
func asList(a *app, cmd *cobra.Command) *cobra.Command {
	var query paddock.ThreadQuery
	asJSON := cmd.Flags().Bool("json", false, "write JSON Lines")
	cmd.Flags().StringVar((*string)(&query.Status), "status", "", "only threads that are idle, busy, interrupted or error")
	cmd.Flags().StringVar(&query.Title, "search", "", "only threads whose title contains this `TEXT`")
	cmd.Flags().IntVar(&query.Limit, "limit", 0, "at most `N` threads")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := oneOf("--status", string(query.Status), "idle", "busy", "interrupted", "error"); err != nil {
			return err
		}
		if query.Limit < 0 {
			return usageErrorf("--limit cannot be negative")
		}
		agent, err := a.openOffline(cmd.Context())
		if err != nil {
			return err
		}
		threads, err := agent.Threads(cmd.Context(), query)
		if err != nil || *asJSON {
			return errors.Join(err, writeLines(a, threads))
		}
		if len(threads) == 0 {
			fmt.Fprintln(a.stderr, "No threads.")
			return nil
		}
		table := tabwriter.NewWriter(a.stdout, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "THREAD\tSTATUS\tUPDATED\tTITLE")
		for _, t := range threads {
			fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", term.Line(t.ID), term.Line(string(t.Status)), humanize.Time(t.Updated), term.Line(term.Clip(t.Title, 60)))
		}
		return table.Flush()
	}
	return cmd
}

func newDeleteCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use: "delete ID...", Aliases: []string{"rm"}, Short: "Delete threads and keep their audit records",
		Args: cobra.MinimumNArgs(1), ValidArgsFunction: a.completeThreads,
		RunE: func(cmd *cobra.Command, ids []string) error {
			agent, err := a.openOffline(cmd.Context())
			if err != nil {
				return err
			}
			a.printLoggedWarnings()
			var failures []error
			for _, id := range ids {
				if err := agent.DeleteThread(cmd.Context(), id); err != nil {
					failures = append(failures, err)
				} else {
					fmt.Fprintln(a.stdout, "Deleted", term.Line(id))
				}
			}
			return errors.Join(failures...)
		},
	}
}

type pruneFlags struct {
	olderThan       string
	pending, dryRun bool
}

func newPruneCommand(a *app) *cobra.Command {
	var flags pruneFlags
	cmd := &cobra.Command{
		Use: "prune", Short: "Delete old threads, and free the stored contents and the sandbox's mirrors that are not in use", Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error { return a.prune(cmd.Context(), flags) },
	}
	cmd.Flags().StringVar(&flags.olderThan, "older-than", "30d", "delete threads that have not changed for this `AGE`")
	cmd.Flags().BoolVar(&flags.pending, "pending", false, "also delete threads that are waiting for approval")
	cmd.Flags().BoolVar(&flags.dryRun, "dry-run", false, "list the threads without deleting them")
	return cmd
}

func (a *app) prune(ctx context.Context, flags pruneFlags) error {
	var age units.Duration
	if err := age.UnmarshalText([]byte(flags.olderThan)); err != nil {
		return usageErrorf("--older-than: %w", err)
	}
	db, err := a.openDB(ctx)
	if err != nil {
		return err
	}
	old, err := db.Threads(ctx, storage.ThreadQuery{UpdatedBefore: time.Now().Add(-time.Duration(age))})
	if err != nil {
		return err
	}
	a.printLoggedWarnings()
	deleted := 0
	openAgent := sync.OnceValues(func() (*paddock.Agent, error) { return a.openOffline(ctx) })
	for _, thread := range old {
		id := term.Line(thread.ID)
		if thread.Status == string(paddock.ThreadInterrupted) && !flags.pending {
			fmt.Fprintf(a.stdout, "Kept %s: it is waiting for approval (--pending deletes it)\n", id)
			continue
		}
		if flags.dryRun {
			fmt.Fprintln(a.stdout, "Would delete", id)
			continue
		}
		switch err := deleteOld(storage.WithCause(ctx, storage.Pruned), db, openAgent, thread); {
		case err == nil:
			deleted++
		case errors.Is(err, storage.ErrNotFound):
		case errors.Is(err, storage.ErrBusy) && !errors.Is(err, storage.ErrUnsettled):
			fmt.Fprintf(a.stdout, "Kept %s: it has a run in progress\n", id)
		case thread.Status == storage.StatusBusy:
			fmt.Fprintf(a.stdout, "Kept %s: %s\n", id, term.Line(err.Error()))
		default:
			return err
		}
	}
	if flags.dryRun {
		return a.pruneMirrors(true)
	}
	freed, err := db.Sweep(ctx)
	fmt.Fprintf(a.stdout, "Deleted %s and freed %s of contents. The audit log is kept.\n", term.Plural(deleted, "thread"), humanize.Bytes(uint64(freed)))
	return errors.Join(err, a.pruneMirrors(false))
}

// deleteOld deletes a thread. Only a busy one can have a change to settle first,
// which needs the configuration. A paused one uses it, if it can, to tell the webhooks.
func deleteOld(ctx context.Context, db storage.DB, openAgent func() (*paddock.Agent, error), thread storage.Thread) error {
	if thread.Status == string(paddock.ThreadInterrupted) {
		if agent, err := openAgent(); err == nil {
			return agent.DeleteThread(ctx, thread.ID)
		}
	}
	if thread.Status != storage.StatusBusy {
		return db.DeleteThread(ctx, thread.ID)
	}
	agent, err := openAgent()
	if err != nil {
		return err
	}
	return agent.DeleteThread(ctx, thread.ID)
}

func (a *app) pruneMirrors(dryRun bool) error {
	dir, err := a.dataDir()
	if err != nil {
		return err
	}
	pruned, err := shell.PruneMirrors(filepath.Join(dir, shell.CacheFolder), dryRun)
	verb := "Freed"
	if dryRun {
		verb = "Would free"
	}
	if pruned.Bytes > 0 {
		fmt.Fprintf(a.stdout, "%s %s of the sandbox's mirrors and scratch files.\n", verb, humanize.Bytes(uint64(pruned.Bytes)))
	}
	if pruned.InUse > 0 {
		fmt.Fprintf(a.stdout, "Kept %s in use.\n", term.Plural(pruned.InUse, "mirror"))
	}
	return err
}

// completeThreads offers thread ids to the shell.
func (a *app) completeThreads(cmd *cobra.Command, _ []string, _ string) (ids []cobra.Completion, _ cobra.ShellCompDirective) {
	db, err := a.openDB(cmd.Context())
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	threads, err := db.Threads(cmd.Context(), storage.ThreadQuery{Limit: 200})
	if err != nil {
		return nil, cobra.ShellCompDirectiveError
	}
	for _, thread := range threads {
		// A server's users choose thread ids, and completion scripts expand shell
		// syntax, so only ids that need no quoting are offered.
		if shellQuote(thread.ID) == thread.ID && term.Line(thread.ID) == thread.ID {
			ids = append(ids, thread.ID)
		}
	}
	return ids, cobra.ShellCompDirectiveNoFileComp
}

// oneOf returns a usage error unless a flag's value is empty or one of allowed.
func oneOf(flag, value string, allowed ...string) error {
	if value != "" && !slices.Contains(allowed, value) {
		return usageErrorf("%s cannot be %q: %s", flag, value, suggest.From(value, allowed))
	}
	return nil
}

func writeLines[T any](a *app, values []T) error {
	for _, value := range values {
		if err := term.WriteJSON(a.stdout, value); err != nil {
			return err
		}
	}
	return nil
}
