//go:build unix

package gate_test

import (
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/text/textfile"
	"github.com/paddock/paddock/workspace"
)

func TestDiffShowsAnythingThatIsMostlyText(t *testing.T) {
	wide := func(mark textfile.BOM, text string) string {
		data, err := mark.Encode([]byte(text))
		must(t, err)
		return string(data)
	}
	const header = "--- a/ws/f\n+++ b/ws/f\n"
	log := strings.Repeat("a line of a log\n", 200_000)
	for _, test := range []struct{ before, after, want string }{
		{log, log + "new\n", header + "@@ -199998,3 +199998,4 @@\n" + strings.Repeat(" a line of a log\n", 3) + "+new\n"},
		{"caf\xe9\n", "th\xe9\n", "/ws/f: shown as Latin-1\n" + header + "@@ -1 +1 @@\n-café\n+thé\n"},
		{wide(textfile.UTF16BE, "a\n猫\n"), wide(textfile.UTF16BE, "a\n犬\n"), "/ws/f: shown as UTF-16BE\n" + header + "@@ -1,2 +1,2 @@\n a\n-猫\n+犬\n"},
		{wide(textfile.UTF16LE, "old\n")[2:], wide(textfile.UTF16LE, "new\n")[2:], "/ws/f: shown as UTF-16LE\n" + header + "@@ -1 +1 @@\n-old\n+new\n"},
		{wide(textfile.UTF16LE, "a\n"), "a\n", "/ws/f: encoding UTF-16LE becomes UTF-8\n/ws/f: file (6 bytes) becomes file (2 bytes)\n"},
		{"echo safe\n", "echo \x00 and something else", header + "@@ -1 +1 @@\n-echo safe\n+echo ␀ and something else\n\\ No newline at end of file\n"},
	} {
		r := newFixture(t, tree{"f": test.before})
		got, err := gate.Diff(t.Context(), r.Blobs, r.stage(tree{"/ws/f": test.after}).Set.Preview[0])
		if got != test.want || err != nil {
			t.Errorf("got %v and\n%.500s\nwant\n%s", err, got, test.want)
		}
	}
}

func TestDiffShowsAChangeOfMetadataAlone(t *testing.T) {
	blobs := storage.MemoryBlobs()
	hash, size, err := blobs.Put(t.Context(), strings.NewReader("text\n"))
	must(t, err)
	before := workspace.Node{Kind: workspace.File, Mode: 0o644, Size: size, Hash: hash, ModTime: "2001-01-01T00:00:00Z", Owner: "1:1"}
	touched, regrouped := before, before
	touched.ModTime, regrouped.Owner = "2002-02-02T00:00:00Z", "1:2"
	for want, after := range map[string]*workspace.Node{
		"/f: time 2001-01-01T00:00:00Z becomes 2002-02-02T00:00:00Z\n": &touched,
		"/f: its group, ACL or extended attributes change\n":           &regrouped,
	} {
		if got, err := gate.Diff(t.Context(), blobs, workspace.Change{Path: "/f", Before: &before, After: after}); got != want || err != nil {
			t.Errorf("got %q, %v; want %q", got, err, want)
		}
	}
}
