package thread

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"slices"
	"strings"
	"time"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

// State is the result of replaying the entries on one branch. See also snapshotVersion.
type State struct {
	Time  time.Time
	Main  *Conversation
	Tasks []*Conversation
	// Background holds the tasks that run, or ran, in the background. Hooks holds the
	// hooks that have no result yet.
	Background, Hooks []*Conversation

	// Run is the latest run, and End is nil until it has ended.
	Run Run
	End *End
	// Pause is the pending interrupt, if any. It covers the leading undecided asks of
	// one conversation that have the same approvers.
	Pause  *Pause
	Grants []Grant
	// Requesters lists the people who have steered the agent, and so cannot be its approvers.
	Requesters []string
	// Mode is empty if it has never been set.
	Mode string
	// Inbox holds the messages that were sent during a run, until a message entry
	// with the same id adds each to the main conversation.
	Inbox []*llm.Message

	Files map[string]File
	// Writes lists the applied change sets. Intents lists the change sets that may
	// be partly applied.
	Writes  []Write
	Intents []*Entry
	// Undos lists the undos that have not been redone, the latest last.
	Undos []Write
	// Unreported is an undo or a redo whose process died before it could say so.
	Unreported *Write
	// Saves holds the unread saves, by path.
	Saves map[string]Save
	// Untracked names the tools whose effects no change set may hold, by turn.
	Untracked map[int64][]string

	Verdicts map[string]policy.Verdict
	Loaded   Loaded
	// Turns holds the position of each prompt of the main conversation. Unlike a
	// prompt's number, its position identifies a turn on every branch.
	Turns []int64
	// Usage and Cost are the totals for the thread. TurnCost counts since the prompt.
	// So does SpentTokens, but it starts again after a failed run.
	Usage          llm.Usage
	Cost, TurnCost llm.Cost
	SpentTokens    int

	tasks      map[string]*Conversation
	messageIDs map[string]bool
	ids        idSet // of calls, and of tasks by taskKey
	// checking reports that hooks or a grader have yet to accept the main agent's answer.
	checking bool
}

// A Pause identifies an interrupt and the task whose conversation it stops.
type Pause struct{ ID, Task string }

// A File is what the thread last wrote at a path.
type File struct {
	workspace.Node
	Created, Modified time.Time
}

func newState() *State { return &State{Main: new(Conversation)} }

// Conversation returns the conversation of a task, or nil if the task has not
// begun. If task is empty, it returns the main conversation.
func (s *State) Conversation(task string) *Conversation {
	if task == "" {
		return s.Main
	}
	return s.tasks[task]
}

func (s *State) addTask(c *Conversation) *Conversation {
	s.tasks = put(s.tasks, c.Task, c)
	s.ids.add(taskKey(c.Task))
	return c
}

// taskKey keeps a task's id apart from its call's.
func taskKey(task string) string { return "\xff" + task }

// HasCall reports whether a call has this id.
func (s *State) HasCall(id string) bool { return s.ids.has(id) }

// HasID reports whether a call has this id, or a message that no snapshot has left out.
func (s *State) HasID(id string) bool { return s.messageIDs[id] || s.HasCall(id) }

// HasGrant reports whether a grant is in force.
func (s *State) HasGrant(id string) bool {
	return slices.ContainsFunc(s.Grants, func(grant Grant) bool { return grant.ID == id })
}

// withOffer adds to a grant the open request that offered it.
func (s *State) withOffer(grant Grant) Grant {
	for _, c := range s.Conversations() {
		for _, call := range c.Turn.Open() {
			if ask := c.Turn.progress[call.ID].Ask; ask != nil && ask.Grant != nil && ask.Grant.ID == grant.ID {
				grant.Ask, grant.Subagent = ask, c.Subagent
			}
		}
	}
	return grant
}

// StoredFiles yields Files in the form that seeds a state mount.
func (s *State) StoredFiles() iter.Seq2[string, storage.File] {
	files := make([]storage.File, 0, len(s.Files))
	for path, file := range s.Files {
		mode := file.Mode
		switch file.Kind {
		case workspace.Dir:
			mode |= fs.ModeDir
		case workspace.Symlink:
			mode |= fs.ModeSymlink
		}
		files = append(files, storage.File{Path: path, Mode: mode, Size: file.Size, Hash: file.Hash, Modified: file.Modified})
	}
	// Mounts open lazily, so the sequence holds a copy that later entries do not change.
	return func(yield func(string, storage.File) bool) {
		for _, file := range files {
			if !yield(file.Path, file) {
				return
			}
		}
	}
}

