//go:build !unix

package shell

// SpaceUsed measures a cache folder. This system has no sandbox to keep anything there.
func SpaceUsed(string) Space { return Space{} }

// PruneMirrors removes the mirrors that are not in use. This system has no sandbox to make any.
func PruneMirrors(string, bool) (Pruned, error) { return Pruned{}, nil }
