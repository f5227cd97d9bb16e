// Package work defines the job that every harness is given, and times it for the
// Go runners. The JavaScript and Python runners implement the same job.
package work

import (
	"fmt"
	"strconv"
	"strings"
)

// FileSize is the size of each file that is written and read back.
const FileSize = 1024

// Done is the model's answer once it has seen the result of every step.
const Done = "done"

// A Step is a position in a thread's work. Even steps write a file, and odd
// ones read it back. A Step's text is used as the prompt and as each call's id,
// so the model needs no state and looks only at the last message.
type Step struct{ Thread, Index, End int }

func (s Step) String() string { return fmt.Sprintf("step_%d_%d_%d", s.Thread, s.Index, s.End) }

// ParseStep reads what String wrote.
func ParseStep(text string) (s Step, err error) {
	fields := strings.Split(text, "_")
	if len(fields) != 4 || fields[0] != "step" {
		return s, fmt.Errorf("the model got %.80q in place of a step", text)
	}
	for i, number := range []*int{&s.Thread, &s.Index, &s.End} {
		if *number, err = strconv.Atoi(fields[i+1]); err != nil {
			break
		}
	}
	return s, err
}

// After checks the result of a call, and returns the step that follows it.
func After(callID, result string) (Step, error) {
	s, err := ParseStep(callID)
	if err != nil {
		return s, err
	}
	if !s.isCorrect(result) {
		return s, fmt.Errorf("%s has the wrong result: %.200q", s, result)
	}
	s.Index++
	return s, nil
}

func (s Step) isCorrect(result string) bool {
	if s.writes() {
		return strings.Contains(result, s.path())
	}
	return strings.Contains(result, s.line("first")) && strings.Contains(result, s.line("last"))
}

// Last reports that no call is left to make.
func (s Step) Last() bool { return s.Index >= s.End }

var filler = strings.Repeat(`The quick brown fox jumps over the lazy dog, and then rests up.\n`, FileSize/lineSize-2)

// Call returns the step's tool, and its arguments as JSON.
func (s Step) Call() (tool, args string) {
	if !s.writes() {
		return "read_file", `{"file_path":"` + s.path() + `"}`
	}
	// No two files are alike, because that would favour a store that deduplicates contents.
	const format = `{"file_path":"%s","content":"%-*s\n%s%-*s\n"}`
	return "write_file", fmt.Sprintf(format, s.path(), lineSize-1, s.line("first"), filler, lineSize-1, s.line("last"))
}

const lineSize = 64

func (s Step) writes() bool             { return s.Index%2 == 0 }
func (s Step) path() string             { return fmt.Sprintf("/work/%d-%d.txt", s.Thread, s.Index/2) }
func (s Step) line(which string) string { return "The " + which + " line of " + s.path() }
