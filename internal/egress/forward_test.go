package egress

import (
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"testing"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

func TestForwards(t *testing.T) {
	hosts, err := ParseHosts([]string{
		"web.test", "*.test:81", "A.test:1", "b.test:1", "a.test:2", "a.test:02", "127.77.0.1:1",
		"localhost:3", "127.0.0.1:3", "[::ffff:192.0.2.1]:4", "0.0.0.0:5", "[fe80::1%eth0]:6",
	})
	if err != nil {
		t.Fatal(err)
	}
	const want = "[{127.77.0.2:1 a.test a.test:1} {127.77.0.3:1 b.test b.test:1} {127.77.0.2:2 a.test a.test:2} {127.77.0.1:1  127.77.0.1:1} " +
		"{127.0.0.1:3  localhost:3} {192.0.2.1:4  [::ffff:192.0.2.1]:4}]"
	if got := fmt.Sprint(hosts.Forwards()); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func listen(t *testing.T) net.Listener {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	return listener
}

// resolveToLoopback makes every name resolve to 127.0.0.1, without a name server.
func resolveToLoopback(t *testing.T) {
	usual := net.DefaultResolver
	t.Cleanup(func() { net.DefaultResolver = usual })
	net.DefaultResolver = &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		client, server := net.Pipe()
		go func() {
			defer server.Close()
			query := make([]byte, 1024) // two bytes of length come first
			n, _ := server.Read(query)
			var m dnsmessage.Message
			if n < 2 || m.Unpack(query[2:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			answer, _ := m.Pack()
			_, _ = server.Write(append(binary.BigEndian.AppendUint16(nil, uint16(len(answer))), answer...))
		}()
		return client, nil
	}}
}

func TestForward(t *testing.T) {
	resolveToLoopback(t)
	server := listen(t)
	go func() {
		for {
			conn, err := server.Accept()
			if err != nil {
				return
			}
			request, _ := io.ReadAll(conn) // so the answer needs a connection that is half closed
			_, _ = conn.Write(request)
			conn.Close()
		}
	}()
	_, port, _ := net.SplitHostPort(server.Addr().String())
	for _, test := range []struct {
		name, listed, target string
		answer               string
		mode                 policy.Mode
	}{
		{"listed", "localhost:" + port, "localhost:" + port, "hello", policy.Allow},
		{"unlisted", "localhost:1", "localhost:" + port, "", policy.Deny},
		{"a name for this machine", "db.test:" + port, "db.test:" + port, "", policy.Deny},
	} {
		t.Run(test.name, func(t *testing.T) {
			hosts, err := ParseHosts([]string{test.listed})
			if err != nil {
				t.Fatal(err)
			}
			var last policy.Mode
			proxy := NewProxy(hosts, nil, func(_ context.Context, _ call.Connection, v policy.Verdict) error {
				last = v.Mode
				return nil
			})
			front, served := listen(t), make(chan struct{})
			go func() {
				proxy.Forward(front, test.target)
				close(served)
			}()
			client, err := net.Dial("tcp", front.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			defer client.Close()
			_, _ = io.WriteString(client, "hello")
			_ = client.(*net.TCPConn).CloseWrite()
			answer, _ := io.ReadAll(client)
			front.Close()
			<-served
			if string(answer) != test.answer || last != test.mode {
				t.Errorf("got %q, audited as %v", answer, last)
			}
		})
	}
}
