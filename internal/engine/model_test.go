package engine_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/anthropic"
	"github.com/paddock/paddock/llm/openai"
	"github.com/paddock/paddock/llm/script"
)

// A describedModel is a model made from a function and its description.
type describedModel struct {
	modelFunc
	info llm.Info
}

func (m describedModel) Info() llm.Info { return m.info }

// perToken is the price at which a token costs a dollar.
var perToken = llm.Price{Input: 1e6, Output: 1e6}

// metered returns a model each of whose replies costs the given dollars.
func metered(name string, window, dollars int, generate paddock.ModelFunc) llm.Model {
	return describedModel{modelFunc{generate: func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
		reply, err := generate(ctx, req, emit)
		if err == nil {
			reply.Usage = llm.Usage{Output: dollars}
		}
		return reply, err
	}}, llm.Info{Name: name, ContextWindow: window, Price: &perToken}}
}

func answering(text string) paddock.ModelFunc {
	return func(_ context.Context, _ *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
		emit(llm.Delta{Text: text})
		return say(text), nil
	}
}

func unavailable(ctx context.Context, _ *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
	emit(llm.Delta{Text: "half a "})
	return nil, fmt.Errorf("%s: %w", paddock.CallerFrom(ctx).Model, llm.ErrUnavailable)
}

func authors(messages []*llm.Message) (names []string) {
	for _, m := range messages {
		if m.Role == llm.Assistant {
			names = append(names, m.Model)
		}
	}
	return names
}

func TestFallbackReplacesAReplyThatBrokeOff(t *testing.T) {
	f := newFixture(t, paddock.Config{
		Model:    metered("a", 0, 1, unavailable),
		Fallback: []llm.Model{metered("b", 0, 2, unavailable), metered("c", 50_000, 3, answering("whole"))},
	})
	run := f.start(paddock.Request{Prompt: "go"})
	var shown, warnings string
	for event, err := range run.Events(t.Context()) {
		check(t, err)
		switch {
		case event.Type == paddock.EventWarning:
			warnings += event.Text + "\n"
		case event.Type == paddock.EventDelta && event.Delta.Restart:
			shown = ""
		case event.Type == paddock.EventDelta:
			shown += event.Delta.Text
		}
	}
	result, messages := f.wait(run, paddock.Finished), f.thread().Messages
	if shown != "whole" || transcript(messages) != "go\nwhole\n" || result.Cost != (llm.Cost{Dollars: 3}) {
		t.Errorf("shown %q, stored %q, for %v", shown, transcript(messages), result.Cost)
	}
	wantError(t, errors.New(warnings), "Falling back to b, after this failure: a:", "Falling back to c, after this failure: b:")
	if got := f.agent().Info().ModelOf(messages...); got.Name != "c" || got.ContextWindow != 50_000 {
		t.Errorf("the model in use is %+v", got)
	}

	f.cfg.Fallback = f.cfg.Fallback[:1]
	_, err := f.start(paddock.Request{Prompt: "again"}).Wait()
	wantError(t, err, "a: the model is unavailable", "b: the model is unavailable")

	f.cfg.Fallback = []llm.Model{nil}
	_, err = paddock.New(f.cfg)
	wantError(t, err, "fallback model is nil")
}

