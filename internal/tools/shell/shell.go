// Package shell implements the execute and job tools. A command sees the part of the
// workspace that the rules let it read. Its writes are recorded in the call's
// change set, which the run then judges.
package shell

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/egress"
	"github.com/paddock/paddock/internal/executor"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/tools/call"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/sandbox"
	"github.com/paddock/paddock/tool"
)

// ErrUnavailable means that the sandbox cannot start on this machine.
var ErrUnavailable = errors.New("the sandbox is unavailable")

var errNoJobs = errors.New("background jobs are not available")

const (
	// maxCommand is slightly less than Linux's limit on the length of one argument.
	maxCommand = 128_000
	// streamInterval is how often output is sent to observers.
	streamInterval = 100 * time.Millisecond

	exitTimedOut = 124 // the same as timeout(1)

	succeeded = "Command succeeded with exit code 0"
)

var (
	//go:embed execute.md
	confinedDescription string
	//go:embed unconfined.md
	unconfinedDescription string
	//go:embed image.md
	imageDescription string
)

// What the tool's description says of paths, with mounts and in place.
const (
	samePaths       = "Commands see the same files at the same paths as the file tools, /tmp included."
	translatedPaths = "Commands see the same files as the file tools, but in a copy at another path, so prefer relative paths. " +
		"An absolute path of the workspace, /tmp included, is translated where it begins a word of the command line, and in output. " +
		"It does not work inside scripts, code or here-documents, and programs must use $TMPDIR instead of /tmp. " +
		"A mount inside another folder is a symbolic link there."
)

const schema = `{"type":"object","properties":{` +
	`"command":{"type":"string","description":"The shell command."},` +
	`"timeout":{"type":"integer","minimum":0,"description":"Seconds to allow, if fewer than the limit."}%s` +
	`},"required":["command"],"additionalProperties":false}`

const backgroundSchema = `,"background":{"type":"boolean","description":"Return at once with a job's id, and leave the command running."}`

// A runner runs one command. An error means that it did not run to its end, or
// that its changes cannot be used.
type runner interface {
	run(ctx context.Context, c *command) error
	confinement() confinement
	close() error
}

// A confinement says how a runner confines commands.
type confinement struct {
	tier     string // see [Execute.Tier]
	inPlace  bool   // see [executor.Layout]
	noAsking error  // why commands cannot ask for hosts, although that is configured
}

// A command is one call of either tool.
type command struct {
	line       string
	timeout    time.Duration
	background bool
	asked      egress.Hosts // the hosts that it names, and that are not listed
	job        *job         // set for a call of the job tool
	call       call.Call    // nil outside a run
	output     *output
	streams    *Streams // nil unless a person or a hook runs the command
	hook       *Hook

	started bool
	code    int
	notes   []string // for the model
}

// Execute is the execute tool.
type Execute struct {
	cfg        sandbox.Config
	commands   commandPolicy
	hosts      HostPolicy
	warnings   []string
	runner     runner
	background jobRunner // nil if jobs are not offered
}

// New returns the execute tool, which is a [call.ArgPolicy]. An error that wraps
// [ErrUnavailable] means that the tool is not offered; any other is an error in cfg.
func New(cfg sandbox.Config, g *gate.Gate) (*Execute, error) {
	cfg, err := resolveConfig(cfg, g.Mounts())
	if err != nil {
		return nil, err
	}
	e := &Execute{cfg: cfg}
	if e.commands, err = newCommandPolicy(cfg.AllowCommands, cfg.DenyCommands); err != nil {
		return nil, err
	}
	if e.hosts, err = NewHostPolicy(cfg); err != nil {
		return nil, err
	}
	if cfg.Unconfined {
		e.runner, err = newUnconfined(cfg, g.Mounts())
	} else {
		e.runner, err = newConfined(cfg, e.hosts.listed, g)
	}
	if err != nil {
		return nil, err
	}
	if why := e.runner.confinement().noAsking; why != nil {
		e.cfg.AskHosts = false
		e.warnings = append(e.warnings, AskRule+" is ignored, and commands have no network: "+why.Error())
	}
	e.background, _ = e.runner.(jobRunner)
	return e, nil
}

// WithoutJobs returns the tool for an agent that lacks the job tool. It shares e's sandboxes.
func (e *Execute) WithoutJobs() *Execute {
	foreground := *e
	foreground.background = nil
	return &foreground
}

// Close ends every process that the tool has started. It waits for the calls that are running.
func (e *Execute) Close() error { return e.runner.close() }

// Tier returns how commands are confined: a value of sandbox.isolation, or "unconfined".
func (e *Execute) Tier() string { return e.runner.confinement().tier }

// Spec implements [tool.Tool].
func (e *Execute) Spec() tool.Spec {
	description, scratch := confinedDescription, ""
	if e.cfg.Unconfined {
		description = unconfinedDescription
	} else if e.Tier() == sandbox.Container {
		description += "\n" + imageDescription
	}
	paths, direct := samePaths, "A host listed with a port"
	if e.runner.confinement().inPlace {
		paths, direct = translatedPaths, "An IP address or localhost that is listed with a port"
	}
	network := describeNetwork(e.cfg, direct)
	if len(e.cfg.Scratch) > 0 {
		scratch = " You may also write to " + strings.Join(e.cfg.Scratch, ", ") + ", whatever the rules say. That is scratch space: the file tools can read what you write there, but it never reaches the user's files."
	}
	server, optional := "start a server and use it in the same call", ""
	if e.background != nil {
		server, optional = "start a server with background: true", backgroundSchema
	}
	if e.cfg.AskHosts {
		optional += hostsSchema
	}
	description = strings.NewReplacer("{paths}", paths, "{server}", server, "{workdir}", e.cfg.Workdir, "{timeout}", e.cfg.Timeout.String(), "{network}", network, "{scratch}", scratch).Replace(description)
	return tool.Spec{Name: "execute", Description: strings.TrimSpace(description), Schema: fmt.Appendf(nil, schema, optional)}
}

