package project

import (
	"path"
	"strings"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// sampleName matches files such as .env.example and .env.local.sample, which hold no secrets.
// It has no wildcard, which would make each rule that uses it slow to compare with others.
const sampleName = ".env.{,local.}{example,sample,template,dist}"

// forSamples narrows the rules for ordinary files to the workspace's samples. Patterns cannot
// be negated, so these rules go above the one that denies .env.*.
func forSamples(ordinary []rule) (narrowed []rule) {
	comment := "samples such as .env.example are ordinary files"
	for _, r := range ordinary {
		var paths []string
		for _, glob := range r.Paths {
			switch dir, name := path.Split(glob); {
			case !strings.HasPrefix(glob, "/workspace/"):
			case r.Mode == policy.Allow && glob != "/workspace/**": // many such exceptions are too much for "policy check" to compare
			case name == "**":
				paths = append(paths, glob+"/"+sampleName)
			case r.Mode == policy.Interrupt: // asking about more samples is safe, and allowing more is not
				paths = append(paths, strings.TrimSuffix(glob, "/")+"/**/"+sampleName) // it may name a folder
				if matchesASample(name) {
					paths = append(paths, dir+sampleName)
				}
			}
		}
		if paths != nil {
			r.Paths, r.comment, comment = paths, comment, ""
			narrowed = append(narrowed, r)
		}
	}
	return narrowed
}

// matchesASample reports whether a pattern for one name matches the name of any sample.
func matchesASample(name string) bool {
	denial := policy.Rule{Ops: policy.Read, Mode: policy.Deny, Paths: []string{"/" + sampleName}}
	return !rules.Enforces([]policy.Rule{{Ops: policy.Read, Paths: []string{"/" + name}}, denial}, denial)
}
