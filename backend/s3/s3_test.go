package s3_test

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/sync/errgroup"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/backendtest"
	"github.com/paddock/paddock/backend/s3"
	"github.com/paddock/paddock/internal/testenv"
)

const testBucket = "paddock-test"

// A fixture is a fresh prefix on the test server, with a client that acts as
// another tool.
type fixture struct {
	*testing.T
	endpoint *url.URL
	prefix   string
	other    *minio.Client
}

func newFixture(t *testing.T) fixture {
	t.Helper()
	endpoint, err := url.Parse(os.Getenv("PADDOCK_TEST_S3"))
	id, key := os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY")
	if err != nil || endpoint.Host == "" || id == "" || key == "" {
		testenv.Missing(t, "no S3 server: source .ci/s3.sh, which sets PADDOCK_TEST_S3 and the AWS keys")
	}
	other, err := minio.New(endpoint.Host, &minio.Options{Creds: credentials.NewStaticV4(id, key, ""), Secure: endpoint.Scheme == "https"})
	must(t, err)
	return fixture{t, endpoint, rand.Text(), other}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, location string, opts s3.Options) backend.FS {
	t.Helper()
	b, err := s3.New(location, opts)
	must(t, err)
	files, err := b.Open(t.Context(), backend.Session{})
	must(t, err)
	return files
}

func (p fixture) location() string { return "s3://" + testBucket + "/" + p.prefix }

func (p fixture) open() backend.FS {
	return open(p.T, p.location(), s3.Options{Endpoint: p.endpoint.String()})
}

// openVia opens the prefix through a proxy that calls around for each request.
func (p fixture) openVia(around func(w http.ResponseWriter, r *http.Request, server http.Handler)) backend.FS {
	server := httputil.NewSingleHostReverseProxy(p.endpoint)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { around(w, r, server) }))
	p.Cleanup(proxy.Close)
	return open(p.T, p.location(), s3.Options{Endpoint: proxy.URL})
}

func (p fixture) put(name, content string) error {
	_, err := p.other.PutObject(p.Context(), testBucket, p.prefix+"/"+name, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{})
	return err
}

func read(t *testing.T, files backend.FS, name string) string {
	t.Helper()
	r, err := files.Open(t.Context(), name)
	must(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	must(t, err)
	return string(data)
}

func list(t *testing.T, files backend.FS, dir string) (entries []string) {
	t.Helper()
	infos, err := files.ReadDir(t.Context(), dir)
	must(t, err)
	for _, info := range infos {
		entries = append(entries, fmt.Sprint(info.Name, " ", info.Mode))
	}
	return entries
}

func TestConformance(t *testing.T) {
	newFixture(t)
	backendtest.Run(t, func(t *testing.T) backend.Backend {
		p := newFixture(t)
		t.Setenv("AWS_ENDPOINT_URL_S3", "")
		t.Setenv("AWS_ENDPOINT_URL", p.endpoint.String())
		b, err := s3.New(p.location()+"/", s3.Options{})
		must(t, err)
		return b
	})
}

func TestOutsideChangeIsAConflict(t *testing.T) {
	write := func(files backend.FS) error { return files.Write(t.Context(), "f", 0o644, strings.NewReader("ours")) }
	remove := func(files backend.FS) error { return files.Remove(t.Context(), "f") }
	for name, c := range map[string]struct {
		exists bool
		change func(backend.FS) error
	}{"create": {false, write}, "replace": {true, write}, "remove": {true, remove}} {
		for _, when := range []string{"after the read", "as the request is sent"} {
			t.Run(name+" "+when, func(t *testing.T) {
				p := newFixture(t)
				var raced atomic.Bool
				race := func() {
					if !raced.Swap(true) {
						if err := p.put("f", "theirs"); err != nil {
							t.Error(err)
						}
					}
				}
				files := p.openVia(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
					if r.Method == http.MethodPut || r.Method == http.MethodDelete {
						race()
					}
					server.ServeHTTP(w, r)
				})
				if c.exists {
					must(t, p.put("f", "first"))
					read(t, files, "f")
				} else if _, err := files.Stat(t.Context(), "f"); !errors.Is(err, fs.ErrNotExist) {
					t.Fatal(err)
				}
				if when == "after the read" {
					race()
					_, err := files.Stat(t.Context(), "f") // Stat does not count as reading the file
					must(t, err)
				}
				if err := c.change(files); !errors.Is(err, backend.ErrConflict) {
					t.Fatalf("got %v, want a conflict", err)
				}
				if got := read(t, files, "f"); got != "theirs" {
					t.Fatalf("the object holds %q", got)
				}
				must(t, c.change(files)) // their change has been read now
			})
		}
	}
}

