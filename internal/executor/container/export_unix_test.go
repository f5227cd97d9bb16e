//go:build unix

package container

var NameFor = nameFor
