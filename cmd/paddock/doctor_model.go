package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

const (
	probeTool = "report_ready"
	// probeOutput leaves room for reasoning, yet bounds what a probe can cost.
	probeOutput = 8192
	needsTools  = "choose a model that supports tools, or turn on tool calling in its server"
)

// A finding is the outcome of one check.
type finding struct {
	detail string
	// doubtful makes it a warning.
	doubtful bool
	err      error
}

// checkModel checks the model and its fallback models. They are asked at the same
// time, so that one that hangs cannot use up the others' time.
func (d *doctor) checkModel(ctx context.Context) {
	models, err := d.file.Models(d.modelFlag)
	if err != nil {
		d.report("model", "", err)
		return
	}
	findings := make([]finding, len(models))
	var asking sync.WaitGroup
	for i, model := range models {
		switch info := model.Info(); {
		case strings.HasPrefix(info.Name, "script:"):
			findings[i].detail = info.Name + " is scripted: it plays fixed steps"
		case !d.ask:
			findings[i].detail = info.Name + " is set up; --ask tries a tool call" + describePrice(info.Price)
		default:
			asking.Go(func() { findings[i] = probeModel(ctx, model) })
		}
	}
	asking.Wait()
	check := "model"
	for _, f := range findings {
		if f.doubtful {
			d.print("warn", check, f.detail)
		} else {
			d.report(check, f.detail, f.err)
		}
		check = "fallback"
	}
}

// checkUntrustedModel sends nothing, since the file may name any address and any key.
func (d *doctor) checkUntrustedModel(ctx context.Context) {
	if d.ask {
		d.report("model", "", fmt.Errorf("the model was not asked, because %s is not trusted: read it, then run: %s", d.configFlag, d.trustCommand()))
		return
	}
	d.checkModel(ctx)
}

func describePrice(price *llm.Price) string {
	if price == nil {
		return "\nits price is unknown: set price to see costs"
	}
	return fmt.Sprintf("\na million tokens cost %v in and %v out", llm.Cost{Dollars: price.Input}, llm.Cost{Dollars: price.Output})
}

// probeModel asks a model for one tool call.
func probeModel(ctx context.Context, model llm.Model) finding {
	info := model.Info()
	req := &llm.Request{
		Messages: []*llm.Message{{Role: llm.User, Parts: []llm.Part{llm.Text("Call the tool " + probeTool + ` with the word "ok". Write nothing else.`)}}},
		Tools: []llm.ToolSpec{{
			Name: probeTool, Description: "Reports that you can call tools.",
			Schema: json.RawMessage(`{"type":"object","properties":{"word":{"type":"string"}},"required":["word"]}`),
		}},
	}
	if info.MaxOutput > probeOutput {
		req.MaxOutput = probeOutput
	}
	reply, err := model.Generate(ctx, req, func(llm.Delta) {})
	switch {
	case err != nil:
		return finding{err: explainModelError(info.Name, err)}
	case len(reply.Calls) == 0 && reply.Stop == llm.StopLength:
		return finding{err: fmt.Errorf("%s reached its output limit before it called a tool: raise max_output, or lower effort", info.Name)}
	case len(reply.Calls) == 0 && reply.Stop == llm.StopRefusal:
		return finding{err: fmt.Errorf("%s refused a harmless request: check the provider's content filters", info.Name)}
	case len(reply.Calls) == 0:
		return finding{err: fmt.Errorf("no tool support: %s answered %q and called no tool; %s", info.Name, term.Clip(reply.Text(), 100), needsTools)}
	case !slices.ContainsFunc(reply.Calls, func(call llm.ToolCall) bool { return call.Name == probeTool && call.Malformed == "" }):
		return finding{detail: info.Name + " answers, but did not make the tool call that it was asked for, so it may be too weak for an agent", doubtful: true}
	}
	return finding{detail: info.Name + " answers, and calls tools" + describePrice(info.Price)}
}

// explainModelError puts the kind of problem in front of the provider's error.
func explainModelError(name string, err error) error {
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s did not answer in time: check its address, or wait longer with --full", name)
	}
	failure, ok := errors.AsType[*provider.Error](err)
	if !ok {
		return err
	}
	switch failure.Cause {
	case provider.BadKey:
		return fmt.Errorf("wrong key, or no access to the model: %w", err)
	case provider.UnknownModel:
		return fmt.Errorf("unknown model: %w", err)
	case provider.NoTools:
		return fmt.Errorf("no tool support: %w; %s", err, needsTools)
	case provider.Unreachable:
		return fmt.Errorf("unreachable host: %w", err)
	case provider.Quota:
		return fmt.Errorf("quota or rate limit reached: %w", err)
	case provider.Outage:
		return fmt.Errorf("the provider is failing: %w", err)
	default:
		return err
	}
}
