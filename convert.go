package paddock

import (
	"errors"

	"github.com/paddock/paddock/internal/engine"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/webhook"
)

// This file converts between the public types and the engine's. The public
// types are declared in this package, and are not aliases, so that go doc shows
// their fields and methods.

func engineConfig(cfg Config) engine.Config {
	return engine.Config{
		Name: cfg.Name, Model: cfg.Model, Fallback: cfg.Fallback, SystemPrompt: cfg.SystemPrompt, BasePrompt: cfg.BasePrompt,
		Tools: cfg.Tools, ToolSources: cfg.ToolSources, DisableTools: cfg.DisableTools, AskUser: cfg.AskUser, Sandbox: cfg.Sandbox,
		Mounts: cfg.Mounts, Memory: cfg.Memory, Skills: cfg.Skills, Commands: cfg.Commands,
		Permissions: cfg.Permissions, InterruptOn: engineReviews(cfg.InterruptOn),
		Layers: convert(cfg.Layers, engineLayer), ProtectedPaths: cfg.ProtectedPaths, HiddenPaths: cfg.HiddenPaths, Secrets: cfg.Secrets, DisableMasking: cfg.DisableMasking,
		Subagents: convert(cfg.Subagents, engineSubagent), DisableGeneralPurpose: cfg.DisableGeneralPurpose,
		OutputSchema: cfg.OutputSchema, Middleware: convert(cfg.Middleware, engineMiddleware),
		Rubric: (*engine.Rubric)(cfg.Rubric), Hooks: convert(cfg.Hooks, engineHook),
		Webhooks: convert(cfg.Webhooks, func(w Webhook) webhook.Config { return webhook.Config(w) }), PublicURL: cfg.PublicURL,
		Limits: engine.Limits(cfg.Limits), DB: handle.DB(cfg.Store),
	}
}

func engineSubagent(s Subagent) engine.Subagent {
	return engine.Subagent{
		Name: s.Name, Description: s.Description, SystemPrompt: s.SystemPrompt, Model: s.Model, Fallback: s.Fallback,
		Tools: s.Tools, OnlyTools: s.OnlyTools, Skills: s.Skills,
		Permissions: s.Permissions, InterruptOn: engineReviews(s.InterruptOn), Steps: s.Steps,
		OutputSchema: s.OutputSchema, Background: s.Background,
	}
}

func engineLayer(l Layer) engine.Layer {
	return engine.Layer{Name: l.Name, Permissions: l.Permissions, InterruptOn: engineReviews(l.InterruptOn)}
}

func engineReviews(reviews map[string]Review) map[string]engine.Review {
	if len(reviews) == 0 {
		return nil
	}
	converted := make(map[string]engine.Review, len(reviews))
	for name, r := range reviews {
		converted[name] = engine.Review{Decisions: convertStrings[string](r.Decisions), Description: r.Description, When: r.When}
	}
	return converted
}

func engineMiddleware(m Middleware) (converted engine.Middleware) {
	if m.Model != nil {
		converted.Model = func(next engine.ModelFunc) engine.ModelFunc { return engine.ModelFunc(m.Model(ModelFunc(next))) }
	}
	if m.Tool != nil {
		converted.Tool = func(next engine.ToolFunc) engine.ToolFunc { return engine.ToolFunc(m.Tool(ToolFunc(next))) }
	}
	return converted
}

func engineRequest(r Request) engine.Request {
	return engine.Request{Thread: r.Thread, User: r.User, Sender: r.Sender, Prompt: r.Prompt, Mentions: r.Mentions, Messages: r.Messages, From: r.From, RunID: r.RunID, Mode: gate.Mode(r.Mode)}
}

func engineAnswer(a Answer) engine.Answer {
	return engine.Answer{Thread: a.Thread, Interrupt: a.Interrupt, Decisions: convert(a.Decisions, engineDecision), User: a.User, Groups: a.Groups, RunID: a.RunID, Mode: gate.Mode(a.Mode)}
}

func engineDecision(d Decision) engine.Decision {
	return engine.Decision{Type: string(d.Type), Message: d.Message, Tool: d.Tool, Args: d.Args, Remember: d.Remember}
}

func engineOffer(a Action) engine.Offer {
	return engine.Offer{Tool: a.Tool, Allowed: convertStrings[string](a.Allowed), Grant: a.Grant != ""}
}

func engineUpdate(u Update) engine.Update {
	converted := engine.Update{Thread: u.Thread, User: u.User, From: u.From, Messages: u.Messages, Files: u.Files, Expect: u.Expect}
	if u.Todos != nil {
		todos := convert(*u.Todos, func(todo Todo) thread.Todo { return thread.Todo(todo) })
		converted.Todos = &todos
	}
	return converted
}

