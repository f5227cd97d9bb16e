// Package web holds the built files of the web UI, which package server
// serves. They are committed, so that building Paddock needs only Go. After a
// change to the source in src, run "npm ci && npm run build" in this folder.
package web

import (
	"embed"
	"io/fs"
)

//go:embed dist
var dist embed.FS

// Files returns index.html, the assets that it names, and their licences. An
// asset's name changes whenever its content does.
func Files() fs.FS {
	files, _ := fs.Sub(dist, "dist") // fails only for an invalid name
	return files
}
