package main

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/spf13/cobra"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/cmd/paddock/internal/term"
	"github.com/paddock/paddock/llm"
)

// An endLine is the last line that a run prints under --json. It is written just
// before the process exits, so that it is printed even after a failure.
type endLine struct {
	enabled bool
	thread  string
	result  paddock.Result
}

// endLineAnnotation marks the commands that print an endLine.
const endLineAnnotation = "ends-with-line"

func (e *endLine) addFlag(cmd *cobra.Command) {
	cmd.Flags().BoolVar(&e.enabled, "json", false, `write events as JSON Lines, the last of type "end", and ask nothing`)
	cmd.Annotations = map[string]string{endLineAnnotation: "true"}
}

// refuse is called when the command line is invalid. Parsing may have stopped
// before it reached --json, so refuse looks for that flag in args.
func (e *endLine) refuse(cmd *cobra.Command, args []string) {
	if cmd.Annotations[endLineAnnotation] != "" && (slices.Contains(args, "--json") || slices.Contains(args, "--json=true")) {
		e.enabled = true
	}
}

func (e *endLine) write(w io.Writer, err error) error {
	if !e.enabled {
		return nil
	}
	line := struct {
		Type       string               `json:"type"`
		Thread     string               `json:"thread_id"`
		Status     paddock.RunStatus    `json:"status"`
		Interrupts []*paddock.Interrupt `json:"interrupts"`
		Text       string               `json:"text,omitempty"`
		Output     json.RawMessage      `json:"output,omitempty"`
		Usage      llm.Usage            `json:"usage,omitzero"`
		Cost       *llm.Cost            `json:"cost,omitempty"`
		ThreadCost *llm.Cost            `json:"thread_cost,omitempty"`
		Error      string               `json:"error,omitempty"`
	}{"end", e.thread, paddock.Finished, []*paddock.Interrupt{}, e.result.Text, e.result.Output, e.result.Usage, nil, nil, ""}
	if e.result.Status != "" { // there was a run
		line.Cost, line.ThreadCost = &e.result.Cost, &e.result.ThreadCost
	}
	if e.result.Interrupt != nil {
		line.Interrupts = append(line.Interrupts, e.result.Interrupt)
	}
	if errors.Is(err, errPaused) {
		line.Status = paddock.Interrupted
	} else if err != nil {
		line.Status, line.Error = paddock.Failed, err.Error()
	}
	return term.WriteJSON(w, line)
}
