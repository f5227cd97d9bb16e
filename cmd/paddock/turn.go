package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/policy"
)

// A turn displays the runs that follow one prompt. Each approval starts a new run.
type turn struct {
	*app
	agent   *paddock.Agent
	printer term.Printer
}

func (a *app) newTurn(agent *paddock.Agent) *turn {
	t := &turn{app: a, agent: agent, printer: term.Printer{Out: a.stderr, Style: term.StyleOf(a.stderr)}}
	// The answer goes to stdout and other text to stderr, but a reply is known to be
	// the answer only once it is complete. Text can therefore be streamed only when
	// both are the terminal.
	t.printer.Stream = term.IsTerminal(a.stdout) && term.IsTerminal(a.stderr)
	info := agent.Info()
	if strings.HasPrefix(info.Model.Name, "script:") && !a.end.enabled {
		fmt.Fprintln(a.stderr, t.printer.Style.Dim("The model is scripted ("+term.Line(info.Model.Name)+"): it plays fixed steps."))
	}
	for _, warning := range info.Warnings {
		a.warn(warning)
	}
	t.printer.Warned = info.Warnings
	return t
}

// expectCalls tells the printer about calls that an earlier process started, so
// that it can describe their results.
func (t *turn) expectCalls(thread *paddock.Thread) {
	messages := slices.Clone(thread.Messages)
	for _, task := range thread.Tasks {
		messages = append(messages, task.Messages...)
	}
	for _, message := range messages {
		t.printer.Expect(message.Calls...)
	}
}

// follow displays a run. Each time the user answers an approval request, it goes
// on to display the resumed run.
func (t *turn) follow(ctx context.Context, run *paddock.Run) error {
	id := run.Thread()
	t.end.thread = id
	defer t.showCost()
	for {
		result, err := t.watch(ctx, run)
		result.Usage, result.Cost = result.Usage.Add(t.end.result.Usage), result.Cost.Add(t.end.result.Cost)
		t.end.result = result
		switch {
		case result.Status == paddock.Cancelled:
			return fmt.Errorf("cancelled. The thread is kept: continue it with %s", t.commandLine("resume", id))
		case errors.Is(err, paddock.ErrLimit):
			return fmt.Errorf("%w\nThe thread is kept: send it a prompt with %s PROMPT", err, t.commandLine(runOnThread, id))
		case err != nil:
			return fmt.Errorf("%w\nThe thread is kept: try again with %s", err, t.commandLine("resume", id))
		case result.Interrupt == nil:
			return t.finish(id, result)
		}
		if run, err = t.review(ctx, id, result.Interrupt); err != nil {
			return err
		}
	}
}

func (t *turn) watch(ctx context.Context, run *paddock.Run) (paddock.Result, error) {
	// A cancelled run still sends the events that say how it ended.
	for event, err := range run.Events(context.WithoutCancel(ctx)) {
		if err != nil {
			break
		}
		if !t.end.enabled {
			t.printer.Print(event)
		} else if err := term.WriteJSON(t.stdout, event); err != nil {
			run.Cancel() // the reader of stdout has gone
			break
		}
	}
	t.printer.EndLine()
	return run.Wait()
}

func (t *turn) finish(id string, result paddock.Result) (err error) {
	switch {
	case t.end.enabled:
		return nil
	case result.Output != nil:
		err = term.WriteJSON(t.stdout, result.Output)
	case !t.printer.Stream && result.Text != "":
		_, err = fmt.Fprintln(t.stdout, strings.TrimSuffix(term.Prose(result.Text), "\n"))
	}
	summary := "thread " + term.Line(id)
	if tokens := result.Usage.Total(); tokens > 0 {
		summary += ", " + term.Plural(tokens, "token")
	}
	fmt.Fprintln(t.stderr, t.printer.Style.Dim(summary))
	return err
}

// showCost prints what the turn's runs have cost, however they ended.
func (t *turn) showCost() {
	result := t.end.result
	if t.end.enabled || result.Usage.Total() == 0 {
		return
	}
	line := fmt.Sprint("cost: ", result.Cost)
	if result.ThreadCost != result.Cost {
		line += fmt.Sprintf(" for this run, %v for the thread", result.ThreadCost)
	}
	fmt.Fprintln(t.stderr, t.printer.Style.Dim(line))
}

