// Package servetest runs "paddock serve" as a process, and is its client in tests.
package servetest
