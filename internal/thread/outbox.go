package thread

import "github.com/paddock/paddock/internal/storage"

// OnOutbox registers a function to call after each commit that starts or ends a
// pause. It must not block. Call OnOutbox before using the cache.
func (c *Cache) OnOutbox(changed func()) { c.outboxChanged = changed }

// AppendPause appends a pause entry, and the deliveries that announce it.
func (l *Log) AppendPause(pause *Entry, deliveries []storage.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.err == nil {
		l.err = l.append(nil, []*Entry{pause})
	}
	if len(deliveries) > 0 {
		// Nobody should be told of a pause that a power loss could take back.
		l.batch.Deliveries, l.batch.Sync = append(l.batch.Deliveries, deliveries...), true
	}
}

// noteResolution adds a resolution to the batch if the entry has ended the pause that
// came before it. Looking at the state covers every way in which a pause can end.
func (l *Log) noteResolution(before *Pause, e *Entry) {
	resolutions := l.batch.Resolutions
	if after := l.history.head.Pause; before != nil && (after == nil || after.ID != before.ID) {
		l.batch.Resolutions = append(resolutions, storage.Resolution{Interrupt: before.ID, Outcome: outcomeOf(e)})
	} else if e.Kind == KindDecision && len(resolutions) > 0 {
		if last := &resolutions[len(resolutions)-1]; last.Interrupt == e.Decision.Interrupt && last.Outcome != outcomeOf(e) {
			last.Outcome = "mixed"
		}
	}
}

func outcomeOf(e *Entry) string {
	if e.Kind != KindDecision {
		return "withdrawn"
	}
	if e.Decision.Expired {
		return "expired"
	}
	switch e.Decision.Type {
	case "approve":
		return "approved"
	case "edit":
		return "edited"
	case "respond":
		return "responded"
	}
	return "rejected"
}
