package egress

import (
	"context"
	"errors"
	"net/http"

	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/policy"
)

// RoundTrip sends a request that Paddock itself makes for a tool, under the same
// rules and audit as a command's. It follows no redirect.
func (p *Proxy) RoundTrip(r *http.Request) (*http.Response, error) {
	r, err := p.admitRequest(r, r.URL.Scheme, addressOf(r.URL.Scheme, r.URL.Host))
	if err != nil {
		return nil, err
	}
	out := r.Clone(r.Context())
	direct(out, r.URL.Scheme, r.URL.Host)
	return p.routed().RoundTrip(out)
}

// AllowsURL reports whether the host and port of a URL are listed.
func (hosts Hosts) AllowsURL(scheme, host string) bool { return hosts.Allows(addressOf(scheme, host)) }

// IsRefusal reports whether err means that the rules refused a connection or a request.
func IsRefusal(err error) bool { return errors.Is(err, errRefused) }

// admitRequest judges and audits a request. It returns one that carries the entry which allowed it.
func (p *Proxy) admitRequest(r *http.Request, scheme, address string) (*http.Request, error) {
	var h host
	var verdict policy.Verdict
	if routes := p.hosts.routes(address); routes != nil {
		h, verdict = routes.judge(r, scheme, address)
	} else {
		h, verdict = p.hosts.judgeConnection(address)
	}
	attempt := call.Connection{Address: address, Method: clip(r.Method, maxMethod), Path: clip(pathOf(r), maxPath)}
	return r.WithContext(context.WithValue(r.Context(), routeKey{}, h)), p.record(r.Context(), attempt, verdict)
}

// direct addresses an admitted request, and adds the headers of its route.
func direct(out *http.Request, scheme, address string) {
	out.URL.Scheme, out.URL.Host, out.URL.User, out.Trailer = scheme, addressOf(scheme, address), nil, nil
	if route := out.Context().Value(routeKey{}).(host).route; route != nil {
		for name, value := range route.Headers {
			out.Header.Set(name, value)
		}
	}
}
