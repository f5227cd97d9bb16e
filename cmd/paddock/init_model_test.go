package main

import (
	"slices"
	"testing"

	"github.com/paddock/paddock/config"
	"github.com/paddock/paddock/internal/provider/catalog"
	"github.com/paddock/paddock/internal/provider/providertest"
)

func TestInitPicksTheProviderWhoseKeyIsSet(t *testing.T) {
	providertest.IsolateClouds(t)
	for _, model := range suggestedModels {
		for _, name := range model.variables {
			t.Setenv(name, " ")
		}
	}
	if got := defaultModel(); got != suggestedModels[0].name {
		t.Errorf("with no key, the model is %s", got)
	}
	t.Setenv("AZURE_OPENAI_ENDPOINT", "http://127.0.0.1:1")
	for _, model := range slices.Backward(suggestedModels) {
		t.Setenv(model.variables[0], "set")
		if _, err := config.Model(model.name); err != nil || defaultModel() != model.name {
			t.Errorf("with %s, the model is %s (%v)", model.variables[0], defaultModel(), err)
		}
		if catalog.Lookup(model.name, "").Price == nil {
			t.Errorf("%s is no longer in the catalog: suggest a current model", model.name)
		}
	}
}
