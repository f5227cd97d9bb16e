//go:build linux

package cluster

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/paddock/paddock/internal/storage/sqlstore/pgtest"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/test/internal/servetest"
)

// s3Deployment mounts a new S3 prefix at /archive, where commands run. It calls
// watch with each request to the S3 server.
func s3Deployment(t *testing.T, script []object, watch func(*http.Request)) *deployment {
	needSandbox(t)
	endpoint, err := url.Parse(os.Getenv("PADDOCK_TEST_S3"))
	if err != nil || endpoint.Host == "" {
		testenv.Missing(t, "no S3 server: source .ci/s3.sh")
	}
	server := httputil.NewSingleHostReverseProxy(endpoint)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		watch(r)
		server.ServeHTTP(w, r)
	}))
	t.Cleanup(proxy.Close)

	bucket := object{"/archive": object{"s3": "s3://paddock-test/" + rand.Text()}}
	d := newDeployment(t, pgtest.URL(t), object{"mounts": bucket, "sandbox": object{"workdir": "/archive"}}, map[string][]object{"file": script})
	d.env = []string{"AWS_ENDPOINT_URL=" + proxy.URL}
	for _, name := range []string{"AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"} {
		d.env = append(d.env, name+"="+os.Getenv(name))
	}
	return d
}

func TestS3FilesReachToolsCommandsAndDownloads(t *testing.T) {
	t.Parallel()
	d := s3Deployment(t, []object{
		write("/archive/in.txt", "quiet words\n"),
		call("execute", object{"command": "mkdir reports; tr a-z A-Z <in.txt >reports/out.txt"}),
		call("grep", object{"pattern": "QUIET", "path": "/archive", "output_mode": "content"}),
		say("filed"),
	}, func(*http.Request) {})
	all := d.start(2)
	all[0].Join(all[0].Submit("t", servetest.Prompt("file")), "success")
	const fetch = "GET /paddock/download?path=/archive/reports/out.txt"
	if err := all[1].Try(t.Context(), fetch, nil, nil); servetest.StatusOf(err) != http.StatusNotFound {
		t.Errorf("before approval, fetching the report gave %v", err)
	}
	all[1].Join(all[1].Approve("t"), "success")
	var shown string
	all[0].Must(fetch, nil, &shown)
	if results := all[0].State("t").Results(); !strings.Contains(results, "QUIET WORDS") || !strings.Contains(shown, "QUIET WORDS") {
		t.Errorf("the download is %q, and the results are\n%s", shown, results)
	}
}

// A bucket knows nothing of leases, so the instance has to stop itself.
func TestInstanceFrozenDuringS3WritesDoesNotRollThemBack(t *testing.T) {
	t.Parallel()
	var victim atomic.Pointer[instance]
	var writes atomic.Int32
	d := s3Deployment(t, []object{call("execute", object{"command": "echo one >a; echo two >b"}), say("filed")}, func(r *http.Request) {
		if (r.Method == http.MethodPut || r.Method == http.MethodDelete) && writes.Add(1) == 1 {
			victim.Load().Signal(syscall.SIGSTOP)
		}
	})
	all := d.start(2)
	frozen, successor := all[0], all[1]
	victim.Store(frozen)
	successor.Join(frozen.Submit("t", servetest.Prompt("file")), "success")

	frozen.Signal(syscall.SIGCONT)
	servetest.Eventually(t, "the woken instance has given the run up", func() bool { return frozen.Metric(t.Context(), "paddock_runs_active") == 0 })
	for name, want := range map[string]string{"a": "one\n", "b": "two\n"} {
		var got string
		if err := successor.Try(t.Context(), "GET /paddock/download?path=/archive/"+name, nil, &got); got != want {
			t.Errorf("%s holds %q (%v) after %d writes", name, got, err, writes.Load())
		}
	}
}
