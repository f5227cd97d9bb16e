package egress

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/policy"
)

const maxAddress = 262 // the longest name and a port

// Hosts is a list of the hosts that commands may reach.
type Hosts []host

type host struct {
	text     string // as configured
	name     string
	port     string // empty for 80 and 443
	wildcard bool   // matches subdomains of name, but not name itself
	route    *Route // nil unless the proxy reads the requests
	asked    bool   // approved for one command
}

// ParseHosts reads entries of the forms "example.com", "*.example.com" and "host:port".
func ParseHosts(entries []string) (Hosts, error) {
	var hosts Hosts
	for _, text := range entries {
		h := host{text: text, name: strings.TrimSpace(text)}
		valid := true
		if name, port, err := net.SplitHostPort(h.name); err == nil {
			number, err := strconv.ParseUint(port, 10, 16)
			h.name, h.port, valid = name, strconv.FormatUint(number, 10), err == nil && number > 0
		}
		h.name, h.wildcard = strings.CutPrefix(canonical(h.name), "*.")
		if !valid || !isName(h.name) && (h.wildcard || !isAddress(h.name)) {
			return nil, fmt.Errorf("%q is not a host: write example.com, *.example.com or example.com:8443, with no scheme or path", text)
		}
		hosts = append(hosts, h)
	}
	return hosts, nil
}

// NoProxy returns the value of NO_PROXY: the loopback names, which refer to the
// sandbox itself. One that is listed is left out if only the proxy leads to it.
// Otherwise it has a [Forward], and its other ports stay the sandbox's.
func (hosts Hosts) NoProxy() string {
	return strings.Join(slices.DeleteFunc([]string{"localhost", "127.0.0.1", "::1"}, func(name string) bool {
		return slices.ContainsFunc(hosts, func(h host) bool { return h.name == name && (h.port == "" || h.route != nil || h.asked) })
	}), ",")
}

// Allows reports whether a host and port are listed.
func (hosts Hosts) Allows(address string) bool {
	_, ok := hosts.find(address)
	return ok
}

func (hosts Hosts) find(address string) (found host, ok bool) {
	name, port, err := net.SplitHostPort(address)
	if err != nil || len(address) > maxAddress {
		return host{}, false
	}
	name = canonical(name)
	for _, h := range hosts {
		switch {
		case port != h.port && (h.port != "" || port != "80" && port != "443"):
		case !h.wildcard && name == h.name:
			return h, true
		case h.wildcard && isName(name) && !isAddress(name) && strings.HasSuffix(name, "."+h.name):
			found, ok = h, true
		}
	}
	return found, ok
}

// judgeConnection returns the entry for an address, and the verdict on sending it anything at all.
func (hosts Hosts) judgeConnection(address string) (host, policy.Verdict) {
	h, listed := hosts.find(address)
	switch {
	case !listed:
		return h, policy.Verdict{Mode: policy.Deny, Rule: "sandbox.network does not list this host and port"}
	case hosts.routes(address) != nil:
		return h, policy.Verdict{Mode: policy.Deny, Rule: "sandbox.network lists this host and port only for HTTP"}
	}
	return h, h.verdict()
}

// mayResolveTo reports whether the host's name may resolve to an address. A name
// may not resolve to this machine or to a cloud's link-local services. Anyone may
// own a name that matches a wildcard, so such a name may not resolve to a private
// network either.
func (h host) mayResolveTo(to netip.Addr) bool {
	to = to.Unmap()
	switch {
	case isAddress(h.name):
		return true
	case h.name == "localhost" && !h.wildcard:
		return to.IsLoopback()
	}
	return to.IsGlobalUnicast() && (!h.wildcard || !isPrivate(to))
}

func isPrivate(address netip.Addr) bool {
	carrier := netip.PrefixFrom(netip.AddrFrom4([4]byte{100, 64}), 10)
	return address.IsPrivate() || carrier.Contains(address)
}

// verdict returns the verdict on what the entry allows.
func (h host) verdict() policy.Verdict {
	if h.asked {
		return policy.Verdict{Mode: policy.Allow, Rule: "sandbox.ask_hosts (" + h.text + ")"}
	}
	return policy.Verdict{Mode: policy.Allow, Rule: "sandbox.network (" + h.text + ")"}
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

func isAddress(name string) bool {
	_, err := netip.ParseAddr(name)
	return err == nil
}

func isName(name string) bool {
	return !slices.Contains(strings.Split(name, "."), "") && strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_.") == ""
}
