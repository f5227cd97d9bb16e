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
	t       testing.TB
	cmd     *exec.Cmd
	orders  io.Writer
	answers *bufio.Scanner
}

// StartPeer runs the test's binary again. Its TestMain must call ServePeer.
func StartPeer(t testing.TB, address string) *Peer {
	t.Helper()
	cmd := exec.Command(os.Args[0])
	cmd.Env, cmd.Stderr = append(os.Environ(), addressVariable+"="+address), os.Stderr
	orders, err := cmd.StdinPipe()
	OK(t, err)
	answers, err := cmd.StdoutPipe()
	OK(t, err)
	OK(t, cmd.Start())
	p := &Peer{Process: cmd.Process, t: t, cmd: cmd, orders: orders, answers: bufio.NewScanner(answers)}
	t.Cleanup(p.Kill)
	return p
}

// Kill ends the process without warning and waits until it is gone.
func (p *Peer) Kill() {
	_ = p.Process.Kill()
	_ = p.cmd.Wait()
}

// Try gives an order and returns its error: "begin ID", "append TEXT", "end",
// "lock NAME" or "mkdir PATH".
func (p *Peer) Try(order string) error {
	p.t.Helper()
	if _, err := fmt.Fprintln(p.orders, order); err != nil || !p.answers.Scan() {
		p.t.Fatalf("the peer died before it could %s", order)
	}
	if answer := p.answers.Text(); answer != "<nil>" {
		return errors.New(answer)
	}
	return nil
}

// Do gives orders that must succeed.
func (p *Peer) Do(orders ...string) {
	p.t.Helper()
	for _, order := range orders {
		OK(p.t, p.Try(order))
	}
}

// ServePeer follows orders and exits if this process is a Peer, and else returns.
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
		locks []func() // kept, so that the collector closes no file
	)
	for orders := bufio.NewScanner(os.Stdin); orders.Scan(); {
		switch verb, object, _ := strings.Cut(orders.Text(), " "); verb {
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
			panic("unknown order " + verb)
		}
		fmt.Println(strings.ReplaceAll(fmt.Sprint(err), "\n", " "))
	}
	os.Exit(0)
}
