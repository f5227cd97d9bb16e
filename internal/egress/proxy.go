// Package egress is the proxy through which a sandbox reaches the network, by
// HTTP or by plain TCP. It connects only to listed hosts, and audits every attempt first.
package egress

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"syscall"
	"time"

	"golang.org/x/net/netutil"

	"github.com/paddock/paddock/policy"
)

const maxOpen = 256

// An Audit records a connection before it is made or refused. If it returns an
// error, the connection is refused.
type Audit func(ctx context.Context, address string, verdict policy.Verdict) error

// A Proxy serves the commands of one session.
type Proxy struct {
	hosts     Hosts
	audit     Audit
	transport *http.Transport
	forward   http.Handler
	// authorization is the header that requests must have, if any.
	authorization string
}

var quiet = log.New(io.Discard, "", 0)

// NewProxy returns a proxy to the given hosts.
func NewProxy(hosts Hosts, audit Audit) *Proxy {
	p := &Proxy{hosts: hosts, audit: audit}
	p.transport = &http.Transport{DialContext: p.dial, DisableCompression: true}
	p.forward = &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.Out.URL.RawQuery = r.In.URL.RawQuery },
		Transport: p.transport, ErrorHandler: refuse, ErrorLog: quiet, FlushInterval: -1,
	}
	return p
}

// Serve serves until the listener is closed, and then closes its connections.
func (p *Proxy) Serve(listener net.Listener) {
	ctx, cancel := context.WithCancel(context.Background())
	server := &http.Server{
		Handler: p, ReadHeaderTimeout: time.Minute, ErrorLog: quiet,
		BaseContext: func(net.Listener) context.Context { return context.WithValue(ctx, servingKey{}, ctx) },
	}
	_ = server.Serve(netutil.LimitListener(listener, maxOpen))
	cancel()
	server.Close()
	p.CloseIdle()
}

// servingKey finds the context that ends with Serve. A request's own context ends
// as soon as its client stops sending, which a tunnel must outlast.
type servingKey struct{}

// CloseIdle closes the connections that are kept for later requests, so that
// the next request is audited as a connection of its own.
func (p *Proxy) CloseIdle() { p.transport.CloseIdleConnections() }

var errRefused = errors.New("the sandbox refused the connection")

func (p *Proxy) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case !p.admit(w, r):
	case r.Method == http.MethodConnect:
		p.tunnel(w, r)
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
	upstream, err := p.dial(r.Context(), "tcp", r.Host)
	if err != nil {
		refuse(w, r, err)
		return
	}
	defer upstream.Close()
	client, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer client.Close()
	if _, err := io.WriteString(client, "HTTP/1.1 200 Connection established\r\n\r\n"); err != nil {
		return
	}
	splice(r.Context().Value(servingKey{}).(context.Context), client, buffered, upstream)
}

// dial is the only place where a connection is made.
func (p *Proxy) dial(ctx context.Context, network, address string) (net.Conn, error) {
	host, listed := p.hosts.find(address)
	if !listed {
		return nil, p.record(ctx, address, policy.Verdict{Mode: policy.Deny, Rule: "sandbox.network does not list this host and port"})
	}
	if err := p.record(ctx, address, policy.Verdict{Mode: policy.Allow, Rule: "sandbox.network (" + host.text + ")"}); err != nil {
		return nil, err
	}
	dialer := net.Dialer{Timeout: 30 * time.Second, Control: func(_, resolved string, _ syscall.RawConn) error {
		if to, err := netip.ParseAddrPort(resolved); err != nil || !host.mayResolveTo(to.Addr()) {
			return p.record(ctx, address, policy.Verdict{Mode: policy.Deny, Rule: "sandbox.network (" + host.text + ") does not cover the local address " + resolved})
		}
		return nil
	}}
	return dialer.DialContext(ctx, network, address)
}

// record audits a verdict, and returns nil only if the connection may be made.
func (p *Proxy) record(ctx context.Context, address string, verdict policy.Verdict) error {
	address = address[:min(len(address), maxAddress)]
	if err := p.audit(context.WithoutCancel(ctx), address, verdict); err != nil {
		return fmt.Errorf("%w: it could not be audited", errRefused)
	}
	if verdict.Mode != policy.Allow {
		return fmt.Errorf("%w to %s: %s", errRefused, address, verdict.Rule)
	}
	return nil
}
