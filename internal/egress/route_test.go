package egress

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

const credential = "Bearer 0123456789abcdef"

var withCredential = map[string]string{"authorization": credential}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// A journal collects lines from several goroutines.
type journal struct {
	mu    sync.Mutex
	lines []string
}

func (j *journal) add(words ...string) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.lines = append(j.lines, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
}

// want checks the lines since it was last called.
func (j *journal) want(t *testing.T, lines ...string) {
	t.Helper()
	j.mu.Lock()
	defer j.mu.Unlock()
	if !slices.Equal(j.lines, lines) {
		t.Errorf("got %q, want %q", j.lines, lines)
	}
	j.lines = nil
}

// An origin is a server that notes its requests, and redirects those with the query "to".
type origin struct {
	*httptest.Server
	journal
	address string
}

func newOrigin(t *testing.T, start func(http.Handler) *httptest.Server) *origin {
	o := new(origin)
	o.Server = start(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		o.add(slices.Concat([]string{r.Method, r.URL.Path}, r.Header["Authorization"], r.Header["Proxy-Authorization"])...)
		if to := r.URL.Query().Get("to"); to != "" {
			http.Redirect(w, r, to, http.StatusFound)
		}
		body, _ := io.ReadAll(r.Body)
		_, _ = w.Write(body)
	}))
	o.address = o.Listener.Addr().String()
	t.Cleanup(o.Close)
	return o
}

// A served is a running proxy. It and its clients trust httptest's certificate.
type served struct {
	*Proxy
	audited journal
	address string
	roots   *x509.CertPool // of clients
}

func serve(t testing.TB, trusted *x509.Certificate, plain []string, routes ...Route) *served {
	hosts, err := ParseHosts(plain)
	must(t, err)
	for _, route := range routes {
		hosts, err = hosts.WithRoute(route)
		must(t, err)
	}
	authority, err := NewAuthority()
	must(t, err)
	upstream := x509.NewCertPool()
	if trusted != nil {
		upstream.AddCert(trusted)
	}
	authority.roots = upstream.Clone
	s := &served{roots: upstream.Clone()}
	s.roots.AppendCertsFromPEM(authority.PEM())
	s.Proxy = NewProxy(hosts, authority, func(_ context.Context, attempt call.Connection, verdict policy.Verdict) error {
		s.audited.add(verdict.Mode.String(), attempt.Method, attempt.Path)
		if attempt.Path == "/api/unaudited" {
			return errors.New("the disk is full")
		}
		return nil
	})
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	s.address = listener.Addr().String()
	var serving sync.WaitGroup
	serving.Go(func() { s.Serve(listener) })
	t.Cleanup(func() {
		listener.Close()
		serving.Wait()
	})
	return s
}

func (s *served) client(user *url.Userinfo) *http.Client {
	return &http.Client{Transport: &http.Transport{
		Proxy: http.ProxyURL(&url.URL{Scheme: "http", Host: s.address, User: user}), TLSClientConfig: &tls.Config{RootCAs: s.roots},
	}}
}

// connect opens a tunnel.
func (s *served) connect(t *testing.T, address string, user *url.Userinfo) (net.Conn, *bufio.Reader) {
	conn, err := net.Dial("tcp", s.address)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	_, err = fmt.Fprintf(conn, "CONNECT %s HTTP/1.1\r\nHost: %[1]s\r\nProxy-Authorization: %s\r\n\r\n", address, basic(user))
	must(t, err)
	reader := bufio.NewReader(conn)
	for _, want := range []string{"HTTP/1.1 200", "\r\n"} {
		if line, err := reader.ReadString('\n'); !strings.HasPrefix(line, want) {
			t.Fatalf("got %q, %v", line, err)
		}
	}
	return conn, reader
}

// status returns a request's status, or 0 if there was no answer. Headers come as names and values.
func status(t *testing.T, client *http.Client, method, target string, headers ...string) int {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, target, nil)
	must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		r.Header.Set(pair[0], pair[1])
	}
	r.Host = cmp.Or(r.Header.Get("Host"), r.Host)
	response, err := client.Do(r)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	if body, _ := io.ReadAll(response.Body); bytes.Contains(body, []byte(credential)) {
		t.Errorf("the answer holds the credential: %s", body)
	}
	return response.StatusCode
}

