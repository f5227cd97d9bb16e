package executor

import (
	"slices"
	"strings"
	"testing"
)

var inPlace = Layout{
	InPlace: true,
	Places: map[string]string{
		"/": "/app/.data/root", "/ws": "/app/.data/ws", "/app": "/app/.data/ws", "/ws/inner": "/app/.data/inner", "/app/.data": "/app/.data",
	},
	Origins: map[string]string{"/app/.data/root": "/", "/app/.data/ws": "/app", "/app/.data/inner": "/ws/inner"},
}

func TestRelocate(t *testing.T) {
	for text, want := range map[string]string{
		"#!/app/bin/python":           "#!/app/.data/ws/bin/python",
		"PATH=/ws:/bin:/ws/inner/bin": "PATH=/app/.data/ws:/bin:/app/.data/inner/bin",
		`{"url": "file:///app"}`:      `{"url": "file:///app/.data/ws"}`,
		"/ws/innermost":               "/app/.data/ws/innermost",

		"/application /app.old /usr/app ./app ../ws $HOME/app ${HOME}/app http://ws/app /tmp/a /": "",
	} {
		if want == "" {
			want = text
		}
		if got := inPlace.Relocate(text); got != want || inPlace.Relocate(got) != got {
			t.Errorf("%s\ngot  %s\nwant %s", text, got, want)
		}
	}
}

func TestRewritingDoesNotDependOnHowTextIsSplit(t *testing.T) {
	const text = "/app/.data/root /app/.data/root/tmp//app/.data/ws/app/.data/inner/a /app/.data/w/"
	const want = "/ /tmp//app/ws/inner/a /app/.data/w/"
	if got := inPlace.restore(text); got != want {
		t.Errorf("got %q", got)
	}
	for size := 1; size <= len(text); size++ {
		var got strings.Builder
		r := &Rewriter{to: &got, list: substitutions(inPlace.Origins)}
		for chunk := range slices.Chunk([]byte(text), size) {
			_, _ = r.Write(chunk)
		}
		if found := r.Flush(); !found || got.String() != want {
			t.Errorf("in writes of %d bytes: got %q, %v", size, &got, found)
		}
	}
}
