package engine

import (
	"regexp"
	"strings"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/policy"
)

const (
	// deniedHeading begins the part of a result that lists denied writes.
	deniedHeading = "[These writes were denied and did not happen, whatever the output says:"
	// reviewTokens bounds the output that a reviewer is shown.
	reviewTokens = 2000
)

var (
	exitLine   = regexp.MustCompile(`(?m)^\[Command \w+ with exit code \d+\]$\n?`)
	deniedLine = regexp.MustCompile(`(?m)^  (/.*?), by (.*)$`)
)

// HeldOutcome returns what a reviewer is told of a call that has run: the start
// and end of its output, and the first of the writes that the rules denied.
func HeldOutcome(held *thread.Held) (output string, dropped []policy.Verdict, droppedCount int) {
	dropped, droppedCount = held.Dropped, held.DroppedCount
	for _, part := range held.Parts {
		list, isList := strings.CutPrefix(strings.TrimPrefix(part.Text, "\n"), deniedHeading)
		if !isList {
			output += part.Text
		} else if held.DroppedCount == 0 { // earlier releases stored only the text
			for _, line := range deniedLine.FindAllStringSubmatch(strings.TrimSuffix(list, "]"), -1) {
				dropped = append(dropped, policy.Verdict{Mode: policy.Deny, Op: policy.Write, Path: line[1], Rule: line[2]})
			}
			droppedCount = len(dropped)
		}
	}
	if at := exitLine.FindStringIndex(output); at != nil && held.ExitCode != nil {
		output = output[:at[0]] + output[at[1]:]
	}
	if output = strings.TrimSuffix(output, "\n"); output == "<no output>" {
		output = ""
	}
	return window.Excerpt(output, "\n[…]\n", reviewTokens), dropped, droppedCount
}
