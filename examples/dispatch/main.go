// Dispatch is an agent as a Go program: a dispatch desk that looks up two
// airports, keeps notes, and files a report that waits for your approval.
//
//	go run ./examples/dispatch
//	go run ./examples/dispatch -model anthropic:claude-sonnet-5-5
package main

import (
	"context"
	"flag"
	"fmt"
	"io"
	"log"
	"os"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/examples/dispatch/desk"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

func main() {
	name := flag.String("model", "", "a real model, as `PROVIDER:NAME` (default: a script, which needs no key)")
	flag.Parse()
	model, err := desk.Script(), error(nil)
	if *name != "" {
		model, err = config.Model(*name)
	}
	if err == nil {
		err = dispatch(context.Background(), model, os.Stdin, os.Stdout)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func dispatch(ctx context.Context, model llm.Model, in io.Reader, out io.Writer) error {
	agent, err := paddock.New(paddock.Config{
		Model:        model,
		SystemPrompt: desk.Instructions,
		Tools:        desk.Tools(),
		Permissions:  []policy.Rule{{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt}},
	})
	if err != nil {
		return err
	}
	fmt.Fprintln(out, "model:", model.Info().Name)

	run, err := agent.Start(ctx, paddock.Request{Prompt: desk.Task})
	for err == nil {
		var result paddock.Result
		if result, err = watch(ctx, run, out); err != nil || result.Interrupt == nil {
			break
		}
		run, err = agent.Resume(ctx, paddock.Answer{
			Thread: run.Thread(), Interrupt: result.Interrupt.ID, Decisions: review(result.Interrupt, in, out),
		})
	}
	return err
}

// watch prints a run's progress. It quotes the model's text, so that control
// characters in it cannot affect the terminal.
func watch(ctx context.Context, run *paddock.Run, out io.Writer) (paddock.Result, error) {
	for event, err := range run.Events(ctx) {
		switch {
		case err != nil:
			return paddock.Result{}, err
		case event.Type == paddock.EventWarning:
			fmt.Fprintf(out, "warning: %q\n", event.Text)
		case event.Type == paddock.EventChanges:
			for _, change := range event.Changes.Preview {
				fmt.Fprintf(out, "wrote %q\n", change.Path)
			}
		case event.Type == paddock.EventMessage && event.Message.Role != llm.User && event.Message.Text() != "":
			fmt.Fprintf(out, "%s: %q\n", event.Message.Role, event.Message.Text())
		}
	}
	return run.Wait()
}

func review(pending *paddock.Interrupt, in io.Reader, out io.Writer) (decisions []paddock.Decision) {
	for _, action := range pending.Actions {
		fmt.Fprintf(out, "\n%q\n%#q\nApprove? [y/N] ", action.Description, action.Args)
		var answer string
		decision := paddock.Decision{Type: paddock.Reject}
		if _, err := fmt.Fscanln(in, &answer); err == nil && (answer == "y" || answer == "Y") {
			decision.Type = paddock.Approve
		}
		decisions = append(decisions, decision)
	}
	return decisions
}