func TestServiceWithoutConditionalWrites(t *testing.T) {
	p := newFixture(t)
	files := p.openVia(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodGet || r.Header.Get("If-Match")+r.Header.Get("If-None-Match") == "" {
			server.ServeHTTP(w, r)
			return
		}
		_, _ = io.Copy(io.Discard, r.Body)
		http.Error(w, "<Error><Code>NotImplemented</Code></Error>", http.StatusNotImplemented)
	})
	for _, content := range []string{"new", strings.Repeat("large", 1<<20)} {
		must(t, files.Write(t.Context(), "f", 0o644, strings.NewReader(content)))
		if got := read(t, files, "f"); got != content {
			t.Errorf("wrote %d bytes and read %d", len(content), len(got))
		}
	}
	must(t, p.put("f", "theirs"))
	if err := files.Write(t.Context(), "f", 0o644, strings.NewReader("ours")); !errors.Is(err, backend.ErrConflict) || read(t, files, "f") != "theirs" {
		t.Errorf("overwriting another tool's change gave %v", err)
	}
	must(t, files.Remove(t.Context(), "f"))
}

func TestLostResponseIsNotAConflict(t *testing.T) {
	p := newFixture(t)
	var puts atomic.Int32
	files := p.openVia(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.Method == http.MethodPut && puts.Add(1) == 1 {
			server.ServeHTTP(httptest.NewRecorder(), r)
			w.WriteHeader(http.StatusBadGateway)
			return
		}
		server.ServeHTTP(w, r)
	})
	must(t, files.Write(t.Context(), "f", 0o644, strings.NewReader("once")))
	if got := read(t, files, "f"); got != "once" || puts.Load() != 2 {
		t.Errorf("read %q after %d PUTs", got, puts.Load())
	}
}

func TestObjectsOfOtherTools(t *testing.T) {
	p := newFixture(t)
	must(t, p.put("reports/2024/q1.csv", "a,b"))
	sibling := p
	sibling.prefix += "wood"
	must(t, sibling.put("private", "not ours"))

	files := p.open()
	for dir, want := range map[string]string{".": "reports drwxr-xr-x", "reports": "2024 drwxr-xr-x", "reports/2024": "q1.csv -rw-r--r--"} {
		if got := list(t, files, dir); !slices.Equal(got, []string{want}) {
			t.Errorf("%s lists %q, want %q", dir, got, want)
		}
	}
	if got := read(t, files, "reports/2024/q1.csv"); got != "a,b" {
		t.Errorf("read %q", got)
	}
	for _, name := range []string{"reports/2024/q1.csv", "reports/2024", "reports"} {
		must(t, files.Remove(t.Context(), name)) // each directory outlives its last entry
	}
	if got := list(t, files, "."); got != nil {
		t.Errorf("left %q", got)
	}
}

func TestListingTakesEveryPage(t *testing.T) {
	p := newFixture(t)
	const n = 1005
	var group errgroup.Group
	group.SetLimit(8)
	for i := range n {
		group.Go(func() error { return p.put(fmt.Sprintf("d/%04d", i), "") })
	}
	must(t, group.Wait())
	if got := list(t, p.open(), "d"); len(got) != n || !slices.IsSorted(got) {
		t.Errorf("listed %d of %d", len(got), n)
	}

	ctx, cancel := context.WithCancel(t.Context())
	files := p.openVia(func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		if r.URL.Query().Has("continuation-token") {
			cancel()
			return
		}
		server.ServeHTTP(w, r)
	})
	if _, err := files.ReadDir(ctx, "d"); !errors.Is(err, context.Canceled) {
		t.Errorf("a listing that was cut short gave %v", err)
	}
}

