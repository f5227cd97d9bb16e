package server

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/storage/sqlstore"
	"github.com/paddock/paddock/server/internal/catalog"
	"github.com/paddock/paddock/server/internal/queue"
)

// Config describes a server. Only Agents is required.
type Config struct {
	// Agents are served under their names. They must share one SQLite or PostgreSQL store.
	Agents []*paddock.Agent

	// Keys are the API keys that the server accepts, in the header X-Api-Key or as a bearer token.
	Keys []Key
	// Authenticate, if set, identifies the user of a request that carries none of Keys. If it
	// returns an error or a user with no name, the server responds with 401 and does not show
	// the error. It is called concurrently, and must not read the body. A user's crons are
	// paused once the server has not seen that user for 30 days.
	Authenticate func(*http.Request) (User, error)
	// Origins are the other web sites, such as "https://app.example.com", whose
	// pages may call the server. "*" allows any site that sends one of Keys.
	Origins []string
	// Hosts are names besides localhost by which a server without keys may be reached.
	Hosts []string

	// Intros holds what the web UI shows in an empty thread, by agent name.
	Intros map[string]Intro

	// Limits protect the server from its clients.
	Limits Limits
	// Logger gets a line for each run, for each error that no client is told of and, at the
	// debug level, for each request. The default is [slog.Default].
	Logger *slog.Logger
	// AroundRun, if set, wraps each attempt at a run, for example to trace it. It must
	// call next once. Values that it adds to the context reach models and tools.
	AroundRun func(ctx context.Context, run RunInfo, next func(context.Context) (paddock.Result, error)) (paddock.Result, error)
	// Retention, if set, is how long a thread is kept after its last change. A thread that is
	// paused or busy, or has a run or a cron scheduled, is always kept. So is the audit log.
	Retention time.Duration
}

// Limits bound what clients can ask for. Zero means the default.
type Limits struct {
	// Body is the maximum size of a request body, in bytes. The default is 16 MiB.
	Body int64
	// Runs is the maximum number of runs that this server runs at once. Further runs wait in
	// the queue. The default is 2,000.
	Runs int
	// Queued is the maximum number of waiting runs across all servers. The default is 10,000.
	Queued int
	// Streams is the maximum number of open streams and waiting requests on this server. The
	// default is 10,000.
	Streams int
	// SlowClient is how long a client may stall while sending or reading. The default is 30 seconds.
	SlowClient time.Duration
}

// RunInfo describes an attempt at a run.
type RunInfo struct {
	// ID is the run's id, Thread is its thread's id, and Agent is its agent's name.
	ID, Thread, Agent string
	// User is the user who requested the run, named as in the audit log.
	User string
	// Attempt counts from 1. It is higher when the run resumes after a crash, an outage or a shutdown.
	Attempt int
	// Due is when the run was meant to start.
	Due time.Time
}

// A Server serves agents over HTTP. Its responses contain absolute paths, so
// give it a host or a port of its own. Leave [http.Server.WriteTimeout] unset:
// streams are long, and [Limits.SlowClient] bounds each write.
type Server struct {
	cfg     Config
	agents  map[string]*paddock.Agent
	db      *sqlstore.DB
	queue   *queue.Queue
	catalog catalog.Catalog
	guard   *guard
	metrics *metrics
	mux     *http.ServeMux
	started time.Time
	streams chan struct{} // a semaphore for open streams
	// jobThreads holds the ids of the threads that have started background jobs here.
	jobThreads sync.Map
	// running holds each *paddock.Run that is in progress here, by its thread's origin.
	running sync.Map
	// ballots holds the [ballot] of each paused thread by its id, so that a log is read only when it has changed.
	ballots sync.Map
	// visits holds the time at which this server last recorded each user.
	visits       sync.Map
	stopWebhooks func()
}

// The intervals of the server's background work. Tests shorten them.
var (
	pollInterval      = 500 * time.Millisecond
	heartbeatInterval = 5 * time.Second
)

