package engine_test

import (
	"context"
	"errors"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// refusingModel refuses a prompt of "bad" and any summary. It delegates "delegate" as "bad".
var refusingModel = modelFunc{generate: func(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
	switch last := req.Messages[len(req.Messages)-1]; {
	case last.Text() == "delegate":
		return calling(task("general-purpose", "bad")), nil
	case last.Text() == "bad" || len(req.Tools) == 0:
		refusal := calling(write("/a.txt", "a"))
		refusal.Parts, refusal.Stop, refusal.Usage = say("I cannot.").Parts, llm.StopRefusal, llm.Usage{Input: 7}
		return refusal, nil
	}
	return say("fine"), nil
}}

func TestARefusalFailsTheRun(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: refusingModel})
	result, err := f.start(paddock.Request{Prompt: "bad"}).Wait()
	if !errors.Is(err, llm.ErrRefused) || result.Status != paddock.Failed || result.Usage.Input != 7 {
		t.Fatalf("got %+v, %v", result, err)
	}
	f.wantFile("/a.txt", absent)
	if last := f.thread().Messages[1]; last.Text() != "I cannot." || last.Stop != llm.StopRefusal {
		t.Errorf("the thread ends in %+v", last)
	}
	if result := f.prompt("", paddock.Finished); result.Text != "fine" {
		t.Errorf("continuing did not ask the model again, but gave %q", result.Text)
	}
	f.prompt("bad", paddock.Failed)
	f.prompt("good", paddock.Finished)
}

func TestARefusalIsNeitherAReportNorASummary(t *testing.T) {
	f := newFixture(t, paddock.Config{Model: refusingModel})
	f.prompt("delegate", paddock.Finished)
	f.wantResults("!declined to answer")
	if err := f.agent().Compact(t.Context(), threadID); !errors.Is(err, llm.ErrRefused) {
		t.Errorf("compacting gave %v", err)
	}
}
