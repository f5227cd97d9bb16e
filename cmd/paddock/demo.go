package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/demo"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/llm"
)

func newDemoCommand(a *app) *cobra.Command {
	var addr string
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Try three example agents in the browser, with no key and no set-up",
		Long: `Try three example agents in the browser, with no key and no set-up.

They work in a temporary folder, which is deleted when the demo ends. Their model
is a script, unless --model names a real one.`,
		Args: exactArgs(0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			return a.demo(cmd.Context(), addr, cmd.Flags().Changed("addr"))
		},
	}
	cmd.Flags().StringVar(&addr, "addr", defaultAddr, "the `HOST:PORT` to listen on; a free port is used if the default is taken")
	a.addModelFlag(cmd)
	return cmd
}

func (a *app) demo(ctx context.Context, addr string, addrChosen bool) (err error) {
	var model llm.Model
	if a.modelFlag != "" {
		if model, err = config.Model(a.modelFlag); err != nil {
			return err
		}
	}
	scratch, err := os.MkdirTemp("", "paddock-demo-")
	if err != nil {
		return err
	}
	a.onClose(func() error { return os.RemoveAll(scratch) })
	configFile, tour, err := demo.Unpack(scratch)
	if err != nil {
		return err
	}
	a.configFlag, a.modelFlag = configFile, cmp.Or(a.modelFlag, "script:"+tour)
	a.dataFlag = cmp.Or(a.explicitDataDir(), filepath.Join(scratch, "data"))
	// PADDOCK_DATABASE may name a real server's database, whose audit log would keep
	// the demo's records permanently.
	if err := os.Unsetenv("PADDOCK_DATABASE"); err != nil {
		return err
	}

	cfg, err := a.serverConfig()
	if err != nil {
		return err
	}
	listener, err := a.listen(addr, cfg)
	if err != nil && !addrChosen {
		listener, err = a.listen("127.0.0.1:0", cfg)
	}
	if err != nil {
		return err
	}
	assistant, err := a.openAgent(ctx)
	if err != nil {
		return err
	}
	desk, err := demo.Desk(model, assistant.Store())
	if err != nil {
		return err
	}
	release, intro, err := demo.Release(ctx, filepath.Join(scratch, "release"), model, assistant.Store())
	if err != nil {
		return err
	}
	a.onClose(release.Close)
	cfg.Agents, cfg.Intros = []*paddock.Agent{desk, assistant, release}, demo.Intros(desk.Info(), assistant.Info())
	cfg.Intros[release.Info().Name] = intro
	fmt.Fprintf(a.stdout, "Open http://%s in a browser. Ctrl-C ends the demo and deletes %s.\n", listener.Addr(), scratch)
	return a.serve(ctx, listener, cfg)
}
