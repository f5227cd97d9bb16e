package webhook

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

// Limits on an event, which keep it small whatever a call changes.
const (
	maxPaths    = 20
	maxPathText = 512 // characters of a path, a rule or a tool's name
)

// An Approval is the data of an event. It has no place for a call's arguments or a
// file's contents. Its JSON is stored, and receivers rely on it.
type Approval struct {
	Thread    string `json:"thread_id"`
	Interrupt string `json:"interrupt_id"`
	User      string `json:"user"`
	// Tool and Rule are those of the first call, and Calls counts the calls that wait.
	Tool  string   `json:"tool"`
	Rule  string   `json:"rule"`
	Calls int      `json:"calls"`
	Paths []string `json:"paths"`
	// MorePaths reports that Paths is not complete.
	MorePaths bool   `json:"more_paths,omitempty"`
	URL       string `json:"url,omitempty"`
	Outcome   string `json:"outcome,omitempty"`
}

// withinLimits returns a copy of the approval that is cut to the limits.
func (a Approval) withinLimits() Approval {
	paths := make([]string, min(len(a.Paths), maxPaths))
	for i := range paths {
		paths[i] = cut(a.Paths[i], maxPathText)
	}
	a.Paths, a.MorePaths = paths, a.MorePaths || len(a.Paths) > maxPaths
	a.Tool, a.Rule = cut(a.Tool, maxPathText), cut(a.Rule, maxPathText)
	return a
}

// cut shortens text to at most limit characters.
func cut(text string, limit int) string {
	if runes := []rune(text); len(runes) > limit {
		return string(runes[:limit-1]) + "…"
	}
	return text
}

// bodyOf returns the body of a delivery, which is the same at every attempt.
func bodyOf(d storage.Delivery, slack bool) ([]byte, error) {
	event := struct {
		Type      string    `json:"type"`
		Timestamp time.Time `json:"timestamp"`
		Data      Approval  `json:"data"`
	}{Type: "approval.requested", Timestamp: d.Occurred}
	if err := json.Unmarshal(d.Data, &event.Data); err != nil {
		return nil, fmt.Errorf("%w: the event is not JSON", storage.ErrDamaged)
	}
	if d.Resolution {
		event.Type, event.Data.Outcome = "approval.resolved", d.Outcome
	}
	if slack {
		return json.Marshal(slackMessage(event.Data))
	}
	return json.Marshal(event)
}
