package main

import (
	"context"
	"log/slog"
)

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