func TestAThreadChangesProviderInTheMiddleOfATurn(t *testing.T) {
	var steps []script.Step
	for i := range 5 {
		steps = append(steps, calls(write(fmt.Sprint("/", i), "a"), write(fmt.Sprint("/b", i), "b")))
	}
	work := providertest.Func(func(req *llm.Request) *llm.Message {
		if done := len(authors(req.Messages)); done < len(steps) {
			return calling(steps[done].Calls...)
		}
		return say("done")
	})
	// Each server answers two requests and fails the third.
	start := func(api providertest.API, status int) *providertest.Server {
		return providertest.Start(t, providertest.Config{API: api, Model: work, Thinking: true, Intercept: func(n int, w http.ResponseWriter, _ *http.Request) bool {
			if n == 3 {
				w.WriteHeader(status)
			}
			return n == 3
		}})
	}
	open := func(status int) (models []llm.Model) {
		claude, err := anthropic.New(anthropic.Config{Model: "claude-sonnet-5-5", BaseURL: start(providertest.Anthropic, status).URL, APIKey: "k", MaxRetries: -1})
		check(t, err)
		gpt, err := openai.New(openai.Config{Model: "gpt-6.2-sol", BaseURL: start(providertest.Responses, http.StatusTooManyRequests).URL, APIKey: "k", MaxRetries: -1})
		check(t, err)
		return []llm.Model{claude, gpt}
	}

	models := open(http.StatusServiceUnavailable)
	f := newFixture(t, paddock.Config{Model: models[0], Fallback: models[1:]})
	result := f.prompt("go", paddock.Finished)
	a, b := models[0].Info().Name, models[1].Info().Name
	if got := authors(f.thread().Messages); !slices.Equal(got, []string{a, a, b, b, a, a}) || result.Cost.Dollars == 0 || result.Cost.Unpriced > 0 {
		t.Errorf("the replies are from %q, for %v", got, result.Cost)
	}

	for _, status := range []int{http.StatusUnauthorized, http.StatusNotFound, http.StatusBadRequest} {
		models = open(status)
		f = newFixture(t, paddock.Config{Model: models[0], Fallback: models[1:]})
		f.prompt("go", paddock.Failed)
		if got := authors(f.thread().Messages); !slices.Equal(got, []string{a, a}) {
			t.Errorf("after HTTP %d the replies are from %q", status, got)
		}
	}
}

func TestAFallbackModelGetsWhatFitsItsOwnWindow(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: metered("large", 1_000_000, 1, answering("ok"))})
	for range 4 {
		f.prompt(strings.Repeat("word ", 6000), paddock.Finished)
	}
	requests := 0
	small := metered("small", 1_000_000, 10, func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		if requests++; len(req.System+transcript(req.Messages)) > 3*20_000 {
			t.Error("a request exceeds the input limit")
		}
		return say("short"), nil
	}).(describedModel)
	small.info.MaxInput = 20_000
	f.cfg.Model, f.cfg.Fallback = metered("large", 1_000_000, 1, unavailable), []llm.Model{small}
	result := f.prompt("go", paddock.Finished)
	if requests < 2 || result.Cost != (llm.Cost{Dollars: float64(10 * requests)}) || result.ThreadCost.Dollars != result.Cost.Dollars+4 {
		t.Errorf("%d requests cost %v, and the thread %v", requests, result.Cost, result.ThreadCost)
	}

	before := requests
	check(t, f.agent().Compact(t.Context(), threadID))
	if got := f.thread().Cost; requests == before || got != (llm.Cost{Dollars: float64(4 + 10*requests)}) {
		t.Errorf("after a summary by the fallback model, %d requests cost %v", requests, got)
	}
}

func TestAReplyKeepsTheCostThatItHadWhenItWasMade(t *testing.T) {
	model := metered("m", 0, 2, answering("ok")).(describedModel)
	f := newFixture(t, paddock.Config{Model: model})
	f.wait(f.start(paddock.Request{Messages: []*llm.Message{{Role: llm.User}, {Role: llm.Assistant}}, Prompt: "go"}), paddock.Finished)
	for _, c := range []struct {
		price       *llm.Price
		run, thread string
	}{
		{&llm.Price{Output: 5e6}, "$10.00", "$12.00"},
		{nil, "unknown", "$12.00 + unknown"},
		{&llm.Price{}, "$0.00", "$12.00 + unknown"},
		{&llm.Price{Output: math.NaN()}, "unknown", "$12.00 + unknown"},
	} {
		model.info.Price = c.price
		f.cfg.Model = model
		if result := f.prompt("go", paddock.Finished); result.Cost.String() != c.run || result.ThreadCost.String() != c.thread || f.thread().Cost != result.ThreadCost {
			t.Errorf("at %+v the run cost %v, and the thread %v", c.price, result.Cost, f.thread().Cost)
		}
	}
}

