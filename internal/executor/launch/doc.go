// Package launch is the host's side of a sandbox's first process, which package
// serve describes. The executors for Linux share it.
package launch
