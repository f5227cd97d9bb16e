package engine

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/internal/thread/window"
	"github.com/paddock/paddock/llm"
)

const (
	graderName        = "grader"
	defaultIterations = 3
	maxGraderSteps    = 40
	// The grader is shown the prompt and the last gradedMessages messages. Each is cut to
	// gradedTokens, except the prompt and the answer, which get four times as many.
	gradedMessages = 30
	gradedTokens   = 1000
)

//go:embed grader.md
var graderGuidance string

const gradeSchema = `{"type":"object","properties":{` +
	`"criteria":{"type":"array","items":{"type":"object","properties":{"name":{"type":"string"},"passed":{"type":"boolean"},` +
	`"gap":{"type":"string","description":"If it has not passed: what is missing, so that the agent can act on it."}},"required":["name","passed"]}},` +
	`"explanation":{"type":"string","description":"One or two sentences."},` +
	`"result":{"type":"string","enum":["satisfied","needs_revision","failed"],"description":"Use failed only if the rubric itself cannot be applied."}` +
	`},"required":["criteria","explanation","result"]}`

// A Rubric is what a grader checks before a turn may end. See paddock.Rubric.
type Rubric struct {
	Criteria      string
	Model         llm.Model
	Fallback      []llm.Model
	MaxIterations int
}

// A grader is a subagent that the engine starts, and that can only read files.
type grader struct {
	*role
	criteria   string
	iterations int
}

// newGrader returns nil if the configuration has no rubric.
func (a *Agent) newGrader(cfg Config, shared toolset) (*grader, error) {
	rubric := cfg.Rubric
	switch {
	case rubric == nil:
		return nil, nil
	case strings.TrimSpace(rubric.Criteria) == "":
		return nil, errors.New("the rubric has no criteria: say what finished work looks like")
	case rubric.MaxIterations < 0:
		return nil, errors.New("the rubric's limit on iterations is negative")
	}
	set := maps.Clone(shared)
	maps.DeleteFunc(set, func(_ string, t *boundTool) bool { return t.kind != fileTool || !t.spec.ReadOnly })
	if err := set.addOutput(json.RawMessage(gradeSchema), cfg.Middleware); err != nil {
		return nil, err
	}
	model, fallback := rubric.Model, rubric.Fallback
	if model == nil {
		model, fallback = cfg.Model, slices.Concat(fallback, cfg.Fallback)
	}
	// The agent can write its memory, so the grader does not read that.
	cfg.ToolSources, cfg.BasePrompt = nil, nil
	r, err := a.newRole(cfg, model, fallback, set)
	if err != nil {
		return nil, fmt.Errorf("the rubric: %w", err)
	}
	r.ownModel = rubric.Model != nil
	if r.subagent = graderName; r.steps >= maxGraderSteps {
		r.steps, r.stepsAdvice = maxGraderSteps, "make the rubric quicker to check, as the grader's limit is fixed"
	}
	r.prompt.Instructions, r.prompt.Memory = strings.TrimSpace(graderGuidance), nil
	return &grader{r, rubric.Criteria, cmp.Or(rubric.MaxIterations, defaultIterations)}, nil
}

type grade struct {
	Result, Explanation string
	Criteria            []struct {
		Name, Gap string
		Passed    bool
	}
}

// checkRubric reports whether the grader lets the turn end. If not, it has sent the agent back to work.
func (w *worker) checkRubric(ctx context.Context) (mayEnd bool, err error) {
	g, c := w.run.agent.grader, w.conversation()
	if g == nil {
		return true, nil
	}
	// The criteria are part of the id, so that a run which continues under a reworded rubric grades again.
	child := w.run.newWorker(g.role, thread.GraderTask(lastReplyID(c), g.criteria))
	switch err := child.runAsSubagent(ctx, w.describeWork(g.criteria)); {
	case errors.Is(err, errPaused) || err != nil && (w.run.stopped() != nil || isOutage(err)):
		return false, err
	case err != nil:
		return false, fmt.Errorf("the work could not be checked against the rubric: %w", err)
	}
	var verdict grade
	if err := json.Unmarshal(child.conversation().Output, &verdict); err != nil {
		return false, fmt.Errorf("the grader's verdict cannot be read: %w", err)
	}
	gaps := ""
	for _, criterion := range verdict.Criteria {
		if !criterion.Passed {
			gaps += "\n- " + strings.TrimSuffix(criterion.Name+": "+criterion.Gap, ": ")
		}
	}
	switch {
	case verdict.Result == "satisfied" && gaps == "":
		return true, nil
	case verdict.Result == "failed":
		return false, fmt.Errorf("the grader cannot apply the rubric, so reword it: %s", verdict.Explanation)
	case c.RubricRounds+1 >= g.iterations:
		return false, Errorf(ErrLimit, "stopped because the work does not meet the rubric at the limit of %d checks: send a prompt to go on, or raise rubric.max_iterations. %s%s",
			g.iterations, verdict.Explanation, gaps)
	}
	return false, w.sendBack(ctx, thread.ByRubric, "Your turn cannot end yet, because a grader found that the work does not meet the rubric. "+
		verdict.Explanation+gaps+"\nClose these gaps, and then answer again.")
}

var graderTag = regexp.MustCompile(`(?i)<(/?\s*(rubric|transcript))`)

// describeWork returns the grader's task.
func (w *worker) describeWork(criteria string) string {
	c := w.conversation()
	shown := c.Messages[max(0, len(c.Messages)-gradedMessages):]
	var transcript strings.Builder
	if !slices.ContainsFunc(shown, func(m *llm.Message) bool { return m.ID == c.Prompt.ID }) {
		transcript.WriteString(window.Excerpt(window.Transcript([]*llm.Message{c.Prompt}), "\n[…]\n", 4*gradedTokens) + "[Some messages are left out here.]\n\n")
	}
	answer := lastReplyID(c)
	for i, m := range shown {
		tokens := gradedTokens
		if m.ID == c.Prompt.ID || m.ID == answer {
			tokens *= 4
		}
		transcript.WriteString(window.Excerpt(window.Transcript(shown[i:i+1]), "\n[…]\n", tokens))
	}
	var changed []string
	w.log.Read(func(state *thread.State) {
		for _, write := range state.Writes {
			if write.Undoable() && write.Prompt == len(state.Turns) {
				changed = append(changed, PreviewPaths(&write.Set)...)
			}
		}
	})
	changed = slices.Compact(slices.Sorted(slices.Values(changed)))
	fmt.Fprintf(&transcript, "[Files changed in this turn: %s]", cmp.Or(listPaths(changed, len(changed)), "none"))
	task := fmt.Sprintf("<rubric>\n%s\n</rubric>\n\n<transcript>\n%s\n</transcript>", strings.TrimSpace(criteria), graderTag.ReplaceAllString(transcript.String(), `<\$1`))
	if w.run.currentMode() == gate.ModePlan {
		task += "\n\nThe agent is in plan mode, and can change nothing. A criterion passes if carrying out its plan would meet it."
	}
	return task
}
