package server

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock"
	threadlog "github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/stream"
	"github.com/paddock/paddock/server/internal/wire"
)

// A threadWatcher streams one thread to one web UI client. It sends a snapshot on
// connecting, when a run starts or ends, and after a change made outside a run. During a
// run it sends the agent's events. A snapshot omits what earlier ones sent.
type threadWatcher struct {
	server *Server
	call   *call
	out    *stream.Writer
	// origin distinguishes the thread from a later one with the same id.
	origin string
	// fresh is the first event that is not of a run which had ended when the client connected.
	fresh int64
	// streaming is the id of the run whose events are arriving. ended is the id of the last
	// run that ended.
	streaming, ended string

	// The rest describes what the snapshots have sent.
	head     int64
	title    string
	reviews  reviewReader
	run      string
	failed   string
	messages []*llm.Message
	tasks    map[string]taskProgress
	jobs     []paddock.Job
	// scope is that of the latest snapshot, and asked holds the actions of the latest interrupt.
	scope scope
	asked []paddock.Action
	// sandboxed reports whether the agent has a sandbox, without which no hook runs.
	sandboxed bool
}

func (s *Server) uiEvents(c *call) error {
	row, err := s.threadFor(c.ctx, c.user, c.param("thread"), toView)
	if err != nil {
		return err
	}
	latest, fresh, err := s.queue.Positions(c.ctx, row.ID)
	if err != nil {
		return err
	}
	follower := s.queue.FollowThread(row.ID, latest)
	defer follower.Close()
	w := &threadWatcher{server: s, call: c, origin: row.Origin, fresh: fresh, head: -1, tasks: map[string]taskProgress{}}
	w.out = stream.NewWriter(c.w, eventStream, c.limits.SlowClient)
	if err := w.refresh(); err != nil {
		return err
	}
	// The web UI reconnects whenever the stream ends. If the error persists, the new request reports it.
	_ = w.follow(follower)
	return nil
}

func (w *threadWatcher) follow(follower *queue.Follower) error {
	ticks := time.NewTicker(2 * pollInterval)
	defer ticks.Stop()
	for {
		events, err := follower.Next(w.call.ctx, ticks.C)
		if err != nil {
			return err
		}
		if len(events) == 0 {
			if err := w.refresh(); err != nil {
				return err
			}
		}
		for _, event := range events {
			if err := w.relay(event); err != nil {
				return err
			}
		}
	}
}

func (w *threadWatcher) relay(event *queue.Event) error {
	switch {
	case event.ID < w.fresh:
		// A short run can end before its client has connected, and no snapshot holds its warnings.
		if event.Agent == nil || event.Agent.Type != paddock.EventWarning {
			return nil
		}
	case event.End != nil:
		w.streaming, w.ended = "", event.Run
		return w.refresh()
	case event.Run != w.streaming || event.Begin != nil || w.followsTaskChange(event.Agent):
		w.streaming = ""
		if err := w.refresh(); err != nil {
			return err
		}
		w.streaming = event.Run
	}
	if event.Agent == nil || w.inSnapshot(event.Agent) {
		return nil
	}
	if event.Agent.Type == paddock.EventJob {
		return w.refresh()
	}
	if err := w.sendAudited(event.Agent.Message); err != nil {
		return err
	}
	return w.send("agent", describeEvent(event.Agent))
}

// followsTaskChange reports whether a background task's status may have changed just before
// an event. Only a snapshot has the status.
func (w *threadWatcher) followsTaskChange(event *paddock.Event) bool {
	if event == nil || event.Message == nil || event.Task != "" || w.inSnapshot(event) {
		return false
	}
	for _, task := range w.tasks {
		if task.status == threadlog.TaskRunning && paddock.IsNote(event.Message) {
			return true
		}
	}
	return strings.HasSuffix(event.Message.ToolName, "_async_task")
}

