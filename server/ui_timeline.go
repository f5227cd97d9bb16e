package server

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"time"

	"github.com/paddock/paddock/workspace"
)

const (
	stepsPerPage = 50
	// pathsPerStep and promptLength limit what the timeline says of one step.
	pathsPerStep = 10
	promptLength = 200
)

// A timelineStep is a [paddock.TimelineEntry] as the web UI lists it.
type timelineStep struct {
	Set      string    `json:"set"`
	Turn     int       `json:"turn"`
	Prompt   string    `json:"prompt"`
	Saved    bool      `json:"saved"`
	Time     time.Time `json:"time,omitzero"`
	Undone   bool      `json:"undone"`
	Redoable bool      `json:"redoable"`
	setSummary
}

// A setSummary describes an applied set as the list of its changes does: without the
// paths that the rules hide, and without the folders that come and go with their contents.
type setSummary struct {
	Added    int `json:"added"`
	Modified int `json:"modified"`
	Deleted  int `json:"deleted"`
	// Paths holds the first few.
	Paths []string              `json:"paths"`
	Git   []workspace.GitChange `json:"git,omitempty"`
}

func (in scope) summarize(id string) (summary setSummary, err error) {
	set, err := in.files.ChangeSet(in.ctx, id)
	if err != nil {
		return summary, err
	}
	var changes []workspace.Change
	parents := map[string]bool{}
	for change, err := range in.files.Changes(in.ctx, id) {
		if err != nil {
			return summary, err
		} else if in.mayRead(change.Path) {
			changes, parents[path.Dir(change.Path)] = append(changes, change), true
		}
	}
	summary.Paths, summary.Git = []string{}, in.readableGit(set.Git)
	for _, change := range changes {
		switch {
		case change.Before != nil && change.After != nil:
			summary.Modified++
		case cmp.Or(change.After, change.Before).Kind == workspace.Dir && parents[change.Path]:
			continue
		case change.Before == nil:
			summary.Added++
		default:
			summary.Deleted++
		}
		if len(summary.Paths) < pathsPerStep {
			summary.Paths = append(summary.Paths, change.Path)
		}
	}
	return summary, nil
}

// listTimeline sends a page of the thread's turns and saves, the newest first.
func listTimeline(in scope) error {
	page, err := in.listing()
	if err != nil {
		return err
	}
	entries := in.files.Timeline()
	slices.Reverse(entries)
	entries = entries[min(page.Offset, len(entries)):]
	steps := make([]timelineStep, min(len(entries), stepsPerPage))
	for i, e := range entries[:len(steps)] {
		summary, err := in.summarize(e.Set)
		if err != nil {
			return err
		}
		steps[i] = timelineStep{e.Set, e.Turn, fmt.Sprintf("%.*s", promptLength, e.Prompt), e.Saved, e.Time, e.Undone, e.Redoable, summary}
	}
	return replyPart(in.call, steps, len(entries) > len(steps))
}
