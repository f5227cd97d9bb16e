package gate

// FoldCase makes the gate treat its disk mounts as case-insensitive.
func (g *Gate) FoldCase() {
	for _, m := range g.mounts {
		m.ignoresCase = m.onDisk()
	}
}
