// Package dirindex keeps a listing of a host directory tree up to date. The cost
// of a refresh depends on how much has changed, not on the size of the tree.
//
// It uses inotify, with no goroutine: events are read when a caller asks.
// Directories that cannot be watched are listed again every time.
package dirindex
