package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/store"
)

// An app holds the state that the commands share. It opens the configuration and
// the database on first use, and closes everything when the command ends.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer

	// The global flags, and the --model flag that addModelFlag adds.
	configFlag, dataFlag, databaseFlag, modelFlag string

	file    *config.File
	store   *store.Store
	closers []func() error
	end     endLine
	mode    paddock.Mode // from --mode
	// trustChecked is set once checkTrust has passed, so that a command asks or warns once.
	trustChecked bool
}

const defaultConfig = "paddock.yaml"

func (a *app) addFlags(root *cobra.Command) {
	flags := root.PersistentFlags()
	flags.StringVar(&a.configFlag, "config", defaultConfig, "the configuration `FILE`")
	flags.StringVar(&a.dataFlag, "data", "", "the `DIR` for threads and the audit log (PADDOCK_DATA; default: one for each project)")
	flags.StringVar(&a.databaseFlag, "database", "", "a PostgreSQL `URL` (PADDOCK_DATABASE; default: SQLite in the data folder)")
}

// addModelFlag adds the --model flag, which openAgent applies, to cmd.
func (a *app) addModelFlag(cmd *cobra.Command) {
	cmd.Flags().StringVar(&a.modelFlag, "model", "", "use this `PROVIDER:NAME` instead of the configured model")
}

// loadConfig reads and checks the configuration file.
func (a *app) loadConfig() (_ *config.File, err error) {
	if a.file == nil {
		a.file, err = config.Load(a.configFlag)
	}
	return a.file, err
}

func (a *app) explicitDataDir() string { return cmp.Or(a.dataFlag, os.Getenv("PADDOCK_DATA")) }
func (a *app) databaseURL() string     { return cmp.Or(a.databaseFlag, os.Getenv("PADDOCK_DATABASE")) }

// dataDir returns the absolute path of the data folder, which may not exist yet.
func (a *app) dataDir() (string, error) {
	if named := a.explicitDataDir(); named != "" {
		if info, err := os.Stat(named); err == nil && !info.IsDir() {
			return "", usageErrorf("%s is a file: --data and PADDOCK_DATA name the folder that holds the database", named)
		}
		return filepath.Abs(named)
	}
	return config.DataDir(a.configFlag)
}

// openStore opens the database. It does not read the configuration, so that the
// audit log stays readable when the configuration is broken.
func (a *app) openStore(ctx context.Context) (*store.Store, error) {
	if a.store != nil {
		return a.store, nil
	}
	dir, err := a.dataDir()
	if err != nil {
		return nil, err
	}
	if a.explicitDataDir() == "" && a.databaseURL() == "" && missing(dir) && missing(a.configFlag) {
		_, err := a.loadConfig() // there is no project here, and Load's error says how to create one
		return nil, err
	}
	if a.store, err = config.OpenStore(ctx, a.databaseURL(), dir); err != nil {
		return nil, err
	}
	a.onClose(a.store.Close)
	return a.store, nil
}

// openDB is like openStore, for commands that query the database directly.
func (a *app) openDB(ctx context.Context) (storage.DB, error) {
	opened, err := a.openStore(ctx)
	if err != nil {
		return nil, err
	}
	return handle.DB(opened), nil
}

// agentConfig builds the agent's configuration, which the caller may extend before
// passing it to newAgent. The data folder and the model come from the flags, and a
// nil opts.Store or opts.Warn gets the app's default.
func (a *app) agentConfig(ctx context.Context, opts config.Options) (paddock.Config, error) {
	file, err := a.loadConfig()
	if err != nil {
		return paddock.Config{}, err
	}
	if opts.Warn == nil {
		opts.Warn = a.warn
	}
	if mayConnect(file, opts) {
		if err := a.checkTrust(ctx, opts.Warn); err != nil {
			return paddock.Config{}, err
		}
	}
	if opts.DataDir, err = a.dataDir(); err != nil {
		return paddock.Config{}, err
	}
	if opts.Store == nil {
		if opts.Store, err = a.openStore(ctx); err != nil {
			return paddock.Config{}, err
		}
	}
	opts.Model = a.modelFlag
	cfg, stop, err := file.Build(ctx, opts)
	if err == nil {
		a.onClose(stop)
		cfg.Secrets["PADDOCK_DATABASE"] = a.databaseURL()
	}
	return cfg, err
}

// newAgent calls [paddock.New] and reports its error as a configuration error.
func (a *app) newAgent(cfg paddock.Config) (*paddock.Agent, error) {
	agent, err := paddock.New(cfg)
	if err != nil {
		return nil, usageErrorf("%s: %w", a.configFlag, err)
	}
	a.onClose(agent.Close)
	return agent, nil
}

// openAgent returns the agent, ready to run: with its model, sandbox and MCP servers.
func (a *app) openAgent(ctx context.Context) (*paddock.Agent, error) {
	return a.buildAgent(ctx, config.Options{})
}

// openOffline returns an agent for working with threads and files. It needs no API
// key, and starts no sandbox or MCP server.
func (a *app) openOffline(ctx context.Context) (*paddock.Agent, error) {
	return a.buildAgent(ctx, config.Options{Offline: true})
}

func (a *app) buildAgent(ctx context.Context, opts config.Options) (*paddock.Agent, error) {
	cfg, err := a.agentConfig(ctx, opts)
	if err != nil {
		return nil, err
	}
	if len(cfg.Webhooks) > 0 {
		a.printLoggedWarnings()
	}
	return a.newAgent(cfg)
}

// onClose registers a function to call when the command ends. The functions are
// called in reverse order.
func (a *app) onClose(release func() error) { a.closers = append(a.closers, release) }

func (a *app) close() {
	for _, release := range slices.Backward(a.closers) {
		if err := release(); err != nil {
			a.warn(err.Error())
		}
	}
}

func (a *app) warn(text string) {
	fmt.Fprintln(a.stderr, term.StyleOf(a.stderr).Yellow("warning:"), term.Line(text))
}

// osUser returns the name of the current user, for the audit log.
func osUser() string { return storage.Account() }

func missing(path string) bool {
	_, err := os.Stat(path)
	return errors.Is(err, fs.ErrNotExist)
}
