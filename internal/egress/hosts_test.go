package egress

import (
	"net/netip"
	"testing"
)

func TestFind(t *testing.T) {
	hosts, err := ParseHosts([]string{" Example.COM. ", "*.example.org", "example.net:8443", "[::1]:81", "localhost"})
	if err != nil {
		t.Fatal(err)
	}
	for address, want := range map[string]bool{
		"example.com:443": true, "EXAMPLE.com.:80": true, "a.b.example.org:443": true, "example.net:8443": true, "[::1]:81": true,
		"example.com:22": false, "a.example.com:443": false, "example.org:443": false, "badexample.org:443": false,
		"example.net:443": false, "example.com": false, "example.com.example:443": false, "[::1%.example.org]:443": false,
	} {
		if _, got := hosts.find(address); got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
	if got := hosts.NoProxy(); got != "127.0.0.1,::1" {
		t.Errorf("NO_PROXY is %q", got)
	}
}

func TestParseHostsRefuses(t *testing.T) {
	for _, entry := range []string{"", "*", "*.", "a.*.example", "https://example.com", "example.com/x", "example.com:0", "example.com:http", "a b"} {
		if _, err := ParseHosts([]string{entry}); err == nil {
			t.Errorf("%q was accepted", entry)
		}
	}
}

// This only compares addresses: nothing is looked up or dialled.
func TestNamesMayNotResolveToLocalAddresses(t *testing.T) {
	for _, test := range []struct {
		entry, resolved string
		want            bool
	}{
		{"example.com", "192.0.2.1", true}, {"example.com", "10.0.0.1", true}, {"*.example.com", "192.0.2.1", true},
		{"localhost", "::1", true}, {"127.0.0.1", "127.0.0.1", true},
		{"example.com", "127.0.0.1", false}, {"example.com", "::ffff:127.0.0.1", false}, {"example.com", "0.0.0.0", false},
		{"example.com", "fe80::1", false}, {"*.example.com", "10.0.0.1", false}, {"*.example.com", "100.64.0.1", false},
		{"localhost", "192.0.2.1", false},
	} {
		hosts, err := ParseHosts([]string{test.entry})
		if err != nil || hosts[0].mayResolveTo(netip.MustParseAddr(test.resolved)) != test.want {
			t.Errorf("%+v: %v", test, err)
		}
	}
}
