package main

import (
	"context"
	"fmt"
	"log/slog"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
)

func unsettledWarning(thread string) string {
	return fmt.Sprintf("a change of thread %q is being written or was cut off, so its files may be partly changed; "+
		"the next run, undo or redo settles it", thread)
}

// threadToShow returns a thread, and warns if one of its changes may be only partly applied.
func (a *app) threadToShow(ctx context.Context, agent *paddock.Agent, id string) (*paddock.Thread, error) {
	thread, err := agent.Thread(ctx, id)
	if err != nil {
		return nil, err
	}
	unsettled, err := handle.DB(agent.Store()).Threads(ctx, storage.ThreadQuery{IDs: []string{id}, Unsettled: true})
	if len(unsettled) > 0 {
		a.warn(unsettledWarning(id))
	}
	return thread, err
}

// printLoggedWarnings makes the warnings that the library can only log, such as
// those of deleting a thread, look like the command's own.
func (a *app) printLoggedWarnings() { a.divertWarnings(a.warn) }

// divertWarnings passes those warnings to show, until restore is called.
func (a *app) divertWarnings(show func(string)) (restore func()) {
	slog.SetDefault(slog.New(warningHandler{slog.NewTextHandler(a.stderr, nil), show}))
	return a.printLoggedWarnings
}

// A warningHandler passes the text of each warning to warn, and logs other records.
type warningHandler struct {
	slog.Handler
	warn func(string)
}

func (h warningHandler) Handle(ctx context.Context, record slog.Record) error {
	for attr := range record.Attrs {
		if attr.Key == "warning" {
			h.warn(attr.Value.String())
			return nil
		}
	}
	return h.Handler.Handle(ctx, record)
}
