package soak

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/procfs"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/internal/webhook/webhooktest"
	"github.com/paddock/paddock/llm/script"
	"github.com/paddock/paddock/test/internal/servetest"
)

var length = flag.Duration("soak", 0, "run for this `long`, and fail if what the server holds keeps growing")

const (
	// shortRounds is the length of a run without -soak. It plays every scenario twice.
	shortRounds = 6
	// roundPeriod paces a long run.
	roundPeriod = 500 * time.Millisecond
	// lifetime is how many rounds pass before a thread is deleted, if it is not kept.
	lifetime = 4
)

var users = []string{"ann", "bob", "cat"}

func TestMain(m *testing.M) { servetest.Main(m) }

func TestSoak(t *testing.T) {
	s := start(t)
	if *length == 0 {
		for range shortRounds {
			s.playRound()
			s.descendants()
		}
	} else {
		s.playLong()
	}
	s.finish()
}

// A soak is a server with its project, and the threads that its users have made.
type soak struct {
	*testing.T
	dir      string
	server   *servetest.Server
	proc     procfs.Proc
	receiver *webhooktest.Receiver
	rounds   [][]*client
	deleted  map[string]bool
	// seen holds the start time of every process that was found below the server, by its id.
	seen map[int]uint64
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func start(t *testing.T) *soak {
	servetest.Program(t)
	s := &soak{T: t, dir: t.TempDir(), receiver: webhooktest.Start(t), deleted: map[string]bool{}, seen: map[int]uint64{}}
	for _, dir := range []string{"project/src", "tmp"} {
		check(t, os.MkdirAll(s.path(dir), 0o755))
	}
	for i := range 50 {
		check(t, os.WriteFile(s.path(fmt.Sprintf("project/src/%d.txt", i)), fmt.Appendln(nil, "line", i), 0o644))
	}
	s.git("init")
	s.git("config", "user.name", "Ann")
	s.git("config", "user.email", "ann@example.com")
	// A reflog would grow with each commit and undo, and every mirror has a copy of it.
	s.git("config", "core.logAllRefUpdates", "false")
	s.git("add", ".")
	s.git("commit", "-m", "Start")

	var scripts []script.Script
	for _, scenario := range scenarios {
		scripts = append(scripts, script.Script{When: scenario.name, Steps: scenario.steps})
	}
	model := providertest.Start(t, providertest.Config{API: providertest.Chat, Model: script.Choose(scripts...)})
	var keys []object
	for _, user := range users {
		keys = append(keys, object{"user": user, "key_sha256": fmt.Sprintf("%x", sha256.Sum256([]byte(keyOf(user))))})
	}
	config, err := json.Marshal(object{
		"model":   object{"name": "openai-compatible:soak", "base_url": model.URL},
		"mounts":  object{"/workspace": object{"disk": "project"}},
		"sandbox": object{"scratch": []string{"/workspace/build/**"}, "timeout": "1h"},
		"permissions": []object{
			{"operations": []string{"read", "write"}, "paths": []string{"/**/.env"}, "mode": "deny"},
			{"operations": []string{"write"}, "paths": []string{"/workspace/reports/**", "/workspace/.git/**"}, "mode": "interrupt"},
		},
		"server":   object{"keys": keys},
		"webhooks": []object{{"url_env": "HOOK_URL", "secret_env": "HOOK_SECRET"}},
	})
	check(t, err)
	check(t, os.WriteFile(s.path("paddock.yaml"), config, 0o600))

	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the server's warnings:\n%s", servetest.Warnings(s.path("log")))
		}
	})
	s.server = servetest.Spawn(t, s.command("serve"), s.path("log"), keyOf("operator"))
	s.server.AwaitListening()
	s.proc, err = procfs.NewProc(s.server.Process.Pid)
	check(t, err)
	return s
}

func keyOf(user string) string { return "test-key-of-the-user-" + user }

func (s *soak) path(name string) string { return filepath.Join(s.dir, name) }

func (s *soak) glob(pattern string) []string {
	paths, err := filepath.Glob(s.path(pattern))
	check(s, err)
	return paths
}

func (s *soak) command(args ...string) *exec.Cmd {
	return servetest.Command(s, s.dir, []string{
		"PADDOCK_DATA=" + s.path("data"), "TMPDIR=" + s.path("tmp"), "PADDOCK_API_KEY=" + keyOf("operator"),
		"HOOK_URL=" + s.receiver.URL, "HOOK_SECRET=" + webhooktest.Secret,
	}, args...)
}

