package telemetry

import (
	"compress/gzip"
	"encoding/pem"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"
)

func TestCollectorFollowsTheStandardVariables(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if requests.Add(1) == 1 {
			w.Header().Set("Retry-After", "0")
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		var got tracepb.TracesData
		if unpacked, err := gzip.NewReader(r.Body); err == nil {
			body, _ := io.ReadAll(unpacked)
			_ = proto.Unmarshal(body, &got)
		}
		if r.URL.Path != "/base/v1/traces" || r.Header.Get("Authorization") != "Basic a=" || len(got.GetResourceSpans()) != 1 {
			http.Error(w, r.URL.Path, http.StatusBadRequest)
		}
	}))
	defer server.Close()
	authority := filepath.Join(t.TempDir(), "ca.pem")
	if err := os.WriteFile(authority, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600); err != nil {
		t.Fatal(err)
	}
	for name, value := range map[string]string{
		"ENDPOINT": server.URL + "/base/", "TRACES_ENDPOINT": "", "CERTIFICATE": authority, "COMPRESSION": "gzip", "TIMEOUT": "soon",
		"HEADERS": "authorization=other", "TRACES_HEADERS": "x=y, no name=z, authorization=Basic%20a=",
	} {
		t.Setenv("OTEL_EXPORTER_OTLP_"+name, value)
	}
	upload := func() error {
		warned := ""
		c, err := newCollector(func(variable string, _ error) { warned += variable })
		if err != nil || warned != "TIMEOUTHEADERS" {
			t.Fatalf("got %v, with warnings about %q", err, warned)
		}
		return c.UploadTraces(t.Context(), []*tracepb.ResourceSpans{{SchemaUrl: "x"}})
	}
	if err := upload(); err != nil || requests.Load() != 2 {
		t.Errorf("got %v after %d requests; want success at the second", err, requests.Load())
	}
	t.Setenv("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT", server.URL+"/exact")
	if err := upload(); err == nil || !strings.Contains(err.Error(), `400 Bad Request: "/exact\n"`) || requests.Load() != 3 {
		t.Errorf("got %v after %d requests; want one refusal", err, requests.Load())
	}
	t.Setenv("OTEL_EXPORTER_OTLP_INSECURE", "true")
	if _, err := newCollector(func(string, error) {}); err == nil || !strings.Contains(err.Error(), "without TLS") {
		t.Errorf("a certificate with plain HTTP gave %v", err)
	}
}
