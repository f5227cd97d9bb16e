package chat

import (
	"io"
	"slices"
	"strings"
	"testing"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"
	"pgregory.net/rapid"

	"github.com/paddock/paddock"
)

func ctrl(r rune) tea.KeyPressMsg { return tea.KeyPressMsg{Code: r, Mod: tea.ModCtrl} }

func TestFieldEditsAsAShellDoes(t *testing.T) {
	for _, test := range []struct {
		text, keys, want string // keys are pressed with Ctrl, and then | is typed
	}{
		{"one two  ", "w", "one |"},
		{"one\ntwo", "a", "one\n|two"},
		{"one\ntwo", "bu", "one\n|o"},
		{"one\ntwo", "pak", "|\ntwo"},
		{"a\nlonger", "pn", "a\nl|onger"},
		{"cafe\u0301", "h", "caf|"},
		{"e\u0301x", "ad", "|x"},
		{"", "hdwbfj", "\n|"},
	} {
		var f field
		f.set(test.text)
		for _, key := range test.keys {
			f.press(ctrl(key))
		}
		if f.insert("|"); f.String() != test.want {
			t.Errorf("%q after %s is %q, want %q", test.text, test.keys, f.String(), test.want)
		}
	}
}

func awkwardText() *rapid.Generator[string] {
	return rapid.StringOfN(rapid.SampledFrom([]rune("aaab  \t\n界é")), 0, 300, -1)
}

func TestFieldFitsAndShowsTheCursor(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		var f field
		f.paste(awkwardText().Draw(t, "text"))
		for _, key := range rapid.SliceOf(rapid.SampledFrom([]rune("abdefhjknpuw"))).Draw(t, "keys") {
			f.press(ctrl(key))
		}
		f.insert("|")
		f.at--
		width, height := rapid.IntRange(6, 30).Draw(t, "width"), rapid.IntRange(1, 8).Draw(t, "height")
		rows, x, y := f.view(width, height)
		if len(rows) > height || slices.ContainsFunc(rows, func(row string) bool { return ansi.StringWidth(row) > width }) {
			t.Fatalf("%q does not fit", rows)
		}
		if under := ansi.Cut(rows[y], x, x+1); under != "|" {
			t.Fatalf("the cursor is on %q in %q", under, rows)
		}
	})
}

func TestBatchesFitAndLoseNothing(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := awkwardText().Draw(t, "text")
		width, maxRows := rapid.IntRange(8, 30).Draw(t, "width"), rapid.IntRange(1, 8).Draw(t, "maxRows")
		groups := batches(strings.Split(text, "\n"), width, maxRows)
		for _, group := range groups {
			rows := 0
			for line := range strings.SplitSeq(group, "\n") {
				rows += len(wrap(expandTabs(line), width))
			}
			if rows > maxRows {
				t.Fatalf("%q takes %d rows", group, rows)
			}
		}
		visible := func(text string) string { return strings.Join(strings.Fields(text), "") }
		if visible(strings.Join(groups, "")) != visible(text) {
			t.Fatalf("got %q", groups)
		}
	})
}

func TestOutputBufferShowsBothEndsAndReportsTheRest(t *testing.T) {
	pieces := rapid.SampledFrom([]string{"a", "b\n", "\n", strings.Repeat("c\n", 15), strings.Repeat("é", 1500)})
	rapid.Check(t, func(t *rapid.T) {
		var f outputBuffer
		var head, whole string
		for _, piece := range rapid.SliceOf(pieces).Draw(t, "pieces") {
			head, whole = head+f.add(piece), whole+piece
		}
		notice, tail := f.end()
		if !strings.HasPrefix(whole, head) || !strings.HasSuffix(whole[len(head):], tail) || (notice == "") != (head+tail == whole) {
			t.Fatalf("%q is shown as %q, %q, %q", whole, head, notice, tail)
		}
		if shown := head + tail; len(shown) > headBytes+tailBytes || strings.Count(shown, "\n") > headLines+tailLines {
			t.Fatalf("too much is shown: %q", shown)
		}
	})
}

func TestCopyProgressStaysOutOfTheTranscript(t *testing.T) {
	const line = "[Copying the project for the sandbox: 1 of 9 files, 1 B of 9 B]\n"
	s := newScreen(strings.NewReader(""), io.Discard, func() {}, modeKeys{})
	s.program.Kill() // what is sent to it is discarded
	var transcript strings.Builder
	p := newProgress(s, nil, paddock.Info{})
	p.printer.Out = &transcript
	p.addOutput("1", line)
	if p.latest != strings.TrimSpace(line) {
		t.Errorf("the status shows %q", p.latest)
	}
	p.addOutput("1", "output\n")
	p.addOutput("1", line) // the command's own
	if want := "  │ output\n  │ " + line; transcript.String() != want || p.latest != "" {
		t.Errorf("the transcript is %q and the status %q", &transcript, p.latest)
	}
}
