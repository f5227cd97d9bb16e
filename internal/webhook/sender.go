package webhook

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// MaxEndpoints is the maximum number of endpoints of one agent.
const MaxEndpoints = 32

const (
	// onceTimeout is how long a process that does not retry spends on an endpoint. It is
	// no longer than firstDelay, so such a process tries each delivery once.
	onceTimeout = 5 * time.Second
	// attemptTimeout limits an attempt, and recordTimeout the recording of its outcome.
	attemptTimeout, recordTimeout = 15 * time.Second, 5 * time.Second
	// The delay before a retry doubles from firstDelay to maxDelay.
	firstDelay, maxDelay = 5 * time.Second, 4 * time.Hour
	// lifetime is how long after its event a delivery is dropped.
	lifetime = 72 * time.Hour

	pollInterval, expiryInterval = time.Second, time.Hour
)

// A Sender sends an outbox's deliveries to its endpoints. Any number of senders, in
// any number of processes, may share an outbox.
type Sender struct {
	outbox    storage.Outbox
	endpoints []*endpoint
	publicURL string
	warn      func(error)
	now       func() time.Time

	serving atomic.Int32 // the number of calls to Serve in progress
	mu      sync.Mutex   // keeps Wake from adding to sending during Wait
	sending sync.WaitGroup
}

// New returns a sender. Events link to the web UI at publicURL, unless that is empty.
// Failures outside [Sender.Serve] go to warn.
func New(outbox storage.Outbox, endpoints []Config, publicURL string, warn func(error)) (*Sender, error) {
	if len(endpoints) > MaxEndpoints {
		return nil, fmt.Errorf("there are %d webhooks, and the limit is %d: send to one service that passes events on", len(endpoints), MaxEndpoints)
	}
	if err := CheckPublicURL(publicURL); publicURL != "" && err != nil {
		return nil, fmt.Errorf("the public URL: %w", err)
	}
	s := &Sender{outbox: outbox, publicURL: strings.TrimSuffix(publicURL, "/"), warn: warn, now: time.Now}
	for i, cfg := range endpoints {
		cfg.Name = cmp.Or(cfg.Name, fmt.Sprint("number ", i+1))
		e, err := newEndpoint(cfg)
		if err != nil {
			return nil, fmt.Errorf("webhook %s: %w", cfg.Name, err)
		}
		if !slices.ContainsFunc(s.endpoints, func(earlier *endpoint) bool { return earlier.key == e.key }) {
			s.endpoints = append(s.endpoints, e)
		}
	}
	return s, nil
}

// Deliveries returns what to commit with a pause: a request and a resolution for each endpoint.
func (s *Sender) Deliveries(a Approval) (deliveries []storage.Delivery) {
	if len(s.endpoints) == 0 {
		return nil
	}
	if s.publicURL != "" {
		a.URL = s.publicURL + "/?thread=" + url.QueryEscape(a.Thread) + "&interrupt=" + url.QueryEscape(a.Interrupt)
	}
	data, _ := json.Marshal(a.withinLimits()) // it has only strings and numbers
	for _, e := range s.endpoints {
		for _, resolution := range []bool{false, true} {
			deliveries = append(deliveries, storage.Delivery{
				ID: "msg_" + rand.Text(), Thread: a.Thread, Interrupt: a.Interrupt, Endpoint: e.key, Name: e.name, Resolution: resolution, Data: data,
			})
		}
	}
	return deliveries
}

// Wake starts sending what is due, and does not wait. Unless [Sender.Serve] is
// running, each delivery gets one attempt.
func (s *Sender) Wake() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range s.endpoints {
		if s.serving.Load() == 0 {
			s.sending.Go(func() { s.sendOnce(e) })
			continue
		}
		select {
		case e.wake <- struct{}{}:
		default:
		}
	}
}

// Wait waits for the attempts that Wake has started.
func (s *Sender) Wait() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.sending.Wait()
}

func (s *Sender) sendOnce(e *endpoint) {
	ctx, cancel := context.WithTimeout(context.Background(), onceTimeout)
	defer cancel()
	warned := false
	warn := func(err error) {
		if err != nil && !warned {
			warned = true
			s.warn(fmt.Errorf("%w; paddock serve would try again", err))
		}
	}
	s.expire(ctx, s.warn)
	s.sendDue(ctx, e, warn)
}

// Serve sends and retries deliveries until ctx is done. It calls report, concurrently,
// with nil after each delivery and with an error after each failure.
func (s *Sender) Serve(ctx context.Context, report func(error)) {
	if len(s.endpoints) == 0 {
		return
	}
	s.serving.Add(1)
	defer s.serving.Add(-1)
	s.expire(ctx, report)
	var loops sync.WaitGroup
	for _, e := range s.endpoints { // a loop for each, so that a slow one delays no other
		loops.Go(func() {
			for again := true; again; again = sleep(ctx, pollInterval, e.wake) {
				s.sendDue(ctx, e, report)
			}
		})
	}
	for sleep(ctx, expiryInterval, nil) {
		s.expire(ctx, report)
	}
	loops.Wait()
}

// sleep waits for a duration or a wake-up, and reports whether ctx is still alive.
func sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	case <-wake:
	}
	return ctx.Err() == nil
}

func (s *Sender) expire(ctx context.Context, report func(error)) {
	// If the database is failing, sendDue reports that.
	if dropped, err := s.outbox.ExpireDeliveries(ctx, s.now().Add(-lifetime)); err == nil && dropped > 0 {
		report(fmt.Errorf("webhook events were dropped after three days without a delivery: %d", dropped))
	}
}

// sendDue attempts an endpoint's deliveries until none is due.
func (s *Sender) sendDue(ctx context.Context, e *endpoint, report func(error)) {
	for ctx.Err() == nil {
		now := s.now()
		d, err := s.outbox.ClaimDelivery(ctx, e.key, now, now.Add(attemptTimeout+recordTimeout))
		if err != nil {
			if !errors.Is(err, storage.ErrNotFound) && ctx.Err() == nil {
				report(fmt.Errorf("reading the events for webhook %s: %w", e.name, err))
			}
			return
		}
		report(s.attempt(ctx, e, d))
	}
}

// attempt posts a claimed delivery and records the outcome. If that cannot be
// recorded, the claim runs out and the delivery is sent again.
func (s *Sender) attempt(ctx context.Context, e *endpoint, d storage.Delivery) error {
	posting, cancel := context.WithTimeout(ctx, attemptTimeout)
	defer cancel()
	wait, err := e.post(posting, d)

	recording, cancel := context.WithTimeout(context.WithoutCancel(ctx), recordTimeout)
	defer cancel()
	if err == nil {
		if err := s.outbox.DeleteDelivery(recording, d.ID); err != nil {
			return fmt.Errorf("recording a delivery to webhook %s: %w", e.name, err)
		}
		return nil
	}
	delay := min(max(firstDelay<<min(d.Attempts-1, 20), wait), maxDelay)
	err = errors.Join(err, s.outbox.RetryDelivery(recording, d, s.now().Add(delay), err.Error()))
	return fmt.Errorf("webhook %s was not told about thread %q: %w", e.name, d.Thread, err)
}
