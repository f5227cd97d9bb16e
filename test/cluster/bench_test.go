//go:build linux

package cluster

import (
	"bufio"
	"crypto/rand"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/test/internal/servetest"
)

const (
	loadClients = 32
	loadRuns    = 600
	loadSteps   = 10
	startRuns   = 200
)

// steps returns a script of a number of model calls, all but the last of which write a file.
func steps(count int, folder string) (script []object) {
	for i := range count - 1 {
		script = append(script, write(fmt.Sprint(folder, "/", i), strings.Repeat(fmt.Sprint("line ", i, "\n"), 40)))
	}
	return append(script, say("all done"))
}

func benchDeployment(b *testing.B) (*deployment, *pgtest.Cluster) {
	postgres := pgtest.StartCluster(b)
	return newDeployment(b, postgres.URL, object{"mcp_servers": object{}, "interrupt_on": object{}}, map[string][]object{
		"one step": steps(1, ""), "ten steps": steps(loadSteps, ""), "many steps": steps(101, ""), "store steps": steps(101, "/shared"),
	}), postgres
}

// reportLoad reports the machine's load average, since the other figures mean
// little on a busy machine.
func reportLoad(b *testing.B) {
	proc, err := procfs.NewDefaultFS()
	check(b, err)
	load, err := proc.LoadAvg()
	check(b, err)
	b.ReportMetric(load.Load1, "load")
	b.ReportMetric(0, "ns/op")
}

// cpu returns the seconds that a process and its children have used.
func cpu(b *testing.B, pid int) (seconds float64) {
	procs, err := procfs.AllProcs()
	check(b, err)
	for _, proc := range procs {
		if stat, err := proc.Stat(); err == nil && (stat.PID == pid || stat.PPID == pid) {
			seconds += stat.CPUTime() + float64(stat.CUTime+stat.CSTime)/100
		}
	}
	return seconds
}

// BenchmarkInstances measures the time from a request on a new thread until the
// client receives the model's first word, and then the throughput with many
// clients.
func BenchmarkInstances(b *testing.B) {
	for count := 1; count <= 3; count++ {
		b.Run(fmt.Sprint(count), func(b *testing.B) {
			d, postgres := benchDeployment(b)
			all := d.start(count)
			load(b, all, 4*loadClients) // opens the connections
			var starts []time.Duration
			for i := range startRuns {
				starts = append(starts, timeStart(b, all[i%count]))
			}
			slices.Sort(starts)
			b.ReportMetric(starts[startRuns/2].Seconds()*1000, "start-p50-ms")
			b.ReportMetric(starts[startRuns*99/100].Seconds()*1000, "start-p99-ms")

			_, db := d.open()
			var postmaster int
			pidFile, _ := os.ReadFile(filepath.Join(postgres.Dir, "data", "postmaster.pid"))
			_, err := fmt.Sscan(string(pidFile), &postmaster)
			check(b, err)
			readUsage := func() (database, servers, wal float64) {
				for _, in := range all {
					servers += cpu(b, in.Process.Pid)
				}
				return cpu(b, postmaster), servers, query[float64](b, db, `SELECT (pg_current_wal_lsn() - '0/0')::float8`)
			}
			database, servers, wal := readUsage()
			began := time.Now()
			load(b, all, loadRuns)
			b.ReportMetric(loadRuns*loadSteps/time.Since(began).Seconds(), "steps/s")
			databaseAfter, serversAfter, walAfter := readUsage()
			b.ReportMetric((databaseAfter-database)*1000/loadRuns/loadSteps, "postgres-cpu-ms/step")
			b.ReportMetric((serversAfter-servers)*1000/loadRuns/loadSteps, "paddock-cpu-ms/step")
			b.ReportMetric((walAfter-wal)/loadRuns/loadSteps, "wal-B/step")
			reportLoad(b)
		})
	}
}

func timeStart(b *testing.B, in *instance) time.Duration {
	began := time.Now()
	stream, err := in.Request(b.Context(), "POST /threads/"+rand.Text()+"/runs/stream", servetest.Prompt("one step"))
	check(b, err)
	defer stream.Close()
	frames := bufio.NewReader(stream)
	for line := ""; !strings.Contains(line, "all done"); {
		line, err = frames.ReadString('\n')
		check(b, err)
	}
	took := time.Since(began)
	_, err = io.Copy(io.Discard, frames)
	check(b, err)
	return took
}

func load(b *testing.B, all []*instance, runs int64) {
	var clients errgroup.Group
	var taken atomic.Int64
	for i := range loadClients {
		clients.Go(func() error {
			for taken.Add(1) <= runs {
				var frames string
				err := all[i%len(all)].Try(b.Context(), "POST /threads/"+rand.Text()+"/runs/stream", servetest.Prompt("ten steps"), &frames)
				if err != nil || !strings.Contains(frames, "all done") {
					return fmt.Errorf("a run ended with %w:\n%s", err, frames)
				}
			}
			return nil
		})
	}
	check(b, clients.Wait())
}

// BenchmarkStatements counts a server's statements in PostgreSQL's log,
// including BEGIN and COMMIT. The module bench reads its metrics by name.
func BenchmarkStatements(b *testing.B) {
	d, postgres := benchDeployment(b)
	pgtest.Exec(b, postgres.URL, `ALTER ROLE paddock SET log_statement = 'all'`)
	in := d.start(1)[0]
	count := func(do func()) (statements, seconds float64) {
		logged := func() float64 {
			data, err := os.ReadFile(filepath.Join(postgres.Dir, "log"))
			check(b, err)
			return float64(strings.Count(string(data), "LOG:  execute ") + strings.Count(string(data), "LOG:  statement: "))
		}
		before, began := logged(), time.Now()
		do()
		seconds = time.Since(began).Seconds()
		return logged() - before, seconds
	}
	// From its first run on, an instance also renews its leases.
	in.Must("POST /threads/"+rand.Text()+"/runs/stream", servetest.Prompt("one step"), nil)
	time.Sleep(5 * time.Second) // for River to start
	idle, seconds := count(func() { time.Sleep(30 * time.Second) })
	background := idle / seconds
	perRun := func(script string, runs int) float64 {
		statements, seconds := count(func() {
			for range runs {
				in.Must("POST /threads/"+rand.Text()+"/runs/stream", servetest.Prompt(script), nil)
			}
		})
		return (statements - background*seconds) / float64(runs)
	}
	shortest := perRun("one step", 50)
	b.ReportMetric(background, "idle-statements/s")
	b.ReportMetric(shortest, "statements/one-step-run")
	b.ReportMetric((perRun("many steps", 5)-shortest)/100, "statements/state-step")
	b.ReportMetric((perRun("store steps", 1)-shortest)/100, "statements/store-step")
	reportLoad(b)
}

// BenchmarkTakeover measures the time from a signal until another instance has finished the run.
func BenchmarkTakeover(b *testing.B) {
	for name, signal := range map[string]syscall.Signal{"killed": syscall.SIGKILL, "frozen": syscall.SIGSTOP} {
		b.Run(name, func(b *testing.B) {
			_, _, took := takeOver(b, signal)
			b.ReportMetric(took.Seconds(), "s")
			reportLoad(b)
		})
	}
}
