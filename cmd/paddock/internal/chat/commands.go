package chat

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/dustin/go-humanize"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/internal/text/suggest"
)

const (
	listedThreads = 20
	maxMemoryFile = 4 << 20
)

// A command is a line that begins with a slash.
type command struct {
	name, argument, help string
	run                  func(c *chat, ctx context.Context, argument string) error
}

func commands() []command {
	return []command{
		{"/diff", "", "show everything this thread has changed", (*chat).diff},
		{"/undo", "[N]", "undo the file changes of the latest turn, or of turn N", (*chat).undo},
		{"/redo", "", "take back the latest undo", (*chat).redo},
		{"/output", "", "show the last truncated output in full", (*chat).output},
		{"/resume", "", "ask for an approval again, or continue a stopped run", (*chat).resume},
		{"/jobs", "", "list this thread's background jobs", (*chat).listJobs},
		{"/stop", "ID|all", "stop a background job", (*chat).stopJob},
		{"/grants", "", "list what is approved for the rest of this thread", (*chat).grants},
		{"/revoke", "N|all", "revoke a grant", (*chat).revoke},
		{"/threads", "[N|ID]", "list the latest threads, or open one", (*chat).threads},
		{"/new", "", "start a new thread", (*chat).newThread},
		{"/memory", "[edit [PATH]]", "show memory and skills, or edit a memory file", (*chat).memory},
		{"/compact", "", "summarise the conversation to free context", (*chat).compact},
		{"/cost", "", "show what the latest turn and this thread have cost", (*chat).cost},
		{"/help", "", "list commands and keys", (*chat).help},
		{"/exit", "", "leave: the thread is kept, and its jobs end", (*chat).exit},
	}
}

func (c command) usage() string { return fmt.Sprintf("%-22s%s", c.name+" "+c.argument, c.help) }

// completions returns the commands whose names begin with what has been typed.
func completions(typed string) []command {
	return slices.DeleteFunc(commands(), func(c command) bool { return typed == "" || !strings.HasPrefix(c.name, typed) })
}

// parseCommand splits a slash command into its name and argument. A first word
// that contains a dot or a second slash is a path, so the text is an ordinary
// message.
func parseCommand(text string) (name, argument string, ok bool) {
	text = strings.TrimRight(text, " \n")
	name, argument, _ = strings.Cut(text, " ")
	ok = strings.HasPrefix(name, "/") && !strings.ContainsAny(name[1:], "/.") && !strings.Contains(text, "\n")
	return strings.ToLower(name), strings.TrimSpace(argument), ok
}

func (c *chat) command(ctx context.Context, name, argument string) error {
	if name == "/quit" {
		name = "/exit"
	}
	var names []string
	for _, command := range commands() {
		switch names = append(names, command.name); {
		case command.name != name:
		case command.argument == "" && argument != "":
			return fmt.Errorf("%s takes no argument", name)
		default:
			return command.run(c, ctx, argument)
		}
	}
	if near, ok := suggest.Nearest(name, names); ok {
		return fmt.Errorf("there is no command %s: did you mean %s?", name, near)
	}
	return fmt.Errorf("there is no command %s: /help lists them, and a space in front sends it as a message", name)
}

func (c *chat) help(context.Context, string) error {
	for _, command := range commands() {
		fmt.Fprintln(c, command.usage())
	}
	fmt.Fprint(c, `
Enter                 send, or queue the message while the agent is running
Ctrl-J, Alt-Enter     add a line; so does \ before Enter
Up, Down              go through earlier messages
Tab                   complete a command
Ctrl-C                stop the run; clear the input; twice, leave
Ctrl-D                leave
`)
	return nil
}

func (c *chat) exit(context.Context, string) error {
	c.quit()
	return nil
}

func (c *chat) newThread(ctx context.Context, _ string) error {
	c.note("This is a new thread. /threads lists the earlier ones.")
	return c.open(ctx, "")
}

func (c *chat) resume(ctx context.Context, _ string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	if !thread.Unfinished && thread.Interrupt == nil {
		c.note("There is no pending approval or stopped run.")
		return nil
	}
	return c.turn(ctx, func(ctx context.Context) (*paddock.Run, error) {
		return c.Agent.Start(ctx, paddock.Request{Thread: c.Thread})
	})
}

