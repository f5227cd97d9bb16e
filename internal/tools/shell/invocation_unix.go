//go:build unix

package shell

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/dustin/go-humanize"

	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/executor/mirror"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/mask"
)

// An invocation is one call's use of a session: it syncs the mirrors, may run a
// command, and collects the changes.
type invocation struct {
	*confined
	*command
	view      *gate.View
	session   *session
	detach    func() // from the network
	workspace executor.Workspace
}

func (s *confined) run(ctx context.Context, c *command) error {
	n, err := s.begin(ctx, c)
	if err != nil {
		return fmt.Errorf("%w: %w", executor.ErrNotStarted, err)
	}
	defer n.end()
	if err = c.supervise(ctx, n.execute); err == nil {
		err = n.collect(ctx)
	} else {
		err = errors.Join(err, n.session.Discard())
	}
	if err != nil && c.started {
		return n.discard(err)
	}
	return err
}

// discard drops what the call has staged, and adds that to its error.
func (n *invocation) discard(err error) error {
	n.view.Discard()
	if jobs := n.jobs(); len(jobs) > 0 {
		return fmt.Errorf("%w. No changes were kept, including any that %s made since the last call", err, strings.Join(idsOf(jobs), ", "))
	}
	return fmt.Errorf("%w. None of its changes were kept", err)
}

// begin acquires the thread's session and syncs it. The caller must call end.
func (s *confined) begin(ctx context.Context, c *command) (*invocation, error) {
	view := gate.ViewFrom(ctx)
	if view == nil {
		return nil, errors.New("commands run only within an agent's run")
	}
	s.endPlannedJobs(view, c)
	session, err := s.pool.acquire(ctx, view)
	if err != nil {
		return nil, err
	}
	n := &invocation{confined: s, command: c, view: view, session: session}
	if err := n.sync(ctx); err != nil {
		s.pool.release(session)
		return nil, err
	}
	n.notes = append(n.notes, slices.DeleteFunc(session.notes, func(note string) bool { return slices.Contains(n.notes, note) })...)
	session.notes, session.workspace, session.scratch = nil, n.workspace, s.scratchAbove
	n.mentionJobs()
	session.connections.use(c.call, nil)
	n.detach = session.network.attach(&session.connections)
	return n, nil
}

// end releases the session, and leaves its network to the jobs that are running.
func (n *invocation) end() {
	n.session.connections.use(nil, n.jobs())
	if !n.session.Busy() {
		n.detach()
	}
	n.mentionRefused(n.session.connections.takeRefused())
	n.pool.release(n.session)
}

func (n *invocation) sync(ctx context.Context) error {
	if n.session.Busy() {
		ctx = context.WithoutCancel(ctx) // a sync that fails ends the jobs
	}
	if n.caches != nil {
		if _, err := n.caches.buildCache(n.session.key); err != nil {
			return err
		}
	}
	if err := n.describeWorkspace(ctx); err != nil {
		return err
	}
	reset, err := n.session.Sync(ctx, n.workspace)
	if _, full := errors.AsType[*mirror.SpaceError](err); full {
		return fmt.Errorf("%w. Leave out what commands do not need with a rule that denies reading it, or free some room: `paddock threads prune` removes old copies", err)
	} else if err != nil {
		return err
	}
	if len(reset) > 0 {
		n.notes = append(n.notes, "The real files changed in these scratch folders, so what earlier commands left there is gone: "+summary(reset))
	}
	if covered := n.session.Layout().Covered; len(covered) > 0 {
		n.notes = append(n.notes, "Commands find the system's files, not the workspace's, at: "+summary(covered))
	}
	return nil
}

// showProgress tells observers, but not the model, how far a long copy has come.
func (n *invocation) showProgress(p mirror.Progress) {
	text := fmt.Sprintf("[Copying the project for the sandbox: %s of %s files, %s of %s]\n",
		humanize.Comma(p.Files), humanize.Comma(p.TotalFiles), humanize.IBytes(uint64(p.Bytes)), humanize.IBytes(uint64(p.TotalBytes)))
	if n.streams != nil && n.hook == nil {
		_, _ = io.WriteString(n.streams.Err, text)
	} else if n.call != nil {
		n.call.Output(text)
	}
}

// start starts the call's command with the streams in c. Its output also goes to the call's.
func (n *invocation) start(ctx context.Context, c executor.Command) (executor.Wait, error) {
	layout := n.session.Layout()
	env, ended := n.commandEnvironment()
	c.Argv, c.Env = []string{n.executor.Describe().Shell, "-c", "--", translate(n.line, layout)}, env
	if layout.InPlace {
		c.Env = append(gitInPlace(n.session.dir.Path), c.Env...)
	}
	if n.hook != nil {
		c.Stdin, c.Env = bytes.NewReader(n.hook.Input(layout.Locate)), append(c.Env, projectEnvironment(layout.Locate(n.cfg.Workdir))...)
	}
	var displays []*executor.Rewriter
	display := func(also io.Writer) io.Writer {
		displays = append(displays, n.session.Display(n.output))
		return io.MultiWriter(displays[len(displays)-1], cmp.Or(also, io.Discard))
	}
	if c.Stdout = display(c.Stdout); c.Stderr != nil {
		c.Stderr = display(c.Stderr)
	}
	wait, err := n.session.Start(ctx, c)
	if err != nil {
		ended()
		return nil, err
	}
	return func() (int, error) {
		code, err := wait()
		ended()
		for _, d := range displays {
			d.Flush()
		}
		return code, err
	}, nil
}

// execute runs the command to its end.
func (n *invocation) execute(ctx context.Context) (code int, err error) {
	raw := &output{limit: hintSample, masker: n.output.masker}
	command := executor.Command{Stdout: raw}
	if s := n.streams; s != nil {
		stdout, stderr := &mask.Writer{To: s.Out, Masker: raw.masker}, &mask.Writer{To: s.Err, Masker: raw.masker}
		defer func() { _, _ = stdout.Flush(), stderr.Flush() }() // they fail only if nobody is reading
		command.Stdin, command.Stdout, command.Stderr = s.In, io.MultiWriter(raw, stdout), io.MultiWriter(raw, stderr)
	}
	wait, err := n.start(ctx, command)
	if err == nil {
		code, err = wait()
	}
	n.output.end()
	n.addHints(code != 0)
	if code != 0 && n.inPlace {
		raw.end()
		n.addInPlaceHints(raw.String())
	}
	return code, err
}
