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
)

var (
	jobCount = flag.Int("jobs", 24, "the number of threads in the fault test, each of three runs and two approvals")
	seed     = flag.Uint64("seed", 1, "chooses the faults, their victims, the decisions and where requests go")
)

const (
	// jobGap is the least time between arrivals. Faults go on until the last.
	jobGap = 600 * time.Millisecond
	// openJobs keeps the clients from swamping a slow machine.
	openJobs = 16
)

// A fleet is three instances behind a balancer that knows nothing of their health.
type fleet struct {
	*site
	postgres  *pgtest.Cluster
	instances [3]atomic.Pointer[instance]
	// mends holds when each fault that is in force ends, and how.
	mends  map[int]mend
	faults map[string]int
}

type mend struct {
	at time.Time
	do func()
}

// theDatabase stands beside the instances' numbers in fleet.mends.
const theDatabase = -1

func TestFaults(t *testing.T) {
	t.Parallel()
	jobs, scripts := make([]*job, *jobCount), map[string][]object{}
	for i := range jobs {
		jobs[i] = &job{name: fmt.Sprintf("job-%04d", i), dice: rand.New(rand.NewPCG(*seed, uint64(i+1))), decisions: map[string][]string{}}
		scripts[jobs[i].name] = jobs[i].script()
	}
	f := &fleet{postgres: pgtest.StartCluster(t), mends: map[int]mend{}, faults: map[string]int{}}
	f.site = newSite(t, f.postgres.URL, nil, scripts)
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
		clients.SetLimit(openJobs)
		for _, j := range jobs {
			pause(ctx, jobGap)
			clients.Go(func() error {
				j.drive(ctx, f)
				return nil
			})
		}
		arrived.Store(true)
		ended.Store(clients.Wait() == nil)
	})
	f.wreak(rand.New(rand.NewPCG(*seed, 0)), arrived.Load)
	for len(f.mends) > 0 || !ended.Load() {
		f.tend(100 * time.Millisecond)
	}

	opened, db := f.open()
	eventually(t, "every run has ended", func() bool {
		f.tend(0)
		return query[int](t, db, `SELECT count(*) FROM server_runs WHERE status IN ('pending', 'running')`) == 0
	})
	witness, unknown := f.start(1)[0], 0
	for _, j := range jobs {
		unknown += j.verify(t, witness, records(t, opened, j.name))
	}
	continued := query[int](t, db, `SELECT count(*) FROM server_runs WHERE epoch > 1`)
	if continued == 0 {
		t.Error("no fault cut a run off, so the test has shown nothing")
	}
	t.Logf("seed %d: %v; %d runs, %d of them cut off and continued; %d calls of unknown outcome; %s", *seed, f.faults,
		query[int](t, db, `SELECT count(*) FROM server_runs`), continued, unknown, f.paddock(0, "audit", "verify"))
}

// wreak deals faults from a shuffled deck, so that each kind comes up early.
func (f *fleet) wreak(dice *rand.Rand, enough func() bool) {
	upTo := func(d time.Duration) time.Duration { return time.Duration(dice.Int64N(int64(d))) }
	for deck := []string{}; !enough() || len(f.faults) < 3; deck = deck[1:] {
		if len(deck) == 0 {
			deck = []string{"kill", "kill", "freeze", "freeze", "restart"}
			dice.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
		}
		f.tend(500*time.Millisecond + upTo(2*time.Second))
		victim, length, long := dice.IntN(len(f.instances)), upTo(2*time.Second), dice.IntN(4)
		if deck[0] == "restart" {
			victim = theDatabase
		}
		if deck[0] == "freeze" && long < 2 || deck[0] == "restart" && long == 0 {
			length += 11 * time.Second // past a lease
		}
		if _, ailing := f.mends[victim]; !ailing {
			heal := f.strike(deck[0], victim)
			f.mends[victim] = mend{time.Now().Add(length), heal}
			f.faults[deck[0]]++
		}
	}
}

func (f *fleet) strike(fault string, victim int) (heal func()) {
	if victim == theDatabase {
		f.postgres.Stop()
		return f.postgres.Start
	}
	in := f.instances[victim].Load()
	// A fault shows most when it meets a run.
	ctx, cancel := context.WithTimeout(f.Context(), 2*time.Second)
	defer cancel()
	for ctx.Err() == nil && in.metric(ctx, "paddock_runs_active") < 1 {
		pause(ctx, 50*time.Millisecond)
	}
	if fault == "freeze" {
		in.signal(syscall.SIGSTOP)
		return func() { in.signal(syscall.SIGCONT) }
	}
	in.kill()
	return func() { f.instances[victim].Store(f.spawn()) }
}

// tend ends the faults that are due, for a while. As a supervisor would, it
// starts again an instance that found no database.
func (f *fleet) tend(while time.Duration) {
	for until := time.Now().Add(while); ; time.Sleep(20 * time.Millisecond) {
		for victim, m := range f.mends {
			if time.Now().After(m.at) {
				m.do()
				delete(f.mends, victim)
			}
		}
		for i := range f.instances {
			in := f.instances[i].Load()
			if _, ailing := f.mends[i]; !ailing && in.exited.Err() != nil {
				if in.url.Load() != nil {
					f.Errorf("an instance stopped by itself: %v", in.err)
				}
				f.instances[i].Store(f.spawn())
			}
		}
		if time.Now().After(until) {
			return
		}
	}
}

// send gives up on an instance that is slow. That one may still act on the request.
func (f *fleet) send(ctx context.Context, to int, route string, body, into any) error {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second)
	defer cancel()
	err := f.instances[to].Load().try(ctx, route, body, into)
	expected := []int{0, http.StatusConflict, http.StatusUnprocessableEntity, http.StatusServiceUnavailable}
	if !slices.Contains(expected, statusOf(err)) {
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