// withSpinner calls do while showing a spinner labelled activity.
func (c *chat) withSpinner(ctx context.Context, activity string, do func(context.Context) error) error {
	defer c.refresh(ctx)
	c.progress.activity = activity
	c.progress.show()
	err := c.work(ctx, do)
	if errors.Is(err, context.Canceled) {
		c.note("Stopped.")
		return nil
	}
	return err
}

func (c *chat) diff(ctx context.Context, _ string) error {
	return c.withSpinner(ctx, "Comparing", func(ctx context.Context) error {
		files, err := c.Agent.Workspace(ctx, c.Thread, "")
		if err != nil {
			return err
		}
		defer files.Close()
		set, err := files.ChangeSet(ctx, "")
		if err != nil {
			return err
		}
		for _, line := range c.style.Git(set.Git) {
			fmt.Fprintln(c, line)
		}
		for line := range term.Diffs(ctx, files, "", c.style) {
			if ctx.Err() != nil {
				return ctx.Err()
			}
			fmt.Fprintln(c, line)
		}
		if set.Empty() {
			c.note("This thread has no file changes.")
		}
		return nil
	})
}

func (c *chat) undo(ctx context.Context, argument string) error {
	turn, err := review.ParseTurn(argument)
	if err != nil {
		return err
	}
	return c.withSpinner(ctx, "Undoing", func(ctx context.Context) error {
		undone, err := c.Agent.UndoTurn(ctx, c.Thread, c.User, turn)
		if errors.Is(err, paddock.ErrNotFound) || errors.Is(err, paddock.ErrNothingToUndo) {
			_, why, _ := strings.Cut(err.Error(), paddock.ErrNothingToUndo.Error()+".")
			c.note("There is nothing to undo." + term.Line(why))
			return nil
		}
		return c.style.WriteReversal(c, "Undone", undone, err)
	})
}

func (c *chat) redo(ctx context.Context, _ string) error {
	return c.withSpinner(ctx, "Redoing", func(ctx context.Context) error {
		redone, err := c.Agent.Redo(ctx, c.Thread, c.User)
		if errors.Is(err, paddock.ErrNotFound) || errors.Is(err, paddock.ErrNothingToRedo) {
			c.note("There is nothing to redo.")
			return nil
		}
		return c.style.WriteReversal(c, "Redone", redone, err)
	})
}

func (c *chat) output(ctx context.Context, _ string) error {
	if c.progress.truncated == "" {
		c.note("No command's output has been truncated.")
		return nil
	}
	return c.withSpinner(ctx, "Showing", func(ctx context.Context) error {
		defer c.progress.printer.EndLine()
		for line := range strings.Lines(c.progress.truncated) {
			if c.progress.printer.Output(line); ctx.Err() != nil {
				return ctx.Err()
			}
		}
		return nil
	})
}

func (c *chat) compact(ctx context.Context, _ string) error {
	before := c.progress.context
	if before == 0 {
		c.note("There is nothing to summarise.")
		return nil
	}
	return c.withSpinner(ctx, "Summarising", func(ctx context.Context) error {
		if err := c.Agent.Compact(ctx, c.Thread); err != nil {
			return err
		}
		c.refresh(ctx)
		c.note(fmt.Sprintf("Summarised: the context went from about %s tokens to %s.", formatCount(before), formatCount(c.progress.context)))
		return nil
	})
}

func (c *chat) grants(ctx context.Context, _ string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	for i, grant := range thread.Grants {
		fmt.Fprintf(c, "%d  %s\n", i+1, term.Line(grant.Scope))
	}
	if len(thread.Grants) == 0 {
		c.note("Nothing is approved for the rest of this thread.")
	} else {
		c.note("/revoke N revokes one.")
	}
	return nil
}

func (c *chat) revoke(ctx context.Context, which string) error {
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	found := false
	for i, grant := range thread.Grants {
		if which != "all" && which != strconv.Itoa(i+1) && which != grant.ID {
			continue
		}
		if err := c.Agent.Revoke(ctx, c.Thread, grant.ID, c.User); err != nil {
			return err
		}
		found = true
		fmt.Fprintln(c, "Revoked:", term.Line(grant.Scope))
	}
	if !found {
		return errors.New("no grant was revoked: give a number from /grants, or all")
	}
	return nil
}

