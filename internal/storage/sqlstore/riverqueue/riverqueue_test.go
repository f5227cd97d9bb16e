package riverqueue

import (
	"context"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgengine"
	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
)

// A server is a peer that remembers when it last heard each topic.
type server struct {
	sqlstore.Peers
	db    *sqlstore.DB
	heard sync.Map
	log   lockedText
	stop  func()
}

type lockedText struct {
	mu   sync.Mutex
	text strings.Builder
}

func (l *lockedText) Write(data []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(data)
}

var noTask = sqlstore.PeriodicTask{Every: time.Hour}

// join starts servers at the same moment.
func join(t *testing.T, url string, count int, task sqlstore.PeriodicTask) (servers []*server) {
	for range count {
		db, err := pgengine.Open(t.Context(), url, pgengine.DefaultLease)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = db.Close() })
		s := &server{db: db}
		s.Peers = New(db, task, slog.New(slog.NewTextHandler(&s.log, nil)))
		servers = append(servers, s)
	}
	for _, s := range servers {
		ctx, cancel := context.WithCancel(t.Context())
		var listening sync.WaitGroup
		listening.Go(func() { s.Listen(ctx, func(topic string) { s.heard.Store(topic, time.Now()) }) })
		s.stop = func() {
			cancel()
			listening.Wait()
		}
		t.Cleanup(s.stop)
	}
	return servers
}

func (s *server) has(topic string) bool {
	_, heard := s.heard.Load(topic)
	return heard
}

// reach repeats a topic until it is heard, since wake-ups may be lost.
func (s *server) reach(t *testing.T, other *server, topic string) {
	t.Helper()
	eventually(t, func() bool {
		s.Wake(topic, time.Time{})
		return other.has(topic)
	})
}

func (s *server) count(t *testing.T, from string) int {
	count, _ := sqlstore.One(t.Context(), s.db, sqlstore.Column[int], `SELECT count(*) FROM `+from) // River's tables may not be there yet
	return count
}

func eventually(t *testing.T, cond func() bool) {
	t.Helper()
	for deadline := time.Now().Add(2 * time.Minute); !cond(); time.Sleep(20 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("gave up waiting")
		}
	}
}

func TestTopicsReachOnlyOtherServersInTheSchema(t *testing.T) {
	t.Parallel()
	ours, theirs := join(t, pgtest.URL(t), 2, noTask), join(t, pgtest.URL(t), 2, noTask)
	const topic = "thread:a b\x00\xff'é"
	theirs[0].reach(t, theirs[1], "before")
	ours[1].reach(t, ours[0], "before")
	ours[0].reach(t, ours[1], topic)
	theirs[0].reach(t, theirs[1], "after")
	ours[1].reach(t, ours[0], "after")
	if ours[0].has(topic) || theirs[1].has(topic) {
		t.Error("the sender or another installation heard the topic")
	}
}

func TestListenSurvivesDatabaseRestart(t *testing.T) {
	t.Parallel()
	postgres := pgtest.StartCluster(t)
	servers := join(t, postgres.URL, 2, noTask)
	servers[0].reach(t, servers[1], "before")
	postgres.Stop()
	postgres.Start()
	servers[0].reach(t, servers[1], "after")
}

func TestAlarmSurvivesItsServerAndIsNeverEarly(t *testing.T) {
	t.Parallel()
	servers := join(t, pgtest.URL(t), 2, noTask)
	servers[0].reach(t, servers[1], "listening")
	eventually(t, func() bool { return servers[0].count(t, `river_leader`) == 1 })
	at := time.Now().Add(alarmLead + time.Second)
	for range 50 {
		servers[0].Wake("due", at)
	}
	eventually(t, func() bool { return servers[0].count(t, `river_job`) > 0 })
	servers[0].stop()

	eventually(t, func() bool { return servers[1].has("due") })
	heard, _ := servers[1].heard.Load("due")
	if late, jobs := heard.(time.Time).Sub(at), servers[1].count(t, `river_job`); late < 0 || jobs != 1 {
		t.Errorf("%d jobs fired %v late", jobs, late)
	}
}

func TestConcurrentServersMigrateOnceAndShareTheTask(t *testing.T) {
	t.Parallel()
	var tries atomic.Int32
	servers := join(t, pgtest.URL(t), 4, sqlstore.PeriodicTask{Every: 1000 * time.Hour, AtStart: true, Do: func(context.Context) error {
		if tries.Add(1) == 1 {
			return errors.New("not this time")
		}
		return nil
	}})
	eventually(t, func() bool { return servers[0].count(t, `river_job WHERE state = 'completed'`) > 0 })
	var logs string
	for _, s := range servers {
		s.stop()
		logs += s.log.text.String()
	}
	if tries.Load() != 2 || !strings.Contains(logs, "not this time") || strings.Contains(logs, "starting River failed") {
		t.Errorf("the task was tried %d times, and the logs are\n%s", tries.Load(), logs)
	}
}