func TestARouteJudgesEachRequest(t *testing.T) {
	for scheme, start := range map[string]func(http.Handler) *httptest.Server{"https": httptest.NewTLSServer, "http": httptest.NewServer} {
		t.Run(scheme, func(t *testing.T) {
			o, elsewhere := newOrigin(t, start), newOrigin(t, start)
			// Neither the plain entry nor the approval gets round the routes.
			s := serve(t, o.Certificate(), []string{o.address, elsewhere.address},
				Route{Host: o.address, Methods: []string{"get"}, Paths: []string{"/api/**"}, Headers: withCredential},
				Route{Host: o.address, Paths: []string{"/public"}})
			asked, err := ParseAsked([]string{o.address})
			must(t, err)
			user, revoke := s.Approve(asked)
			defer revoke()
			client := s.client(user)

			for range 50 {
				status(t, client, "GET", o.URL+"/api/a?key=private", "Authorization", "the command's own", "Connection", "Authorization")
				o.want(t, "GET /api/a "+credential)
				s.audited.want(t, "allow GET /api/a")
			}
			status(t, client, "POST", o.URL+"/public")
			o.want(t, "POST /public")
			s.audited.want(t, "allow POST /public")

			refused := [][]string{
				{"POST", "/api/a"}, {"GET", "/other"}, {"TRACE", "/public"}, {"GET", "/api/../other"},
				{"GET", "/api/a", "Connection", "Upgrade", "Upgrade", "websocket"}, {"GET", "/api/a", "X-HTTP-Method-Override", "DELETE"},
				{"GET", "/api/a", "X_HTTP_METHOD_OVERRIDE", "DELETE"},
			}
			if scheme == "https" { // otherwise the URL alone names the host
				refused = append(refused, []string{"GET", "/api/a", "Host", elsewhere.address})
			}
			for _, r := range refused {
				for _, client := range []*http.Client{client, s.client(nil)} {
					if got := status(t, client, r[0], o.URL+r[1], r[2:]...); got != http.StatusForbidden {
						t.Errorf("%q: got %d", r, got)
					}
					s.audited.want(t, "deny "+r[0]+" "+r[1])
				}
			}
			if got := status(t, client, "GET", o.URL+"/api/unaudited"); got != http.StatusForbidden {
				t.Errorf("without an audit record: got %d", got)
			}
			o.want(t)

			for _, to := range []string{elsewhere.URL + "/api/b", o.URL + "/public", o.URL + "/other"} {
				status(t, client, "GET", o.URL+"/api/a?to="+to)
			}
			elsewhere.want(t, "GET /api/b")
			first := "GET /api/a " + credential
			o.want(t, first, first, "GET /public", first)
		})
	}
}

func TestARouteCarriesLargeBodies(t *testing.T) {
	o := newOrigin(t, httptest.NewTLSServer)
	s := serve(t, o.Certificate(), nil, Route{Host: o.address})
	sent := make([]byte, 10*batchSize+1)
	_, _ = rand.Read(sent)
	r, err := http.NewRequestWithContext(t.Context(), http.MethodPut, o.URL, bytes.NewReader(sent))
	must(t, err)
	r.Close = true // the connection closes while the end of the answer is pending
	response, err := s.client(nil).Do(r)
	must(t, err)
	defer response.Body.Close()
	if got, err := io.ReadAll(response.Body); !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes of %d, %v", len(got), len(sent), err)
	}
}

func TestARouteHasNoTunnelAndNoForward(t *testing.T) {
	o := newOrigin(t, httptest.NewServer)
	s := serve(t, nil, []string{o.address}, Route{Host: o.address, Paths: []string{"/api/**"}})
	for request, want := range map[string]string{
		"GET /api/a HTTP/1.1\r\nHost: " + o.address: "200", "GET /other HTTP/1.1\r\nHost: " + o.address: "403",
		"GET /api/a HTTP/1.1\r\nHost: other.test": "403", "GET http://other.test/api/a HTTP/1.1\r\nHost: " + o.address: "403",
		"CONNECT " + o.address + " HTTP/1.1\r\nHost: " + o.address: "403", "SSH-2.0-client": "400",
	} {
		conn, reader := s.connect(t, o.address, nil)
		_, err := io.WriteString(conn, request+"\r\n\r\n")
		must(t, err)
		if line, err := reader.ReadString('\n'); !strings.HasPrefix(line, "HTTP/1.1 "+want) {
			t.Errorf("%q: got %q, %v", request, line, err)
		}
	}
	o.want(t, "GET /api/a")
	if _, err := s.dial(t.Context(), "tcp", o.address); !errors.Is(err, errRefused) || s.hosts.Forwards() != nil || s.hosts.LocalPorts() != nil {
		t.Errorf("dialling gave %v, and the forwards are %v", err, s.hosts.Forwards())
	}
}

func TestARouteVerifiesItsHost(t *testing.T) {
	o := newOrigin(t, func(h http.Handler) *httptest.Server {
		server := httptest.NewUnstartedServer(h)
		server.Config.ErrorLog = quiet
		server.StartTLS()
		return server
	})
	misnamed := strings.Replace(o.address, "127.0.0.1", "localhost", 1)
	for address, trusted := range map[string]*x509.Certificate{o.address: nil, misnamed: o.Certificate()} {
		s := serve(t, trusted, nil, Route{Host: address, Headers: withCredential})
		if got := status(t, s.client(nil), "GET", "https://"+address); got != http.StatusBadGateway {
			t.Errorf("%s: got %d", address, got)
		}
	}
	o.want(t)
}

