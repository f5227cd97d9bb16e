package term

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/review"
	"github.com/paddock/paddock/workspace"
)

// CardLines is how many lines of a call's details a reviewer sees before asking for more.
const CardLines = 200

// tallCard is the number of detail lines above which a card's title may scroll off
// the screen, and is therefore repeated at the end.
const tallCard = 20

// Files reads a thread's change sets. [paddock.Workspace] implements it.
type Files interface {
	Changes(ctx context.Context, setID string) iter.Seq2[workspace.Change, error]
	Diff(ctx context.Context, change workspace.Change) (string, error)
}

// A Card displays one call that is waiting for approval.
type Card struct {
	Interrupt *paddock.Interrupt
	Index     int // among the interrupt's actions
	Files     Files
	Width     int // of the window, or zero to leave wrapping to the terminal
	// OutputShown says that a held call's output is already on the screen.
	OutputShown bool
}

func (c Card) action() paddock.Action { return c.Interrupt.Actions[c.Index] }

func (c Card) position() string {
	if total := len(c.Interrupt.Actions); total > 1 {
		return fmt.Sprintf(" (%d of %d)", c.Index+1, total)
	}
	return ""
}

// Write prints the call, the rule that requires approval, the arguments and the
// diff. A positive limit truncates the arguments and diff to that many lines, and
// folds a held call's output. Write reports whether it left anything out.
func (c Card) Write(ctx context.Context, w io.Writer, style Style, limit int) (cut bool) {
	action := c.action()
	if action.Question != "" {
		c.writeQuestion(w, style)
		return false
	}
	title := "Approval needed" + c.position()
	if c.Interrupt.Subagent != "" {
		title += " for the subagent " + Line(c.Interrupt.Subagent)
	}
	fmt.Fprintf(w, "\n%s %s\n", style.Yellow(title+":"), style.Bold(Call(action.Tool, action.Args)))
	fmt.Fprintf(w, "  Asked by: %s\n", Line(action.Verdict.Rule))
	if note, _, _ := strings.Cut(action.Description, "\n"); note != "" && !action.Held && !strings.HasSuffix(note, action.Verdict.Rule) {
		fmt.Fprintf(w, "  %s\n", Line(note))
	}
	for _, line := range review.Approvers(c.Interrupt) {
		fmt.Fprintf(w, "  %s\n", Line(line))
	}
	if action.Held {
		cut = style.writeOutcome(w, action, limit > 0, c.OutputShown)
	}
	shown := 0
	for line := range c.details(ctx, style) {
		if shown++; limit > 0 && shown > limit {
			fmt.Fprintln(w, style.Yellow(fmt.Sprintf("  … there is more than these %d lines", limit)))
			cut = true
			break
		}
		fmt.Fprintln(w, "  "+line)
	}
	if shown > tallCard {
		fmt.Fprintln(w, style.Yellow("End of:"), style.Bold(Call(action.Tool, action.Args))+recap(action))
	}
	return cut
}

func (c Card) details(ctx context.Context, style Style) iter.Seq[string] {
	action := c.action()
	return func(yield func(string) bool) {
		if !c.diffShowsContent(ctx) {
			for _, line := range arguments(action.Args) {
				if !yield(line) {
					return
				}
			}
		}
		if action.Changes == nil {
			return
		}
		for _, line := range style.Git(action.Changes.Git) {
			if !yield(line) {
				return
			}
		}
		if (action.Changes.Len() > 0 || action.Changes.Empty()) && !yield("Changes: "+Counts(*action.Changes)) {
			return
		}
		// The names come first, so that one long diff cannot push the others out of sight.
		for _, change := range action.Changes.Preview {
			if action.Changes.Len() > 1 && !yield("  "+style.Change(change)) {
				return
			}
		}
		if more := action.Changes.Len() - len(action.Changes.Preview); more > 0 && !yield(fmt.Sprintf("  and %d more", more)) {
			return
		}
		unseen := false
		for heading, change := range review.Unseen(action.Changes.Git) {
			unseen = true
			for _, line := range append([]string{style.Yellow(heading)}, diffLines(ctx, c.Files, change, style)...) {
				if !yield(line) {
					return
				}
			}
		}
		if unseen && action.Changes.Len() > 0 && !yield(style.Yellow("In the working files:")) {
			return
		}
		Diffs(ctx, c.Files, action.Changes.ID, style)(yield)
	}
}

// diffShowsContent reports whether the call is to a file tool and its diff shows
// the changed lines. A withheld, binary or very large diff does not.
func (c Card) diffShowsContent(ctx context.Context) bool {
	action := c.action()
	if action.Changes == nil || action.Tool != "write_file" && action.Tool != "edit_file" {
		return false
	}
	return slices.ContainsFunc(action.Changes.Preview, func(change workspace.Change) bool {
		diff, err := c.Files.Diff(ctx, change)
		return err == nil && strings.Contains(diff, "\n@@ ")
	})
}

// Diffs yields the lines of a change set's diffs. An error is yielded as a line of text.
func Diffs(ctx context.Context, files Files, setID string, style Style) iter.Seq[string] {
	return func(yield func(string) bool) {
		for change, err := range files.Changes(ctx, setID) {
			if err != nil {
				yield(style.Red("The changes cannot be shown: " + Line(err.Error())))
				return
			}
			for _, line := range diffLines(ctx, files, change, style) {
				if !yield(line) {
					return
				}
			}
		}
	}
}

func diffLines(ctx context.Context, files Files, change workspace.Change, style Style) []string {
	diff, err := files.Diff(ctx, change)
	if err != nil {
		diff = fmt.Sprintf("%s: the diff cannot be shown: %v", Line(change.Path), err)
	}
	return style.Diff(diff)
}

// arguments formats a call's arguments in full. Strings are shown as text, not as JSON.
func arguments(args json.RawMessage) (lines []string) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(args, &fields); err != nil {
		return []string{Line(string(args))}
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		text := string(fields[name])
		_ = json.Unmarshal(fields[name], &text) // other types stay as JSON
		if !strings.Contains(text, "\n") {
			lines = append(lines, Line(name+": "+text))
			continue
		}
		lines = append(lines, Line(name)+":")
		for line := range strings.Lines(text) {
			lines = append(lines, "  │ "+Escape(strings.TrimSuffix(line, "\n")))
		}
	}
	return lines
}
