package server

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/paddock/paddock/server/internal/queue"
	"github.com/paddock/paddock/server/internal/stream"
	"github.com/paddock/paddock/server/internal/wire"
)

const eventStream = "text/event-stream"

// limitStreams counts a handler's calls against [Limits.Streams].
func (s *Server) limitStreams(serve handler) handler {
	return func(c *call) error {
		select {
		case s.streams <- struct{}{}:
			defer func() { <-s.streams }()
			return serve(c)
		default:
			return errorOf(http.StatusTooManyRequests, "the server has %d streams open, which is its limit: try again shortly", cap(s.streams))
		}
	}
}

func (s *Server) source(thread string, after int64) stream.Source {
	return stream.Source{Thread: thread, Agents: s.agents, After: after}
}

// relay sends a follower's events until check returns an error or reports the last event.
func (s *Server) relay(c *call, follower *queue.Follower, out *stream.Writer, to *stream.Stream, check func(*queue.Event) (last bool, err error)) error {
	defer follower.Close()
	defer to.Close()
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	err := out.Flush()
	for last := false; err == nil && !last; {
		var events []*queue.Event
		if events, err = follower.Next(c.ctx, heartbeat.C); err == nil && len(events) == 0 {
			err = out.Heartbeat()
		}
		for i := 0; i < len(events) && err == nil; i++ {
			last, err = check(events[i])
		}
		if err == nil && len(events) > 0 {
			err = to.Send(c.ctx, events)
		}
	}
	return err
}

// reportStreamError tells the client why its stream ends. It sends nothing for a temporary
// error, so that the client reconnects.
func (s *Server) reportStreamError(c *call, out *stream.Writer, err error) {
	if err != nil && !out.Gone() && c.ctx.Err() == nil {
		if status, text := s.explain(c.r, err); status != http.StatusServiceUnavailable {
			out.Fail(text)
		}
	}
}

// cleanUpRun is called when a client stops following a run, with the error that ended its
// response. It discards a finished temporary run, or cancels the run if cancel is set and
// the client disconnected.
func (s *Server) cleanUpRun(c *call, out *stream.Writer, run *queue.Run, cancel bool, err error) {
	ctx := context.WithoutCancel(c.ctx)
	switch {
	case err == nil && run.Temporary && c.r.Method == http.MethodPost:
		err = s.queue.Discard(ctx, run)
	case err != nil && cancel && (out.Gone() || c.ctx.Err() != nil):
		err = s.queue.Cancel(ctx, run, queue.Interrupt)
	default:
		return
	}
	if err != nil && statusOf(err) != http.StatusNotFound {
		s.cfg.Logger.Warn("cleaning up after a client failed", "run", run.ID, "error", err)
	}
}

func (s *Server) streamRun(c *call, run *queue.Run, follower *queue.Follower, req *runRequest, after int64) error {
	c.w.Header().Set("Location", pathOf(run)+"/stream")
	out := stream.NewWriter(c.w, eventStream, c.limits.SlowClient)
	to := stream.Classic(out, s.source(run.Thread, after), req.modes, req.Subgraphs)
	err := s.relay(c, follower, out, to, func(event *queue.Event) (bool, error) { return event.End != nil, nil })
	s.reportStreamError(c, out, err)
	s.cleanUpRun(c, out, run, req.OnDisconnect == "cancel", err)
	return nil
}

func (s *Server) streamNewRun(c *call) error {
	run, req, err := s.accept(c)
	if err != nil {
		return err
	}
	return s.streamRun(c, run, s.queue.FollowRun(run), req, -1)
}

// lastEventID returns the id of the last frame that a client has. "-" asks for all.
func (c *call) lastEventID() (id int64, given bool, err error) {
	header := c.r.Header.Get("Last-Event-ID")
	if header == "" || header == "-" {
		return -1, header != "", nil
	}
	if id, err = strconv.ParseInt(header, 10, 64); err != nil || id < -1 {
		return 0, true, wire.Invalid("Last-Event-ID must be the id of an event of this stream, or -1 for all of them")
	}
	return id, true, nil
}

// runToJoin returns the run that a call joins, and whether to cancel it if the client disconnects.
func (s *Server) runToJoin(c *call) (run *queue.Run, cancel bool, err error) {
	want := toView
	if cancel = c.flag("cancel_on_disconnect"); cancel {
		want = toChange
	}
	run, err = s.run(c, want)
	return run, cancel, err
}

