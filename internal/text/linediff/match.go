package linediff

import "slices"

// maxEdits is how many edits one search considers. Its memory is quadratic in this.
const maxEdits = 1024

// A pair holds an index into each side.
type pair struct{ a, b int }

// match returns the pairs of lines that stay the same, in order, and adds its
// steps to work. It stops early once work reaches maxWork.
func match(a, b []line, work *int) (pairs []pair) {
	// A line that only one side has cannot match, and would slow the search.
	ids := make(map[string]int, len(a))
	for i, l := range a {
		ids[l.key] = i
	}
	var x, y, xAt, yAt []int
	shared := make([]bool, len(a))
	for i, l := range b {
		if id, ok := ids[l.key]; ok {
			y, yAt, shared[id] = append(y, id), append(yAt, i), true
		}
	}
	for i, l := range a {
		if id := ids[l.key]; shared[id] {
			x, xAt = append(x, id), append(xAt, i)
		}
	}
	for from := (pair{}); from.a < len(x) && from.b < len(y) && *work < maxWork; {
		found, end := search(x[from.a:], y[from.b:], work)
		for _, p := range found {
			pairs = append(pairs, pair{xAt[from.a+p.a], yAt[from.b+p.b]})
		}
		from = pair{from.a + end.a, from.b + end.b}
	}
	return pairs
}

// search is Myers's greedy algorithm. It returns the matches of the shortest edit
// script, or of the script of maxEdits that gets furthest, and where that ends.
func search(x, y []int, work *int) (pairs []pair, end pair) {
	// reach[d][i] is how far into x a script gets with i deletions and d-i
	// insertions, or -1 if there is no such script.
	var reach [][]int32
	// start returns where such a script is after its last edit, and the i before it.
	start := func(d, i int) (at, previous int) {
		if d == 0 {
			return 0, 0
		}
		at = -1
		if i < d && reach[d-1][i] >= 0 && int(reach[d-1][i])+d-2*i <= len(y) {
			at, previous = int(reach[d-1][i]), i
		}
		if i > 0 && reach[d-1][i-1] >= 0 && int(reach[d-1][i-1]) < len(x) && int(reach[d-1][i-1]) >= at {
			at, previous = int(reach[d-1][i-1])+1, i-1
		}
		return at, previous
	}
	var edits, deletions int
	for d := 0; d <= maxEdits && end != (pair{len(x), len(y)}); d++ {
		row := make([]int32, d+1)
		for i := range row {
			at, _ := start(d, i)
			p := pair{at, at + d - 2*i}
			for at >= 0 && p.a < len(x) && p.b < len(y) && x[p.a] == y[p.b] {
				p.a, p.b = p.a+1, p.b+1
			}
			if at >= 0 && p.a+p.b > end.a+end.b {
				end, edits, deletions = p, d, i
			}
			row[i] = int32(p.a) //nolint:gosec // a window is small
			*work += 1 + p.a - at
		}
		reach = append(reach, row)
	}
	for d, i := edits, deletions; d >= 0; d-- {
		at, previous := start(d, i)
		for a := int(reach[d][i]) - 1; a >= at; a-- {
			pairs = append(pairs, pair{a, a + d - 2*i})
		}
		i = previous
	}
	slices.Reverse(pairs)
	return pairs, end
}
