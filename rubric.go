package paddock

import "github.com/paddock/paddock/llm"

// A Rubric says what finished work looks like. Before a turn may end, a grader reads
// the turn and the files, and either accepts the work or sends the agent back to it.
type Rubric struct {
	Criteria string
	// Model is the grader's model. The default is the agent's, with its fallback models.
	Model    llm.Model
	Fallback []llm.Model
	// MaxIterations is how many times one turn may be graded. The default is 3.
	MaxIterations int
}