// JudgeArgs judges a call by its command and its hosts.
func (e *Execute) JudgeArgs(args json.RawMessage) (policy.Verdict, bool) {
	var verdict policy.Verdict
	var decided bool
	if c, err := e.parse(args); err == nil {
		verdict, decided = e.judge(c)
	} else if errors.Is(err, errNoJobs) || errors.Is(err, errNoAsking) {
		return verdict, true // nobody is asked about a call that cannot run
	}
	if e.cfg.Unconfined && verdict.Mode != policy.Deny {
		return policy.Verdict{Mode: policy.Interrupt, Rule: "sandbox.unconfined (the command runs on the host, and the rules do not bind it)"}, true
	}
	return verdict, decided
}

func (e *Execute) parse(args json.RawMessage) (*command, error) {
	var in struct {
		Command    string
		Timeout    float64
		Background bool
		Hosts      []string
	}
	switch err := json.Unmarshal(args, &in); {
	case err != nil:
		return nil, fmt.Errorf("command must be a string, timeout a number of seconds, background true or false and hosts a list of strings: %w", err)
	case strings.TrimSpace(in.Command) == "":
		return nil, errors.New(`the argument "command" is missing or empty`)
	case len(in.Command) > maxCommand:
		return nil, fmt.Errorf("the command is longer than %d bytes: write it to a file and run that", maxCommand)
	case strings.Contains(in.Command, "\x00"):
		return nil, errors.New("a command cannot hold a NUL character")
	case in.Timeout < 0:
		return nil, errors.New("timeout cannot be negative")
	case in.Background && e.cfg.Unconfined:
		return nil, fmt.Errorf("%w, because commands run unconfined: leave out background", errNoJobs)
	case in.Background && e.background == nil:
		return nil, fmt.Errorf("%w, because you lack the built-in job tool: leave out background", errNoJobs)
	}
	asked, err := e.parseHosts(in.Hosts)
	if err != nil {
		return nil, err
	}
	timeout := time.Duration(min(in.Timeout, e.cfg.Timeout.Seconds()) * float64(time.Second))
	return &command{line: in.Command, background: in.Background, asked: asked, timeout: cmp.Or(timeout, e.cfg.Timeout), output: &output{limit: e.cfg.MaxOutput}}, nil
}

// Call implements [tool.Tool].
func (e *Execute) Call(ctx context.Context, args json.RawMessage) ([]llm.Part, error) {
	c, err := e.parse(args)
	if err != nil {
		return nil, err
	}
	if verdict, _ := e.judge(c); verdict.Mode == policy.Deny {
		return nil, fmt.Errorf("the command is refused by %s", verdict.Rule)
	}
	c.call, c.streams = call.From(ctx), streamsFrom(ctx)
	c.output.masker = gate.ViewFrom(ctx).LatestMasker()
	if c.background {
		return e.startJob(ctx, c)
	}
	err = e.runner.run(ctx, c)
	if c.streams != nil {
		c.streams.Notes = c.notes
	}
	if !c.started {
		return nil, err
	}
	if c.call != nil {
		c.call.Exited(c.code)
	}
	if text := c.output.rest(); c.call != nil && text != "" {
		c.call.Output(text)
	}
	status := succeeded
	if c.code != 0 {
		status = fmt.Sprintf("Command failed with exit code %d", c.code)
	}
	return c.result(status, cmp.Or(strings.TrimSuffix(c.output.String(), "\n"), "<no output>")), err
}

// result puts the status and the notes before the output, which can say anything.
func (c *command) result(status, output string) []llm.Part {
	var text strings.Builder
	for _, line := range append([]string{status}, c.notes...) {
		text.WriteString("[" + asText(line) + "]\n")
	}
	return []llm.Part{llm.Text(text.String() + strings.TrimSuffix(output, "\n"))}
}

// WithoutSuccess rewords the result of a command whose writes were not all kept,
// so that it does not say that the command succeeded.
func WithoutSuccess(result string) string {
	return strings.Replace(result, "["+succeeded+"]", "[Command ended with exit code 0]", 1)
}

// supervise calls run with the command's timeout, and streams the output while run
// is in progress.
func (c *command) supervise(ctx context.Context, run func(context.Context) (int, error)) error {
	timedOut := fmt.Errorf("the command timed out after %s", c.timeout)
	ctx, cancel := context.WithTimeoutCause(ctx, c.timeout, timedOut)
	defer cancel()
	ctx, stop := context.WithCancel(ctx)
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		tick := time.NewTicker(streamInterval)
		defer tick.Stop()
		for {
			select {
			case <-ctx.Done():
				return
			case <-tick.C:
			}
			if text := c.output.next(); c.call != nil && text != "" {
				c.call.Output(text)
			}
		}
	}()
	code, err := run(ctx)
	stop()
	<-stopped
	c.started, c.code = !errors.Is(err, executor.ErrNotStarted), code
	if errors.Is(err, timedOut) {
		c.code = exitTimedOut
	} else if err != nil {
		c.code = executor.ExitKilled
	}
	return err
}
