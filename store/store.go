// Package store holds the handle to Paddock's database, where threads, pending
// approvals, shared files and the audit log are kept.
//
// [Memory] keeps them for the life of the process. The subpackages sqlite and
// postgres store them durably.
package store

import (
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/memstore"
)

// A Store is an open database, safe for concurrent use.
type Store storage.Handle

// Memory returns an empty store that is kept in memory.
func Memory() *Store { return (*Store)(storage.NewHandle(memstore.New())) }

// Close closes the database. End all runs first.
func (s *Store) Close() error { return (*storage.Handle)(s).DB().Close() }
