package demo_test

import (
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/demo"
	"github.com/paddock/paddock/config"
)

// The web UI's tests run the demo with its sandbox. This test runs it without.
func TestTourIsTruthfulWithoutASandbox(t *testing.T) {
	configFile, tour, err := demo.Unpack(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	file, err := config.Load(configFile)
	if err != nil {
		t.Fatal(err)
	}
	cfg, stop, err := file.Build(t.Context(), config.Options{Model: "script:" + tour})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = stop() })
	cfg.Sandbox, cfg.InterruptOn = nil, nil
	agent, err := paddock.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	intro := demo.Intros(paddock.Info{}, agent.Info())[agent.Info().Name]
	if !strings.Contains(intro.Description, "no shell") {
		t.Errorf("the description is %q", intro.Description)
	}

	for i, want := range []string{"Rule 1 denies me", "The tests did not run"} {
		run, err := agent.Start(t.Context(), paddock.Request{Prompt: intro.Prompts[i]})
		if err != nil {
			t.Fatal(err)
		}
		result, err := run.Wait()
		if err == nil && result.Interrupt != nil {
			answer := paddock.Answer{Thread: run.Thread(), Interrupt: result.Interrupt.ID, Decisions: []paddock.Decision{{Type: paddock.Approve}}}
			if run, err = agent.Resume(t.Context(), answer); err == nil {
				result, err = run.Wait()
			}
		}
		if err != nil || !strings.Contains(result.Text, want) {
			t.Errorf("%q ends with %q, %v", intro.Prompts[i], result.Text, err)
		}
	}
}
