package main

import (
	"bufio"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/cmd/paddock/internal/auditfeed"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/text/units"
	"github.com/paddock/paddock/internal/tools/call"
)

type auditFlags struct {
	query                 audit.Query
	since, format, cursor string
	json, follow          bool
}

func newAuditCommand(a *app) *cobra.Command {
	cmd := group("audit", "Show what the agent did and why, or verify the log", newVerifyCommand(a), newAuditExportCommand(a))
	var f auditFlags
	flags := cmd.Flags()
	flags.StringVar(&f.query.Thread, "thread", "", "only the thread `ID`")
	flags.StringVar(&f.query.Tool, "tool", "", "only calls of the tool `NAME`")
	flags.StringVar(&f.query.Decision, "decision", "", "only allow, deny, interrupt, approve, edit, reject or respond")
	flags.BoolVar(&f.query.Intents, "intents", false, "also show the record written before each call that has side effects")
	flags.StringVar(&f.since, "since", "", "only records newer than this `AGE`, such as 2h or 7d")
	flags.BoolVar(&f.json, "json", false, "write JSON Lines")
	flags.StringVar(&f.format, "format", "", "write text, json or ocsf")
	flags.BoolVar(&f.follow, "follow", false, "show every record, and then wait for new ones")
	flags.StringVar(&f.cursor, "cursor", "", "with --follow, keep the position in this `FILE`, and continue from it")
	_ = cmd.RegisterFlagCompletionFunc("thread", a.completeThreads) // the flag exists
	cmd.RunE = func(cmd *cobra.Command, _ []string) error { return a.showAudit(cmd.Context(), f) }
	return cmd
}

// check validates the flags, and returns the time of the earliest record to show.
func (f auditFlags) check() (from time.Time, err error) {
	err = cmp.Or(
		oneOf("--decision", f.query.Decision, "allow", "deny", "interrupt", "approve", "edit", "reject", "respond"),
		oneOf("--format", f.format, "text", "json", "ocsf"),
	)
	switch {
	case err != nil:
		return from, err
	case f.json && f.format == "text":
		return from, usageErrorf("--json and --format text contradict each other: give one")
	case f.cursor != "" && !f.follow:
		return from, usageErrorf("--cursor keeps the position of --follow: add that flag")
	case f.since == "":
		return from, nil
	}
	var age units.Duration
	if err := age.UnmarshalText([]byte(f.since)); err != nil {
		return from, usageErrorf("--since: %w", err)
	}
	return time.Now().Add(-time.Duration(age)), nil
}

func (a *app) showAudit(ctx context.Context, f auditFlags) (failure error) {
	from, err := f.check()
	if err != nil {
		return err
	}
	db, err := a.openStore(ctx)
	if err != nil {
		return err
	}
	out, style, shown := bufio.NewWriter(a.stdout), term.StyleOf(a.stdout), 0
	asText, version := !f.json && cmp.Or(f.format, "text") == "text", buildVersion()
	show := func(record audit.Record) (err error) {
		if record.Time.Before(from) {
			return nil
		}
		switch shown++; {
		case asText:
			_, err = fmt.Fprintln(out, describeRecord(record, style))
			return err
		case f.format == "ocsf":
			return term.WriteJSON(out, auditfeed.OCSF(record, version))
		}
		return term.WriteJSON(out, record)
	}
	if f.follow {
		err := auditfeed.Follower{DB: handle.DB(db), Query: f.query, Cursor: f.cursor, Write: show, Flush: out.Flush, Warn: a.warn}.Run(ctx)
		if errors.Is(err, auditfeed.ErrCursor) {
			return usageErrorf("%w", err)
		}
		return err
	}
	for record, err := range audit.Read(ctx, db, f.query) {
		if err != nil {
			failure = errors.Join(failure, err) // one damaged record does not hide the rest
		} else if err := show(record); err != nil {
			return err
		}
	}
	if shown == 0 && failure == nil && asText {
		fmt.Fprintln(a.stderr, "No records.")
	}
	return errors.Join(failure, out.Flush())
}

