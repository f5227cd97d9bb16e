// History stores a long, compacted thread for another process to continue.
//
//	history DATABASE THREAD CALLS
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"strconv"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/bench/internal/work"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/store/sqlite"
)

// turnCalls is the length of each turn. Every turn writes and reads the same files.
const turnCalls = 100

func main() {
	if len(os.Args) != 4 {
		log.Fatal("the arguments are a database, a thread and a number of calls")
	}
	calls, err := strconv.Atoi(os.Args[3])
	if err == nil {
		err = run(context.Background(), os.Args[1], os.Args[2], calls)
	}
	if err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, database, thread string, calls int) (err error) {
	db, err := sqlite.Open(ctx, database)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, db.Close()) }()
	script := new(model)
	agent, err := paddock.New(paddock.Config{Model: script, Store: db, Limits: paddock.Limits{Steps: 2 * turnCalls}})
	if err != nil {
		return err
	}
	turn := func(steps int) error {
		script.next = work.Step{End: steps}
		run, err := agent.Start(ctx, paddock.Request{Thread: thread, Prompt: "Go on."})
		if err == nil {
			_, err = run.Wait()
		}
		return err
	}
	for range calls / turnCalls {
		if err := turn(turnCalls); err != nil {
			return err
		}
	}
	if script.calls != calls {
		return fmt.Errorf("made %d calls of %d", script.calls, calls)
	}
	if err := agent.Compact(ctx, thread); err != nil {
		return err
	}
	return turn(0) // so that the adapter does not join the next prompt to the summary
}

type model struct {
	next  work.Step
	calls int
}

func (*model) Info() llm.Info { return llm.Info{Name: "bench:script", ContextWindow: 200_000} }

func (m *model) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
	if last := req.Messages[len(req.Messages)-1]; last.Failed {
		return nil, errors.New(last.Text())
	}
	if isSummary := len(req.Tools) == 0; isSummary || m.next.Last() {
		return &llm.Message{Parts: []llm.Part{llm.Text(work.Done)}}, nil
	}
	tool, args := m.next.Call()
	m.next.Index++
	m.calls++
	return &llm.Message{Calls: []llm.ToolCall{{Name: tool, Args: []byte(args)}}}, nil
}
