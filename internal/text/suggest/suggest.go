// Package suggest finds the intended name for a misspelt one.
package suggest

import "strings"

const maxLength = 128

// Nearest returns the candidate that word most resembles, if any is close. Two
// names are close if they differ only in case, separators and a few typos, or if
// one contains the other.
func Nearest(word string, candidates []string) (best string, ok bool) {
	if word = normalize(word); word == "" || len(word) > maxLength {
		return "", false
	}
	least := 0
	for _, candidate := range candidates {
		other := normalize(candidate)
		edits := distance(word, other)
		part := min(len(word), len(other)) >= 3 && (strings.Contains(other, word) || strings.Contains(word, other))
		if (part || edits <= max(1, len(other)/3)) && (!ok || edits < least) {
			best, least, ok = candidate, edits, true
		}
	}
	return best, ok
}

func normalize(name string) string {
	return strings.ToLower(strings.NewReplacer("_", "", "-", "", " ", "").Replace(name))
}

// distance returns the edit distance between a and b, counting insertions,
// deletions, replacements and swaps of adjacent bytes.
func distance(a, b string) int {
	older, old, row := make([]int, len(b)+1), make([]int, len(b)+1), make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		older, old, row = old, row, older
		row[0] = i + 1
		for j := range len(b) {
			replace := old[j]
			if a[i] != b[j] {
				replace++
			}
			row[j+1] = min(replace, old[j+1]+1, row[j]+1)
			if i > 0 && j > 0 && a[i] == b[j-1] && a[i-1] == b[j] {
				row[j+1] = min(row[j+1], older[j-1]+1)
			}
		}
	}
	return row[len(b)]
}
