// Package docs tests the manual: its links lead somewhere, and every command
// and snippet in it runs.
package docs
