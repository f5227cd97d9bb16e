// Package egress is the proxy through which a sandbox reaches the network, by
// HTTP or by plain TCP. It connects only to listed hosts, and audits every attempt first.
//
// For a host that has a [Route] it opens no tunnel. It ends TLS itself, judges
// each request, and adds the route's headers.
package egress

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"syscall"
	"time"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

const (
	maxOpen       = 256
	headerTimeout = time.Minute
	dialTimeout   = 30 * time.Second
)

// An Audit records a connection, or a request on a route, before it is made or
// refused. If it returns an error, the attempt is refused.
type Audit func(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error

// A Proxy serves the commands of one session.
type Proxy struct {
	hosts     Hosts
	authority *Authority
	audit     Audit
	transport *http.Transport
	forward   http.Handler
	// authorization is the header that requests must have, if any.
	authorization string

	mu             sync.Mutex
	routeTransport *http.Transport                 // nil until it is needed, since the system's roots take memory
	approvals      map[[sha256.Size]byte]*approval // by the hash of their header
}

var quiet = log.New(io.Discard, "", 0)

// NewProxy returns a proxy to the given hosts. It needs an authority only to serve commands on routes.
func NewProxy(hosts Hosts, authority *Authority, audit Audit) *Proxy {
	p := &Proxy{hosts: hosts, authority: authority, audit: audit, approvals: map[[sha256.Size]byte]*approval{}}
	p.transport = &http.Transport{DialContext: p.dial, DisableCompression: true}
	p.forward = reverseProxy(p.transport, func(*http.Request) {})
	return p
}

// Serve serves until the listener is closed, and then closes its connections.
func (p *Proxy) Serve(listener net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: p, ReadHeaderTimeout: headerTimeout, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return context.WithValue(ctx, servingKey{}, ctx) },
	}
	_ = server.Serve(limit(listener))
	cancel()
	server.Close()
	p.CloseIdle()
}

// servingKey finds the context that ends with Serve. A request's own context ends
// as soon as its client stops sending, which a tunnel must outlast.
type servingKey struct{}

func servingContext(r *http.Request) context.Context {
	return r.Context().Value(servingKey{}).(context.Context)
}

// CloseIdle closes the connections that are kept for later requests, so that
// the next request is audited as a connection of its own.
func (p *Proxy) CloseIdle() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.transport.CloseIdleConnections()
	if p.routeTransport != nil {
		p.routeTransport.CloseIdleConnections()
	}
	for _, a := range p.approvals {
		a.proxy.CloseIdle()
	}
}

var errRefused = errors.New("the sandbox refused the connection")

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch approved, address := p.approvalOf(r), addressOf("http", r.URL.Host); {
	case approved != nil:
		approved.ServeHTTP(w, r)
	case !p.admit(w, r):
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
	case r.URL.Scheme == "http" && p.hosts.routes(address) != nil:
		p.serveRoute(w, r, "http", address)
	case r.URL.Scheme == "http":
		p.forward.ServeHTTP(w, r)
	default:
		http.Error(w, "this is a proxy: send CONNECT, or an absolute http URL", http.StatusBadRequest)
	}
}

func refuse(w http.ResponseWriter, _ *http.Request, err error) {
	status := http.StatusBadGateway
	if errors.Is(err, errRefused) {
		status = http.StatusForbidden
	}
	http.Error(w, err.Error(), status)
}

func (p *Proxy) tunnel(w http.ResponseWriter, r *http.Request) {
	serve := func(client net.Conn, buffered *bufio.Reader) {
		p.intercept(servingContext(r), client, buffered, r.Host)
	}
	if p.hosts.routes(r.Host) == nil {
		upstream, err := p.dial(r.Context(), "tcp", r.Host)
		if err != nil {
			refuse(w, r, err)
			return
		}
		defer upstream.Close()
		serve = func(client net.Conn, buffered *bufio.Reader) { splice(servingContext(r), client, buffered, upstream) }
	}
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err == nil {
		serve(client, buffered.Reader)
	}
}

// dial judges, audits and makes a connection whose traffic the proxy does not read.
func (p *Proxy) dial(ctx context.Context, _, address string) (net.Conn, error) {
	h, verdict := p.hosts.judgeConnection(address)
	if err := p.record(ctx, call.Connection{Address: address}, verdict); err != nil {
		return nil, err
	}
	return p.connect(ctx, h, address)
}

// connect is the only place where a connection is made.
func (p *Proxy) connect(ctx context.Context, h host, address string) (net.Conn, error) {
	dialer := net.Dialer{Timeout: dialTimeout, Control: func(_, resolved string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(resolved); err != nil || !h.mayResolveTo(to.Addr()) {
			return p.record(ctx, call.Connection{Address: address}, policy.Verdict{Mode: policy.Deny, Rule: h.verdict().Rule + " does not cover the local address " + resolved})
		}
		return nil
	}}
	return dialer.DialContext(ctx, "tcp", address)
}

// record audits a verdict, and returns nil only if the attempt may go on.
func (p *Proxy) record(ctx context.Context, attempt call.Connection, verdict policy.Verdict) error {
	attempt.Address = clip(attempt.Address, maxAddress)
	if err := p.audit(context.WithoutCancel(ctx), attempt, verdict); err != nil {
		return fmt.Errorf("%w: it could not be audited", errRefused)
	}
	if verdict.Mode != policy.Allow {
		return fmt.Errorf("%w to %s: %s", errRefused, attempt.Address, verdict.Rule)
	}
	return nil
}

func clip(text string, limit int) string { return text[:min(len(text), limit)] }
