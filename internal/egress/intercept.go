package egress

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/http/httputil"
	"net/url"
	"time"
)

const (
	// tlsHandshake is the first byte that a TLS client sends.
	tlsHandshake = 0x16
	// maxMethod bounds what is audited of a method that is refused.
	maxMethod = 32
)

// addressOf returns the host and port that a URL's host stands for, in a form that can be compared.
func addressOf(scheme, host string) string {
	u := url.URL{Host: host}
	return net.JoinHostPort(canonical(u.Hostname()), cmp.Or(u.Port(), map[string]string{"http": "80", "https": "443"}[scheme]))
}

// intercept answers the requests in a tunnel to a host that has routes, until
// the client leaves or ctx ends. The tunnel may carry TLS or plain HTTP.
func (p *Proxy) intercept(ctx context.Context, client net.Conn, buffered *bufio.Reader, address string) {
	defer context.AfterFunc(ctx, func() { client.Close() })()
	_ = client.SetReadDeadline(time.Now().Add(headerTimeout)) // if the connection is closed, Peek says so
	first, err := buffered.Peek(1)
	if err != nil {
		return
	}
	batched := newBatchedConn(client, buffered)
	defer batched.wait()
	scheme, conn := "http", net.Conn(batched)
	if first[0] == tlsHandshake {
		name, _, _ := net.SplitHostPort(address)
		scheme, conn = "https", tls.Server(conn, &tls.Config{
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return p.authority.issue(canonical(name)) },
			NextProtos:     []string{"http/1.1"}, DynamicRecordSizingDisabled: true,
		})
	}
	server := &http.Server{
		Handler:     http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serveRoute(w, r, scheme, address) }),
		BaseContext: func(net.Listener) context.Context { return ctx }, ReadHeaderTimeout: headerTimeout, ErrorLog: quiet,
	}
	_ = server.Serve(&oneConn{next: conn, addr: conn.LocalAddr()}) // it returns at once, and the connection is served on
}

// routeKey finds the entry that allowed a request.
type routeKey struct{}

// serveRoute judges and audits one request to a host that has routes, and sends
// it on. A redirect goes back to the client, whose next request is judged afresh.
func (p *Proxy) serveRoute(w http.ResponseWriter, r *http.Request, scheme, address string) {
	r, err := p.admitRequest(r, scheme, address)
	if err != nil {
		refuse(w, r, err)
		return
	}
	reverseProxy(p.routed(), func(out *http.Request) { direct(out, scheme, address) }).ServeHTTP(w, r)
}

// routed returns the transport for admitted requests. It audits no connection, since each request has been.
func (p *Proxy) routed() *http.Transport {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.routeTransport == nil {
		p.routeTransport = &http.Transport{
			DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
				conn, err := p.connect(ctx, ctx.Value(routeKey{}).(host), address)
				if err != nil {
					return nil, err
				}
				return &bufferedConn{conn, bufio.NewReaderSize(conn, batchSize)}, nil
			},
			TLSClientConfig: &tls.Config{RootCAs: p.roots()}, TLSHandshakeTimeout: dialTimeout,
			DisableCompression: true, MaxIdleConnsPerHost: 16, IdleConnTimeout: time.Minute,
		}
	}
	return p.routeTransport
}

func (p *Proxy) roots() *x509.CertPool {
	if p.authority == nil {
		return systemRoots()
	}
	return p.authority.roots()
}

// reverseProxy returns a handler that sends requests on with their query as it is.
func reverseProxy(transport http.RoundTripper, rewrite func(out *http.Request)) http.Handler {
	return &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.RawQuery = r.In.URL.RawQuery
			rewrite(r.Out)
		},
		Transport: transport, ErrorHandler: refuse, ErrorLog: quiet, FlushInterval: -1,
	}
}
