package config

import (
	"strings"

	"github.com/paddock/paddock"
)

type rubric struct {
	Criteria      string `yaml:"criteria" doc:"What finished work looks like."`
	Model         *model `yaml:"model" doc:"The grader's model. Default: the agent's."`
	MaxIterations int    `yaml:"max_iterations" doc:"How many times one turn may be graded. Default: 3."`
}

func (r *rubric) SetShorthand(criteria string) error {
	r.Criteria = criteria
	return nil
}

func (v *validator) rubric(r *rubric) {
	if r == nil {
		return
	}
	if strings.TrimSpace(r.Criteria) == "" {
		v.fail("rubric", "the rubric needs criteria: say what finished work looks like")
	}
	if r.Model != nil {
		v.model("rubric.model", *r.Model)
	}
}

// addRubric sets the agent's rubric, and returns the grader's own models.
func (f *File) addRubric(cfg *paddock.Config, keyless bool) ([]model, error) {
	r := f.doc.Rubric
	if r == nil {
		return nil, nil
	}
	if cfg.Rubric = (&paddock.Rubric{Criteria: r.Criteria, MaxIterations: r.MaxIterations}); r.Model == nil {
		return nil, nil
	}
	own := f.withAbsScript(*r.Model)
	if !keyless {
		opened, err := f.openModels("rubric.model", own)
		if err != nil {
			return nil, err
		}
		cfg.Rubric.Model, cfg.Rubric.Fallback = firstAndRest(opened)
	}
	return own.withFallbacks(), nil
}
