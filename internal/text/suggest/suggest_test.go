package suggest

import "testing"

func TestNearest(t *testing.T) {
	names := []string{"file_path", "old_string", "new_string", "limit", "ls"}
	for word, want := range map[string]string{
		"filePath": "file_path", "path": "file_path", "old_str": "old_string", "new_strng": "new_string",
		"limti": "limit", "LS": "ls", "colour": "", "": "",
	} {
		if got, ok := Nearest(word, names); got != want || ok != (want != "") {
			t.Errorf("Nearest(%q) = %q, %v; want %q", word, got, ok, want)
		}
	}
}
