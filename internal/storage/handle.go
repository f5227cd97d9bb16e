package storage

// A Handle is the underlying type of store.Store. Converting between the two
// lets Paddock's packages use the DB without exposing it in the public API.
type Handle struct{ db DB }

// NewHandle wraps a database.
func NewHandle(db DB) *Handle { return &Handle{db} }

// DB returns the database.
func (h *Handle) DB() DB { return h.db }
