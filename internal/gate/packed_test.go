package gate

import (
	"reflect"
	"strings"
	"testing"

	"github.com/paddock/paddock/policy"
)

func TestPackingLosesNothing(t *testing.T) {
	for _, hash := range []string{"", "abc", strings.Repeat("0", 64), strings.Repeat("a1", 32), strings.Repeat("A1", 32)} {
		for _, modified := range []string{"", "1970-01-01T00:00:00Z", "2026-02-03T04:05:06.000000007Z", "1500-01-01T00:00:00Z", "9999-01-01T00:00:00Z"} {
			for _, path := range []string{"", "/a", "/link"} {
				want := stagedChange{
					before:  &node{Kind: fileKind, Mode: 0o640, Size: 3, Hash: hash, ModTime: modified, Owner: "1:2", Attributes: "x"},
					verdict: policy.Verdict{Mode: policy.Interrupt, Op: policy.Write, Path: path, Rule: "rule"}, unreadable: path == "", blind: hash == "",
				}
				if got := want.pack("/a").unpack("/a"); !reflect.DeepEqual(got, want) {
					t.Errorf("got %+v with %+v, want %+v with %+v", got, got.before, want, want.before)
				}
			}
		}
	}
}
