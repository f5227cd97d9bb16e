//go:build unix && !darwin

package plan

func spelled(p string) string { return p }
