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

// Store keeps files in the database, where every thread and user that mounts
// the same namespace shares them. Namespaces match exactly.
func Store(db *store.Store, namespace string) Backend {
	return stored{db: db, namespace: namespace}
}

// UserStore is like [Store], with a separate tree for each [Session.User].
// Sessions without a user share one more.
func UserStore(db *store.Store, namespace string) Backend {
	return stored{db: db, namespace: namespace, perUser: true}
}

type stored struct {
	db        *store.Store
	namespace string
	perUser   bool
}

func (s stored) Namespace() string { return s.namespace }

// PerUser reports whether each user has a tree of their own.
func (s stored) PerUser() bool { return s.perUser }

func (s stored) String() string {
	if s.perUser {
		return "store " + s.namespace + " (per user)"
	}
	return "store " + s.namespace
}

func (s stored) Open(_ context.Context, session Session) (FS, error) {
	if s.db == nil {
		return nil, errors.New("the store backend has no database: pass it the agent's store")
	}
	if s.namespace == "" {
		return nil, errors.New(`the store backend has no namespace: give it a name, such as "team"`)
	}
	// Escaping leaves no slash in either part, so no two trees get one name.
	name := url.PathEscape(s.namespace)
	if s.perUser {
		name += "/" + url.PathEscape(session.User)
	}
	return &tree{records: space{handle.DB(s.db), name}}, nil
}

// A space is one tree's records in the database.
type space struct {
	db   storage.DB
	name string
}

func (s space) file(ctx context.Context, name string) (storage.File, error) {
	return s.db.File(ctx, s.name, name)
}

func (s space) dir(ctx context.Context, name string) ([]storage.File, error) {
	return s.db.Dir(ctx, s.name, name)
}

func (s space) open(ctx context.Context, hash string) (io.ReadCloser, error) {
	return s.db.OpenBlob(ctx, hash)
}

func (s space) put(ctx context.Context, file storage.File, content io.Reader) error {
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

func (s space) delete(ctx context.Context, name string) error {
	return s.db.DeleteFile(ctx, s.name, name)
}
