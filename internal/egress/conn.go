package egress

import (
	"io"
	"net"
	"sync"
	"time"

	"golang.org/x/net/netutil"
)

// limit returns a listener that has at most maxOpen connections open. Unlike
// those of netutil.LimitListener alone, they still let the kernel do the copying.
func limit(l net.Listener) net.Listener {
	inner := &lastAccepted{Listener: l}
	return &limitedListener{netutil.LimitListener(inner, maxOpen), inner}
}

type lastAccepted struct {
	net.Listener
	conn net.Conn
}

func (l *lastAccepted) Accept() (_ net.Conn, err error) {
	l.conn, err = l.Listener.Accept()
	return l.conn, err
}

// A limitedListener accepts from one goroutine at a time.
type limitedListener struct {
	net.Listener
	inner *lastAccepted
}

func (l *limitedListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	return &limitedConn{conn, l.inner.conn}, nil
}

type limitedConn struct {
	net.Conn
	inner net.Conn
}

func (c *limitedConn) ReadFrom(r io.Reader) (int64, error) { return io.Copy(c.inner, r) }

// oneConn is a listener that accepts a connection which is already open.
type oneConn struct {
	next net.Conn
	addr net.Addr
}

func (l *oneConn) Accept() (conn net.Conn, _ error) {
	if conn, l.next = l.next, nil; conn == nil {
		return nil, net.ErrClosed
	}
	return conn, nil
}

func (l *oneConn) Addr() net.Addr { return l.addr }
func (*oneConn) Close() error     { return nil }

// batchSize is how much is read or written at once below TLS, which would
// otherwise make a system call for each record of 16 KiB.
const batchSize = 256 << 10

// A bufferedConn is read through a buffer.
type bufferedConn struct {
	net.Conn
	buffer io.Reader
}

func (c *bufferedConn) Read(p []byte) (int, error) { return c.buffer.Read(p) }

// A batchedConn writes in the background. What arrives during one write goes
// into the next, so nothing waits for a buffer to fill.
type batchedConn struct {
	bufferedConn
	done chan struct{}

	mu      sync.Mutex
	changed sync.Cond
	pending []byte
	err     error // of a write, or net.ErrClosed
}

func newBatchedConn(conn net.Conn, buffered io.Reader) *batchedConn {
	c := &batchedConn{bufferedConn: bufferedConn{conn, buffered}, done: make(chan struct{})}
	c.changed.L = &c.mu
	go c.flush()
	return c
}

func (c *batchedConn) Write(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && len(c.pending) >= batchSize {
		c.changed.Wait()
	}
	if c.err != nil {
		return 0, c.err
	}
	c.pending = append(c.pending, p...)
	c.changed.Broadcast()
	return len(p), nil
}

// SetWriteDeadline does nothing. TLS sets one in the past as it closes, which would lose what is pending.
func (*batchedConn) SetWriteDeadline(time.Time) error { return nil }

// Close closes the connection once what is pending has been written.
func (c *batchedConn) Close() error {
	c.fail(net.ErrClosed)
	return nil
}

// wait returns once the connection is closed.
func (c *batchedConn) wait() { <-c.done }

func (c *batchedConn) fail(err error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.err = err
	c.changed.Broadcast()
}

func (c *batchedConn) flush() {
	defer close(c.done)
	defer c.Conn.Close()
	for batch := c.take(nil); len(batch) > 0; batch = c.take(batch) {
		if _, err := c.Conn.Write(batch); err != nil {
			c.fail(err)
			return
		}
	}
}

// take waits for something to write, and leaves a spare buffer in its place. It returns nothing at the end.
func (c *batchedConn) take(spare []byte) (batch []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.err == nil && len(c.pending) == 0 {
		c.changed.Wait()
	}
	batch, c.pending = c.pending, spare[:0]
	c.changed.Broadcast()
	return batch
}