// validate returns an error if e cannot follow the state. It turns a damaged log
// into an error, so that apply need not handle invalid entries.
func (s *State) validate(e *Entry) error {
	c := s.Conversation(e.Task)
	if c == nil && s.ids.has(taskKey(e.Task)) { // a new task of that name would damage the log
		return errBeforeSnapshot
	}
	open := func(call string) bool {
		return c != nil && c.Turn != nil && c.Turn.progress[call] != nil && c.Turn.progress[call].Result == nil
	}
	var valid bool
	switch e.Kind {
	case KindRun:
		valid = e.Run != nil && (e.Vote == nil || c.mayVote(e.Vote))
	case KindEnd:
		valid = e.End != nil
	case KindBranch:
		valid = e.Parent >= 0 && e.Parent < e.Seq
	case KindUpdate:
		valid = true
	case KindAbandon:
		valid = (e.Usage == nil) == (e.Cost == nil)
	case KindLoaded:
		valid = e.Loaded != nil
	case KindMessage:
		valid = e.Message != nil && (e.Message.Role != llm.Tool || open(e.Message.CallID))
	case KindTodos, KindPause:
		valid = c != nil
	case KindCompact:
		valid = c != nil && e.Message != nil && e.Cut >= 0 && e.Cut <= len(c.View)
	case KindStart:
		valid = open(e.Call)
	case KindIntent, KindApplied, KindOffload:
		valid = e.Set != nil
	case KindAsk:
		valid = e.Ask != nil && open(e.Ask.Call.ID)
	case KindDecision:
		valid = e.Decision != nil && open(e.Call) && c.Turn.progress[e.Call].Ask != nil
	case KindMode:
		valid = e.Mode != ""
	case KindSent:
		valid = e.Message != nil && e.Message.Role == llm.User
	case KindHook:
		valid = s.mayAddHook(c, e)
	case KindTask:
		valid = c != nil && e.Task != "" && e.Background != nil && e.Background.Status != ""
	case KindGrant, KindRevoke:
		valid = e.Grant != nil
	default:
		return fmt.Errorf("it has the unknown kind %q; if a newer Paddock wrote it, upgrade", e.Kind)
	}
	if !valid {
		return errors.New("it is incomplete, or does not follow from the entries before it")
	}
	return nil
}

func (s *State) apply(e *Entry) {
	s.Time = time.UnixMilli(e.Time).UTC()
	c := s.Conversation(e.Task)
	s.addRequester(e.Requester)
	switch e.Kind {
	case KindRun:
		s.Run, s.End, s.Unreported = *e.Run, nil, nil
		if e.Vote != nil {
			c.addVote(e.Vote)
		}
	case KindUpdate:
		s.Unreported = nil
	case KindEnd:
		s.End, s.checking = e.End, s.checking && e.End.Status != "finished"
		if e.End.Error != "" { // continuing a failed run retries it, with fresh limits on all but cost
			s.SpentTokens = 0
			s.Main.resetLimits()
		}
	case KindBranch:
		s.branch()
		s.Mode, s.Inbox = e.Mode, nil
		for _, write := range e.Kept {
			s.addWrite(write)
		}
		s.Unreported = nil
	case KindMode:
		s.Mode = e.Mode
	case KindSent:
		s.Inbox = append(s.Inbox, e.Message)
	case KindLoaded:
		s.Loaded = *e.Loaded
	case KindMessage:
		s.addMessage(c, e)
	case KindTodos:
		c.Todos = e.Todos
	case KindCompact:
		c.compact(e)
		s.addCost(llm.CostOf(e.Message))
		if e.Usage != nil {
			s.addUsage(*e.Usage)
		}
	case KindStart:
		c.Turn.progress[e.Call].Started = true
		if !IsHook(e.Task) {
			s.noteUntracked(c.Turn, e.Call)
		}
	case KindHook:
		s.addHook(c, e)
	case KindTask:
		s.setTaskStatus(c, *e.Background)
	case KindIntent:
		s.Intents = append(s.Intents, e)
	case KindAbandon:
		if e.Cost == nil {
			s.removeIntent(e.Call)
		} else {
			s.addUsage(*e.Usage)
			s.addCost(*e.Cost)
		}
	case KindApplied:
		s.removeIntent(e.Call)
		if c != nil && IsHook(e.Task) {
			c.Hook.Applied = e.Set
		}
		s.addWrite(s.writeOf(e))
		s.noteSaves(e)
		s.updateFiles(e)
	case KindOffload:
		s.updateFiles(e)
	case KindAsk:
		*c.Turn.progress[e.Ask.Call.ID] = Progress{Ask: e.Ask}
	case KindPause:
		s.Pause = &Pause{ID: e.Interrupt, Task: e.Task}
	case KindDecision:
		c.Turn.progress[e.Call].Decision = e.Decision
		c.Turn.Reviewed, s.Pause = true, nil
	case KindGrant:
		if !s.HasGrant(e.Grant.ID) {
			s.Grants = append(s.Grants, s.withOffer(*e.Grant))
		}
	case KindRevoke:
		s.Grants = slices.DeleteFunc(s.Grants, func(grant Grant) bool { return grant.ID == e.Grant.ID })
	}
}

