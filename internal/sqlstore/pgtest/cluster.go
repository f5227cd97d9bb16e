package pgtest

import (
	"crypto/rand"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

// A Cluster is a server of one test's own, which the test may stop and start.
type Cluster struct {
	URL string

	t        testing.TB
	bin, dir string
	port     int
}

// StartCluster starts a server on loopback, from the programs in
// PADDOCK_TEST_PG_BIN, and removes it after the test.
func StartCluster(t testing.TB) *Cluster {
	t.Helper()
	c := &Cluster{t: t, bin: os.Getenv("PADDOCK_TEST_PG_BIN")}
	if c.bin == "" {
		testenv.Missing(t, "set PADDOCK_TEST_PG_BIN to the folder of initdb and pg_ctl, or source .ci/postgres.sh")
	}
	// Not t.TempDir, whose parent is closed to the server's user.
	var err error
	if c.dir, err = os.MkdirTemp("", "paddock-cluster-"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = c.command("pg_ctl", "stop", "-D", "data", "-m", "immediate").Run() // it may be stopped already
		_ = os.RemoveAll(c.dir)
	})
	password := rand.Text()
	if err := os.WriteFile(filepath.Join(c.dir, "password"), []byte(password), 0o600); err != nil {
		t.Fatal(err)
	}
	if os.Getuid() == 0 {
		c.run(exec.Command("chown", "-R", "postgres", c.dir))
	}
	c.run(c.command("initdb", "-D", "data", "-U", "paddock", "--pwfile", "password", "-A", "scram-sha-256", "-E", "UTF8", "--no-locale", "--no-sync"))

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	c.port = listener.Addr().(*net.TCPAddr).Port
	_ = listener.Close()
	c.URL = fmt.Sprintf("postgres://paddock:%s@127.0.0.1:%d/postgres?sslmode=disable", password, c.port)
	c.Start()
	return c
}

// Start starts the server and waits until it takes connections.
func (c *Cluster) Start() {
	c.t.Helper()
	// The machine itself does not crash, so nothing is lost without fsync.
	options := fmt.Sprintf("-h 127.0.0.1 -p %d -k '' -c max_connections=200 -c fsync=off", c.port)
	c.run(c.command("pg_ctl", "start", "-w", "-D", "data", "-l", "log", "-o", options))
}

// Stop ends the server as a crash would.
func (c *Cluster) Stop() {
	c.t.Helper()
	c.run(c.command("pg_ctl", "stop", "-w", "-D", "data", "-m", "immediate"))
}

func (c *Cluster) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(c.bin, program), args...)
	if os.Getuid() == 0 { // as which PostgreSQL refuses to run
		cmd = exec.Command("runuser", append([]string{"-u", "postgres", "--"}, cmd.Args...)...)
	}
	cmd.Dir = c.dir
	return cmd
}

func (c *Cluster) run(cmd *exec.Cmd) {
	c.t.Helper()
	if output, err := cmd.CombinedOutput(); err != nil {
		log, _ := os.ReadFile(filepath.Join(c.dir, "log"))
		c.t.Fatalf("%s: %v\n%s%s", cmd, err, output, log)
	}
}
