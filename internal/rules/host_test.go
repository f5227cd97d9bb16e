package rules

import (
	"math/rand/v2"
	"path"
	"testing"

	"github.com/paddock/paddock/policy"
)

func TestOnHostDeniesWhatEitherPathMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pathOf := func(least int, names ...string) string {
		name := "/"
		for range least + random.IntN(4) {
			name = path.Join(name, names[random.IntN(len(names))])
		}
		return name
	}
	for range 3000 {
		glob := "/**" + pathOf(1, "a", "b", "c", "[ab]", "*", "**")
		set, err := Compile([]policy.Rule{{Ops: policy.Read, Paths: []string{glob}, Mode: policy.Deny}}, Options{})
		if err != nil {
			t.Fatal(err)
		}
		dir, rest := pathOf(1, "a", "b", "c"), pathOf(0, "a", "b", "c")
		name := path.Join("/x", rest)
		got := set.Judge(policy.Read, name).Mode
		want := max(got, set.Judge(policy.Read, path.Join(dir, rest)).Mode)
		if onHost := set.OnHost("/x", dir, false); onHost != nil {
			got = onHost.Judge(policy.Read, name).Mode
		}
		if got != want {
			t.Fatalf("%s with %s mounted at /x: %s gets %v, want %v", glob, dir, name, got, want)
		}
	}
}

func TestOnHostIgnoresCaseWhereTheDiskDoes(t *testing.T) {
	set, err := Compile([]policy.Rule{{Ops: policy.Read, Paths: []string{"/**/Secrets/Key"}, Mode: policy.Deny}}, Options{})
	if err != nil {
		t.Fatal(err)
	}
	if set.OnHost("/X", "/SECRETS", false) != nil {
		t.Error("the pattern matches another spelling on a disk that tells them apart")
	}
	if got := set.OnHost("/X", "/SECRETS", true).Judge(policy.Read, "/X/kEY"); got.Mode != policy.Deny {
		t.Errorf("got %+v", got)
	}
}
