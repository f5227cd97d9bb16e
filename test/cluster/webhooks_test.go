//go:build linux

package cluster

import (
	"context"
	"fmt"
	"maps"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/webhook/webhooktest"
	"github.com/paddock/paddock/test/internal/servetest"
)

// TestFaultsLoseNoWebhookEvent injects the faults of [TestFaults] while threads pause
// and a slow receiver comes and goes.
func TestFaultsLoseNoWebhookEvent(t *testing.T) {
	t.Parallel()
	threads := make([]string, *jobCount/3)
	steps := []object{write("/shared/reports/a", "a"), write("/shared/reports/b", "b"), say("all done")}
	for _, step := range steps {
		step["delay"] = "100ms"
	}
	receiver := webhooktest.Start(t)
	receiver.Delay.Store(int64(300 * time.Millisecond)) // so that faults find deliveries in progress
	f := &fleet{postgres: pgtest.StartCluster(t), recoveries: map[int]recovery{}, faults: map[string]int{}}
	f.deployment = newDeployment(t, f.postgres.URL, object{"webhooks": []object{{"url_env": "HOOK_URL", "secret_env": "HOOK_SECRET"}}}, map[string][]object{"report": steps})
	f.env = append(f.env, "HOOK_URL="+receiver.URL, "HOOK_SECRET="+webhooktest.Secret)
	for i, in := range f.start(len(f.instances)) {
		f.instances[i].Store(in)
	}

	ctx, cancel := context.WithTimeout(t.Context(), servetest.Timeout)
	var clients sync.WaitGroup
	defer clients.Wait()
	defer cancel()
	var arrived, ended atomic.Int64
	for i := range threads {
		threads[i] = fmt.Sprint("thread-", i)
		clients.Go(func() {
			defer ended.Add(1)
			pause(ctx, time.Duration(i)*time.Second)
			receiver.Down.Store(i%4 == 1)
			arrived.Add(1)
			f.rejectEverything(ctx, threads[i], rand.New(rand.NewPCG(*seed, uint64(i+1))))
		})
	}
	f.injectFaults(rand.New(rand.NewPCG(*seed, 0)), func() bool { return arrived.Load() == int64(len(threads)) })
	receiver.Down.Store(false)
	for len(f.recoveries) > 0 || ended.Load() < int64(len(threads)) {
		f.supervise(100 * time.Millisecond)
	}

	opened, db := f.open()
	servetest.Eventually(t, "the outbox is empty", func() bool {
		f.supervise(0)
		return query[int](t, db, `SELECT count(*) FROM outbox`) == 0
	})
	for _, thread := range threads {
		got, want := map[string]string{}, map[string]string{}
		for _, record := range records(t, opened, thread) {
			if record.Event == audit.Pause {
				want[record.Interrupt] = "approval.requested ;approval.resolved rejected;"
			}
		}
		for _, event := range receiver.Events(thread) {
			got[event.Data.Interrupt] += event.Type + " " + event.Data.Outcome + ";"
		}
		if len(want) != 2 || !maps.Equal(got, want) {
			t.Errorf("%s: the events are %v, and the audit log calls for %v", thread, got, want)
		}
	}
	if log := f.read("log"); strings.Contains(log, receiver.URL) || strings.Contains(log, webhooktest.Secret) {
		t.Error("the log holds a secret")
	}
	t.Logf("seed %d: %v; %d attempts failed", *seed, f.faults, strings.Count(f.read("log"), "was not told"))
}

// rejectEverything starts a thread and rejects its requests until it has finished.
func (f *fleet) rejectEverything(ctx context.Context, thread string, rng *rand.Rand) {
	send := func(route string, body, into any) bool {
		method, path, _ := strings.Cut(route, " ")
		return f.send(ctx, rng.IntN(len(f.instances)), method+" /threads/"+thread+path, body, into) == nil
	}
	for ctx.Err() == nil && !send("POST /runs", servetest.Prompt("report"), nil) {
		pause(ctx, 100*time.Millisecond)
	}
	for finished := false; ctx.Err() == nil && !finished; pause(ctx, 300*time.Millisecond) {
		var now servetest.State
		if send("GET /state", nil, &now) && len(now.Interrupts) > 0 {
			send("POST /runs", servetest.Resume(now.Interrupts[0].ID, "reject"), nil)
		}
		finished = now.LastMessageHas("all done")
	}
}
