package audit

import (
	"fmt"
	"strings"
)

// maxProblems is how many problems a Report lists.
const maxProblems = 100

// A Report says what was verified and what was wrong.
type Report struct {
	Threads int `json:"threads"`
	Records int `json:"records"`
	Seals   int `json:"seals"`
	// Unsealed counts the records that no seal covers yet, because their run is
	// still running or was killed. Verify cannot detect the removal of such records
	// from the end of a chain.
	Unsealed int `json:"unsealed"`
	// Head is the hash of the last seal, which depends on every sealed record.
	Head string `json:"head,omitempty"`
	// Problems holds the first 100 problems, and Omitted counts the rest.
	Problems []Problem `json:"problems,omitempty"`
	Omitted  int       `json:"omitted,omitempty"`
}

// A Problem is a place where the log is not as it was written.
type Problem struct {
	// Thread is empty for a problem in the chain of seals.
	Thread  string `json:"thread_id,omitempty"`
	Seq     int64  `json:"seq"`
	Message string `json:"message"`
}

// OK reports whether the log is intact.
func (r Report) OK() bool { return len(r.Problems) == 0 }

// String returns a summary line, followed by a line for each problem.
func (r Report) String() string {
	summary := fmt.Sprintf("%s in %s, %s", count(r.Records, "record"), count(r.Threads, "thread"), count(r.Seals, "seal"))
	if r.Unsealed > 0 {
		summary += fmt.Sprintf(", %d not sealed yet", r.Unsealed)
	}
	if r.OK() {
		return "intact: " + summary
	}
	lines := []string{fmt.Sprintf("broken: %s; %s", count(len(r.Problems)+r.Omitted, "problem"), summary)}
	for _, problem := range r.Problems {
		lines = append(lines, problem.String())
	}
	if r.Omitted > 0 {
		lines = append(lines, fmt.Sprintf("and %d more", r.Omitted))
	}
	return strings.Join(lines, "\n  ")
}

// String says where the problem is and what it is.
func (p Problem) String() string {
	if p.Thread == "" {
		return fmt.Sprintf("seal %d: %s", p.Seq, p.Message)
	}
	return fmt.Sprintf("thread %q, record %d: %s", p.Thread, p.Seq, p.Message)
}

func (r *Report) add(thread string, seq int64, format string, args ...any) {
	if len(r.Problems) == maxProblems {
		r.Omitted++
		return
	}
	r.Problems = append(r.Problems, Problem{thread, seq, fmt.Sprintf(format, args...)})
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