// review asks the user for decisions and resumes the thread. If there is no
// terminal or the user does not decide, review prints how to resume and returns
// errPaused.
func (t *turn) review(ctx context.Context, id string, pending *paddock.Interrupt) (*paddock.Run, error) {
	if t.end.enabled {
		return nil, errPaused
	}
	files, err := t.agent.Workspace(context.WithoutCancel(ctx), id, "")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	files.ShowTo(osUser(), policy.Groups{})
	if term.IsTerminal(t.stdin) && term.IsTerminal(t.stderr) {
		reviewer := term.Reviewer{
			Out: t.stderr, Style: t.printer.Style, User: osUser(), Printer: &t.printer,
			ReadLine: term.ChoiceReader(t.stdin, t.stderr), ReadText: term.LineReader(t.stdin, t.stderr), ReadAnswer: term.ChoiceReader(t.stdin, t.stderr),
		}
		if t.printer.Style.Color { // otherwise the user has asked for no escape sequences
			fmt.Fprint(t.stderr, term.Notification(pending))
		}
		decisions, err := reviewer.Review(ctx, pending, files)
		if err == nil {
			return t.answer(ctx, id, pending, decisions)
		}
		if !errors.Is(err, term.ErrUndecided) {
			return nil, err
		}
		if len(decisions) > 0 {
			fmt.Fprintln(t.stderr, "Nothing was decided, because some actions were left unanswered.")
		}
	} else if showCards(ctx, t.stderr, pending, files, term.CardLines) {
		fmt.Fprintln(t.stderr, "  See it all with:", t.commandLine("threads show", id))
	}
	fmt.Fprintf(t.stderr, "\n%s\n", t.howToAnswer(id, pending))
	return nil, errPaused
}

// howToAnswer gives the commands with which the user can answer an interrupt.
func (t *turn) howToAnswer(id string, pending *paddock.Interrupt) string {
	allowed := pending.For(osUser(), policy.Groups{}).Actions[0].Allowed
	approve, reject := t.commandLine("resume", id, "--approve"), t.commandLine("resume", id, "--reject=WHY")
	switch {
	case pending.Actions[0].Question != "":
		return "Paused for an answer. Give it, or decline, with one of:\n  " + t.commandLine("resume", id, "--respond=ANSWER") + "\n  " + reject
	case len(pending.Quorums) == 0 || slices.Contains(allowed, paddock.Approve):
		return "Paused for approval. Answer with one of:\n  " + approve + "\n  " + reject
	case slices.Contains(allowed, paddock.Reject):
		return "Paused until the approvers answer thread " + term.Line(id) + ". To reject the call:\n  " + reject
	}
	return "Paused until the approvers answer thread " + term.Line(id) + "."
}

func (t *turn) answer(ctx context.Context, id string, pending *paddock.Interrupt, decisions []paddock.Decision) (*paddock.Run, error) {
	return t.agent.Resume(ctx, paddock.Answer{Thread: id, Interrupt: pending.ID, Decisions: decisions, User: osUser(), Mode: t.mode})
}

// showCards prints a card for each action of an interrupt. It reports whether any
// card was truncated to limit lines.
func showCards(ctx context.Context, w io.Writer, pending *paddock.Interrupt, files term.Files, limit int) (cut bool) {
	for i := range pending.Actions {
		cut = term.Card{Interrupt: pending, Index: i, Files: files}.Write(ctx, w, term.StyleOf(w), limit) || cut
	}
	return cut
}

const runOnThread = "run --thread"

// commandLine returns a paddock command for a thread, quoted for pasting into a
// shell. It repeats the flags that this process used to find the thread.
func (a *app) commandLine(command, thread string, flags ...string) string {
	add := func(flag, value string) {
		if value != "" {
			flags = append(flags, flag, shellQuote(value))
		}
	}
	if a.configFlag != defaultConfig {
		add("--config", a.configFlag)
	}
	add("--data", a.dataFlag)
	if database, err := url.Parse(a.databaseFlag); err == nil && database.RawQuery == "" && !strings.Contains(database.User.String(), ":") {
		add("--database", a.databaseFlag)
	} else {
		add("--database", "URL") // the real URL may contain a password
	}
	threadIsFlag := command == chatOnThread || command == runOnThread
	if command == "resume" || threadIsFlag {
		add("--model", a.modelFlag)
	}
	words := append([]string{shellQuote(thread)}, flags...)
	if strings.HasPrefix(thread, "-") && !threadIsFlag {
		words = append(flags, "--", shellQuote(thread))
	}
	return term.Line("paddock " + command + " " + strings.Join(words, " "))
}

func shellQuote(word string) string {
	quoted, err := syntax.Quote(word, syntax.LangBash)
	if err != nil {
		return fmt.Sprintf("%q", word) // the word cannot be quoted for any shell
	}
	return quoted
}
