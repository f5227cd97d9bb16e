package textfile

import (
	"errors"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	for _, saved := range []string{"é\nb\n", "é\r\nb\r\n", "\ufeffé\r\nb\n", "\xff\xfe\xe9\x00\r\x00\n\x00b\x00\n\x00", "\xfe\xff\x00\xe9\x00\n\x00b\x00\n"} {
		if got, err := Decode([]byte(saved)); err != nil || got != "é\nb\n" {
			t.Errorf("Decode(%q) = %q, %v", saved, got, err)
		}
	}
	for _, saved := range []string{"caf\xe9", "a\x00b\x00"} {
		if got, err := Decode([]byte(saved)); err == nil {
			t.Errorf("Decode(%q) = %q, want an error", saved, got)
		}
	}
}

func TestReadStopsAtItsLimit(t *testing.T) {
	text := strings.Repeat("x", 1<<20)
	if got, err := Read(strings.NewReader(text), 1<<20); err != nil || got != text {
		t.Errorf("at the limit: got %d bytes, %v", len(got), err)
	}
	if _, err := Read(strings.NewReader(text+"x"), 1<<20); !errors.Is(err, ErrTooLarge) || !strings.HasSuffix(err.Error(), " 1 MiB") {
		t.Errorf("over the limit: got %v", err)
	}
}
