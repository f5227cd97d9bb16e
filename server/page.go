package server

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"github.com/paddock/paddock/web"
)

// An Intro presents an agent on the page.
type Intro struct {
	Description string
	// Prompts are offered as ways to begin a thread.
	Prompts []string
}

// pagePolicy lets the page run its own files and talk to its own server, and nothing else.
const pagePolicy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// pageRoutes are the page's own. They take a thread's id in the query, and are
// no part of the API that clients may rely on.
func (s *Server) pageRoutes() map[string]handler {
	return map[string]handler{
		"GET /paddock/session": s.pageSession,
		"GET /paddock/threads": s.pageThreads,
		"GET /paddock/events":  s.holdingOpen(s.pageEvents),

		"GET /paddock/tree":     s.withFiles(listFolder),
		"GET /paddock/file":     s.withFiles(showFile),
		"GET /paddock/download": s.withFiles(downloadFile),
		"PUT /paddock/file":     s.withThread(toChange, saveFile),
		"GET /paddock/changes":  s.withFiles(s.listChanges),
		"GET /paddock/diff":     s.withFiles(s.showDiff),
		"POST /paddock/undo":    s.withThread(toChange, undoTurn),

		"GET /paddock/check":   s.checkRules,
		"GET /paddock/explain": s.withFiles(explainPath),
		"POST /paddock/revoke": s.withThread(toChange, revokeGrant),

		"GET /paddock/audit":        s.withThread(toView, listAudit),
		"GET /paddock/audit/verify": s.withThread(toView, verifyAudit),
		"GET /paddock/audit/export": s.exportAudit,
	}
}

// routePage adds the page at the root, which needs no key, and its routes, which do.
func (s *Server) routePage() {
	for pattern, serve := range s.pageRoutes() {
		s.handle(pattern, serve)
	}
	for pattern, asset := range pageAssets() {
		s.mux.Handle("GET "+pattern, asset)
	}
}

// pageAssets returns the page's files by their patterns. Each is compressed when it is first asked for.
var pageAssets = sync.OnceValue(func() map[string]*asset {
	assets := map[string]*asset{"/{$}": {name: "index.html"}}
	names, _ := fs.Glob(web.Files(), "*/*") // fails only for a bad pattern
	for _, name := range names {
		assets["/"+name] = &asset{name: name}
	}
	return assets
})

type asset struct {
	name string

	once          sync.Once
	plain, zipped []byte
	digest        [sha256.Size]byte
}

// assetTypes is used in place of package mime, which takes the host's word, and Windows' is often wrong.
var assetTypes = map[string]string{
	".html": "text/html; charset=utf-8", ".js": "text/javascript; charset=utf-8", ".css": "text/css; charset=utf-8",
	".txt": "text/plain; charset=utf-8", ".svg": "image/svg+xml", ".woff2": "font/woff2",
}

// load cannot fail: the name is of an embedded file, and the writes are to memory.
func (a *asset) load() {
	a.plain, _ = fs.ReadFile(web.Files(), a.name)
	a.digest = sha256.Sum256(a.plain)
	var zipped bytes.Buffer
	zipper := gzip.NewWriter(&zipped)
	_, _ = zipper.Write(a.plain)
	_ = zipper.Close()
	a.zipped = zipped.Bytes()
}

func (a *asset) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	a.once.Do(a.load)
	header := w.Header()
	header.Set("Content-Type", assetTypes[path.Ext(a.name)])
	header.Set("Content-Security-Policy", pagePolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	if strings.HasPrefix(a.name, "assets/") { // named for their content
		header.Set("Cache-Control", "public, max-age=31536000, immutable")
	}
	header.Add("Vary", "Accept-Encoding")
	content := a.plain
	if len(a.zipped) < len(a.plain) && strings.Contains(r.Header.Get("Accept-Encoding"), "gzip") {
		header.Set("Content-Encoding", "gzip")
		content = a.zipped
	}
	header.Set("ETag", fmt.Sprintf(`"%x-%d"`, a.digest[:12], len(content)))
	http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
}
