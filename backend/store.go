package backend

import (
	"context"
	"errors"
	"io"
	"net/url"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/store"
)

// Store returns a backend that stores files in the database. All threads and
// users that mount the same namespace share the files. Namespaces are compared
// exactly.
func Store(db *store.Store, namespace string) Backend {
	return storeBackend{db: db, namespace: namespace}
}

// UserStore is like [Store], with a separate tree for each [Session.User].
// Sessions without a user share one tree of their own.
func UserStore(db *store.Store, namespace string) Backend {
	return storeBackend{db: db, namespace: namespace, perUser: true}
}

type storeBackend struct {
	db        *store.Store
	namespace string
	perUser   bool
}

func (s storeBackend) Namespace() string { return s.namespace }

// PerUser reports whether each user has a tree of their own.
func (s storeBackend) PerUser() bool { return s.perUser }

func (s storeBackend) String() string {
	if s.perUser {
		return "store " + s.namespace + " (per user)"
	}
	return "store " + s.namespace
}

func (s storeBackend) Open(_ context.Context, session Session) (FS, error) {
	if s.db == nil {
		return nil, errors.New("the store backend has no database: pass it the agent's store")
	}
	if s.namespace == "" {
		return nil, errors.New(`the store backend has no namespace: give it a name, such as "team"`)
	}
	db, name := s.Space(session)
	return &tree{records: dbRecords{db, name}}, nil
}

// Space says where a session's tree is stored. The gate calls it.
func (s storeBackend) Space(session Session) (storage.DB, string) {
	// Escaping removes slashes from both parts, so that different trees get
	// different names.
	name := url.PathEscape(s.namespace)
	if s.perUser {
		name += "/" + url.PathEscape(session.User)
	}
	return handle.DB(s.db), name
}

// dbRecords holds one tree's records in the database.
type dbRecords struct {
	db   storage.DB
	name string
}

func (s dbRecords) file(ctx context.Context, name string) (storage.File, error) {
	return s.db.File(ctx, s.name, name)
}

func (s dbRecords) dir(ctx context.Context, name string) ([]storage.File, error) {
	return s.db.Dir(ctx, s.name, name)
}

func (s dbRecords) open(ctx context.Context, hash string) (io.ReadCloser, error) {
	return s.db.OpenBlob(ctx, hash)
}

func (s dbRecords) put(ctx context.Context, file storage.File, content io.Reader) error {
	if content == nil {
		return s.db.PutFile(ctx, s.name, file, nil)
	}
	spooled, hash, size, err := storage.Spool(content)
	if err != nil {
		return err
	}
	defer spooled.Close()
	file.Hash, file.Size = hash, size
	return s.db.PutFile(ctx, s.name, file, spooled)
}

func (s dbRecords) delete(ctx context.Context, name string) error {
	return s.db.DeleteFile(ctx, s.name, name)
}
