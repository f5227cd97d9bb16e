package chat

import (
	"context"
	"slices"
	"sync"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
)

// An outbox holds what the user has submitted until the conversation has shown it.
// The live area adds to it, and only the conversation takes from it.
type outbox struct {
	added chan struct{} // holds a value if there may be something new in queued

	mu     sync.Mutex
	sent   []string // stored in the thread, for the model's next step
	queued []string
}

func newOutbox() *outbox { return &outbox{added: make(chan struct{}, 1)} }

func (o *outbox) locked(do func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	do()
}

func (o *outbox) add(text string) {
	o.locked(func() { o.queued = append(o.queued, text) })
	select {
	case o.added <- struct{}{}:
	default:
	}
}

func (o *outbox) waiting() (sent, queued []string) {
	o.locked(func() { sent, queued = slices.Clone(o.sent), slices.Clone(o.queued) })
	return sent, queued
}

// first waits until a text is queued, and returns it without taking it.
func (o *outbox) first(ctx context.Context) (string, error) {
	for ctx.Err() == nil {
		if _, queued := o.waiting(); len(queued) > 0 {
			return queued[0], nil
		}
		select {
		case <-ctx.Done():
		case <-o.added:
		}
	}
	return "", ctx.Err()
}

// take waits until a text is queued, and takes it.
func (o *outbox) take(ctx context.Context) (string, error) {
	text, err := o.first(ctx)
	if err == nil {
		o.locked(func() { o.queued = o.queued[1:] })
	}
	return text, err
}

func (o *outbox) takeAll() (queued []string) {
	o.locked(func() { queued, o.queued = o.queued, nil })
	return queued
}

// putBack makes text the first in the queue again.
func (o *outbox) putBack(text string) {
	o.locked(func() { o.queued = slices.Insert(o.queued, 0, text) })
}

// setSent replaces the sent messages with the inbox of a thread that is not running.
func (o *outbox) setSent(inbox []*llm.Message) {
	o.locked(func() {
		o.sent = nil
		for _, message := range inbox {
			o.sent = append(o.sent, message.Text())
		}
	})
}

// delivered notes that the oldest sent message has joined the conversation.
func (o *outbox) delivered() {
	o.locked(func() { o.sent = o.sent[min(len(o.sent), 1):] })
}

// forward sends queued messages to a run until stop is called. It ends early at
// a command, so that nothing overtakes it. What the run does not accept stays queued.
func (o *outbox) forward(ctx context.Context, run *paddock.Run, sender string) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var forwarding sync.WaitGroup
	forwarding.Go(func() {
		for {
			text, err := o.first(ctx)
			if err != nil || isCommand(text) {
				return
			}
			// It counts as sent beforehand, since its event may come before Send returns.
			o.locked(func() { o.sent, o.queued = append(o.sent, text), o.queued[1:] })
			if run.Send(context.WithoutCancel(ctx), sender, llm.Part{Kind: llm.TextPart, Text: text}) != nil {
				o.locked(func() { o.sent, o.queued = o.sent[:max(len(o.sent)-1, 0)], slices.Insert(o.queued, 0, text) })
				return
			}
		}
	})
	return func() {
		cancel()
		forwarding.Wait()
	}
}
