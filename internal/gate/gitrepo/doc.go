// Package gitrepo reads and updates git repositories without running git, which
// would run programs that a repository's configuration names.
//
// A repository's refs, logs, index and operation state form a [Snapshot]. [Compare]
// turns two snapshots into an [Update], which holds values rather than files, so
// it does not matter how git has packed or refreshed them since. An update also
// carries the objects that it needs, in both directions. A [Transaction] applies
// an update under git's own lock files.
//
// Whatever a command wrote is untrusted: objects are checked against their
// hashes, and every parser is bounded. The package knows nothing of rules.
//
// # Files
//
//	layout.go       what each file in a git folder is for
//	config.go       finding a repository, and the programs that it would run
//	refs.go         refs and their logs
//	index.go        the index
//	object.go       commits, trees and tags
//	store.go        reading objects
//	pack.go         reading pack files
//	history.go      comparing histories and trees
//	bundle.go       carrying objects in an update
//	update.go       composing and inverting updates
//	compare.go      making an update from two snapshots
//	transaction.go  locking a repository, and checking an update against it
//	write.go        writing an update
//	lock.go         git's lock files
package gitrepo
