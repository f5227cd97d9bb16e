package config

import (
	"errors"
	"fmt"

	"github.com/paddock/paddock/llm"
)

const maxFallbacks = 8

func (v *validator) fallbacks(place string, models []fallback) {
	if len(models) > maxFallbacks {
		v.fail(place, "there are %d models here: list at most %d", len(models), maxFallbacks)
		return
	}
	for i, m := range models {
		if m.Fallback != nil {
			v.fail(item(place, i)+".fallback", "a fallback model has no fallback of its own: add these models to the list above")
			m.Fallback = nil
		}
		v.model(item(place, i), model(m))
	}
}

// withFallbacks returns the model followed by its fallback models.
func (m model) withFallbacks() []model {
	models := []model{m}
	for _, other := range m.Fallback {
		models = append(models, model(other))
	}
	return models
}

// Models returns the result of [File.Model] followed by its fallback models. It
// fails if the file limits the cost and one of them has no price.
func (f *File) Models(override string) ([]llm.Model, error) {
	main, err := f.mainModel(override)
	if err != nil {
		return nil, err
	}
	if override != "" {
		return f.openModels("", main)
	}
	return f.openModels("model", main)
}

// openModels opens a model and its fallback models. All are opened now, so that a
// missing key is not first noticed during an outage. The place is empty for a model
// that does not come from the file.
func (f *File) openModels(place string, first model) (models []llm.Model, err error) {
	var errs []error
	for i, m := range first.withFallbacks() {
		opened, err := f.openModel(m)
		if err == nil && f.doc.Limits.Cost > 0 && opened.Info().Price == nil {
			err = fmt.Errorf("limits.cost cannot be kept, because the price of %s is unknown: give the model a price, as price: {input: 3, output: 15}", m.Name)
		}
		switch {
		case err == nil:
			models = append(models, opened)
		case place == "":
			errs = append(errs, &Error{Err: err})
		case i == 0:
			errs = append(errs, f.errorAt(place, "%w", err))
		default:
			errs = append(errs, f.errorAt(item(place+".fallback", i-1), "%w", err))
		}
	}
	if errs != nil {
		return nil, errors.Join(errs...)
	}
	return models, nil
}

func firstAndRest(models []llm.Model) (first llm.Model, rest []llm.Model) {
	return models[0], append(rest, models[1:]...)
}
