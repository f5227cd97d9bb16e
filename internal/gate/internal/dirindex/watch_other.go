//go:build unix && !linux

package dirindex

import "os"

// No directory is watched on this system, so each refresh lists them all.

func (*Index) startWatching()          {}
func (*Index) poll()                   {}
func (*Index) watch(*Dir, string, int) {}
func (*Index) unwatch(*Dir)            {}

func readEntries(dir *os.File, _ []byte) ([]Entry, error) { return statEntries(dir) }
