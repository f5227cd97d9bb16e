//go:build linux

package cluster

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/test/internal/servetest"
)

// A job is one thread of the fault test, with the requests that the servers acknowledged.
type job struct {
	name string
	rng  *rand.Rand

	mu        sync.Mutex
	runs      []servetest.Run
	decisions map[string][]string // by interrupt
	votes     []string            // the users whose votes were accepted
	saved     []string            // the paths of files that a person saved
	finished  bool
}

// script writes to each kind of mount, and has two outside effects. The store's
// write and the payment wait for approval, and the deployment for every voter.
// The tally would show a repeated edit.
func (j *job) script() []object {
	steps := []object{
		write("/notes.txt", j.name),
		note("slow note " + j.name),
		write("/shared/reports/"+j.name, "report "+j.name),
		pay("slow payment " + j.name),
		call("edit_file", object{"file_path": "/disk/" + j.name, "old_string": "tally:", "new_string": "tally:|"}),
		write("/shared/deploy/"+j.name, j.name),
		say("all done"),
	}
	for _, step := range steps {
		step["delay"] = "100ms"
	}
	return steps
}

// drive acts as a client that retries every request that gets no response.
func (j *job) drive(ctx context.Context, f *fleet) {
	ctx, cancel := context.WithTimeout(ctx, servetest.Timeout)
	defer cancel()
	thread := "/threads/" + j.name
	randomInstance := func() int { return j.rng.IntN(len(f.instances)) }
	for ; ctx.Err() == nil && len(j.runs) == 0; pause(ctx, 100*time.Millisecond) {
		var r servetest.Run
		if f.send(ctx, randomInstance(), "POST "+thread+"/runs", servetest.Prompt(j.name), &r) == nil {
			j.runs = append(j.runs, r)
		}
	}
	for ; ctx.Err() == nil && !j.finished; pause(ctx, 300*time.Millisecond) {
		var now servetest.State
		if f.send(ctx, randomInstance(), "GET "+thread+"/state", nil, &now) != nil {
			continue
		}
		if j.finished = now.LastMessageHas("all done"); len(now.Interrupts) == 0 {
			continue
		}
		interrupt := now.Interrupts[0].ID
		if strings.Contains(string(now.Interrupts[0].Value), `"approvers"`) {
			j.vote(ctx, f, interrupt)
			continue
		}
		path := "/saved/" + interrupt
		if f.send(ctx, randomInstance(), "POST "+thread+"/state", object{"values": object{"files": object{path: path}}}, nil) == nil {
			j.saved = append(j.saved, path)
		}
		// Two reviewers answer at once, and now and then they disagree.
		var reviewers sync.WaitGroup
		for _, decision := range []string{"approve", []string{"approve", "approve", "reject"}[j.rng.IntN(3)]} {
			to := randomInstance()
			reviewers.Go(func() {
				var r servetest.Run
				if f.send(ctx, to, "POST "+thread+"/runs", servetest.Resume(interrupt, decision), &r) == nil {
					j.mu.Lock()
					defer j.mu.Unlock()
					j.runs, j.decisions[interrupt] = append(j.runs, r), append(j.decisions[interrupt], decision)
				}
			})
		}
		reviewers.Wait()
	}
}

// verify checks that the acknowledged requests, the audit log and the side
// effects agree. It returns the number of calls whose outcome is unknown because
// of a fault.
func (j *job) verify(t *testing.T, observer *instance, log []audit.Record) (unknown int) {
	fail := func(format string, args ...any) { t.Errorf(j.name+": "+format, args...) }
	end := observer.State(j.name)
	if !j.finished || !end.LastMessageHas("all done") {
		fail("did not finish; its results are\n%s", end.Results())
		return 0
	}
	for _, r := range j.runs {
		if observer.Must("GET "+r.Path(), nil, &r); r.Status != "success" {
			fail("an accepted run is %+v", r)
		}
	}
	var kinds []string
	for _, m := range end.Values.Messages {
		if m.Type != "system" { // a note that says how a write that a fault cut off was settled
			kinds = append(kinds, m.Type)
		}
	}
	if got, want := strings.Join(kinds, " "), "human "+strings.Repeat("ai tool ", 6)+"ai"; got != want {
		fail("the messages are %s", got)
	}
	for _, path := range j.saved {
		if end.Values.Files[path].Content != path {
			fail("the saved file %s is lost", path)
		}
	}

	reviews, decided, outcomes := map[string][]string{}, map[string]string{}, map[string][]string{}
	for _, record := range j.verifyVotes(t, observer, log) {
		switch record.Event {
		case audit.Review:
			reviews[record.Interrupt], decided[record.Tool] = append(reviews[record.Interrupt], record.Decision), record.Decision
		case audit.Intent:
			outcomes[record.Tool] = append(outcomes[record.Tool], "intent")
		case audit.Call:
			outcomes[record.Tool] = append(outcomes[record.Tool], record.Outcome)
		}
	}
	if all := slices.Concat(slices.Collect(maps.Values(reviews))...); len(reviews) != 2 || len(all) != 2 {
		fail("two interrupts were answered as %v", reviews)
	}
	for interrupt, acknowledged := range j.decisions {
		if !slices.Equal(acknowledged, reviews[interrupt]) {
			fail("%v was acknowledged, and %v was recorded", acknowledged, reviews[interrupt])
		}
	}

	for tool, entry := range map[string]string{"ledger_note": "slow note ", "ledger_pay": "slow payment "} {
		switch count, history := observer.ledger.count(entry+j.name), strings.Join(outcomes[tool], " "); {
		case decided[tool] == "reject" && count == 0 && !strings.Contains(history, "intent"):
		case decided[tool] != "reject" && history == "intent ok" && count == 1:
		case decided[tool] != "reject" && (history == "intent unknown" || history == "intent error") && count <= 1:
			unknown++
		default:
			fail("%s took effect %d times; it was decided %q and audited as %q", tool, count, decided[tool], history)
		}
	}

	var report string
	err := observer.Try(t.Context(), "GET /paddock/download?path=/shared/reports/"+j.name, nil, &report)
	if approved := decided["write_file"] == "approve"; approved != strings.Contains(report, "report "+j.name) || !approved && servetest.StatusOf(err) != 404 {
		fail("the report was decided %q, and is %q (%v)\n%s", decided["write_file"], report, err, end.Results())
	}
	if tally, notes := observer.read("disk/"+j.name), end.Values.Files["/notes.txt"].Content; tally != "tally:|" || notes != j.name {
		fail("the tally is %q and the notes are %q\n%s", tally, notes, end.Results())
	}
	return unknown
}
