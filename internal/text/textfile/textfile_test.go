package textfile

import "testing"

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
