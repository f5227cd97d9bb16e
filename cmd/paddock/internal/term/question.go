package term

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock"
)

// writeQuestion prints a call of ask_user. The model's words stand behind a bar or
// a number, so that they cannot pass for a request of Paddock's.
func (c Card) writeQuestion(w io.Writer, style Style) {
	action, title := c.action(), "The agent asks"
	if c.Interrupt.Subagent != "" {
		title = "The subagent " + Line(c.Interrupt.Subagent) + " asks"
	}
	fmt.Fprintf(w, "\n%s\n", style.Yellow(title+c.position()+":"))
	for line := range strings.Lines(Prose(strings.TrimSpace(action.Question))) {
		for _, row := range c.wrap(strings.TrimSuffix(line, "\n"), 4) {
			fmt.Fprintln(w, style.Dim("  │ ")+style.Bold(row))
		}
	}
	for i, option := range action.Options {
		number := fmt.Sprintf("  %d. ", i+1)
		fmt.Fprintln(w, number+strings.Join(c.wrap(Line(option), len(number)), "\n"+strings.Repeat(" ", len(number))))
	}
}

func (c Card) wrap(line string, indent int) []string {
	if c.Width <= indent {
		return []string{line}
	}
	return WrapWithin(line, c.Width-indent-1)
}

// answer asks for the answer to a question: an option's number, or any text.
func (r Reviewer) answer(ctx context.Context, card Card) (paddock.Decision, error) {
	card.writeQuestion(r.Out, r.Style)
	options, prompt := card.action().Options, "Your answer: "
	if len(options) > 0 {
		prompt = "A number, or your own answer: "
	}
	for {
		typed, err := r.ask(ctx, r.ReadAnswer, r.Style.Bold(prompt))
		if err != nil {
			return paddock.Decision{}, err
		}
		number, notNumber := strconv.Atoi(typed)
		switch {
		case typed == "":
			fmt.Fprintln(r.Out, "Type an answer, then Enter. Ctrl-C leaves it for later.")
			continue
		case notNumber != nil || len(options) == 0:
		case number >= 1 && number <= len(options):
			typed = options[number-1]
			fmt.Fprintln(r.Out, r.Style.Dim("Answered: "+Line(typed)))
		case !slices.Contains(options, typed):
			fmt.Fprintf(r.Out, "There is no option %d. To answer with that number, add a word to it.\n", number)
			continue
		}
		return paddock.Decision{Type: paddock.Respond, Message: typed}, nil
	}
}
