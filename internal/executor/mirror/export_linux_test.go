package mirror

// StopWatching leaves the tree as it is when inotify is not available.
func (t *Tree) StopWatching() {
	t.watcher.close()
	t.watcher = &watcher{fd: -1}
}
