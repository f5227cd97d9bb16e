package main

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/secret"
)

func newTrustCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use: "trust", Short: "Accept the settings that reach outside this project", Args: exactArgs(0),
		Long: `Print and accept the settings that reach outside this project: the programs that
it starts, the addresses that it sends to, and the other folders that it shows.
Changing one of them, or moving the project, ends the trust.`,
	}
	revoke := cmd.Flags().Bool("revoke", false, "stop trusting the project")
	cmd.RunE = func(*cobra.Command, []string) error {
		if *revoke {
			return a.revokeTrust()
		}
		file, err := a.loadConfig()
		if err != nil {
			return err
		}
		if len(file.Outside()) == 0 {
			fmt.Fprintf(a.stdout, "Nothing in %s reaches outside the project, so it needs no trust.\n", term.Line(a.configFlag))
			return nil
		}
		a.showOutside(a.stdout, file)
		if err := file.Trust(); err != nil {
			return err
		}
		fmt.Fprintln(a.stdout, "Trusted until one of these changes. To take that back:", a.trustCommand(), "--revoke")
		return nil
	}
	return cmd
}

func (a *app) revokeTrust() error {
	switch revoked, err := config.RevokeTrust(a.configFlag); {
	case err != nil:
		return err
	case revoked:
		fmt.Fprintln(a.stdout, term.Line(a.configFlag), "is no longer trusted.")
	default:
		fmt.Fprintln(a.stdout, term.Line(a.configFlag), "was not trusted.")
	}
	return nil
}

func (a *app) showOutside(out io.Writer, file *config.File) {
	fmt.Fprintf(out, "These settings of %s reach outside the project:\n", term.Line(a.configFlag))
	for _, setting := range file.Outside() {
		fmt.Fprintf(out, "  %s: %s\n", term.Line(setting.Key), term.Line(withoutSecrets(setting)))
	}
}

// withoutSecrets returns a setting's value without the credentials that are written in it.
func withoutSecrets(setting config.Setting) string {
	shown := setting.Value
	if typed, err := strconv.Unquote(shown); err == nil && !strings.Contains(typed, "${") &&
		(strings.Contains(setting.Key, ".env.") || strings.Contains(setting.Key, ".headers.")) {
		shown = strconv.Quote(mask.New(secret.Assigned(setting.Key[strings.LastIndexByte(setting.Key, '.')+1:], typed)).String(typed))
	}
	return secret.Redact(shown)
}

func (a *app) trustCommand() string {
	if a.configFlag == defaultConfig {
		return "paddock trust"
	}
	return term.Line("paddock trust --config " + shellQuote(a.configFlag))
}

// untrusted describes an untrusted file without its values, which do not belong in a log.
func (a *app) untrusted(file *config.File) string {
	return fmt.Sprintf("%s is not trusted, and reaches outside the project in %s: read it, then run: %s",
		a.configFlag, outsideSections(file), a.trustCommand())
}

func outsideSections(file *config.File) string {
	var sections []string
	for _, setting := range file.Outside() {
		sections = append(sections, setting.Key[:strings.IndexAny(setting.Key+".", ".[")])
	}
	return strings.Join(slices.Compact(sections), ", ")
}

// checkTrust must be called before anything that the file names is started or
// connected to. For an untrusted file it asks on a terminal. Elsewhere it fails under a
// managed file, and otherwise only warns, so that existing scripts keep working.
func (a *app) checkTrust(ctx context.Context, warn func(string)) error {
	file, err := a.loadConfig()
	switch {
	case err != nil || a.trustChecked || file.Trusted():
	case term.IsTerminal(a.stdin) && term.IsTerminal(a.stderr):
		err = a.askTrust(ctx, file)
	case file.Managed():
		err = usageErrorf("%s", a.untrusted(file))
	default:
		warn(fmt.Sprintf("%s is not trusted, but its settings in %s, which reach outside the project, are being used anyway, "+
			"except where another warning says so, because input or standard error is not a terminal on which to ask. Read the file, then run: %s", a.configFlag, outsideSections(file), a.trustCommand()))
	}
	a.trustChecked = err == nil
	return err
}

func (a *app) askTrust(ctx context.Context, file *config.File) error {
	a.showOutside(a.stderr, file)
	answer, err := term.ChoiceReader(a.stdin, a.stderr)(ctx, "Trust them? [y/N] ")
	if err != nil {
		fmt.Fprintln(a.stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); err != nil || answer != "y" && answer != "yes" {
		return usageErrorf("%s is not trusted, so nothing was started: remove those settings, or accept them with: %s", a.configFlag, a.trustCommand())
	}
	if err := file.Trust(); err != nil {
		a.warn("you will be asked again, because " + err.Error())
	}
	return nil
}

// mayConnect reports whether an agent could start or connect to something that the file
// names. Even an offline one lists buckets, and sends the events that the database holds.
func mayConnect(file *config.File, opts config.Options) bool {
	return !opts.Offline || slices.ContainsFunc(file.Outside(), func(s config.Setting) bool {
		return strings.HasSuffix(s.Key, ".s3") || opts.Store == nil && strings.HasPrefix(s.Key, "webhooks")
	})
}

// affectsCommands reports whether the file lets a command reach outside the project.
func affectsCommands(file *config.File) bool {
	return slices.ContainsFunc(file.Outside(), func(s config.Setting) bool {
		return strings.HasPrefix(s.Key, "sandbox.") || strings.HasPrefix(s.Key, "mounts.")
	})
}

// checkLayers reports the outer files and the project's trust. It returns whether the
// other checks may start what the project's file names.
func (d *doctor) checkLayers() bool {
	for _, path := range d.file.Layers() {
		d.report("config", path+" applies too", nil)
	}
	if d.file.Trusted() {
		return true
	}
	status := "warn"
	if d.file.Managed() {
		status, d.status = "fail", exitUsage
	}
	d.print(status, "trust", d.untrusted(d.file)+"\nUntil then nothing is started, so the sandbox, tools, mounts and rules are not checked.")
	return false
}