// A mount that cannot be reached must not look empty, nor like a rule's denial.
func TestSetupErrorsNameTheFix(t *testing.T) {
	p := newFixture(t)
	opts := s3.Options{Endpoint: p.endpoint.String()}
	wrongKey := s3.Options{Endpoint: opts.Endpoint, AccessKeyID: "nobody", SecretAccessKey: "wrong"}
	trees := map[string]backend.FS{
		`no S3 bucket "not-there"`: open(t, "s3://not-there", opts),
		"check AWS_ACCESS_KEY_ID":  open(t, p.location(), wrongKey),
	}
	withoutKeys(t)
	trees["no S3 credentials"] = open(t, p.location(), opts)
	for want, files := range trees {
		_, statErr := files.Stat(t.Context(), "f")
		_, listErr := files.ReadDir(t.Context(), ".")
		for _, err := range []error{statErr, listErr} {
			if err == nil || !strings.Contains(err.Error(), want) || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
				t.Errorf("got %v, want %q", err, want)
			}
		}
	}
}

func TestKeysFromAProfile(t *testing.T) {
	p := newFixture(t)
	must(t, p.put("f", "read with a profile"))
	text := fmt.Sprintf("[team]\naws_access_key_id = %s\naws_secret_access_key = %s\n", os.Getenv("AWS_ACCESS_KEY_ID"), os.Getenv("AWS_SECRET_ACCESS_KEY"))
	must(t, os.WriteFile(withoutKeys(t), []byte(text), 0o600))
	t.Setenv("AWS_PROFILE", "team")
	if got := read(t, p.open(), "f"); got != "read with a profile" {
		t.Errorf("read %q", got)
	}
}

// withoutKeys disables every source of credentials, and returns where a profile would be.
func withoutKeys(t *testing.T) string {
	for _, name := range []string{
		"ACCESS_KEY_ID", "SECRET_ACCESS_KEY", "PROFILE", "WEB_IDENTITY_TOKEN_FILE",
		"CONTAINER_CREDENTIALS_RELATIVE_URI", "CONTAINER_CREDENTIALS_FULL_URI",
	} {
		t.Setenv("AWS_"+name, "")
	}
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	file := filepath.Join(t.TempDir(), "credentials")
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", file)
	t.Setenv("AWS_CONFIG_FILE", file+".config")
	return file
}

func TestNewRefuses(t *testing.T) {
	withoutKeys(t)
	for _, c := range []struct{ location, endpoint, id, want string }{
		{location: "bucket/prefix", want: "s3://bucket"},
		{location: "s3://", want: "s3://bucket"},
		{location: "s3://bucket/a//b", want: "s3://bucket"},
		{location: "s3://bucket/../b", want: "s3://bucket"},
		{location: "s3://me:private@bucket", want: "no credentials"},
		{endpoint: "localhost:9000", want: "https://host"},
		{endpoint: "http://me:private@localhost", want: "https://host"},
		{id: "alone", want: "AWS_SECRET_ACCESS_KEY"},
	} {
		_, err := s3.New(cmp.Or(c.location, "s3://bucket"), s3.Options{Endpoint: cmp.Or(c.endpoint, "http://localhost"), AccessKeyID: c.id})
		if err == nil || !strings.Contains(err.Error(), c.want) || strings.Contains(err.Error(), "private") {
			t.Errorf("%+v: got %v", c, err)
		}
	}
}

func ExampleNew() {
	archive, err := s3.New("s3://flight-reports/2026", s3.Options{})
	if err != nil {
		fmt.Println(err)
		return
	}
	mount := backend.Mount{Path: "/archive", Backend: archive, ReadOnly: true}
	fmt.Println(mount.Path, mount.Backend)
	// Output: /archive s3
}
