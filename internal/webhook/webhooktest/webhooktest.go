// Package webhooktest receives webhook events in tests.
package webhooktest

import (
	"cmp"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/paddock/paddock/internal/webhook"
)

// Secret is the secret with which a [Receiver] verifies events.
const Secret = "whsec_c2lnbmluZyBrZXkgZm9yIHRlc3RzIG9ubHk="

// An Event is a request that a [Receiver] has accepted.
type Event struct {
	ID, Body string
	Type     string
	Data     webhook.Approval
}

// A Receiver verifies and keeps events.
type Receiver struct {
	URL string
	// Down makes the receiver answer with an error.
	Down atomic.Bool
	// Delay is how long the receiver takes over a request, as a [time.Duration].
	Delay atomic.Int64

	mu     sync.Mutex
	events []Event
}

// Start starts a receiver on loopback, which stops with the test.
func Start(t testing.TB) *Receiver {
	verifier, err := standardwebhooks.NewWebhook(Secret)
	if err != nil {
		t.Fatal(err)
	}
	r := new(Receiver)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		body, err := io.ReadAll(req.Body)
		time.Sleep(time.Duration(r.Delay.Load()))
		if err != nil || req.Context().Err() != nil || r.Down.Load() {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		event := Event{ID: req.Header.Get(standardwebhooks.HeaderWebhookID), Body: string(body)}
		if err := errors.Join(verifier.Verify(body, req.Header), json.Unmarshal(body, &event)); err != nil {
			t.Errorf("a bad event arrived: %v: %s", err, body)
		}
		r.mu.Lock()
		defer r.mu.Unlock()
		// Like any receiver, it drops the events that it already has.
		if at := slices.IndexFunc(r.events, func(e Event) bool { return e.ID == event.ID }); at < 0 {
			r.events = append(r.events, event)
		} else if r.events[at].Body != event.Body {
			t.Errorf("%s was sent again as %s", r.events[at].Body, body)
		}
	}))
	t.Cleanup(server.Close)
	r.URL = server.URL + "/secret-path"
	return r
}

// Events returns a thread's events, in the order in which they first arrived.
func (r *Receiver) Events(thread string) []Event {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(r.events), func(e Event) bool { return e.Data.Thread != thread })
}

// Summary describes a thread's events, as in "requested approved requested deleted".
func (r *Receiver) Summary(thread string) string {
	var words []string
	for _, event := range r.Events(thread) {
		words = append(words, cmp.Or(event.Data.Outcome, strings.TrimPrefix(event.Type, "approval.")))
	}
	return strings.Join(words, " ")
}
