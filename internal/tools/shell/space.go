package shell

// CacheFolder is the name of the cache folder within a data folder.
const CacheFolder = "cache"

// Space is the disk space that a cache folder takes, in bytes.
type Space struct {
	Mirrors, BuildCaches int64
}

// Pruned is the result of [PruneMirrors].
type Pruned struct {
	Bytes int64
	InUse int // how many mirrors were kept because a process is using them
}
