package engine

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
)

// A Layer holds restrictions from outside the project. See paddock.Layer.
type Layer struct {
	Name        string
	Permissions []policy.Rule
	InterruptOn map[string]Review
}

func checkLayers(layers []Layer) error {
	for _, layer := range layers {
		if layer.Name == "" {
			return errors.New("a layer has no name: give it one, for its verdicts to show")
		}
		// A layer serves many agents, so it may name tools that this one lacks.
		if err := checkReviews(layer.InterruptOn, slices.Collect(maps.Keys(layer.InterruptOn))); err != nil {
			return fmt.Errorf("%s: %w", layer.Name, err)
		}
	}
	return nil
}

func gateLayers(layers []Layer) (converted []gate.Layer) {
	for _, layer := range layers {
		converted = append(converted, gate.Layer{Name: layer.Name, Rules: slices.Clone(layer.Permissions)})
	}
	return converted
}

// sharedReviews returns the agent's interrupt_on, followed by each layer's.
func sharedReviews(cfg Config) []map[string]Review {
	all := []map[string]Review{cfg.InterruptOn}
	for _, layer := range cfg.Layers {
		reviews := map[string]Review{}
		for name, review := range layer.InterruptOn {
			review.layer = layer.Name
			reviews[name] = review
		}
		all = append(all, reviews)
	}
	return all
}

// verdict returns the verdict on a call of a tool that the review selects.
func (r Review) verdict(tool string) policy.Verdict {
	rule := "interrupt_on: " + tool
	if r.layer != "" {
		rule += " in " + r.layer
	}
	return policy.Verdict{Mode: policy.Interrupt, Rule: rule}
}
