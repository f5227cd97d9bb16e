//go:build !linux

package shell

// SpaceUsed measures a cache folder. Only Linux's sandbox keeps anything there.
func SpaceUsed(string) Space { return Space{} }

// PruneMirrors removes the mirrors that are not in use. Only Linux's sandbox makes any.
func PruneMirrors(string, bool) (Pruned, error) { return Pruned{}, nil }
