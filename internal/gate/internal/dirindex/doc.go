// Package dirindex keeps a listing of a host directory tree up to date, so that
// asking what is in it costs what has changed and not what it holds.
//
// It uses inotify, with no goroutine: events are read when a caller asks.
// Directories that cannot be watched are listed again every time.
package dirindex
