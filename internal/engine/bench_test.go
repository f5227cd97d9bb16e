package engine_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/store"
)

// A stepper writes and reads 1 KB files in turn, for as many steps as it is given.
type stepper struct{ taken, until int }

func (s *stepper) Info() llm.Info { return llm.Info{Name: "test:stepper", ContextWindow: 1 << 30} }

var filler = strings.Repeat("0123456789abcde ", 64)

func (s *stepper) Generate(context.Context, *llm.Request, func(llm.Delta)) (*llm.Message, error) {
	if s.taken == s.until {
		return say("done"), nil
	}
	file := s.taken / 2
	call := llm.ToolCall{Name: "read_file", Args: json.RawMessage(fmt.Sprintf(`{"file_path":"/work/%d.txt"}`, file))}
	if s.taken%2 == 0 {
		call = llm.ToolCall{Name: "write_file", Args: json.RawMessage(fmt.Sprintf(`{"file_path":"/work/%d.txt","content":"%08d%s"}`, file, file, filler[8:]))}
	}
	s.taken++
	return &llm.Message{Calls: []llm.ToolCall{call}}, nil
}

func steppingAgent(t testing.TB, db *store.Store) (take func(steps int)) {
	model := new(stepper)
	agent, err := paddock.New(paddock.Config{
		Model: model, Store: db, Limits: paddock.Limits{Steps: 1 << 30},
		Permissions: append([]policy.Rule{rule(policy.Read|policy.Write, policy.Deny, "/**/.env")}, reportsNeedApproval...),
	})
	check(t, err)
	return func(steps int) {
		model.until += steps
		run, err := agent.Start(t.Context(), paddock.Request{Thread: threadID, Prompt: "go"})
		check(t, err)
		_, err = run.Wait()
		check(t, err)
	}
}

// BenchmarkStep times one model call and one tool call after some history.
// Use -benchtime=500x, or the measured steps become the history.
func BenchmarkStep(b *testing.B) {
	for _, kind := range []string{"memory", "sqlite"} {
		for _, history := range []int{100, 10_000} {
			b.Run(fmt.Sprintf("%s/history=%d", kind, history), func(b *testing.B) {
				db := store.Memory()
				if kind == "sqlite" {
					db = openSQLite(b, filepath.Join(b.TempDir(), "db"))
				}
				take := steppingAgent(b, db)
				take(history)
				b.ReportAllocs()
				b.ResetTimer()
				take(b.N)
			})
		}
	}
}

// BenchmarkResume times a new agent's first step on a stored thread.
func BenchmarkResume(b *testing.B) {
	db := openSQLite(b, filepath.Join(b.TempDir(), "db"))
	steppingAgent(b, db)(10_000)
	for b.Loop() {
		steppingAgent(b, db)(1)
	}
}

func TestStorageGrowsLinearly(t *testing.T) {
	testenv.SkipIfShort(t, "1,100 steps on SQLite")
	bytesAfter := func(steps int) float64 {
		path := filepath.Join(t.TempDir(), "db")
		db := openSQLite(t, path)
		steppingAgent(t, db)(steps)
		check(t, db.Close())
		info, err := os.Stat(path)
		check(t, err)
		return float64(info.Size())
	}
	empty := bytesAfter(0)
	short, long := (bytesAfter(100)-empty)/100, (bytesAfter(1_000)-empty)/1_000
	t.Logf("bytes a step: %.0f over 100 steps, %.0f over 1,000; empty: %.0f", short, long, empty)
	if long > 1.2*short || long > 5*1024 {
		t.Error("storage grows faster than the content")
	}
}
