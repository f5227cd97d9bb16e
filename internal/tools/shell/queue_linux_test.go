package shell

import (
	"runtime"
	"strconv"
	"sync"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/sandbox"
)

func TestManyRunsShareAFewSandboxes(t *testing.T) {
	testenv.SkipIfShort(t, "runs 48 commands")
	const runs = 48
	b := open(t, project(t.TempDir()), sandbox.Config{})
	sessions := b.tool.runner.(*confined).pool
	if cap(sessions.slots) > 4*runtime.NumCPU() {
		t.Fatalf("%d commands may run at once on %d cores", cap(sessions.slots), runtime.NumCPU())
	}
	sessions.slots = make(chan struct{}, min(cap(sessions.slots), runs/6)) // so that some queue on any machine
	var group sync.WaitGroup
	for i := range runs {
		w, err := b.Gate.Open(t.Context(), gate.Session{Thread: strconv.Itoa(i), Blobs: b.Blobs})
		must(t, err)
		defer w.Close()
		group.Go(func() {
			if o := b.call(t.Context(), w, &outcome{}, map[string]any{"command": "sleep 0.1"}); o.err != nil || o.code != 0 {
				t.Errorf("run %d: %v, %s", i, o.err, o.text)
			}
		})
	}
	group.Wait()
	sessions.mu.Lock()
	defer sessions.mu.Unlock()
	if started := len(sessions.sessions); started == 0 || started > cap(sessions.slots) {
		t.Errorf("%d runs started %d sandboxes, want at most %d", runs, started, cap(sessions.slots))
	}
}