func (c *chat) threads(ctx context.Context, which string) (err error) {
	if n, err := strconv.Atoi(which); err == nil && n >= 1 && n <= len(c.listed) {
		which = c.listed[n-1].ID
	}
	if which != "" {
		if _, err := c.Agent.Thread(ctx, which); err != nil {
			return fmt.Errorf("%w: /threads lists them", err)
		}
		return c.open(ctx, which)
	}
	if c.listed, err = c.Agent.Threads(ctx, paddock.ThreadQuery{Limit: listedThreads}); err != nil {
		return err
	}
	if len(c.listed) == 0 {
		c.note("There are no threads yet.")
		return nil
	}
	var list strings.Builder
	table := tabwriter.NewWriter(&list, 0, 0, 2, ' ', 0)
	for i, thread := range c.listed {
		status := term.Line(string(thread.Status))
		if thread.ID == c.Thread {
			status = "this one"
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", i+1, humanize.Time(thread.Updated), status, term.Line(term.Clip(thread.Title, 44)))
	}
	err = table.Flush()
	fmt.Fprint(c, list.String())
	c.note("/threads N opens one.")
	return err
}

func (c *chat) memory(ctx context.Context, argument string) error {
	paths := c.Agent.Info().Memory
	verb, file, _ := strings.Cut(argument, " ")
	switch {
	case verb == "":
	case verb != "edit":
		return errors.New("the usage is /memory, or /memory edit [PATH]")
	case file == "" && len(paths) == 1:
		return c.editMemory(ctx, paths[0])
	case slices.Contains(paths, file):
		return c.editMemory(ctx, file)
	case len(paths) > 0:
		return fmt.Errorf("name one of the memory files: %s", strings.Join(paths, ", "))
	}
	if len(paths) == 0 {
		c.note("There are no memory files: list some under memory in the configuration.")
	}
	width, _ := c.size()
	for _, file := range paths {
		fmt.Fprintln(c, c.style.Bold(term.Line(file)))
		content, err := c.read(ctx, file)
		if err != nil {
			c.note("  " + term.Line(err.Error()))
		}
		for line := range strings.Lines(term.Prose(string(content))) {
			for _, row := range breakAtWords(strings.TrimSuffix(line, "\n"), width-4) {
				fmt.Fprintln(c, c.style.Dim("  │ ")+row)
			}
		}
	}
	thread, err := c.state(ctx)
	if err != nil {
		return err
	}
	for _, skill := range thread.Loaded.Skills {
		fmt.Fprintln(c, c.style.Bold("Skill "+term.Line(skill.Name)+":"), firstLine(skill.Description))
	}
	return nil
}

func (c *chat) read(ctx context.Context, file string) ([]byte, error) {
	files, err := c.Agent.Workspace(ctx, c.Thread, "")
	if err != nil {
		return nil, err
	}
	defer files.Close()
	content, err := files.Open(ctx, file)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, maxMemoryFile+1))
	if len(data) > maxMemoryFile {
		return nil, fmt.Errorf("%s is larger than the limit of %d MiB", file, maxMemoryFile>>20)
	}
	return data, err
}

// editMemory opens a memory file in the user's editor. The save is checked against
// the rules and audited, and fails if someone else changed the file in the
// meantime.
func (c *chat) editMemory(ctx context.Context, file string) error {
	before, err := c.read(ctx, file)
	hash := fmt.Sprintf("%x", sha256.Sum256(before))
	if errors.Is(err, fs.ErrNotExist) {
		hash = ""
	} else if err != nil {
		return err
	}
	var after string
	if err := c.release(ctx, func() (err error) { after, err = term.Edit(string(before), path.Ext(file)); return err }); err != nil {
		return err
	}
	if after == string(before) {
		c.note("Nothing was changed.")
		return nil
	}
	update := paddock.Update{Thread: c.Thread, Files: map[string][]byte{file: []byte(after)}, Expect: map[string]string{file: hash}}
	if _, err := c.Agent.Update(ctx, update); err != nil {
		return fmt.Errorf("%w\nYour text was not saved. Here it is:\n%s", err, after)
	}
	c.note("Saved. The agent reads it from the next message on.")
	return nil
}
