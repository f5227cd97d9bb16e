package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/tools/shell"
	"github.com/paddock/paddock/store"
)

// checkTimeout limits each check, so that a check that hangs does not block the others.
const checkTimeout = time.Minute

// A doctor runs the checks of "paddock doctor". A failed check does not stop the others.
type doctor struct {
	*app
	ask, full, asJSON bool
	status            int
	tier              executor.Description // what checkSandbox found
}

func newDoctorCommand(a *app) *cobra.Command {
	d := &doctor{app: a}
	cmd := &cobra.Command{
		Use: "doctor", Short: "Check the set-up, and say how to fix any problems", Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			d.runChecks(cmd.Context())
			if err := context.Cause(cmd.Context()); err != nil {
				return err
			}
			if d.status != 0 {
				return statusError{errReported, d.status}
			}
			return nil
		},
	}
	cmd.Flags().BoolVar(&d.ask, "ask", false, "ask the model, and each fallback model, to make one tool call")
	cmd.Flags().BoolVar(&d.full, "full", false, "take as long as the checks need, so that all of a large database is read")
	cmd.Flags().BoolVar(&d.asJSON, "json", false, "write JSON Lines")
	a.addModelFlag(cmd)
	return cmd
}

func (d *doctor) runChecks(ctx context.Context) {
	checks := []func(context.Context){d.checkModel, d.checkDatabase, d.checkSandbox, d.checkSpace, d.checkAgent}
	if _, err := d.loadConfig(); err != nil {
		d.report("config", "", err)
		d.status, checks = exitUsage, checks[1:3]
	} else {
		d.report("config", d.configFlag, nil)
		if d.checkOtherAgents(ctx); !d.checkLayers() {
			checks = []func(context.Context){d.checkUntrustedModel, d.checkDatabase, d.checkSpace}
		}
	}
	for _, check := range checks {
		if ctx.Err() != nil {
			return
		}
		bounded, cancel := context.WithTimeout(ctx, checkTimeout)
		if d.full {
			bounded = ctx
		}
		check(bounded)
		cancel()
	}
}

func (d *doctor) report(check, detail string, err error) {
	if err == nil {
		d.print("ok", check, detail)
		return
	}
	d.status = max(d.status, exitFailed)
	d.print("fail", check, err.Error())
}

func (d *doctor) print(status, check, detail string) {
	if d.asJSON {
		if term.WriteJSON(d.stdout, map[string]string{"check": check, "status": status, "detail": detail}) != nil {
			d.status = max(d.status, exitFailed)
		}
		return
	}
	style := term.StyleOf(d.stdout)
	paint := map[string]func(string) string{"ok": style.Green, "warn": style.Yellow, "fail": style.Red}[status]
	fmt.Fprintf(d.stdout, "%s  %-8s  %s\n", paint(fmt.Sprintf("%-4s", status)), check,
		strings.ReplaceAll(term.Escape(detail), "\n", "\n"+strings.Repeat(" ", 16)))
}

func (d *doctor) checkDatabase(ctx context.Context) {
	dir, err := d.dataDir()
	if err == nil && d.file == nil && d.databaseURL() == "" && missing(dir) {
		d.print("warn", "database", "there is none yet; it will be SQLite in "+dir)
		return
	}
	description := "SQLite in " + dir
	if d.databaseURL() != "" {
		description = "PostgreSQL"
	}
	if db, err := d.openDB(ctx); err != nil {
		d.report("database", description, err)
	} else {
		d.reportDamage(ctx, db, description)
		d.reportUnsettled(ctx, db)
		d.reportWebhooks(ctx, db)
	}
}

// checkSpace reports what the sandbox keeps in the data folder, if anything.
func (d *doctor) checkSpace(context.Context) {
	dir, err := d.dataDir()
	if err != nil {
		return // checkDatabase has reported it
	}
	dir = filepath.Join(dir, shell.CacheFolder)
	if space := shell.SpaceUsed(dir); space != (shell.Space{}) {
		d.report("space", fmt.Sprintf("mirrors take %s, which paddock threads prune frees, and build caches %s, in %s",
			humanize.Bytes(uint64(space.Mirrors)), humanize.Bytes(uint64(space.BuildCaches)), dir), nil)
	}
}

// checkAgent starts the MCP servers, and checks the mounts, memory files and rules.
func (d *doctor) checkAgent(ctx context.Context) {
	agent, err := d.buildAgent(ctx, config.Options{
		Store: cmp.Or(d.store, store.Memory()), Keyless: true,
		Warn: func(warning string) {
			if !strings.HasPrefix(warning, "left out ") { // checkOtherAgents has reported those
				d.report("mcp", "", errors.New(warning))
			}
		},
	})
	if err != nil {
		d.report("agent", "", err)
		return
	}
	d.report("tools", strings.Join(agent.Info().Tools, ", "), nil)
	if err := d.checkFiles(ctx, agent); err != nil {
		d.report("files", "", err)
	}
	d.checkGit(ctx, agent)
	if findings, err := agent.Check(ctx); err != nil || len(findings) == 0 {
		d.report("rules", summarize(nil), err)
	} else if detail := summarize(findings) + ": see paddock policy check"; countErrors(findings) > 0 {
		d.report("rules", "", errors.New(detail))
	} else {
		d.print("warn", "rules", detail)
	}
}

func (d *doctor) checkFiles(ctx context.Context, agent *paddock.Agent) error {
	files, err := agent.Workspace(ctx, "", "")
	if err != nil {
		return err
	}
	defer files.Close()
	for _, mount := range agent.Info().Mounts {
		if mount.Kind == "state" {
			continue
		}
		detail := strings.TrimSpace(fmt.Sprintf("%s is %s %s%s", mount.Path, mount.Kind, mount.HostDir, mount.Namespace))
		if _, err := files.List(ctx, mount.Path); errors.Is(err, fs.ErrPermission) {
			d.print("warn", "mount", detail+", where the agent can read nothing: "+err.Error())
		} else {
			d.report("mount", detail, err)
		}
	}
	for _, path := range agent.Info().Memory {
		if _, err := files.Stat(ctx, path); err != nil {
			d.print("warn", "memory", fmt.Sprintf("runs continue without %s: %v", path, err))
		} else {
			d.report("memory", path, nil)
		}
	}
	return nil
}