func describeRecord(r audit.Record, style term.Style) string {
	paint := style.Yellow
	switch r.Decision {
	case "allow", "approve":
		paint = style.Green
	case "deny", "reject":
		paint = style.Red
	}
	var facts []string
	note := func(show bool, fact string) {
		if show {
			facts = append(facts, fact)
		}
	}
	note(r.Subagent != "", "subagent "+r.Subagent)
	note(r.User != "", "by "+r.User)
	note(r.Rule != "", r.Rule)
	note(r.Sandbox != "", "sandbox "+r.Sandbox)
	note(r.Mode != "" && r.Event != audit.Manual, "in "+r.Mode+" mode")
	if r.ExitCode != nil {
		facts = append(facts, fmt.Sprint("exit ", *r.ExitCode))
	}
	if r.Changes != nil {
		facts = append(facts, term.Counts(*r.Changes))
	}
	note(r.Outcome != "" && r.Outcome != "ok", r.Outcome)
	note(r.Detail != "" && r.Decision != "deny", term.Clip(r.Detail, 120))
	note(r.DurationMS >= 1, fmt.Sprintf("%.0f ms", r.DurationMS))
	return fmt.Sprintf("%s  %s  %-7s %s %s  %s", r.Time.Local().Format(time.DateTime), term.Line(r.Thread), term.Line(string(r.Event)),
		paint(fmt.Sprintf("%-9s", term.Line(r.Decision))), describeSubject(r), style.Dim(term.Line(strings.Join(facts, "; "))))
}

// describeSubject names the call that a record is about, or where it asked to connect.
func describeSubject(r audit.Record) string {
	var to call.Connection
	if r.Event != audit.Connect || json.Unmarshal(r.Args, &to) != nil || to.Address == "" {
		return term.Call(r.Tool, r.Args)
	}
	return term.Line(r.Tool + " " + strings.TrimSpace(to.Method+" "+to.Address) + term.Clip(to.Path, 120))
}

type verifyFlags struct{ thread, file, against string }

func newVerifyCommand(a *app) *cobra.Command {
	var flags verifyFlags
	cmd := &cobra.Command{Use: "verify", Short: "Check that no record was changed, moved or removed", Args: exactArgs(0)}
	cmd.Flags().StringVar(&flags.thread, "thread", "", "only the chain of the thread `ID`")
	cmd.Flags().StringVar(&flags.file, "file", "", "check this `EXPORT` instead of the database")
	cmd.Flags().StringVar(&flags.against, "against", "", "also check that the database still contains every record of this earlier `EXPORT`")
	cmd.MarkFlagsMutuallyExclusive("thread", "file", "against")
	asJSON := cmd.Flags().Bool("json", false, "write the report as JSON")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		report, err := a.verify(cmd.Context(), flags)
		if err != nil {
			return err
		}
		if *asJSON {
			err = term.WriteJSON(a.stdout, report)
		} else {
			_, err = fmt.Fprintln(a.stdout, term.Escape(report.String()))
		}
		if err == nil && !report.OK() {
			return errReported
		}
		return err
	}
	return cmd
}

func (a *app) verify(ctx context.Context, flags verifyFlags) (report audit.Report, err error) {
	var export *os.File
	if name := flags.file + flags.against; name != "" {
		if export, err = os.Open(name); err != nil {
			return report, err
		}
		defer export.Close()
	}
	if flags.file != "" {
		return audit.VerifyExport(export)
	}
	db, err := a.openStore(ctx)
	if err != nil {
		return report, err
	}
	if export != nil {
		return audit.VerifyAgainst(ctx, db, export)
	}
	return audit.Verify(ctx, db, flags.thread)
}

func newAuditExportCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{Use: "export", Short: "Write the whole log with its hashes, to keep elsewhere", Args: exactArgs(0)}
	output := cmd.Flags().StringP("output", "o", "", "write to this `FILE` instead of standard output")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *output == "" && term.IsTerminal(a.stdout) {
			return usageErrorf("an export holds the records' exact bytes: name a file with --output, or pipe it")
		}
		db, err := a.openStore(cmd.Context())
		if err != nil {
			return err
		}
		return a.writeOutput(*output, func(w io.Writer) error { return audit.Export(cmd.Context(), db, w) })
	}
	return cmd
}