// branch drops every approval, given or pending. Otherwise going back to a
// checkpoint would let one be used twice, or bring back a revoked grant.
func (s *State) branch() {
	s.Pause, s.Grants, s.Intents, s.Run, s.End = nil, nil, nil, Run{Agent: s.Run.Agent}, nil
	for _, c := range s.Conversations() {
		c.resetOpenCalls()
	}
}

func (s *State) addMessage(c *Conversation, e *Entry) {
	if c == nil {
		c = &Conversation{Task: e.Task, Subagent: e.Subagent}
		s.Tasks = append(s.Tasks, s.addTask(c))
		s.checking = s.checking || strings.HasPrefix(e.Task, graderPrefix)
	}
	m, prompt, working := e.Message, c.Prompt, !c.Done()
	c.addMessage(e)
	s.forgetSaves(e)
	s.addUsage(m.Usage)
	if m.Role == llm.Assistant {
		s.addCost(llm.CostOf(m))
		if m.Usage.Total() == 0 {
			s.SpentTokens += c.estimated // the token limit applies even if the provider reports no usage
		}
	}
	s.messageIDs = put(s.messageIDs, m.ID, true)
	for _, call := range m.Calls {
		s.ids.add(call.ID)
	}
	switch {
	case m.Role == llm.Tool && IsHook(e.Task):
		s.Pause, s.Hooks = nil, slices.DeleteFunc(s.Hooks, func(hook *Conversation) bool { return hook == c })
	case m.Role == llm.Tool:
		s.Pause = nil
		if e.Verdict != nil {
			s.Verdicts = put(s.Verdicts, m.CallID, *e.Verdict)
		}
	case m.Role == llm.User && c == s.Main && !note.Is(m):
		waiting := len(s.Inbox)
		s.Inbox = slices.DeleteFunc(s.Inbox, func(sent *llm.Message) bool { return sent.ID == m.ID })
		if c.Steered = cmp.Or(c.Steered, prompt); !working || len(s.Inbox) == waiting {
			c.Steered = nil
		}
		s.Turns = append(s.Turns, e.Seq)
		s.SpentTokens, s.TurnCost = 0, llm.Cost{}
	}
}

func (s *State) addUsage(usage llm.Usage) {
	s.Usage = s.Usage.Add(usage)
	s.SpentTokens += usage.Total()
}

func (s *State) addCost(cost llm.Cost) {
	s.Cost, s.TurnCost = s.Cost.Add(cost), s.TurnCost.Add(cost)
}

func (s *State) removeIntent(call string) {
	s.Intents = slices.DeleteFunc(s.Intents, func(intent *Entry) bool { return intent.Call == call })
}

func (s *State) updateFiles(e *Entry) {
	for _, change := range e.Changed() {
		if change.After == nil {
			delete(s.Files, change.Path)
			continue
		}
		file := File{Node: *change.After, Created: s.Time, Modified: s.Time}
		if old, ok := s.Files[change.Path]; ok {
			file.Created = old.Created
		}
		s.Files = put(s.Files, change.Path, file)
	}
}
