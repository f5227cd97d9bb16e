//go:build linux

package cluster

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/test/internal/servetest"
)

var (
	jobCount = flag.Int("jobs", 24, "the number of threads in the fault test, each with two approvals and a vote")
	seed     = flag.Uint64("seed", 1, "chooses the faults, their victims, the decisions and where requests go")
)

const (
	// jobInterval is the least time between arrivals. Faults are injected until the last.
	jobInterval = 600 * time.Millisecond
	// maxOpenJobs keeps the clients from swamping a slow machine.
	maxOpenJobs = 16
)

// A fleet is three instances behind a load balancer that does no health checks.
type fleet struct {
	*deployment
	postgres  *pgtest.Cluster
	instances [3]atomic.Pointer[instance]
	// recoveries holds, for each victim of an active fault, when and how the fault ends.
	recoveries map[int]recovery
	faults     map[string]int
}

type recovery struct {
	at time.Time
	do func()
}

// databaseIndex is the database's key in fleet.recoveries. Instances use their index.
const databaseIndex = -1

func TestFaults(t *testing.T) {
	t.Parallel()
	jobs, scripts := make([]*job, *jobCount), map[string][]object{}
	for i := range jobs {
		jobs[i] = &job{name: fmt.Sprintf("job-%04d", i), rng: rand.New(rand.NewPCG(*seed, uint64(i+1))), decisions: map[string][]string{}}
		scripts[jobs[i].name] = jobs[i].script()
	}
	f := &fleet{postgres: pgtest.StartCluster(t), recoveries: map[int]recovery{}, faults: map[string]int{}}
	f.deployment = newDeployment(t, f.postgres.URL, withVoters(), scripts)
	for i, in := range f.start(len(f.instances)) {
		f.instances[i].Store(in)
	}

	for _, j := range jobs {
		check(t, os.WriteFile(f.path("disk/"+j.name), []byte("tally:"), 0o644))
	}
	ctx, cancel := context.WithCancel(t.Context())
	var working sync.WaitGroup
	defer working.Wait()
	defer cancel()
	var arrived, ended atomic.Bool
	working.Go(func() {
		var clients errgroup.Group
		clients.SetLimit(maxOpenJobs)
		for _, j := range jobs {
			pause(ctx, jobInterval)
			clients.Go(func() error {
				j.drive(ctx, f)
				return nil
			})
		}
		arrived.Store(true)
		ended.Store(clients.Wait() == nil)
	})
	f.injectFaults(rand.New(rand.NewPCG(*seed, 0)), arrived.Load)
	for len(f.recoveries) > 0 || !ended.Load() {
		f.supervise(100 * time.Millisecond)
	}

	opened, db := f.open()
	servetest.Eventually(t, "every run has ended", func() bool {
		f.supervise(0)
		return query[int](t, db, `SELECT count(*) FROM server_runs WHERE status IN ('pending', 'running')`) == 0
	})
	observer, unknown := f.start(1)[0], 0
	for _, j := range jobs {
		unknown += j.verify(t, observer, records(t, opened, j.name))
	}
	continued := query[int](t, db, `SELECT count(*) FROM server_runs WHERE epoch > 1`)
	if continued == 0 {
		t.Error("no fault aborted a run, so the test proves nothing")
	}
	t.Logf("seed %d: %v; %d runs, %d of them aborted and resumed; %d calls of unknown outcome; %s", *seed, f.faults,
		query[int](t, db, `SELECT count(*) FROM server_runs`), continued, unknown, f.paddock(0, "audit", "verify"))
}

// injectFaults injects faults until enough returns true. It draws them from a
// shuffled deck, so that each kind comes up early.
func (f *fleet) injectFaults(rng *rand.Rand, enough func() bool) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(rng.Int64N(int64(d))) }
	for deck := []string{}; !enough() || len(f.faults) < 3; deck = deck[1:] {
		if len(deck) == 0 {
			deck = []string{"kill", "kill", "freeze", "freeze", "restart"}
			rng.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		f.supervise(500*time.Millisecond + upTo(2*time.Second))
		victim, length, long := rng.IntN(len(f.instances)), upTo(2*time.Second), rng.IntN(4)
		if deck[0] == "restart" {
			victim = databaseIndex
		}
		if deck[0] == "freeze" && long < 2 || deck[0] == "restart" && long == 0 {
			length += 11 * time.Second // past a lease
		}
		if _, faulty := f.recoveries[victim]; !faulty {
			undo := f.inject(deck[0], victim)
			f.recoveries[victim] = recovery{time.Now().Add(length), undo}
			f.faults[deck[0]]++
		}
	}
}

func (f *fleet) inject(fault string, victim int) (undo func()) {
	if victim == databaseIndex {
		f.postgres.Stop()
		return f.postgres.Start
	}
	in := f.instances[victim].Load()
	// Wait for an active run, so that the fault has something to break.
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Second)
	defer cancel()
	for ctx.Err() == nil && in.Metric(ctx, "paddock_runs_active") < 1 {
		pause(ctx, 50*time.Millisecond)
	}
	if fault == "freeze" {
		in.Signal(syscall.SIGSTOP)
		return func() { in.Signal(syscall.SIGCONT) }
	}
	in.Kill()
	return func() { f.instances[victim].Store(f.spawn()) }
}

// supervise runs for the given duration. It ends the faults that are due, and
// restarts any instance that exited at startup because the database was down.
func (f *fleet) supervise(while time.Duration) {
	for until := time.Now().Add(while); ; time.Sleep(20 * time.Millisecond) {
		for victim, m := range f.recoveries {
			if time.Now().After(m.at) {
				m.do()
				delete(f.recoveries, victim)
			}
		}
		for i := range f.instances {
			in := f.instances[i].Load()
			if _, faulty := f.recoveries[i]; !faulty && in.Exited.Err() != nil {
				if in.URL() != "" {
					f.Errorf("an instance stopped by itself: %v", in.Err)
				}
				f.instances[i].Store(f.spawn())
			}
		}
		if time.Now().After(until) {
			return
		}
	}
}

// send sends a request with a short timeout. An instance may still act on a
// request that timed out.
func (f *fleet) send(ctx context.Context, to int, route string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := f.instances[to].Load().Try(ctx, route, body, into)
	expected := []int{0, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusServiceUnavailable}
	if ctx.Value(userKey{}) != nil { // a voter cannot see a thread that has moved on
		expected = append(expected, http.StatusNotFound)
	}
	if !slices.Contains(expected, servetest.StatusOf(err)) {
		f.Errorf("%s: %v", route, err)
	}
	return err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}
