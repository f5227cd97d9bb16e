package egress

import (
	"fmt"
	"maps"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"golang.org/x/net/http/httpguts"

	"github.com/paddock/paddock/policy"
)

// A Route lists a host whose requests the proxy reads. See sandbox.Route.
type Route struct {
	Host    string
	Methods []string
	Paths   []string
	Headers map[string]string
}

var (
	// methods leaves out CONNECT, which opens a tunnel, and TRACE, whose answer repeats the headers.
	methods = []string{"GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS"}
	// framingHeaders decide where a request goes and where it ends.
	framingHeaders = []string{"Host", "Connection", "Content-Length", "Transfer-Encoding", "Te", "Trailer", "Upgrade"}
	// overrideHeaders make some servers act on another method or path than the request's.
	overrideHeaders = []string{"X-Http-Method-Override", "X-Http-Method", "X-Method-Override", "X-Original-Url", "X-Rewrite-Url"}
)

// WithRoute returns hosts and one more entry. No error holds a header's value.
func (hosts Hosts) WithRoute(r Route) (Hosts, error) {
	parsed, err := ParseHosts([]string{r.Host})
	if err != nil {
		return nil, err
	}
	h := parsed[0]
	h.route = &Route{Paths: slices.Clone(r.Paths), Headers: map[string]string{}}
	if r.Methods != nil && len(r.Methods) == 0 || r.Paths != nil && len(r.Paths) == 0 {
		return nil, fmt.Errorf("%s has an empty list of methods or paths: name some, or leave the list out to allow all", r.Host)
	}
	for _, method := range r.Methods {
		if !slices.Contains(methods, strings.ToUpper(method)) {
			return nil, fmt.Errorf("%q is not a method that can be allowed: use %s", method, strings.Join(methods, ", "))
		}
		h.route.Methods = append(h.route.Methods, strings.ToUpper(method))
	}
	for _, pattern := range r.Paths {
		if !isPlain(pattern) || strings.ContainsAny(pattern, "?#") || !doublestar.ValidatePattern(pattern) {
			return nil, fmt.Errorf("%q is not a pattern of paths: write one like /repos/acme/**, with no query, dot segment or semicolon", pattern)
		}
	}
	for _, typed := range slices.Sorted(maps.Keys(r.Headers)) {
		name, value := http.CanonicalHeaderKey(typed), strings.TrimSpace(r.Headers[typed])
		switch {
		case h.wildcard:
			return nil, fmt.Errorf("the headers would go to anyone who has a name below %s: name one host", h.name)
		case !httpguts.ValidHeaderFieldName(name) || slices.Contains(framingHeaders, name):
			return nil, fmt.Errorf("the header %q cannot be set: name one such as Authorization", typed)
		case value == "" || !httpguts.ValidHeaderFieldValue(value):
			return nil, fmt.Errorf("the value of %s is empty or holds a control character: give it one line of text", name)
		case h.route.Headers[name] != "":
			return nil, fmt.Errorf("the header %s is set twice: remove one", name)
		}
		h.route.Headers[name] = value
	}
	return append(slices.Clip(hosts), h), nil
}

// routes returns the entries for an address that have a route. If there are any,
// no other entry counts for that address.
func (hosts Hosts) routes(address string) (routes Hosts) {
	for i, h := range hosts {
		if h.route != nil && hosts[i:i+1].Allows(address) {
			routes = append(routes, h)
		}
	}
	return routes
}

// judge returns the first of an address's routes that allows a request, or a denial.
func (hosts Hosts) judge(r *http.Request, scheme, address string) (host, policy.Verdict) {
	deny := func(why string) (host, policy.Verdict) {
		return host{}, policy.Verdict{Mode: policy.Deny, Rule: "sandbox.network " + why}
	}
	readings, ok := readPath(pathOf(r))
	switch {
	case addressOf(scheme, r.Host) != addressOf(scheme, address):
		return deny("refuses a Host header that names another host")
	case hasHeader(r, "Upgrade"):
		return deny("refuses to upgrade a connection to this host")
	case hasHeader(r, overrideHeaders...):
		return deny("refuses a header that overrides the method or the path")
	case !ok:
		return deny("refuses a path that is too long, or that servers read in different ways")
	}
	for _, h := range hosts {
		switch {
		case !h.route.allows(r.Method, readings):
		case scheme == "http" && len(h.route.Headers) > 0 && !h.isLoopback():
			return deny("(" + h.text + ") sends its headers only over https")
		default:
			return h, h.verdict()
		}
	}
	return deny("does not list this method and path")
}

// hasHeader reports whether a request has one of some headers. An underscore counts
// as a hyphen, as it does for servers that follow CGI.
func hasHeader(r *http.Request, names ...string) bool {
	for name := range r.Header {
		if slices.Contains(names, http.CanonicalHeaderKey(strings.ReplaceAll(name, "_", "-"))) {
			return true
		}
	}
	return false
}

// allows reports whether the route has the method, and a pattern for every reading of the path.
func (r *Route) allows(method string, readings []string) bool {
	for _, path := range readings {
		matches := func(pattern string) bool { return doublestar.MatchUnvalidated(pattern, path) }
		if r.Paths != nil && !slices.ContainsFunc(r.Paths, matches) {
			return false
		}
	}
	return slices.Contains(methods, method) && (r.Methods == nil || slices.Contains(r.Methods, method))
}

func (h host) isLoopback() bool {
	address, err := netip.ParseAddr(h.name)
	return !h.wildcard && (h.name == "localhost" || err == nil && address.IsLoopback())
}
