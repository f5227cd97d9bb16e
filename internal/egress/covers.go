package egress

import (
	"slices"
	"strings"
)

// Covers reports whether hosts lists every host and port that others does.
func (hosts Hosts) Covers(others Hosts) bool {
	for _, other := range others {
		ports := []string{other.port}
		if other.port == "" {
			ports = []string{"80", "443"}
		}
		for _, port := range ports {
			if !slices.ContainsFunc(hosts, func(h host) bool { return h.covers(other, port) }) {
				return false
			}
		}
	}
	return true
}

func (h host) covers(other host, port string) bool {
	switch {
	case port != h.port && (h.port != "" || port != "80" && port != "443"):
		return false
	case h.name == other.name:
		return h.wildcard == other.wildcard
	}
	return h.wildcard && !isAddress(other.name) && strings.HasSuffix(other.name, "."+h.name)
}
