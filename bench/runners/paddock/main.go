// Paddock's runner does a job through the library, with rules and audit on.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/bench/internal/work"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
	"github.com/paddock/paddock/store/sqlite"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) (err error) {
	job, script, err := work.Read()
	if err != nil {
		return err
	}
	db := store.Memory()
	if job.Database != "" {
		if db, err = sqlite.Open(ctx, job.Database); err != nil {
			return err
		}
	}
	defer func() { err = errors.Join(err, db.Close()) }()

	agent, err := paddock.New(paddock.Config{
		Model: model{script}, Store: db, Limits: paddock.Limits{Steps: 1 << 30},
		Permissions: []policy.Rule{
			{Ops: policy.Read | policy.Write, Paths: []string{"/**/.env", "/**/*.pem", "/workspace/crypto/tls/**"}, Mode: policy.Deny},
			{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt},
		},
	})
	if err != nil {
		return err
	}
	err = job.Run(script, func(thread, prompt string) (string, error) {
		run, err := agent.Start(ctx, paddock.Request{Thread: thread, Prompt: prompt})
		if err != nil {
			return "", err
		}
		result, err := run.Wait()
		return result.Text, err
	})
	if err != nil {
		return err
	}
	return checkAudit(ctx, db, job)
}

func checkAudit(ctx context.Context, db *store.Store, job work.Job) error {
	steps := 0
	for _, batch := range job.Batches {
		steps += batch.Total()
	}
	report, err := audit.Verify(ctx, db, "")
	if err == nil && (!report.OK() || report.Records < steps) {
		return fmt.Errorf("the audit log does not account for %d steps: %s", steps, report)
	}
	return err
}

type model struct{ script *work.Model }

func (model) Info() llm.Info { return llm.Info{Name: "bench:script", ContextWindow: 1 << 30} }

func (m model) Generate(_ context.Context, req *llm.Request, _ func(llm.Delta)) (*llm.Message, error) {
	last := req.Messages[len(req.Messages)-1]
	step, err := m.script.Next(last.CallID, last.Text())
	if err != nil {
		return nil, err
	}
	if step.Last() {
		return &llm.Message{Role: llm.Assistant, Parts: []llm.Part{llm.Text(work.Done)}}, nil
	}
	tool, args := step.Call()
	return &llm.Message{Role: llm.Assistant, Calls: []llm.ToolCall{{ID: step.String(), Name: tool, Args: []byte(args)}}}, nil
}
