package desk

import (
	"fmt"

	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/script"
)

const (
	notesPath  = "/notes/field-data.md"
	reportPath = "/reports/kase-kden.md"
)

// Script returns a model that plays [Steps] after any prompt.
func Script() llm.Model { return script.New(Steps()...) }

// Steps returns a script for [Task]: four look-ups, a note, a report, and a final
// message that depends on whether the report was approved.
func Steps() []script.Step {
	var lookups []script.Call
	notes := "# Field data\n\n"
	report := "# Dispatch report: KASE and KDEN\n\n| Airport | Field elevation | Longest runway |\n|---|---|---|\n"
	for _, code := range []string{"KASE", "KDEN"} {
		lookups = append(lookups,
			script.Call{Name: "lookup_field_elevation", Args: query{code}},
			script.Call{Name: "lookup_runway_length", Args: query{code}})
		notes += fmt.Sprintf("- %s: elevation %d ft, longest runway %d ft\n", code, airports[code].elevation, airports[code].runway)
		report += fmt.Sprintf("| %s | %d ft | %d ft |\n", code, airports[code].elevation, airports[code].runway)
	}
	report += "\nKASE is the limiting field: it is higher, and its runway is half as long.\n\nSample data, not for navigation.\n"

	write := func(path, content string) []script.Call {
		return []script.Call{{Name: "write_file", Args: map[string]string{"file_path": path, "content": content}}}
	}
	unfiled := &script.Step{Text: "The report was not filed as " + reportPath + ". My notes are still in " + notesPath + "."}
	return []script.Step{
		{Text: "I'll look up both airports.", Calls: lookups},
		{
			Text: "I'll keep the figures in my notes.", Calls: write(notesPath, notes),
			IfFailed: &script.Step{Text: "A look-up failed, so I have written nothing."},
		},
		{
			Text: "Now the report, which needs your approval.", Calls: write(reportPath, report),
			IfFailed: &script.Step{Text: "I could not save my notes, so I have not filed a report."},
		},
		// A reviewer may respond instead of letting the tool run, so the script reads
		// the report back before it says that the report is filed.
		{Calls: []script.Call{{Name: "read_file", Args: map[string]string{"file_path": reportPath}}}, IfFailed: unfiled},
		{Text: "The report is filed as " + reportPath + ". KASE is the limiting field.", IfFailed: unfiled},
	}
}