func TestCostLimitCountsSubagentsAndFallbacks(t *testing.T) {
	var replies atomic.Int32
	endless := func(ctx context.Context, _ *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		if n := replies.Add(1); paddock.CallerFrom(ctx).Subagent != "" {
			return calling(write("/n", fmt.Sprint(n))), nil
		}
		return calling(task("general-purpose", "work")), nil
	}
	f := newFixture(t, paddock.Config{
		Model: metered("a", 0, 1, unavailable), Fallback: []llm.Model{metered("b", 0, 3, endless)}, Limits: paddock.Limits{Cost: 10},
	})
	for prompts := range int32(2) {
		_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
		wantError(t, err, "stopped after $12.00, at the limit of $10.00", "limits.cost")
		if !errors.Is(err, paddock.ErrLimit) || replies.Load() != 4*(prompts+1) {
			t.Errorf("%v, after %d replies", err, replies.Load())
		}
	}
}

func TestCostLimitStopsARunAfterASummary(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: metered("m", 1_000_000, 1, answering("ok"))})
	for range 4 {
		f.prompt(strings.Repeat("word ", 6000), paddock.Finished)
	}
	f.cfg.Model, f.cfg.Limits.Cost = metered("m", 30_000, 5, answering("ok")), 5
	_, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	if wantError(t, err, "limits.cost"); len(authors(f.thread().Messages)) != 4 {
		t.Error("the model was asked after the summary had reached the limit")
	}
}

func TestASummaryThatFailsMidwayIsPaidFor(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: metered("m", 1_000_000, 1, answering("ok"))})
	for range 8 {
		f.prompt(strings.Repeat("word ", 6000), paddock.Finished)
	}
	requests := 0
	f.cfg.Model = metered("m", 30_000, 5, func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		if requests++; requests%2 == 0 {
			return nil, errors.New("the second part failed")
		}
		return say("notes"), nil
	})
	wantError(t, f.agent().Compact(t.Context(), threadID), "the second part failed")
	if got := f.thread().Cost; got != (llm.Cost{Dollars: 13}) {
		t.Errorf("the thread cost %v", got)
	}
	result, err := f.start(paddock.Request{Prompt: "go"}).Wait()
	wantError(t, err, "the second part failed")
	if result.Cost != (llm.Cost{Dollars: 5}) || result.Usage.Output != 5 || f.thread().Cost != (llm.Cost{Dollars: 18}) {
		t.Errorf("the run cost %v for %+v, and the thread %v", result.Cost, result.Usage, f.thread().Cost)
	}
}

func TestCostLimitFailsClosed(t *testing.T) {
	silent := script.New(calls(write("/a", "a")), script.Step{Text: "done"})
	priced, limits := llm.WithPrice(silent, perToken), paddock.Limits{Cost: 100}
	for _, cfg := range []paddock.Config{
		{Model: silent},
		{Model: priced, Fallback: []llm.Model{silent}},
		{Model: priced, Subagents: []paddock.Subagent{{Name: "s", Description: "d", Model: silent}}},
	} {
		cfg.Limits = limits
		_, err := paddock.New(cfg)
		wantError(t, err, "price of script:", "unknown")
	}
	_, err := paddock.New(paddock.Config{Model: priced, Limits: paddock.Limits{Cost: math.NaN()}})
	wantError(t, err, "give a positive number")

	_, err = newFixture(t, paddock.Config{Model: priced, Limits: limits}).start(paddock.Request{Prompt: "go"}).Wait()
	wantError(t, err, "the cost of a reply is unknown")
	newFixture(t, paddock.Config{Model: llm.WithPrice(silent, llm.Price{}), Limits: limits}).prompt("go", paddock.Finished)
}
