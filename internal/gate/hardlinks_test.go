//go:build unix

package gate_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/paddock/paddock/policy"
)

// Package managers link one file into hundreds of places. The test counts
// allocations, which each judged name causes here because it has an alias.
func TestJudgingHardLinksIsLinearInTheirNames(t *testing.T) {
	perName := func(names int) float64 {
		files := tree{"d/0": "x", "alias": "-> d"}
		for i := 1; i < names; i++ {
			files[fmt.Sprint("d/", i)] = "= d/0"
		}
		r := newFixture(t, files, deny(both, "/**/.env"))
		time.Sleep(50 * time.Millisecond) // the index is read again for a file that has only just changed
		return testing.AllocsPerRun(1, func() {
			v := r.view()
			for i := range names {
				if verdict, err := v.Judge(t.Context(), both, fmt.Sprint("/ws/d/", i)); verdict.Mode != policy.Allow || err != nil {
					t.Fatal(verdict, err)
				}
			}
		}) / float64(names)
	}
	if few, many := perName(20), perName(200); many > 2*few {
		t.Errorf("each name costs %.0f allocations among 20, and %.0f among 200", few, many)
	}
}

func TestOneDeniedNameAmongManyDeniesThemAll(t *testing.T) {
	r := newFixture(t, tree{".env": "x", "a": "= .env", "b": "= .env", "c": "= .env"}, deny(read, "/**/.env"))
	v := r.view()
	for _, name := range []string{"/ws/a", "/ws/b", "/ws/c"} {
		_, err := v.Open(t.Context(), name)
		wantDenied(t, "reading "+name, err)
	}
}
