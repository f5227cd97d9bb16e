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

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/web"
)

// An Intro describes an agent in the web UI.
type Intro struct {
	Description string
	// Prompts are suggested first messages for a new thread.
	Prompts []string
}

// uiPolicy is the content security policy. The web UI may load only its own files and
// connect only to its own server.
const uiPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; font-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

// uiRoutes returns the routes that the web UI uses. They take the thread's id in the
// query, and are not part of the stable API.
func (s *Server) uiRoutes() map[string]handler {
	return map[string]handler{
		"GET /paddock/session": s.uiSession,
		"GET /paddock/threads": s.uiThreads,
		"GET /paddock/events":  s.limitStreams(s.uiEvents),

		"GET /paddock/tree":     s.withFiles(listFolder),
		"GET /paddock/file":     s.withFiles(showFile),
		"GET /paddock/download": s.withFiles(downloadFile),
		"PUT /paddock/file":     s.withThread(toChange, s.saveFile),
		"GET /paddock/changes":  s.withFiles(s.listChanges),
		"GET /paddock/git":      s.withFiles(s.listGit),
		"GET /paddock/diffstat": s.withFiles(s.showDiffstat),
		"POST /paddock/preview": s.withFiles(previewEdit),
		"GET /paddock/diff":     s.withFiles(s.showDiff),
		"GET /paddock/timeline": s.withFiles(listTimeline),
		"POST /paddock/undo":    s.withThread(toChange, undoTurn),
		"POST /paddock/redo":    s.withThread(toChange, redoTurn),

		"GET /paddock/memory":          s.withAgent(toView, listMemoryVersions),
		"POST /paddock/memory/restore": s.withAgent(toChange, restoreMemory),

		"GET /paddock/commands": s.withAgent(toChange, listCommands),
		"POST /paddock/mode":    s.withThread(toChange, s.setMode),
		"POST /paddock/send":    s.withThread(toChange, s.sendMessage),
		"POST /paddock/stop":    s.withThread(toChange, s.stopJob),

		"GET /paddock/check":   s.checkRules,
		"GET /paddock/explain": s.withFiles(explainPath),
		"POST /paddock/revoke": s.withThread(toChange, s.revokeGrant),
		"GET /paddock/grants":  s.withThread(toView, s.listGrants),

		"GET /paddock/audit":        s.withAgent(toView, s.searchAudit),
		"GET /paddock/audit/verify": s.withThread(toView, verifyAudit),
		"GET /paddock/audit/export": s.exportAudit,
	}
}

// routeUI adds the web UI's static files, which need no key, and its routes, which do.
func (s *Server) routeUI() {
	for pattern, serve := range s.uiRoutes() {
		s.handle(pattern, func(c *call) error {
			c.ctx = gate.WithExactNames(c.ctx) // the web UI's paths come from listings
			return serve(c)
		})
	}
	for pattern, asset := range uiAssets() {
		s.mux.Handle("GET "+pattern, asset)
	}
}

// uiAssets returns the web UI's files by route pattern. Each file is compressed on its first request.
var uiAssets = sync.OnceValue(func() map[string]*asset {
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

// assetTypes replaces package mime, which uses the host's settings. On Windows those are often wrong.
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
	header.Set("Content-Security-Policy", uiPolicy)
	header.Set("Cross-Origin-Opener-Policy", "same-origin")
	header.Set("Referrer-Policy", "same-origin")
	header.Set("Cache-Control", "no-cache")
	if strings.HasPrefix(a.name, "assets/") { // their names include a content hash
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
