// Package desk holds the parts of the dispatch desk example: its tools, its
// instructions, and a script that stands in for a model.
package desk

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/paddock/paddock/tool"
)

// Task is the prompt that the script was written for.
const Task = "Gather field data for KASE and KDEN, keep working notes, then file a report."

// Instructions is the desk's system prompt.
const Instructions = `You work at a flight dispatch desk. Look up each figure with your tools, and never guess one.
Keep working notes under /notes/. When they are complete, file one Markdown report under /reports/.
A person reviews each report. If it is refused, say that it was not filed.`

type airport struct{ elevation, runway int }

// The figures are in feet. They are sample data, and not for navigation.
var airports = map[string]airport{
	"KASE": {7838, 8006},
	"KDEN": {5434, 16000},
	"KJFK": {13, 14511},
	"KSFO": {13, 11870},
}

type query struct {
	Airport string `json:"airport" jsonschema:"the ICAO code, such as KDEN"`
}

// Tools returns the two look-ups.
func Tools() []tool.Tool {
	return []tool.Tool{
		tool.Func("lookup_field_elevation", "Field elevation in feet.", fieldElevation, tool.ReadOnly()),
		tool.Func("lookup_runway_length", "Longest runway in feet.", runwayLength, tool.ReadOnly()),
	}
}

func fieldElevation(_ context.Context, q query) (int, error) {
	found, err := find(q.Airport)
	return found.elevation, err
}

func runwayLength(_ context.Context, q query) (int, error) {
	found, err := find(q.Airport)
	return found.runway, err
}

func find(code string) (airport, error) {
	found, ok := airports[strings.ToUpper(strings.TrimSpace(code))]
	if !ok {
		return found, fmt.Errorf("no data for %q: the desk knows %s", code, strings.Join(slices.Sorted(maps.Keys(airports)), ", "))
	}
	return found, nil
}
