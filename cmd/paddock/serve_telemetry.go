package main

import (
	"context"
	"time"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/telemetry"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/server"
)

type logFlags struct{ format, level string }

func (f *logFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.format, "log-format", "text", "log as `text` or json")
	cmd.Flags().StringVar(&f.level, "log-level", "info", "the lowest `LEVEL` to log: debug, info, warn or error")
}

// addAgentWithTelemetry sets the server's agent. The agent is traced if
// the OTEL_ environment variables enable tracing.
func (a *app) addAgentWithTelemetry(ctx context.Context, cfg *server.Config) error {
	tracer, err := telemetry.NewTracer(ctx, cfg.Logger)
	if err != nil {
		return usageErrorf("%w", err)
	}
	agentConfig, err := a.agentConfig(ctx, config.Options{Warn: func(text string) { cfg.Logger.Warn(text) }})
	if err != nil {
		return err
	}
	if tracer != nil {
		agentConfig.Middleware = append(agentConfig.Middleware, tracer.Middleware())
		a.onClose(func() error {
			ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
			defer cancel()
			return tracer.Shutdown(ctx)
		})
	}
	agent, err := a.newAgent(agentConfig)
	if err != nil {
		return err
	}
	if cfg.Agents = []*paddock.Agent{agent}; tracer != nil {
		cfg.AroundRun = tracer.AroundRun(agent)
	}
	return nil
}