// sendAudited sends the decisions and hooks that came before a message, since the next
// snapshot comes only when the run ends.
func (w *threadWatcher) sendAudited(next *llm.Message) error {
	if next == nil {
		return nil
	}
	wasAsked := slices.ContainsFunc(w.asked, func(action paddock.Action) bool { return action.CallID == next.CallID })
	if !wasAsked && !w.sandboxed {
		return nil
	}
	news, err := w.reviews.next(w.server, w.scope)
	if err != nil || len(news.Reviews)+len(news.Hooks) == 0 {
		return err
	}
	return w.send("audited", news)
}

// sendJobs sends the thread's jobs if they have changed. They are not in the thread's log,
// and may end between runs.
func (w *threadWatcher) sendJobs(jobs []paddock.Job) error {
	if slices.EqualFunc(jobs, w.jobs, func(a, b paddock.Job) bool { return a.ID == b.ID && a.State == b.State }) {
		return nil
	}
	w.jobs = jobs
	return w.send("jobs", wire.List(jobs))
}

// inSnapshot reports whether a snapshot has already sent the content of an event. It is
// false for change events, since snapshots do not say which file was written last.
func (w *threadWatcher) inSnapshot(event *paddock.Event) bool {
	return event.Checkpoint != 0 && event.Checkpoint <= w.head && event.Type != paddock.EventChanges
}

func (w *threadWatcher) send(name string, value any) error {
	return w.out.Send(fmt.Appendf(nil, "event: %s\ndata: %s\n\n", name, wire.JSON(value)))
}

// refresh checks that the user may still see the thread, and sends a snapshot if one is due.
func (w *threadWatcher) refresh() error {
	in, run := scope{call: w.call}, ""
	// The run is read first: if it has ended, the row then holds all that it did.
	current, err := w.server.queue.Current(in.ctx, in.param("thread"))
	if err != nil {
		return err
	}
	if current != nil && !current.Status.Ended() && current.ID != w.ended {
		run = current.ID
	}
	if in.row, err = w.server.threadFor(in.ctx, in.user, in.param("thread"), toView); err != nil {
		return err
	}
	if in.row.Origin != w.origin {
		return noThread(in.row.ID)
	}
	if title := summaryOf(in.row).Title; title != w.title && w.head >= 0 {
		w.title = title
		if err := w.send("title", title); err != nil {
			return err
		}
	}
	// A run that fails or is stopped before it has begun leaves the thread's head where it was.
	failed := ""
	if current != nil && (current.Status == queue.Failed || current.Status == queue.Cancelled) {
		failed = current.ID
	}
	if run == w.run && failed == w.failed && (in.row.Head == w.head || run != "" && run == w.streaming) {
		if err := w.sendJobs(w.server.visibleJobs(in.row)); err != nil {
			return err
		}
		return w.out.Heartbeat()
	}

	var thread *paddock.Thread
	if thread, in.agent, err = w.server.snapshot(in.ctx, in.row, 0); err != nil {
		return err
	}
	w.head, w.run, w.failed, w.jobs = in.row.Head, run, failed, w.server.visibleJobs(in.row)
	snapshot, err := w.describe(in, thread)
	if err != nil {
		return err
	}
	if current != nil && current.Status == queue.Failed && thread.Error == "" && current.Updated.After(in.row.Updated) {
		snapshot.Error = current.Error // the run failed before it could log the error in the thread
	}
	if current != nil && current.ID == thread.Run && current.Status == queue.Cancelled || thread.Error == context.Canceled.Error() {
		snapshot.Stopped, snapshot.Error = true, ""
	}
	if failed != "" && current.ID != thread.Run && current.Actor == in.user.actor() && current.Updated.After(in.row.Updated) {
		if snapshot.Unsent, err = w.server.promptOf(in, current.ID); err != nil {
			return err
		}
	}
	return w.send("snapshot", snapshot)
}

// promptOf returns the text of the last message in a run's request, with its secrets masked.
func (s *Server) promptOf(in scope, id string) (string, error) {
	run, err := s.queue.Run(in.ctx, id)
	if err != nil {
		return "", err
	}
	var text string
	if req, err := parseRunRequest(s.maskRequest(in.call, run.Agent, run.Request)); err == nil && len(req.input.Messages) > 0 {
		text = req.input.Messages[len(req.input.Messages)-1].Text()
	}
	return text, nil
}
