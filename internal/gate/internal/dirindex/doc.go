// Package dirindex keeps a listing of a host directory tree up to date. The cost
// of a refresh depends on how much has changed, not on the size of the tree.
//
// On Linux it uses inotify, with no goroutine: events are read when a caller asks.
// Directories that cannot be watched, which on other systems is all of them, are
// listed again every time.
package dirindex
