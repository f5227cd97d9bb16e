package engine

import "github.com/paddock/paddock/llm"

// A Rubric is what a grader checks before a turn may end. See paddock.Rubric.
type Rubric struct {
	Criteria      string
	Model         llm.Model
	Fallback      []llm.Model
	MaxIterations int
}
