package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock/cmd/paddock/internal/signin"
	"github.com/paddock/paddock/cmd/paddock/internal/telemetry"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/server"
)

const (
	defaultAddr = "127.0.0.1:2024"
	// shutdownGrace is how long running tools get to finish. It is under the
	// 30 seconds after which Kubernetes kills a process.
	shutdownGrace = 25 * time.Second
)

func newServeCommand(a *app) *cobra.Command {
	var addr string
	var logs logFlags
	cmd := &cobra.Command{
		Use:   "serve",
		Short: "Serve the web UI and the LangGraph-compatible API",
		Long: `Serve the web UI and the LangGraph-compatible API.

Without keys or tokens the server accepts only local connections. PADDOCK_API_KEY sets
one key, and server.keys in the configuration gives each user their own. With
server.oidc, the server also accepts ID tokens.`,
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			cfg, err := a.serverConfig()
			if err != nil {
				return err
			}
			if cfg.Logger, err = telemetry.NewLogger(a.stderr, logs.format, logs.level); err != nil {
				return usageErrorf("%w", err)
			}
			if err := a.addSignIn(cmd.Context(), &cfg); err != nil {
				return err
			}
			listener, err := a.listen(addr, cfg)
			if err != nil {
				return err
			}
			if err := a.addAgentWithTelemetry(cmd.Context(), &cfg); err != nil {
				return err
			}
			slog.SetDefault(cfg.Logger) // so that the library's warnings have the log's format
			return a.serve(cmd.Context(), listener, cfg)
		},
	}
	cmd.Flags().StringVar(&addr, "addr", defaultAddr, "the `HOST:PORT` to listen on")
	logs.add(cmd)
	a.addModelFlag(cmd)
	return cmd
}

// serverConfig returns the server's settings, without its agents.
func (a *app) serverConfig() (server.Config, error) {
	file, err := a.loadConfig()
	if err != nil {
		return server.Config{}, err
	}
	settings, err := file.Server()
	if err != nil {
		return server.Config{}, err
	}
	cfg := server.Config{
		Origins: settings.CORSOrigins, Hosts: settings.AllowedHosts, Retention: settings.Retention,
		Limits: server.Limits{Body: settings.MaxBody, Runs: settings.MaxRuns},
		Logger: slog.New(slog.NewTextHandler(a.stderr, nil)),
	}
	for _, key := range settings.Keys {
		cfg.Keys = append(cfg.Keys, server.Key{Secret: key.Secret, SHA256: key.SHA256, User: key.User, Reviewer: key.Reviewer, Groups: key.Groups})
	}
	if secret := os.Getenv("PADDOCK_API_KEY"); secret != "" {
		if strings.TrimSpace(secret) == "" {
			return server.Config{}, usageErrorf("PADDOCK_API_KEY is blank: give it a key, or unset it")
		}
		cfg.Keys = append(cfg.Keys, server.Key{Secret: secret})
	}
	return cfg, nil
}

// addSignIn makes the server accept ID tokens, if the configuration names an issuer.
func (a *app) addSignIn(ctx context.Context, cfg *server.Config) error {
	settings, err := a.file.Server()
	if err != nil || settings.OIDC == nil {
		return err
	}
	verifier, err := signin.Discover(ctx, *settings.OIDC, cfg.Logger)
	if err != nil {
		return usageErrorf("%s: %w", a.configFlag, err)
	}
	cfg.Authenticate = verifier.Authenticate
	return nil
}

// listen opens the server's port. A server that identifies nobody may listen only on loopback.
func (a *app) listen(addr string, cfg server.Config) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, usageErrorf("--addr takes HOST:PORT, such as %s: %w", defaultAddr, err)
	}
	if len(cfg.Keys) == 0 && cfg.Authenticate == nil && !resolved.IP.IsLoopback() {
		return nil, usageErrorf("on %s other machines could use the agent: set PADDOCK_API_KEY, or listen on 127.0.0.1", addr)
	}
	listener, err := net.ListenTCP("tcp", resolved)
	if err != nil {
		return nil, fmt.Errorf("%w: choose another address with --addr", err)
	}
	a.onClose(func() error {
		_ = listener.Close() // serving closes it too
		return nil
	})
	return listener, nil
}

// serve runs a server until ctx is cancelled, and then shuts it down gracefully.
func (a *app) serve(ctx context.Context, listener net.Listener, cfg server.Config) error {
	handler, err := server.New(cfg)
	if err != nil {
		return usageErrorf("%w", err)
	}
	web := &http.Server{
		Handler: handler, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 64 << 10,
		ErrorLog: slog.NewLogLogger(cfg.Logger.Handler(), slog.LevelWarn),
	}
	for _, agent := range cfg.Agents {
		info := agent.Info()
		for _, warning := range info.Warnings {
			a.warn(warning)
		}
		fmt.Fprintf(a.stdout, "Serving %s (%s) at http://%s\n", term.Line(info.Name), term.Line(info.Model.Name), listener.Addr())
	}

	failed := make(chan error, 1)
	go func() { failed <- web.Serve(listener) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownGrace)
	defer cancel()
	if handler.Shutdown(ctx) != nil {
		a.warn("some tools were still running; their runs continue at the next start")
	}
	// Streams have ended, so only a stalled client can hold this up.
	ctx, cancel = context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	if web.Shutdown(ctx) != nil {
		err = errors.Join(err, web.Close())
	}
	return err
}