// This only judges: nothing is looked up or dialled.
func TestHeadersGoInClearOnlyToLoopback(t *testing.T) {
	for host, want := range map[string]policy.Mode{"api.test": policy.Deny, "192.0.2.1": policy.Deny, "localhost": policy.Allow, "127.0.0.2": policy.Allow} {
		hosts, err := Hosts{}.WithRoute(Route{Host: host, Headers: withCredential})
		must(t, err)
		if _, got := hosts.judge(httptest.NewRequest(http.MethodGet, "http://"+host+"/", nil), "http", host+":80"); got.Mode != want {
			t.Errorf("%s: got %+v", host, got)
		}
	}
}

func TestWithRouteRefuses(t *testing.T) {
	for want, r := range map[string]Route{
		"name one host": {Host: "*.example.com", Headers: withCredential},
		"empty list":    {Methods: []string{}},
		"not a method":  {Methods: []string{"TRACE"}},
		`"repos/**"`:    {Paths: []string{"repos/**"}},
		`"/a?b=c"`:      {Paths: []string{"/a?b=c"}},
		`"/a/["`:        {Paths: []string{"/a/["}},
		"cannot be set": {Headers: map[string]string{"host": credential}},
		"one line":      {Headers: map[string]string{"A": credential + "\r\nB: c"}},
		"twice":         {Headers: map[string]string{"A": credential, "a": credential}},
	} {
		r.Host = cmp.Or(r.Host, "example.com")
		if _, err := (Hosts{}).WithRoute(r); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), credential) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

func TestAnApprovalEndsWhenItIsRevoked(t *testing.T) {
	o, other := newOrigin(t, httptest.NewServer), newOrigin(t, httptest.NewServer)
	s := serve(t, nil, nil)
	asked, err := ParseAsked([]string{o.address})
	must(t, err)
	user, revoke := s.Approve(asked)
	approved := s.client(user)
	got := []int{
		status(t, approved, "GET", o.URL), status(t, approved, "GET", other.URL),
		status(t, s.client(nil), "GET", o.URL), status(t, s.client(url.UserPassword("approved", "guess")), "GET", o.URL),
	}
	_, tunnel := s.connect(t, o.address, user)
	revoke()
	if _, err := tunnel.ReadByte(); err == nil {
		t.Error("the tunnel is still open")
	}
	if got = append(got, status(t, approved, "GET", o.URL)); !slices.Equal(got, []int{200, 403, 403, 403, 403}) {
		t.Errorf("got %d", got)
	}
	o.want(t, "GET /")
	other.want(t)
}

func TestParseAsked(t *testing.T) {
	hosts, err := ParseAsked([]string{" Example.COM.:0443", "example.com:443", "[::ffff:10.0.0.1]:80", "localhost:80", "0.0.0.0:80", "169.254.0.9:80"})
	const want = "example.com:443, [::ffff:10.0.0.1]:80 on a private network, localhost:80 on Paddock's own machine, " +
		"0.0.0.0:80 on Paddock's own machine, 169.254.0.9:80 on the local link, where clouds serve credentials"
	if err != nil || hosts.String() != want {
		t.Errorf("got %s, %v", hosts, err)
	}
	for _, entries := range [][]string{{"*.example.com:443"}, {"https://example.com"}, {"[fe80::1%any text]:80"}, {"exämple.com:443"}, {""}, slices.Repeat([]string{"a:1"}, maxAsked+1)} {
		if _, err := ParseAsked(entries); err == nil {
			t.Errorf("%q was accepted", entries)
		}
	}
}

// BenchmarkDownload fetches 64 MiB over TLS directly, through a tunnel and through
// a route, in turns. The server sends as fast as it can, or at a gigabit a second.
func BenchmarkDownload(b *testing.B) {
	const size = 64 << 20
	chunk := make([]byte, 1<<20)
	for name, perChunk := range map[string]time.Duration{"loopback": 0, "gigabit": time.Duration(8 * len(chunk))} {
		b.Run(name, func(b *testing.B) {
			server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Length", fmt.Sprint(size))
				for i, began := 0, time.Now(); i < size/len(chunk); i++ {
					time.Sleep(time.Until(began.Add(time.Duration(i) * perChunk)))
					_, _ = w.Write(chunk)
				}
			}))
			defer server.Close()
			address := server.Listener.Addr().String()
			clients := []*http.Client{
				server.Client(),
				serve(b, server.Certificate(), []string{address}).client(nil),
				serve(b, server.Certificate(), nil, Route{Host: address, Headers: withCredential}).client(nil),
			}
			var spent [3]time.Duration
			for b.Loop() {
				for i, client := range clients {
					began := time.Now()
					response, err := client.Get(server.URL)
					must(b, err)
					n, err := io.Copy(io.Discard, response.Body)
					if response.Body.Close(); n != size {
						b.Fatalf("got %d bytes, %v", n, err)
					}
					client.CloseIdleConnections()
					spent[i] += time.Since(began)
				}
			}
			b.ReportMetric(float64(b.N)*size/1e6/spent[0].Seconds(), "direct-MB/s")
			b.ReportMetric(spent[1].Seconds()/spent[0].Seconds(), "tunnel/direct")
			b.ReportMetric(spent[2].Seconds()/spent[0].Seconds(), "route/direct")
		})
	}
}
