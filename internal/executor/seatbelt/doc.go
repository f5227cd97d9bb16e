// Package seatbelt confines commands on macOS, with the profile in base.sb and a
// rule for each path and port that they may use.
//
// It has not been run on a Mac. Only the path of sandbox-exec and the listing of
// processes belong to that system, and the rest is tested on Linux.
package seatbelt
