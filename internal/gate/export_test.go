package gate

// FoldCase has the gate take its disks for ones that ignore letter case.
func (g *Gate) FoldCase() {
	for _, m := range g.mounts {
		m.folds = m.onDisk()
	}
}