// New returns a server, which immediately starts the runs that were waiting and resumes
// those that were unfinished. The caller must call [Server.Shutdown] before closing the
// store.
func New(cfg Config) (*Server, error) {
	limits, err := cfg.Limits.withDefaults()
	if err != nil {
		return nil, err
	}
	if cfg.Retention < 0 {
		return nil, errors.New("a server's retention is negative: give a positive time, or zero to keep threads")
	}
	cfg.Limits, cfg.Logger = limits, cmp.Or(cfg.Logger, slog.Default())
	s := &Server{
		cfg: cfg, agents: map[string]*paddock.Agent{}, mux: http.NewServeMux(),
		started: storage.Now(), streams: make(chan struct{}, cfg.Limits.Streams),
	}
	names, err := s.registerAgents()
	if err != nil {
		return nil, err
	}
	if s.guard, err = newGuard(cfg); err != nil {
		return nil, err
	}
	s.catalog = catalog.Catalog{DB: s.db}
	s.queue = queue.New(queue.Config{
		DB: s.db, Agents: names, Work: s.observeWork, Fire: s.fire, BeforeDelete: s.stopJobs, Drop: s.dropThread, Relayed: s.answerRelayed,
		Slots: cfg.Limits.Runs, Backlog: cfg.Limits.Queued,
		Poll: pollInterval, Waker: s.db.Join(s.cleanupTask(), cfg.Logger), Logger: cfg.Logger,
	})
	if s.hasApprovers() {
		s.queue.RejectExpired = s.rejectExpired
	}
	s.metrics = s.newMetrics()
	s.route()
	s.routeOps()
	s.routeUI()
	s.stopWebhooks = s.startWebhooks()
	s.queue.Start()
	return s, nil
}

func (s *Server) registerAgents() (names []string, err error) {
	if len(s.cfg.Agents) == 0 || slices.Contains(s.cfg.Agents, nil) {
		return nil, errors.New("a server needs an agent: set Config.Agents from paddock.New")
	}
	shared := s.cfg.Agents[0].Store()
	for _, agent := range s.cfg.Agents {
		switch name := agent.Info().Name; {
		case s.agents[name] != nil:
			return nil, fmt.Errorf("two agents are named %q: give each a name of its own", name)
		case strings.Contains(name, "/"):
			return nil, fmt.Errorf("the agent's name %q goes into URLs, so it cannot hold a slash", name)
		case agent.Store() != shared:
			return nil, fmt.Errorf("the agent %q has a store of its own: give all of a server's agents the same Config.Store", name)
		default:
			s.agents[name], names = agent, append(names, name)
		}
	}
	if s.db = sqlstore.From(handle.DB(shared)); s.db == nil {
		return nil, errors.New("a server keeps its runs in SQL, and the agents' store is in memory: set paddock.Config.Store from sqlite.Open or postgres.Open")
	}
	return names, nil
}

func (l Limits) withDefaults() (Limits, error) {
	if min(l.Runs, l.Queued, l.Streams) < 0 || l.Body < 0 || l.SlowClient < 0 {
		return l, errors.New("a server's limit is negative: give a positive number, or zero for the default")
	}
	return Limits{
		Body: cmp.Or(l.Body, 16<<20), Runs: cmp.Or(l.Runs, 2000), Queued: cmp.Or(l.Queued, 10_000),
		Streams: cmp.Or(l.Streams, 10_000), SlowClient: cmp.Or(l.SlowClient, 30*time.Second),
	}, nil
}

// ServeHTTP implements [http.Handler].
func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) { s.observeRequest(w, r, s.serve) }

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.guard.checkLocal(r); err != nil {
		s.fail(w, r, err)
	} else if preflight := s.guard.allowOrigin(w, r); !preflight {
		s.mux.ServeHTTP(w, r)
	}
}

// Shutdown refuses new runs, suspends each running run once its current tool calls
// have finished, and ends all streams. The next server on the database resumes
// the runs, including any that had not stopped when ctx was done.
//
// Call it before [http.Server.Shutdown], which waits for streams.
//
// Shutdown logs the background jobs that are still running. They end when their agent is closed.
func (s *Server) Shutdown(ctx context.Context) error {
	defer s.logEndingJobs()
	defer s.stopWebhooks()
	return s.queue.Close(ctx)
}
