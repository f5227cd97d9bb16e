package egress

import (
	"crypto/rand"
	"crypto/subtle"
	"encoding/base64"
	"net"
	"net/http"
	"net/netip"
	"net/url"
)

// ListenShared opens a free port on this machine's own loopback interface, for a
// sandbox that has no other. Any program can reach that port, so the proxy then
// asks for a password, which the returned URL holds. It must be called before [Proxy.Serve].
func (p *Proxy) ListenShared() (net.Listener, *url.URL, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, nil, err
	}
	user := url.UserPassword("paddock", rand.Text())
	p.authorization = basic(user)
	return listener, &url.URL{Scheme: "http", User: user, Host: listener.Addr().String()}, nil
}

func basic(user *url.Userinfo) string {
	return "Basic " + base64.StdEncoding.EncodeToString([]byte(user.String()))
}

// admit answers a request that lacks the proxy's password, and reports whether it has it.
func (p *Proxy) admit(w http.ResponseWriter, r *http.Request) bool {
	if p.authorization == "" || subtle.ConstantTimeCompare([]byte(r.Header.Get("Proxy-Authorization")), []byte(p.authorization)) == 1 {
		return true
	}
	w.Header().Set("Proxy-Authenticate", `Basic realm="sandbox"`)
	w.Header().Set("Connection", "close") // or a stranger's idle connections would use up maxOpen
	http.Error(w, "this proxy needs the user and the password in $HTTP_PROXY", http.StatusProxyAuthRequired)
	return false
}

// LocalPorts returns the listed ports of localhost. A sandbox that shares this
// machine's loopback interface cannot forward them, and allows them instead.
func (hosts Hosts) LocalPorts() (ports []uint16) {
	for _, f := range hosts.Forwards() {
		if at := f.Listen.Addr(); at == netip.AddrFrom4([4]byte{127, 0, 0, 1}) || at == netip.IPv6Loopback() {
			ports = append(ports, f.Listen.Port())
		}
	}
	return ports
}
