package term

import (
	"slices"
	"testing"
)

func TestWrapKeepsTextAndColour(t *testing.T) {
	style := Style{Color: true}
	got := Wrap(style.Green("✓")+" one "+style.Dim("two three four")+" https://example.com/whole", 11)
	want := []string{style.Green("✓") + " one " + style.Dim("two"), style.Dim("three four"), "https://example.com/whole"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
