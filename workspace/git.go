package workspace

// A GitChange describes what a [ChangeSet] does to one git repository. The set
// that undoes another describes the way back, so the commits that it takes off a
// branch are in Dropped.
//
// Each list holds at most twenty entries, and the count beside it says how many
// more there are. Names, subjects and authors are a command's text: escape them.
type GitChange struct {
	// Repository is the path of the working tree, or else of the git folder.
	Repository string `json:"repository"`
	// Refs are the branches, tags and other refs that move, with HEAD first.
	Refs     []GitRef `json:"refs,omitempty"`
	MoreRefs int      `json:"more_refs,omitempty"`
	// Commits are those that no branch, tag or HEAD led to before, newest first.
	Commits     []GitCommit `json:"commits,omitempty"`
	MoreCommits int         `json:"more_commits,omitempty"`
	// Dropped are the commits that none leads to afterwards, newest first, without their files.
	Dropped     []GitCommit `json:"dropped,omitempty"`
	MoreDropped int         `json:"more_dropped,omitempty"`
	// Staged is how the index differs from HEAD afterwards, if either changes.
	// It is empty in an undo.
	Staged     []GitFile `json:"staged,omitempty"`
	MoreStaged int       `json:"more_staged,omitempty"`
	// Index reports that the index changes, even if nothing is left staged.
	Index bool `json:"index,omitempty"`
	// InProgress names an operation that is left unfinished: "merge", "rebase",
	// "cherry-pick", "revert", "am" or "bisect".
	InProgress string `json:"in_progress,omitempty"`
	// Objects counts the objects that the repository gains.
	Objects int `json:"objects,omitempty"`
}

// A GitRef is the move of a ref. From is empty if the ref is created, and To if
// it is deleted. Each is a hexadecimal hash, or the full name of another ref, as
// when HEAD moves from "refs/heads/main" to "refs/heads/fix".
type GitRef struct {
	// Name is a full name, such as "HEAD", "refs/heads/main", "refs/tags/v1",
	// "refs/stash" or "worktrees/fix/HEAD".
	Name string `json:"name"`
	From string `json:"from,omitempty"`
	To   string `json:"to,omitempty"`
}

// A GitCommit is a commit, or an entry in the stash.
type GitCommit struct {
	Hash    string `json:"hash"`
	Subject string `json:"subject"`
	Author  string `json:"author"` // as "Name <address>"
	Stash   bool   `json:"stash,omitempty"`
	// Restored reports that an undo brings the commit back, so it is not new.
	Restored bool `json:"restored,omitempty"`
	// Files is how the commit differs from its first parent. Those that are Unseen come first.
	Files     []GitFile `json:"files,omitempty"`
	MoreFiles int       `json:"more_files,omitempty"`
}

// A GitFile is a change to a file in a commit or in the index. The agent shows
// its diff as it does for any other [Change].
type GitFile struct {
	Change
	// Unseen reports that git gets something other than what the working file holds
	// once the set is applied. No diff of the working files shows this change, so a
	// reviewer should be shown its own.
	Unseen bool `json:"unseen,omitempty"`
	// Conflicted reports that the index holds a conflict for the file. The change
	// then leads to the incoming side, and is not Unseen.
	Conflicted bool `json:"conflicted,omitempty"`
}
