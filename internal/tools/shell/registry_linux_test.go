package shell

import (
	"archive/tar"
	"archive/zip"
	"bytes"
	"compress/gzip"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/sha512"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"
)

// A registry serves the packages "one", "two" and "ten" to every package manager, over
// TLS under an authority of its own. Each package holds its own name.
type registry struct {
	*httptest.Server
	authority string // in PEM
}

func (r *registry) address() string { return r.Listener.Addr().String() }

// newRegistry listens on an address that NO_PROXY does not cover, so clients reach it as they do a remote host.
func newRegistry(t *testing.T) *registry { return newRegistryAt(t, "127.0.0.2", nil) }

// newRegistryAt passes the registry's handler through wrap, unless that is nil.
func newRegistryAt(t *testing.T, ip string, wrap func(http.Handler) http.Handler) *registry {
	t.Helper()
	files := map[string]string{"/hello": "hello"}
	r := &registry{Server: httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		text, ok := files[req.URL.Path]
		if !ok {
			http.NotFound(w, req)
			return
		}
		_, _ = io.WriteString(w, text)
	}))}
	if wrap != nil {
		r.Config.Handler = wrap(r.Config.Handler)
	}
	listener, err := net.Listen("tcp", ip+":0")
	must(t, err)
	must(t, r.Listener.Close())
	r.Listener = listener
	r.authority, r.TLS = newAuthority(t, listener.Addr().(*net.TCPAddr).IP)

	url := "https://" + r.address()
	files["/cargo/config.json"] = `{"dl": "` + url + `/cargo/{crate}.crate"}`
	for _, name := range []string{"one", "two", "ten"} {
		named := strings.NewReplacer("NAME", name, "URL", url).Replace
		add := func(path, text string) { files[named(path)] = text }
		folder := func(contents map[string]string) fstest.MapFS {
			fsys := fstest.MapFS{}
			for path, text := range contents {
				fsys[named(path)] = &fstest.MapFile{Data: []byte(named(text)), Mode: 0o644}
			}
			return fsys
		}

		add("/python/NAME/", named(`<!DOCTYPE html><a href="/NAME-1.0-py3-none-any.whl">NAME-1.0-py3-none-any.whl</a>`))
		add("/NAME-1.0-py3-none-any.whl", zipped(t, folder(map[string]string{
			"NAME.py":                             "def main():\n    print('NAME')\n",
			"NAME-1.0.dist-info/METADATA":         "Metadata-Version: 2.1\nName: NAME\nVersion: 1.0\n",
			"NAME-1.0.dist-info/WHEEL":            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
			"NAME-1.0.dist-info/entry_points.txt": "[console_scripts]\nNAME = NAME:main\n",
			"NAME-1.0.dist-info/RECORD":           "",
		})))

		const manifest = `"name": "NAME", "version": "1.0.0", "bin": {"NAME": "main.js"}`
		tarball := tarred(t, folder(map[string]string{"package/package.json": "{" + manifest + "}", "package/main.js": "#!/usr/bin/env node\nconsole.log('NAME')"}))
		sum := sha512.Sum512([]byte(tarball))
		add("/NAME.tgz", tarball)
		add("/npm/NAME", named(`{"name": "NAME", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": {`+manifest+`, "dist": {"tarball": "URL/NAME.tgz", "integrity": "sha512-`)+
			base64.StdEncoding.EncodeToString(sum[:])+`"}}}}`)

		add("/go/example.com/NAME/@v/v1.0.0.info", `{"Version": "v1.0.0"}`)
		add("/go/example.com/NAME/@v/v1.0.0.mod", named("module example.com/NAME\n"))
		add("/go/example.com/NAME/@v/v1.0.0.zip", zipped(t, folder(map[string]string{
			"example.com/NAME@v1.0.0/go.mod": "module example.com/NAME\n", "example.com/NAME@v1.0.0/a.go": "package NAME\n",
		})))

		crate := tarred(t, folder(map[string]string{"NAME-1.0.0/Cargo.toml": "[package]\nname = 'NAME'\nversion = '1.0.0'\n", "NAME-1.0.0/src/lib.rs": ""}))
		add("/cargo/NAME.crate", crate)
		add("/cargo/3/"+name[:1]+"/NAME", fmt.Sprintf(`{"name": %q, "vers": "1.0.0", "deps": [], "features": {}, "cksum": "%x"}`, name, sha256.Sum256([]byte(crate))))

		add("/maven/test/NAME/1/NAME-1.pom", pom(name, ""))
	}
	r.Config.ErrorLog = log.New(io.Discard, "", 0) // some clients are meant to distrust it
	r.StartTLS()
	t.Cleanup(r.Close)
	return r
}

func pom(name, rest string) string {
	return "<project><modelVersion>4.0.0</modelVersion><groupId>test</groupId><artifactId>" + name + "</artifactId><version>1</version><packaging>pom</packaging>" + rest + "</project>"
}

// newAuthority returns a new authority's certificate, and the configuration of a server that it vouches for.
func newAuthority(t *testing.T, server net.IP) (string, *tls.Config) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	must(t, err)
	from, until := time.Now().Add(-time.Hour), time.Now().Add(time.Hour)
	authority := &x509.Certificate{
		Subject: pkix.Name{CommonName: "authority " + rand.Text()}, NotBefore: from, NotAfter: until, SubjectKeyId: []byte{1},
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	root, err := x509.CreateCertificate(rand.Reader, authority, authority, key.Public(), key)
	must(t, err)
	leaf, err := x509.CreateCertificate(rand.Reader, &x509.Certificate{
		Subject: pkix.Name{CommonName: "server"}, NotBefore: from, NotAfter: until, IPAddresses: []net.IP{server},
		DNSNames: []string{"localhost"}, // through a proxy, npm checks this name in place of an address
	}, authority, key.Public(), key)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: root})),
		&tls.Config{Certificates: []tls.Certificate{{Certificate: [][]byte{leaf}, PrivateKey: key}}}
}

func zipped(t *testing.T, files fstest.MapFS) string {
	t.Helper()
	var b bytes.Buffer
	w := zip.NewWriter(&b)
	for name, file := range files {
		entry, err := w.Create(name)
		must(t, err)
		_, err = entry.Write(file.Data)
		must(t, err)
	}
	must(t, w.Close())
	return b.String()
}

func tarred(t *testing.T, files fstest.MapFS) string {
	t.Helper()
	var b bytes.Buffer
	compressed := gzip.NewWriter(&b)
	w := tar.NewWriter(compressed)
	for name, file := range files {
		must(t, w.WriteHeader(&tar.Header{Name: name, Mode: 0o644, Size: int64(len(file.Data))}))
		_, err := w.Write(file.Data)
		must(t, err)
	}
	must(t, w.Close())
	must(t, compressed.Close())
	return b.String()
}