func (s *Server) joinStream(c *call) error {
	run, cancel, err := s.runToJoin(c)
	if err != nil {
		return err
	}
	after, given, err := c.lastEventID()
	if err != nil {
		return err
	}
	req, err := parseRunRequest(run.Request)
	if err != nil {
		return err
	}
	if req.OnDisconnect = "continue"; cancel {
		req.OnDisconnect = "cancel"
	}
	if modes := c.list("stream_mode"); len(modes) > 0 {
		if req.modes, err = stream.ParseModes(modes); err != nil {
			return err
		}
	}
	follower := s.queue.FollowRun(run)
	if run.Status.Ended() && !given {
		follower.SkipToEnd()
	}
	return s.streamRun(c, run, follower, req, after)
}

// followThread relays a thread's runs for as long as the user may see them.
// The thread may be created, or replaced by another user's, while the stream is open.
func (s *Server) followThread(c *call, from int64, out *stream.Writer, to *stream.Stream) error {
	id, checked := c.r.PathValue("thread"), ""
	s.reportStreamError(c, out, s.relay(c, s.queue.FollowThread(id, from), out, to, func(event *queue.Event) (_ bool, err error) {
		if event.Run != checked {
			checked = event.Run
			_, err = s.threadFor(c.ctx, c.user, id, toView)
		}
		return false, err
	}))
	return nil
}

func (s *Server) streamThread(c *call) error {
	row, err := s.thread(c, toView)
	if err != nil {
		return err
	}
	kinds, modes := slices.Concat(c.list("stream_modes"), c.list("stream_mode")), stream.Modes(0)
	for _, kind := range kinds {
		if kind != "run_modes" && kind != "lifecycle" {
			return unsupported("a thread's stream mode "+strconv.Quote(kind), "use run_modes or lifecycle")
		}
	}
	if len(kinds) == 0 || slices.Contains(kinds, "run_modes") {
		modes = stream.AllModes
	}
	after, given, err := c.lastEventID()
	from := stream.EventID(max(after, 0))
	if err == nil && !given {
		_, from, err = s.queue.Positions(c.ctx, row.ID)
	}
	if err != nil {
		return err
	}
	c.w.Header().Set("Location", "/threads/"+url.PathEscape(row.ID)+"/stream?"+c.r.URL.RawQuery)
	out := stream.NewWriter(c.w, eventStream, c.limits.SlowClient)
	return s.followThread(c, from, out, stream.Classic(out, s.source(row.ID, after), modes, true))
}

func (s *Server) waitForNewRun(c *call) error {
	run, req, err := s.accept(c)
	if err != nil {
		return err
	}
	return s.waitFor(c, run, req.OnDisconnect == "cancel")
}

func (s *Server) joinRun(c *call) error {
	run, cancel, err := s.runToJoin(c)
	if err != nil {
		return err
	}
	return s.waitFor(c, run, cancel)
}

// waitFor responds with a run's final state. A failure also has the status 200, because
// the run was accepted and a client that retried would run it twice.
func (s *Server) waitFor(c *call, run *queue.Run, cancel bool) error {
	c.w.Header().Set("Location", pathOf(run)+"/join")
	out := stream.NewWriter(c.w, "application/json", c.limits.SlowClient)
	heartbeat := time.NewTicker(heartbeatInterval)
	defer heartbeat.Stop()
	var values []byte
	end, err := s.queue.Wait(c.ctx, run, heartbeat.C, func() error { return out.Send([]byte("\n")) })
	if err == nil {
		values, err = s.outcome(c.ctx, run, end)
	}
	if errors.Is(err, queue.ErrStopping) {
		err = errorOf(http.StatusConflict, "the server is shutting down; the run will continue, so join it at %s/join", pathOf(run))
	}
	if err != nil && !out.Gone() {
		_, text := s.explain(c.r, err)
		values = wire.JSON(wire.Object{"__error__": wire.Object{"error": "ServerError", "message": text}})
	}
	s.cleanUpRun(c, out, run, cancel, cmp.Or(err, out.Send(values)))
	return nil
}

func (s *Server) outcome(ctx context.Context, run *queue.Run, end *queue.End) ([]byte, error) {
	if end.Status == queue.Failed {
		return wire.JSON(wire.Object{"__error__": stream.Failure(end)}), nil
	}
	row, err := s.db.Thread(ctx, run.Thread)
	if err == nil && row.Owner != run.Owner {
		err = noThread(run.Thread)
	}
	if err != nil {
		return nil, err
	}
	thread, agent, err := s.snapshot(ctx, row, end.Checkpoint)
	if err != nil {
		return nil, err
	}
	if thread.Interrupt == nil {
		return valuesOf(ctx, agent, thread, "", nil)
	}
	return valuesOf(ctx, agent, thread, "", wire.JSON(wire.Interrupt(thread.Interrupt)))
}
