package main

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/examples/dispatch/desk"
)

func TestDispatch(t *testing.T) {
	for typed, filed := range map[string]bool{"y\n": true, "n\n": false, "": false} {
		var out strings.Builder
		if err := dispatch(t.Context(), desk.Script(), strings.NewReader(typed), &out); err != nil {
			t.Fatal(err)
		}
		before, after, _ := strings.Cut(out.String(), "Approve?")
		switch {
		case !strings.Contains(before, `tool: "16000"`) || !strings.Contains(before, `wrote "/notes/field-data.md"`):
			t.Errorf("%q: the look-ups and the note do not come before the review:\n%s", typed, &out)
		case strings.Contains(before, `wrote "/reports/`):
			t.Errorf("%q: the report was written before the review:\n%s", typed, &out)
		case strings.Contains(after, `wrote "/reports/kase-kden.md"`) != filed || strings.Contains(after, "not filed") == filed:
			t.Errorf("%q: want filed = %v:\n%s", typed, filed, &out)
		}
	}
}