func (s *soak) git(args ...string) string {
	cmd := exec.Command(testenv.Program(s, "git"), args...)
	cmd.Dir, cmd.Env = s.path("project"), []string{"HOME=" + s.dir, "GIT_CONFIG_NOSYSTEM=1"}
	return s.output(cmd)
}

func (s *soak) output(cmd *exec.Cmd) string {
	output, err := cmd.CombinedOutput()
	if err != nil {
		s.Fatalf("%s: %v\n%s", cmd, err, output)
	}
	return string(output)
}

// playRound has the users play different scenarios at once. Half of the threads are
// deleted some rounds later, and the others are kept, as most people's are.
func (s *soak) playRound() {
	round := len(s.rounds)
	s.receiver.Down.Store(round%50 >= 45)
	var clients []*client
	var playing sync.WaitGroup
	for i, user := range users {
		c := &client{
			scenario: &scenarios[(round+i*len(scenarios)/len(users))%len(scenarios)],
			ctx:      servetest.WithKey(s.Context(), keyOf(user)), server: s.server, thread: fmt.Sprint(user, "-", round),
		}
		clients = append(clients, c)
		playing.Go(func() { c.play(c) })
	}
	playing.Wait()
	s.rounds = append(s.rounds, clients)
	for _, c := range clients {
		s.checkClient(c)
	}
	if round >= lifetime {
		for _, c := range s.rounds[round-lifetime] {
			if round%2 == 0 || c.lastingJob {
				s.deleteThread(c)
			}
		}
	}
}

func (s *soak) checkClient(c *client) {
	if c.err != nil {
		s.Fatalf("%s, %s: %v", c.thread, c.name, c.err)
	}
}

func (s *soak) deleteThread(c *client) {
	if !s.deleted[c.thread] {
		c.send("DELETE /threads/THREAD", nil, nil)
		s.checkClient(c)
		s.deleted[c.thread] = true
	}
}

// playLong plays rounds for the length of the soak, takes a sample after each, and judges the samples.
func (s *soak) playLong() {
	samples, began := history{}, time.Now()
	pace := time.NewTicker(roundPeriod)
	defer pace.Stop()
	const intervals = 15
	for i := range time.Duration(intervals) {
		first := len(s.rounds)
		for end := began.Add(*length * (i + 1) / intervals); len(s.rounds) == first || time.Now().Before(end); {
			s.playRound()
			<-pace.C
			samples.sample(s)
		}
		s.Logf("%6s, %d threads: %s", time.Since(began).Round(time.Second), len(s.rounds)*len(users), samples.since(first))
	}
	for _, q := range quantities {
		if middle, last, growing := grows(samples[q.name]); growing {
			s.Errorf("%s keeps growing: %.4g in the middle third, and %.4g in the last", q.name, middle, last)
		}
	}
	s.Logf("the server used %.0f CPU-seconds, and %.0f webhook attempts failed",
		s.metric("process_cpu_seconds_total"), s.server.Metric(s.Context(), `paddock_webhook_attempts_total{agent="agent",outcome="failed"}`))
}

// finish deletes every thread and stops the server, and checks that nothing is left.
func (s *soak) finish() {
	s.receiver.Down.Store(false)
	clients := slices.Concat(s.rounds...)
	for _, c := range clients {
		s.deleteThread(c)
	}
	for _, c := range clients {
		servetest.Eventually(s, fmt.Sprintf("the webhook has heard %q of %s", c.events, c.thread), func() bool { return s.receiver.Summary(c.thread) == c.events })
	}
	servetest.Eventually(s, "no run, stream or job is left", func() bool {
		s.descendants()
		return s.metric("paddock_runs_active") == 0 && s.metric("paddock_streams_open") == 0 && !slices.Contains(s.survivors(), "sleep")
	})
	s.server.Stop()
	servetest.Eventually(s, "no process is left", func() bool { return len(s.survivors()) == 0 })

	if status := s.git("status", "--short", "--ignored") + s.git("log", "--format=%s"); strings.TrimSpace(status) != "Start" {
		s.Errorf("the project has changed:\n%s", status)
	}
	s.output(s.command("audit", "verify"))
	log, err := os.ReadFile(s.path("log"))
	check(s, err)
	for line := range bytes.Lines(log) {
		if !json.Valid(line) {
			s.Errorf("a line of the log is not JSON: %s", line)
		}
	}
	if len(s.glob(mirrors)) == 0 {
		s.Errorf("there is no mirror in %s", mirrors)
	}
	s.output(s.command("threads", "prune"))
	if left := append(s.glob("tmp/*"), s.glob(mirrors+"/*")...); len(left) > 0 {
		s.Errorf("left behind: %q", left)
	}
}
