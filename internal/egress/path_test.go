package egress

import (
	"bufio"
	"net/http"
	"net/url"
	"path"
	"strings"
	"testing"

	"github.com/paddock/paddock/policy"
)

// pathCases says whether [patterns] allow each path.
var pathCases = map[string]bool{
	"/repos/acme": true, "/repos/acme/": true, "/repos/acme/a/b.tar.gz": true, "/repos/acme/.git/x..y": true, "/repos/acme/a?b=../../c": true,
	"/repos/acme/%21a%20b%7E%2B": true, "/repos/acme/caf%C3%A9": true, "/repos/acme/@scope%2fname": true, "/npm/@acme%2Fname": true, "/npm/@acme/name": true,

	"/": false, "/repos/acmeco": false, "/REPOS/acme/a": false, "/repos/other?/repos/acme/": false, "/npm/@other%2fname": false, "/half/@acme%2fname": false,
	"/repos/acme/../other": false, "/repos/acme/./a": false, "/repos/acme/..": false, "/repos/other/../acme/a": false, "/repos/acme/.../a": false,
	"/repos/acme/%2e%2e/other": false, "/repos/acme/.%2E/other": false, "/repos/acme/%252e%252e/other": false, "/repos/acme/..%20/other": false,
	"/repos/acme/..%2fother": false, "/repos/acme/a%2Fb": false, "/repos%2facme/a": false, "/repos/acme/@a%2f..": false, "/repos/acme/@a%2f..%2f..%2fb": false,
	`/repos/acme/..\else`: false, "/repos/acme/..%5cother": false, "/repos/acme/..;/other": false, "/repos/acme/a%3Bb": false,
	"//repos/acme/a": false, "/repos/acme//a": false, "/repos/%61cme/a": false, "/repos/acme/a%00": false, "/repos/acme/a%0d%0a": false,
	"/repos/acme/%c0%ae%c0%ae/other": false, "/repos/acme/%EF%BC%8E%EF%BC%8E/other": false, "/repos/acme/a#b": false, "/repos/acme/a%3fb": false,
	"*": false, "http:repos/acme/a": false, "/repos/acme/" + strings.Repeat("a", maxPath): false,
}

var patterns = []string{"/repos/acme/**", "/npm/@acme/**", "/npm/@acme%2f*", "/half/@acme/**"}

// judgeTarget parses a request line as the proxy's server does. It returns the path that would be sent on, or "".
func judgeTarget(t *testing.T, target string) string {
	hosts, err := Hosts{}.WithRoute(Route{Host: "example.com", Paths: patterns})
	must(t, err)
	r, err := http.ReadRequest(bufio.NewReader(strings.NewReader("GET " + target + " HTTP/1.1\r\nHost: example.com\r\n\r\n")))
	if err != nil {
		return ""
	}
	if _, verdict := hosts.judge(r, "https", "example.com:443"); verdict.Mode != policy.Allow {
		return ""
	}
	sent, _, _ := strings.Cut(r.URL.RequestURI(), "?")
	return sent
}

func TestPaths(t *testing.T) {
	for target, want := range pathCases {
		if got := judgeTarget(t, target) != ""; got != want {
			t.Errorf("%.60s: allowed is %v", target, got)
		}
	}
}

// However a server decodes and normalises an allowed path, it stays below a listed folder.
func FuzzPaths(f *testing.F) {
	for target := range pathCases {
		f.Add(target)
	}
	steps := []func(string) string{
		path.Clean,
		func(p string) string {
			decoded, _ := url.PathUnescape(p)
			return decoded
		},
		strings.NewReplacer(`\`, "/", "．", ".", "／", "/").Replace,
		func(p string) string {
			segments := strings.Split(p, "/")
			for i := range segments {
				segments[i], _, _ = strings.Cut(segments[i], ";")
				segments[i] = strings.TrimRight(segments[i], " ")
			}
			return strings.Join(segments, "/")
		},
		func(p string) string { return p[:strings.IndexAny(p+"?", "?#\x00")] },
	}
	f.Fuzz(func(t *testing.T, target string) {
		var check func(p string, depth int)
		check = func(p string, depth int) {
			folders := []string{"/repos/acme/", "/npm/@acme/", "/half/@acme/"}
			if depth == 0 {
				decoded, _ := url.PathUnescape(p)
				for _, folder := range folders {
					if strings.HasPrefix(path.Clean(decoded)+"/", folder) {
						return
					}
				}
				t.Fatalf("%q is allowed, and a server may read it as %q", target, p)
			}
			for _, step := range steps {
				check(step(p), depth-1)
			}
		}
		if sent := judgeTarget(t, target); sent != "" {
			check(sent, 3)
		}
	})
}
