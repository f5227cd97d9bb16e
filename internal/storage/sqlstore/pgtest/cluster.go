package pgtest

import (
	"crypto/rand"
	"fmt"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

// A Cluster is a PostgreSQL server that belongs to one test, which may stop and start it.
type Cluster struct {
	URL string
	// Dir holds the folder data and the file log.
	Dir string

	t    testing.TB
	bin  string
	port int
}

// StartCluster starts a server on loopback, from the programs in
// PADDOCK_TEST_PG_BIN, and removes it after the test.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	testenv.SkipIfShort(t, "starts PostgreSQL")
	c := &Cluster{t: t, bin: os.Getenv("PADDOCK_TEST_PG_BIN")}
	if c.bin == "" {
		testenv.Missing(t, "set PADDOCK_TEST_PG_BIN to the folder of initdb and pg_ctl, or source .ci/postgres.sh")
	}
	// The server's user cannot enter the parent of t.TempDir.
	var err error
	if c.Dir, err = os.MkdirTemp("", "paddock-cluster-"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = c.command("pg_ctl", "stop", "-D", "data", "-m", "immediate").Run() // it may be stopped already
		_ = os.RemoveAll(c.Dir)
	})
	password := rand.Text()
	if err := os.WriteFile(filepath.Join(c.Dir, "password"), []byte(password), 0o600); err != nil {
		t.Fatal(err)
	}
	if os.Getuid() == 0 {
		c.run(exec.Command("chown", "-R", "postgres", c.Dir))
	}
	c.run(c.command("initdb", "-D", "data", "-U", "paddock", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"))

	c.port = freePort(t)
	c.URL = fmt.Sprintf("postgres://paddock:%s@127.0.0.1:%d/postgres?sslmode=disable", password, c.port)
	c.Start()
	return c
}

// freePort returns a free port below the ephemeral range. Any connection could
// take an ephemeral port while the server is stopped.
func freePort(t testing.TB) int {
	t.Helper()
	for range 100 {
		port := 10000 + mathrand.IntN(10000)
		if listener, err := net.Listen("tcp", fmt.Sprint("127.0.0.1:", port)); err == nil {
			_ = listener.Close()
			return port
		}
	}
	t.Fatal("found no free port on loopback")
	return 0
}

// Start starts the server and waits until it takes connections.
func (c *Cluster) Start() {
	c.t.Helper()
	// The machine itself does not crash, so only a benchmark needs fsync.
	_, measured := c.t.(*testing.B)
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -k '' -c max_connections=200 -c fsync=%t", c.port, measured)
	c.run(c.command("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options))
}

// Stop ends the server as a crash would.
func (c *Cluster) Stop() {
	c.t.Helper()
	c.run(c.command("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate"))
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	if os.Getuid() == 0 { // PostgreSQL refuses to run as root
		cmd = exec.Command("runuser", append([]string{"-u", "postgres", "--"}, cmd.Args...)...)
	}
	cmd.Dir = c.Dir
	return cmd
}

func (c *Cluster) run(cmd *exec.Cmd) {
	c.t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.Dir, "log"))
		c.t.Fatalf("%s: %v\n%s%s", cmd, err, output, log)
	}
}
