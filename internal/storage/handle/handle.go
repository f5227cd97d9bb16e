// Package handle gives Paddock's own packages the database behind a
// [store.Store], which the public API does not expose.
package handle

import (
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/store"
)

// DB returns the database of a store.
func DB(s *store.Store) storage.DB { return (*storage.Handle)(s).DB() }
