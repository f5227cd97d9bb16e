package egress

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// maxAsked keeps a request for hosts short enough to review.
const maxAsked = 16

// ParseAsked reads the hosts that a command asks for. Each must be one host.
func ParseAsked(entries []string) (Hosts, error) {
	if len(entries) > maxAsked {
		return nil, fmt.Errorf("there are %d, and the limit is %d: name only those that the command needs", len(entries), maxAsked)
	}
	var hosts Hosts
	for _, entry := range entries {
		parsed, err := ParseHosts([]string{entry})
		if err != nil || len(entry) > maxAddress || strings.ContainsAny(entry, "*%") {
			return nil, fmt.Errorf("%.80q is not a host: write example.com:443, with no scheme, path or wildcard", entry)
		}
		h := parsed[0]
		if h.text, h.asked = h.name, true; h.port != "" {
			h.text = net.JoinHostPort(h.name, h.port) // a reviewer sees what is matched, not what was typed
		}
		if !slices.Contains(hosts, h) {
			hosts = append(hosts, h)
		}
	}
	return hosts, nil
}

// Except returns the entries that others do not cover.
func (hosts Hosts) Except(others Hosts) Hosts {
	return slices.DeleteFunc(slices.Clone(hosts), func(h host) bool { return others.Covers(Hosts{h}) })
}

// String lists the entries for a person, and points out the addresses that are not public.
func (hosts Hosts) String() string {
	var names []string
	for _, h := range hosts {
		address, _ := netip.ParseAddr(h.name)
		switch address = address.Unmap(); {
		case h.isLoopback() || address.IsUnspecified():
			h.text += " on Paddock's own machine"
		case address.IsLinkLocalUnicast():
			h.text += " on the local link, where clouds serve credentials"
		case isPrivate(address):
			h.text += " on a private network"
		}
		names = append(names, h.text)
	}
	return strings.Join(names, ", ")
}

// Approve also lets requests reach the given hosts if they have the returned
// password. Revoking it closes the connections that were made with it.
func (p *Proxy) Approve(hosts Hosts) (user *url.Userinfo, revoke func()) {
	// A proxy of its own keeps other requests from reusing its connections.
	own := NewProxy(slices.Concat(p.hosts, hosts), p.authority, p.audit)
	ctx, cancel := context.WithCancel(context.Background())
	user = url.UserPassword("approved", rand.Text())
	key := sha256.Sum256([]byte(basic(user)))
	p.mu.Lock()
	defer p.mu.Unlock()
	p.approvals[key] = &approval{own, ctx}
	return user, func() {
		p.mu.Lock()
		delete(p.approvals, key)
		p.mu.Unlock()
		cancel()
		own.CloseIdle()
	}
}

// An approval serves the requests of one command, until ctx ends.
type approval struct {
	proxy *Proxy
	ctx   context.Context
}

// approvalOf returns the approval whose password a request has, or nil.
func (p *Proxy) approvalOf(r *http.Request) *approval {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.approvals[sha256.Sum256([]byte(r.Header.Get("Proxy-Authorization")))]
}

func (a *approval) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	serving, stopServing := context.WithCancel(servingContext(r))
	request, stopRequest := context.WithCancel(context.WithValue(r.Context(), servingKey{}, serving))
	stop := func() {
		stopServing()
		stopRequest()
	}
	defer stop()
	defer context.AfterFunc(a.ctx, stop)()
	a.proxy.ServeHTTP(w, r.WithContext(request))
}
