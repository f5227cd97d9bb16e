package linediff

import (
	"fmt"
	"io"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/testenv"
)

// text joins parts without copying them, so that a test can repeat a large one.
func text(parts ...string) Text {
	var size int64
	for _, part := range parts {
		size += int64(len(part))
	}
	return Text{Size: size, Open: func() (io.ReadCloser, error) {
		var readers []io.Reader
		for _, part := range parts {
			readers = append(readers, strings.NewReader(part))
		}
		return io.NopCloser(io.MultiReader(readers...)), nil
	}}
}

func hunks(t *testing.T, before, after Text) string {
	t.Helper()
	diff, err := Hunks(t.Context(), before, after)
	if err != nil {
		t.Fatal(err)
	}
	return diff
}

func numbered(prefix string, n int) string {
	var b strings.Builder
	for i := range n {
		fmt.Fprintf(&b, "%s %d\n", prefix, i)
	}
	return b.String()
}

// patch applies a diff, checking its line numbers and context, and counts its edits.
func patch(t *testing.T, before, diff string) (after string, edits int) {
	t.Helper()
	old, at := strings.SplitAfter(before, "\n"), 0
	var out []string
	for l := range strings.Lines(diff) {
		switch l[0] {
		case '@':
			var from int
			if _, err := fmt.Sscanf(l, "@@ -%d", &from); err != nil {
				t.Fatal(err)
			}
			from = max(from-1, 0)
			out, at = append(out, old[at:from]...), from
			continue
		case ' ', '-':
			if at++; old[at-1] != l[1:] {
				t.Fatalf("line %d is %q, but the diff has %q", at, old[at-1], l)
			}
		}
		if l[0] != '-' {
			out = append(out, l[1:])
		}
		if l[0] != ' ' {
			edits++
		}
	}
	return strings.Join(append(out, old[at:]...), ""), edits
}

func TestSmallDiffsAreCorrectAndShortest(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	letter := func() string { return string(rune('a'+random.IntN(4))) + "\n" }
	for range 500 {
		var a, b []string
		for odds, n := 2+random.IntN(20), random.IntN(60); n > 0; n-- {
			l := letter()
			if random.IntN(odds) > 0 {
				a = append(a, l)
			}
			if random.IntN(odds) > 0 {
				b = append(b, l)
			}
		}
		common := make([]int, len(b)+1)
		for _, x := range a {
			for j, diagonal := 0, 0; j < len(b); j++ {
				if x == b[j] {
					diagonal++
				}
				diagonal, common[j+1] = common[j+1], max(diagonal, common[j], common[j+1])
			}
		}
		before, after := strings.Join(a, ""), strings.Join(b, "")
		diff := hunks(t, text(before), text(after))
		if got, edits := patch(t, before, diff); got != after || edits != len(a)+len(b)-2*common[len(b)] {
			t.Fatalf("%q to %q gave\n%s", before, after, diff)
		}
	}
}

func TestLargeDiffsCountTheirLines(t *testing.T) {
	testenv.SkipIfShort(t, "compares several megabytes")
	log, block := numbered("entry", 250_000), numbered("new", 230_000)
	rows := strings.Repeat("a\nb\nc\n", 100)
	for name, test := range map[string]struct {
		before, after string
		edits         int
	}{
		"scattered":            {log, strings.ReplaceAll(log, "77\n", "77!\n"), 5000},
		"a long insertion":     {"top\n" + log, "top\n" + block + log, 230_000},
		"a long deletion":      {block + log, log, 230_000},
		"among repeated lines": {strings.Repeat(rows, 500), strings.Repeat(rows+"x\n", 500), 500},
	} {
		if got, edits := patch(t, test.before, hunks(t, text(test.before), text(test.after))); got != test.after || edits != test.edits {
			t.Errorf("%s: %d edits, want %d; the result is right: %t", name, edits, test.edits, got == test.after)
		}
	}
}

func TestOneLineAddedTo300MB(t *testing.T) {
	testenv.SkipIfShort(t, "compares 300 MB")
	megabyte := strings.Repeat(strings.Repeat("x", 49)+"\n", 20_000)
	var parts []string
	for range 300 {
		parts = append(parts, megabyte)
	}
	var diff string
	peak := testenv.PeakHeap(func() { diff = hunks(t, text(parts...), text(append(parts, "one more\n")...)) })
	if !strings.HasPrefix(diff, "@@ -5999998,3 +5999998,4 @@\n") || !strings.HasSuffix(diff, "x\n+one more\n") || peak > 30<<20 {
		t.Errorf("the heap grew by %d bytes for\n%.500s", peak, diff)
	}
	diff = hunks(t, text(), text(append(parts, "unended")...))
	if !strings.HasSuffix(diff, "cut here, at 4 MiB. Lines in the whole change: 6000001 added, 0 deleted.\n") || len(diff) > maxOutput+1000 {
		t.Errorf("a new file gave %d bytes, ending in %q", len(diff), diff[len(diff)-200:])
	}
}

func TestAVeryLongLineShowsItsChange(t *testing.T) {
	half := strings.Repeat("é", 1<<20)
	diff := hunks(t, text("top\n", half, "OLD", half, "\nend"), text("top\n", half, "NEW", half, "\nend"))
	for _, want := range []string{"@@ -1,3 +1,3 @@\n top\n-é", "éOLDé", "éNEWé", "of its 4194308 are shown.\n end\n\\ No newline"} {
		if !strings.Contains(diff, want) || len(diff) > 3*excerptSize {
			t.Fatalf("got %.3000s\nwant a short diff with %q", diff, want)
		}
	}
}
