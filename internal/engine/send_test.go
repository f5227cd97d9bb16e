package engine_test

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/tool"
)

// A steppedModel reports each request, and waits to be given its reply.
type steppedModel struct {
	asked   chan []*llm.Message
	replies chan *llm.Message
}

func newSteppedModel() (steppedModel, llm.Model) {
	m := steppedModel{make(chan []*llm.Message, 10), make(chan *llm.Message, 10)}
	return m, modelFunc{100_000, func(ctx context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
		m.asked <- req.Messages
		select {
		case reply := <-m.replies:
			return reply, nil
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}}
}

// want waits for the next request, and checks its users' texts and its other messages' roles.
func (m steppedModel) want(t *testing.T, want string) {
	t.Helper()
	var words []string
	for _, message := range <-m.asked {
		if message.Role == llm.User {
			words = append(words, message.Text())
		} else {
			words = append(words, string(message.Role))
		}
	}
	if got := strings.Join(words, " "); got != want {
		t.Fatalf("the model got %q, want %q", got, want)
	}
}

func TestASentMessageFollowsTheStepInProgress(t *testing.T) {
	t.Parallel()
	stepped, model := newSteppedModel()
	var run *paddock.Run
	sender, send := during(func() error { return run.Send(t.Context(), "", llm.Text("second")) })
	f := newFixture(t, paddock.Config{Model: model, Tools: []tool.Tool{sender}})
	run = f.start(paddock.Request{Prompt: "go"})
	stepped.want(t, "go")
	check(t, run.Send(t.Context(), "", llm.Text("first")))
	if inbox := f.thread().Inbox; len(inbox) != 1 {
		t.Fatalf("another agent sees the inbox %v", inbox)
	}
	send.Args = args{}
	stepped.replies <- calling(send, write("/a", "x"))
	stepped.want(t, "go assistant tool tool first second")

	check(t, run.Send(t.Context(), "", llm.Text("third")))
	stepped.replies <- say("all done")
	stepped.want(t, "go assistant tool tool first second assistant third")
	stepped.replies <- say("now done")
	if result := f.wait(run, paddock.Finished); result.Text != "now done" {
		t.Errorf("the answer is %q", result.Text)
	}
	if err := run.Send(t.Context(), "", llm.Text("late")); !errors.Is(err, paddock.ErrRunEnded) || f.thread().Unfinished {
		t.Errorf("a late message gave %v", err)
	}
	wantError(t, run.Send(t.Context(), "", llm.Text(" ")), "empty")
}

func TestASentMessageOutlastsItsRun(t *testing.T) {
	t.Parallel()
	approvers := rule(policy.Write, policy.Interrupt, "/r")
	approvers.Approvers = &policy.Approvers{Users: []string{"bob", "reviewer"}}
	for _, end := range []string{"approved", "withdrawn", "cancelled", "suspended"} {
		t.Run(end, func(t *testing.T) {
			stepped, model := newSteppedModel()
			path := filepath.Join(t.TempDir(), "db")
			f := newFixture(t, paddock.Config{Model: model, Permissions: []policy.Rule{approvers}, Store: openSQLite(t, path)})
			run := f.start(paddock.Request{Prompt: "go"})
			stepped.want(t, "go")
			check(t, run.Send(t.Context(), "bob", llm.Text("sent")))
			switch end {
			case "cancelled":
				run.Cancel()
			case "suspended":
				run.Suspend()
			default:
				stepped.replies <- calling(write("/r", "x"))
			}
			result, _ := run.Wait()
			f.cfg.Store = openSQLite(t, path)
			stepped.replies <- say("done")
			switch end {
			case "approved":
				if !slices.Contains(result.Interrupt.Requesters, "bob") {
					t.Errorf("the requesters are %q", result.Interrupt.Requesters)
				}
				f.answer(paddock.Finished, approve)
				stepped.want(t, "go assistant tool sent")
			case "withdrawn":
				f.prompt("next", paddock.Finished)
				stepped.want(t, "go assistant tool sent next")
			default:
				f.prompt("", paddock.Finished)
				stepped.want(t, "go sent")
			}
		})
	}
}

func TestAMessageSentAsTheRunEndsIsAnsweredOrRefused(t *testing.T) {
	t.Parallel()
	f := newFixture(t, paddock.Config{Model: script.New(done)})
	agent := f.agent()
	for i := range 100 {
		id := fmt.Sprint("t", i)
		run, err := agent.Start(t.Context(), paddock.Request{Thread: id, Prompt: "go"})
		check(t, err)
		for event := range run.Events(t.Context()) {
			if event.Message != nil && (i%2 == 0 || event.Message.Role == llm.Assistant) {
				break
			}
		}
		sendErr := run.Send(t.Context(), "", llm.Text("sent"))
		f.wait(run, paddock.Finished)
		thread, err := agent.Thread(t.Context(), id)
		check(t, err)
		text := transcript(thread.Messages)
		if sendErr == nil && !strings.HasSuffix(text, "sent\ndone\n") || sendErr != nil && (!errors.Is(sendErr, paddock.ErrRunEnded) || text != "go\ndone\n") {
			t.Fatalf("Send gave %v, and the thread holds %q", sendErr, text)
		}
	}
}

func TestASummaryKeepsTheRequestThatASentMessageSteered(t *testing.T) {
	t.Parallel()
	var run *paddock.Run
	started, seen := make(chan struct{}), new(spy)
	sender, send := during(func() error {
		<-started
		return run.Send(t.Context(), "", llm.Text("Use tabs."))
	})
	f := newFixture(t, paddock.Config{Tools: []tool.Tool{sender}, Middleware: seen.middleware()})
	f.cfg.Model = modelFunc{100_000, func(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
		if len(seen.requests) == 1 {
			send.Args = args{}
			return calling(send), nil
		}
		return say("done"), nil
	}}
	run = f.start(paddock.Request{Prompt: "Port the parser."})
	close(started)
	f.wait(run, paddock.Finished)
	for _, want := range [][]string{{"working on\nPort the parser.", "you worked\nUse tabs."}, {"working on\nNext.", "!parser", "!tabs"}} {
		check(t, f.agent().Compact(t.Context(), threadID))
		f.prompt("Next.", paddock.Finished)
		wantPhrases(t, seen.last().Messages[0].Text(), want...)
	}
}