func publicInfo(info engine.Info) Info {
	return Info{
		Name: info.Name, Model: info.Model, Fallback: info.Fallback, Tools: info.Tools, Subagents: info.Subagents,
		Mounts:      convert(info.Mounts, func(m gate.MountInfo) MountInfo { return MountInfo{m.Path, m.Kind, m.Namespace, m.ReadOnly, m.HostDir} }),
		Permissions: info.Permissions, HasApprovers: info.HasApprovers, InterruptOn: info.InterruptOn, Memory: info.Memory, Skills: info.Skills, Warnings: info.Warnings,
		Commands: info.Commands, Workdir: info.Workdir, Sandbox: info.Sandbox,
	}
}

func publicResult(r engine.Result) Result {
	return Result{RunStatus(r.Status), r.Text, r.Output, publicInterrupt(r.Interrupt), r.Usage, r.Checkpoint, r.Cost, r.ThreadCost}
}

func publicEvent(e engine.Event) Event {
	event := Event{
		Type: EventType(e.Type), Subagent: e.Subagent, Task: e.Task, Checkpoint: e.Checkpoint, CallID: e.CallID,
		MessageID: e.MessageID, Delta: e.Delta, Text: e.Text, Value: e.Value, Interrupt: publicInterrupt(e.Interrupt),
	}
	switch event.Type {
	case EventMessage:
		event.Message, event.Verdict = e.Entry.Message, e.Entry.Verdict
	case EventChanges:
		event.Changes, event.Files = e.Entry.Set, e.Entry.Changed()
	case EventTodos:
		event.Todos = publicTodos(e.Entry.Todos)
	case EventLoaded:
		loaded := publicLoaded(*e.Entry.Loaded)
		event.Loaded = &loaded
	case EventMode:
		event.Mode = Mode(e.Entry.Mode)
	case EventJob:
		event.Job = new(publicJob(*e.Job))
	case EventCompaction:
		event.Message = e.Entry.Message
	}
	return event
}

func publicInterrupt(in *engine.Interrupt) *Interrupt {
	if in == nil {
		return nil
	}
	return &Interrupt{
		ID: in.ID, Subagent: in.Subagent, Task: thread.Owner(in.Task), Actions: convert(in.Asks, publicAction),
		Quorums: convert(in.Quorums, func(q engine.Quorum) Quorum { return Quorum(q) }), Requesters: in.Requesters, Expires: in.Expires,
	}
}

func publicAction(ask *thread.Ask) Action {
	action := Action{
		CallID: ask.Call.ID, Tool: ask.Call.Name, Args: ask.Call.Args, Description: ask.Description,
		Verdict: ask.Verdict, Allowed: convertStrings[DecisionType](ask.Allowed), Changes: ask.Set, Held: ask.Held != nil,
	}
	if ask.Held != nil {
		action.ExitCode = ask.Held.ExitCode
		action.Output, action.Dropped, action.DroppedCount = engine.HeldOutcome(ask.Held)
	}
	if question, ok := engine.QuestionOf(ask); ok {
		action.Question, action.Options = question.Text, question.Options
	}
	if ask.Grant != nil {
		action.Grant = ask.Grant.Scope
	}
	return action
}

func publicJob(job engine.Job) Job {
	return Job{job.ID, job.Command, job.Started, JobState(job.State), job.ExitCode}
}

func publicGrant(grant thread.Grant) Grant {
	return Grant{ID: grant.ID, Tool: grant.Tool, Scope: grant.Scope, User: grant.User}
}

// publicError replaces the gate's errors with their exported types, and keeps
// any other errors that were joined to them.
func publicError(err error) error {
	var public error
	if denied, ok := errors.AsType[*gate.DeniedError](err); ok {
		public = &DeniedError{Verdict: denied.Verdict}
	} else if conflict, ok := errors.AsType[*gate.ConflictError](err); ok {
		public = &ConflictError{Paths: conflict.Paths}
	} else {
		return err
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		return errors.Join(convert(joined.Unwrap(), publicError)...)
	}
	if _, conflict := public.(*ConflictError); conflict && err.Error() != public.Error() { //nolint:errorlint // it was made above
		return engine.Errorf(public, "%v", err) // the text may name a program, or a file that was kept
	}
	return public
}

func publicThreadInfo(row storage.Thread) ThreadInfo {
	return ThreadInfo{row.ID, row.Owner, row.Title, ThreadStatus(row.Status), row.Created, row.Updated}
}

func publicTodos(todos []thread.Todo) []Todo {
	return convert(todos, func(todo thread.Todo) Todo { return Todo(todo) })
}

func publicLoaded(loaded thread.Loaded) Loaded {
	return Loaded{
		Memory:      convert(loaded.Memory, func(file thread.MemoryFile) MemoryFile { return MemoryFile(file) }),
		Skills:      convert(loaded.Skills, func(skill thread.Skill) Skill { return Skill(skill) }),
		SkillErrors: loaded.SkillErrors,
	}
}

func convert[From, To any](items []From, to func(From) To) []To {
	var converted []To
	for _, item := range items {
		converted = append(converted, to(item))
	}
	return converted
}

func convertStrings[To, From ~string](items []From) []To {
	return convert(items, func(item From) To { return To(item) })
}
