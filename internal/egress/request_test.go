package egress

import (
	"context"
	"encoding/binary"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

// answerLoopback answers one DNS query with 127.0.0.1.
func answerLoopback(conn net.Conn) {
	defer conn.Close()
	var size uint16
	var m dnsmessage.Message
	_ = binary.Read(conn, binary.BigEndian, &size) // then the query is empty
	if query, _ := io.ReadAll(io.LimitReader(conn, int64(size))); m.Unpack(query) != nil {
		return
	}
	m.Response, m.Authoritative = true, true
	if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
		m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
	}
	answer, _ := m.Pack()
	_, _ = conn.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
}

func TestAToolsRequestDoesNotFollowANameToThisMachine(t *testing.T) {
	system := net.DefaultResolver
	defer func() { net.DefaultResolver = system }()
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go answerLoopback(server)
		return client, nil
	}}
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the server got a request") }))
	defer server.Close()
	_, port, _ := net.SplitHostPort(server.Listener.Addr().String())
	address := "docs.test:" + port
	listed, _ := ParseHosts([]string{address})
	asked, _ := ParseAsked([]string{address})
	for _, hosts := range []Hosts{listed, asked} {
		var last policy.Verdict
		proxy := NewProxy(hosts, nil, func(_ context.Context, _ call.Connection, verdict policy.Verdict) error {
			last = verdict
			return nil
		})
		req, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://"+address, nil)
		resp, err := proxy.RoundTrip(req)
		if err == nil {
			resp.Body.Close()
		}
		if !IsRefusal(err) || last.Mode != policy.Deny || !strings.Contains(last.Rule, "does not cover the local address") {
			t.Errorf("got %v, audited as %+v", err, last)
		}
	}
}
