package chat

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/internal/text/suggest"
)

// A command is a line that begins with a slash.
type command struct {
	name, argument, help string
	// run is nil for a custom command or a skill, which is sent as a prompt.
	run func(c *chat, ctx context.Context, argument string) error
}

func builtinCommands() []command {
	return []command{
		{"/diff", "", "show everything this thread has changed", (*chat).diff},
		{"/undo", "[N]", "undo the file changes of the latest turn, or of turn N", (*chat).undo},
		{"/redo", "", "take back the latest undo", (*chat).redo},
		{"/mode", "[NAME]", "show the mode, or set default, accept-edits or plan", (*chat).mode},
		{"/model", "[PROVIDER:NAME]", "show the model, or switch it for this thread", (*chat).model},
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

// usage describes a command on one escaped line.
func (c command) usage() string {
	return strings.TrimSpace(fmt.Sprintf("%-23s %s", firstLine(c.name+" "+c.argument), firstLine(c.help)))
}

// customCommands reads the project's commands and skills, and offers them for
// completion. A built-in command hides one of the same name.
func (c *chat) customCommands(ctx context.Context) (custom []command, err error) {
	stored, err := c.Agent.Commands(ctx, c.Thread, "")
	for _, found := range stored {
		if _, hidden := findCommand(builtinCommands(), "/"+found.Name); hidden {
			continue
		}
		if found.Skill {
			found.Description = "skill: " + found.Description
		}
		custom = append(custom, command{name: "/" + found.Name, argument: found.ArgumentHint, help: found.Description})
	}
	c.send(commandsMsg(append(builtinCommands(), custom...)))
	return custom, err
}

func findCommand(commands []command, name string) (command, bool) {
	if strings.EqualFold(name, "/quit") {
		name = "/exit"
	}
	if at := slices.IndexFunc(commands, func(c command) bool { return strings.EqualFold(c.name, name) }); at >= 0 {
		return commands[at], true
	}
	return command{}, false
}

// parseCommand splits a slash command into its name and argument. A first word
// that contains a dot or a second slash is a path, so the text is an ordinary
// message. So is a text of several lines, which the agent expands if it begins
// with a custom command.
func parseCommand(text string) (name, argument string, ok bool) {
	text = strings.TrimRight(text, " \n")
	name, argument, _ = strings.Cut(text, " ")
	ok = strings.HasPrefix(name, "/") && !strings.ContainsAny(name[1:], "/.") && !strings.Contains(text, "\n")
	return name, strings.TrimSpace(argument), ok
}

// isCommand reports whether text is a slash command or a shell command, which must wait for a run to end.
func isCommand(text string) bool {
	word, _, _ := strings.Cut(text, "\n")
	_, _, ok := parseCommand(word)
	return ok || strings.HasPrefix(text, "!")
}

// handle does what a line of input asks for.
func (c *chat) handle(ctx context.Context, text string) error {
	if line, ok := strings.CutPrefix(text, "!"); ok {
		return c.shell(ctx, line)
	}
	name, argument, ok := parseCommand(text)
	if !ok {
		return c.prompt(ctx, text)
	}
	if builtin, ok := findCommand(builtinCommands(), name); ok {
		if builtin.argument == "" && argument != "" {
			return fmt.Errorf("%s takes no argument", builtin.name)
		}
		return builtin.run(c, ctx, argument)
	}
	custom, err := c.customCommands(ctx)
	if err != nil {
		return err
	}
	if found, ok := findCommand(custom, name); ok {
		return c.prompt(ctx, found.name+text[len(name):])
	}
	if slices.ContainsFunc(custom, func(c command) bool { return strings.HasSuffix(c.name, ":"+name[1:]) }) {
		return c.prompt(ctx, text) // the agent finds FOLDER:NAME by its name alone
	}
	var names []string
	for _, command := range append(builtinCommands(), custom...) {
		names = append(names, command.name)
	}
	if near, ok := suggest.Nearest(strings.ToLower(name), names); ok {
		return fmt.Errorf("there is no command %s: did you mean %s?", name, near)
	}
	return fmt.Errorf("there is no command %s: /help lists them, and a space in front sends it as a message", name)
}

const keyHelp = `
@PATH                   attach a file, an image or a folder's list to a message
!COMMAND                run a command in the sandbox
Enter                   send; during a run, for the model's next step
Ctrl-J, Alt-Enter       add a line; so does \ before Enter
Up, Down                go through earlier messages, or through completions
Tab                     complete a command or a path
Shift-Tab               go to the next mode
Ctrl-C                  stop the run; clear the input; twice, leave
Ctrl-D                  leave
`

func (c *chat) help(ctx context.Context, _ string) error {
	for _, command := range builtinCommands() {
		fmt.Fprintln(c, command.usage())
	}
	custom, err := c.customCommands(ctx)
	if len(custom) > 0 {
		fmt.Fprintln(c, "\n"+c.style.Bold("This project's commands and skills"))
	}
	width, _ := c.size()
	for _, command := range custom {
		fmt.Fprintln(c, ansi.TruncateWc(command.usage(), max(width-1, len(term.Line(command.name))+1), "…"))
	}
	fmt.Fprint(c, keyHelp)
	return err
}

func (c *chat) exit(context.Context, string) error {
	c.quit()
	return nil
}
