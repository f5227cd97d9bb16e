// Package gatetest opens workspaces for the tests of packages above the gate.
package gatetest

import (
	"context"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/workspace"
)

// A Workspace is an open workspace, with its gate and its blob store.
type Workspace struct {
	*gate.Workspace
	Gate  *gate.Gate
	Blobs storage.Blobs
}

// Open opens a workspace whose blobs are in memory. It is closed when the test
// ends.
func Open(t testing.TB, cfg gate.Config) *Workspace {
	t.Helper()
	g, err := gate.New(cfg)
	if err != nil {
		t.Fatal(err)
	}
	blobs := storage.MemoryBlobs()
	w, err := g.Open(t.Context(), gate.Session{Thread: "test", User: "tester", Blobs: blobs})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = w.Close() })
	return &Workspace{Workspace: w, Gate: g, Blobs: blobs}
}

// Commit finalizes a view and applies its changes, if any, as though a person
// had approved them. A set that is refused as a whole is returned and not
// applied.
func (w *Workspace) Commit(t testing.TB, v *gate.View) gate.Staged {
	t.Helper()
	staged, err := v.Finalize(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	if err := w.Apply(t.Context(), staged.Set, true, Journal{}); err != nil {
		t.Fatal(err)
	}
	return staged
}

// Journal is a [gate.Journal] that records nothing.
type Journal struct{}

// Intend does nothing.
func (Journal) Intend(context.Context, workspace.ChangeSet) error { return nil }

// Applied does nothing.
func (Journal) Applied(context.Context, workspace.ChangeSet, []workspace.Change) error { return nil }
