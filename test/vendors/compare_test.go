package vendors

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// differences decodes body into a vendor's type T and encodes it again. It
// returns "lost PATH" for each value that T could not hold, and "added PATH"
// for each that T requires and body lacks. Paths have no list indexes.
func differences[T any](body string) ([]string, error) {
	var params T
	if err := json.Unmarshal([]byte(body), &params); err != nil {
		return nil, err
	}
	encoded, err := json.Marshal(params)
	if err != nil {
		return nil, err
	}
	var before, after map[string]any
	if err := json.Unmarshal([]byte(body), &before); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(encoded, &after); err != nil {
		return nil, err
	}
	delete(before, "stream") // the SDKs' streaming methods add this field as they send
	return compare(before, after), nil
}

func compare(before, after any) []string {
	sent, kept := leaves("", before), leaves("", after)
	found := append(missing("lost ", sent, kept), missing("added ", kept, sent)...)
	slices.Sort(found)
	return slices.Compact(found)
}

// A leaf is a JSON value that holds no others, and its path.
type leaf struct{ path, value string }

func leaves(path string, value any) (all []leaf) {
	switch value := value.(type) {
	case map[string]any:
		for name, child := range value {
			all = append(all, leaves(path+"."+name, child)...)
		}
	case []any:
		for i, child := range value {
			all = append(all, leaves(fmt.Sprintf("%s[%d]", path, i), child)...)
		}
	}
	if all == nil {
		return []leaf{{path, fmt.Sprintf("%#v", value)}}
	}
	return all
}

var listIndex = regexp.MustCompile(`\[\d+\]`)

func missing(label string, from, in []leaf) (paths []string) {
	for _, l := range from {
		if !slices.Contains(in, l) {
			paths = append(paths, label+listIndex.ReplaceAllString(l.path[1:], ""))
		}
	}
	return paths
}

// checkRoundTrip fails unless T changes body in exactly the expected ways.
func checkRoundTrip[T any](t *testing.T, body string, expected ...string) {
	t.Helper()
	if got, err := differences[T](body); err != nil || !slices.Equal(got, expected) {
		t.Errorf("got differences %q and error %v, want %q, for %s", got, err, expected, body)
	}
}

// checkMistakesAreFound proves that the round trip can fail. It makes each
// replacement in body, one at a time, and expects a new difference or an error.
// A replacement that matches nothing fails too, so this also checks that body
// uses the features that the replacements name.
func checkMistakesAreFound[T any](t *testing.T, body string, replacements map[string]string) {
	t.Helper()
	baseline, err := differences[T](body)
	if err != nil {
		t.Fatal(err)
	}
	for right, wrong := range replacements {
		broken := strings.Replace(body, right, wrong, 1)
		if broken == body || !json.Valid([]byte(broken)) {
			t.Errorf("cannot replace %s with %s in %s", right, wrong, body)
		} else if got, err := differences[T](broken); err == nil && slices.Equal(got, baseline) {
			t.Errorf("replacing %s with %s went unnoticed", right, wrong)
		}
	}
}
