package diskfs

import "fmt"

// Identity returns a text that stays the same when the folder is renamed, and that no
// other folder has. It returns "" if the folder cannot be opened.
func (f Folder) Identity() string {
	if f == "" {
		return ""
	}
	dir, err := openRoot(string(f))
	if err != nil {
		return ""
	}
	defer dir.Close()
	stat, err := dir.Stat(".")
	if err != nil {
		return ""
	}
	return fmt.Sprintf("%d:%d:%d", stat.ID.Device, stat.ID.Inode, dir.born())
}
