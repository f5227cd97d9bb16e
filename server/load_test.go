package server

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm/script"
)

// TestLoad streams PADDOCK_LOAD_RUNS runs at once, each of ten steps with a
// model that takes 50 ms. The clients are another process, so that the figures
// that it logs are the server's.
func TestLoad(t *testing.T) {
	testenv.SkipIfShort(t, "streams many runs to a second process")
	const steps = 10
	runs, err := strconv.Atoi(cmp.Or(os.Getenv("PADDOCK_LOAD_RUNS"), "50"))
	if err != nil {
		t.Fatal(err)
	}
	if url := os.Getenv("PADDOCK_LOAD_URL"); url != "" {
		(&testServer{t: t, url: url, header: http.Header{}}).load(runs, steps)
		return
	}
	quick := heartbeatInterval
	t.Cleanup(func() { heartbeatInterval = quick })
	heartbeatInterval = 5 * time.Second

	var arrived atomic.Int64
	together := make(chan struct{})
	r := newTestServer(t, onSQLite(t), func(agent *paddock.Config, _ *Config) {
		var play []script.Step
		for i := range steps {
			step := writeStep(fmt.Sprintf("/notes/%d.md", i), "a line of notes")
			step.Text, step.Delay = "Taking a note.", 50*time.Millisecond
			play = append(play, step)
		}
		agent.Model = script.New(append(play, script.Step{Text: "Done."})...)
	}, beforeModel(func(context.Context) error {
		if arrived.Add(1) == int64(runs) {
			close(together)
		}
		select {
		case <-together:
			return nil
		case <-time.After(timeout):
			return fmt.Errorf("only %d runs were running at once", arrived.Load())
		}
	}))
	heap := func() uint64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // a sync.Pool empties after two collections
		runtime.ReadMemStats(&stats)
		return stats.HeapAlloc
	}
	idleGoroutines, idleHeap, began := runtime.NumGoroutine(), heap(), time.Now()

	clients := exec.Command(os.Args[0], "-test.run=^TestLoad$")
	clients.Env = append(os.Environ(), "PADDOCK_LOAD_URL="+r.url)
	if output, err := clients.CombinedOutput(); err != nil {
		t.Fatalf("the clients: %v\n%s", err, output)
	}
	took := time.Since(began)

	const slack = 20 // goroutines of the database's connections
	r.waitUntil("the goroutines have ended", func() bool { return runtime.NumGoroutine() <= idleGoroutines+slack })
	afterHeap := heap()
	if afterHeap > idleHeap+16<<20 {
		t.Errorf("the heap stays at %d MB, from %d MB", afterHeap>>20, idleHeap>>20)
	}
	status, _ := os.ReadFile("/proc/self/status") // Linux only
	t.Logf("%d runs in %v; goroutines %d before and %d after; heap %d MB before and %d MB after; %s",
		runs, took.Round(time.Millisecond), idleGoroutines, runtime.NumGoroutine(), idleHeap>>20, afterHeap>>20, regexp.MustCompile(`VmHWM:.*`).Find(status))
}

func (r *testServer) load(runs, steps int) {
	// For each step: the reply's text, call and end, and the result; a state after the reply, the write and the result.
	want := fmt.Sprint(map[string]int{"metadata": 1, "messages": 4*steps + 2, "values": 3*steps + 2, "end": 1, "success": 1})
	var clients sync.WaitGroup
	for i := range runs {
		clients.Go(func() {
			response, err := r.send(fmt.Sprintf("POST /threads/%d/runs/stream", i), promptRequest("go", "stream_mode", []string{"values", "messages-tuple"}))
			if err != nil {
				r.t.Error(err)
				return
			}
			defer response.Body.Close()
			got := map[string]int{}
			for lines := bufio.NewScanner(response.Body); lines.Scan(); {
				if event, ok := bytes.CutPrefix(lines.Bytes(), []byte("event: ")); ok {
					got[string(event)]++
				} else if got["end"] == 1 && bytes.Contains(lines.Bytes(), []byte(`"success"`)) {
					got["success"]++
				}
			}
			r.equal("the events", fmt.Sprint(got), want)
		})
	}
	clients.Wait()
}
