// Package claudeapi is the wire format of Anthropic's Messages API, which both
// Anthropic and Vertex AI serve.
package claudeapi

import (
	"cmp"
	"fmt"

	"github.com/paddock/paddock/internal/provider/catalog"
)

// Version is the version of the API.
const Version = "2026-10-21"

// A Format implements provider.Format for one model.
type Format struct {
	// Model is empty for Vertex AI, which takes the model from the address and the version from the body.
	Model          string
	MaxOutput      int
	Effort         string
	ThinkingBudget int
}

// Validate reports settings that the service would refuse.
func (f *Format) Validate() error {
	if f.ThinkingBudget != 0 && (f.ThinkingBudget < 1024 || f.ThinkingBudget >= f.MaxOutput) {
		return fmt.Errorf("the thinking budget must be at least 1024 tokens and below the output limit of %d", f.MaxOutput)
	}
	return nil
}

// Limits returns a model's window and default output limit. An unknown model
// gets the smallest window of any Claude model.
func Limits(name, baseURL string) (window, output int) {
	const defaultOutput = 32_000
	known := catalog.Lookup(name, baseURL)
	return cmp.Or(known.Window, 200_000), min(cmp.Or(known.Output, defaultOutput), defaultOutput)
}

// TemperatureWarning returns the warning for a temperature, which the API does not take, or "".
func TemperatureWarning(name string, temperature *float64) string {
	if temperature == nil {
		return ""
	}
	return name + " takes no temperature, so the setting is ignored; remove it"
}
