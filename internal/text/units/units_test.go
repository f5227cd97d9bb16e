package units

import (
	"testing"
	"time"
)

func TestDuration(t *testing.T) {
	const refused = -1
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h 30M": 90 * time.Minute, "30d": 720 * time.Hour, "0": 0,
		"120": refused, "-1s": refused, "-1d": refused, "1.5d": refused, "999999d": refused, "": refused,
	} {
		got := Duration(refused)
		if err := got.UnmarshalText([]byte(text)); time.Duration(got) != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %v, %v", text, time.Duration(got), err)
		}
	}
}

func TestSize(t *testing.T) {
	const refused = -1
	for text, want := range map[string]Size{"1000": 1000, "2 kB": 2000, "1.5gib": 3 << 29, "1,5GB": refused, "-1": refused, "9EiB": refused} {
		got := Size(refused)
		if err := got.UnmarshalText([]byte(text)); got != want || (err != nil) != (want == refused) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
}
