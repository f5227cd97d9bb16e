package storagetest

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/storage"
)

const addressVariable = "PADDOCK_TEST_PEER"

// A Peer is another process on the same database, for a test to kill or freeze.
type Peer struct {
	*os.Process
	t        testing.TB
	cmd      *exec.Cmd
	commands io.Writer
	replies  *bufio.Scanner
}

// StartPeer runs the test's binary again. Its TestMain must call ServePeer.
func StartPeer(t testing.TB, address string) *Peer {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), addressVariable+"="+address), os.Stderr
	commands, err := cmd.StdinPipe()
	OK(t, err)
	replies, err := cmd.StdoutPipe()
	OK(t, err)
	OK(t, cmd.Start())
	p := &Peer{Process: cmd.Process, t: t, cmd: cmd, commands: commands, replies: bufio.NewScanner(replies)}
	t.Cleanup(p.Kill)
	return p
}

// Kill ends the process without warning and waits until it is gone.
func (p *Peer) Kill() {
	_ = p.Process.Kill()
	_ = p.cmd.Wait()
}

// Try sends a command to the peer and returns its error. The commands are "begin
// ID", "append TEXT", "end", "lock NAME" and "mkdir PATH".
func (p *Peer) Try(command string) error {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.commands, command); err != nil || !p.replies.Scan() {
		p.t.Fatalf("the peer died before it could %s", command)
	}
	if reply := p.replies.Text(); reply != "<nil>" {
		return errors.New(reply)
	}
	return nil
}

// Do sends commands that must succeed.
func (p *Peer) Do(commands ...string) {
	p.t.Helper()
	for _, command := range commands {
		OK(p.t, p.Try(command))
	}
}

// ServePeer runs commands from standard input and then exits, if this process
// was started by StartPeer. Otherwise it returns at once.
func ServePeer(open func(ctx context.Context, address string) (storage.DB, error)) {
	address := os.Getenv(addressVariable)
	if address == "" {
		return
	}
	ctx := context.Background()
	db, err := open(ctx, address)
	if err != nil {
		panic(err)
	}
	var (
		w     *Writer
		locks []func() // kept so that the garbage collector does not close the lock files
	)
	for commands := bufio.NewScanner(os.Stdin); commands.Scan(); {
		switch verb, object, _ := strings.Cut(commands.Text(), " "); verb {
		case "begin":
			w, err = begin(ctx, db, object)
		case "append":
			err = w.commit(ctx, w.Batch(object))
		case "end":
			err = db.Release(ctx, w.Lease)
		case "lock":
			locks = append(locks, nil)
			locks[len(locks)-1], err = db.Lock(ctx, object)
		case "mkdir":
			err = db.PutFile(ctx, "", storage.File{Path: object, Mode: os.ModeDir}, nil)
		default:
			panic("unknown command " + verb)
		}
		fmt.Println(strings.ReplaceAll(fmt.Sprint(err), "\n", " "))
	}
	os.Exit(0)
}
