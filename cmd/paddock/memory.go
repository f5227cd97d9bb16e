package main

import (
	"context"
	"fmt"
	"strconv"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
)

func newMemoryCommand(a *app) *cobra.Command {
	log := &cobra.Command{Use: "log PATH", Short: "List a memory file's versions, the newest first", Args: exactArgs(1)}
	logJSON := log.Flags().Bool("json", false, "write JSON Lines, without the diffs")
	log.RunE = func(cmd *cobra.Command, args []string) error { return a.memoryLog(cmd.Context(), args[0], *logJSON) }

	restore := &cobra.Command{Use: "restore PATH VERSION", Short: "Save an earlier version of a memory file as a new one", Args: exactArgs(2)}
	restoreJSON := restore.Flags().Bool("json", false, "write the file's latest version as JSON")
	restore.RunE = func(cmd *cobra.Command, args []string) error {
		version, err := strconv.ParseInt(args[1], 10, 64)
		if err != nil || version < 1 {
			return usageErrorf("%q is not a version: give one of the numbers that paddock memory log lists", args[1])
		}
		return a.restoreMemory(cmd.Context(), args[0], version, *restoreJSON)
	}
	return group("memory", "Show who changed a memory file, or put a version back", log, restore)
}

func (a *app) memoryLog(ctx context.Context, path string, asJSON bool) error {
	agent, err := a.openOffline(ctx)
	if err != nil {
		return err
	}
	files, err := agent.Workspace(ctx, "", "")
	if err != nil {
		return err
	}
	defer files.Close()
	shown := 0
	for version, err := range agent.MemoryLog(ctx, path, "", 0) {
		switch shown++; {
		case err != nil:
		case asJSON:
			err = term.WriteJSON(a.stdout, version)
		default:
			err = a.showVersion(ctx, files, version)
		}
		if err != nil {
			return err
		}
	}
	if shown == 0 && !asJSON {
		fmt.Fprintln(a.stderr, "No versions.")
	}
	return nil
}

func (a *app) showVersion(ctx context.Context, files *paddock.Workspace, v paddock.MemoryVersion) error {
	diff, err := files.Diff(ctx, v.Change)
	if err != nil {
		return err
	}
	style, source := term.StyleOf(a.stdout), "edited outside Paddock"
	if v.User != "" {
		source = term.Line(fmt.Sprintf("by %s, in thread %s", v.User, v.Thread))
	}
	fmt.Fprintf(a.stdout, "%s  %s  %s\n", style.Bold(fmt.Sprint("Version ", v.Version)), v.Time.Local().Format(time.DateTime), source)
	for _, line := range style.Diff(diff) {
		fmt.Fprintln(a.stdout, " ", line)
	}
	_, err = fmt.Fprintln(a.stdout)
	return err
}

func (a *app) restoreMemory(ctx context.Context, path string, version int64, asJSON bool) error {
	agent, err := a.openOffline(ctx)
	if err != nil {
		return err
	}
	a.printLoggedWarnings()
	changed, err := agent.RestoreMemory(ctx, path, "", version)
	if err != nil {
		return err
	}
	var latest paddock.MemoryVersion
	for latest, err = range agent.MemoryLog(ctx, path, "", 0) {
		break
	}
	switch {
	case err != nil:
	case asJSON:
		err = term.WriteJSON(a.stdout, latest)
	case changed:
		_, err = fmt.Fprintf(a.stdout, "Restored version %d of %s, as version %d.\n", version, term.Line(path), latest.Version)
	default:
		_, err = fmt.Fprintf(a.stdout, "Nothing changed: %s is already as version %d has it.\n", term.Line(path), version)
	}
	return err
}
