// Package store holds the handle to Paddock's database, where threads, pending
// approvals, shared files and the audit log are kept.
//
// [Memory] keeps them for the life of the process. The subpackages sqlite and
// postgres keep them for good.
package store

import (
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
)

// A Store is an open database, safe for concurrent use.
type Store storage.Handle

// Memory returns an empty store that lives and dies with the process.
func Memory() *Store { return (*Store)(storage.NewHandle(memstore.New())) }

// Close closes the database. End all runs first.
func (s *Store) Close() error { return (*storage.Handle)(s).DB().Close() }
