package main

import (
	"fmt"
	"testing"

	"github.com/paddock/paddock/internal/rules"
	"github.com/paddock/paddock/policy"
)

// verdict reports the slowest of three paths under 1,000 rules of eight shapes.
func verdict(*bench) ([]row, error) {
	shapes := []string{
		"/workspace/services/svc%d/config.yaml", "/workspace/services/svc%d/**", "/workspace/**/gen%d/*.go", "/**/.env%d",
		"/**/*.ext%d", "/**/cache%d-*", "/**/*secret%d*", "/workspace/*/svc%d/{a,b}/[a-f]*.json",
	}
	list := make([]policy.Rule, 1_000)
	for i := range list {
		list[i] = policy.Rule{Ops: policy.Read, Paths: []string{fmt.Sprintf(shapes[i%len(shapes)], i)}, Mode: policy.Deny}
	}
	set, err := rules.Compile(list, rules.Options{})
	if err != nil {
		return nil, err
	}

	var micros, allocations float64
	for path, want := range map[string]policy.Mode{
		"/workspace/services/billing/internal/handlers/invoice_test.go":     policy.Allow,
		"/workspace/services/svc993/internal/handlers/invoice_test.go":      policy.Deny,
		"/workspace/services/billing/deploy/cache997-a/my-secret990.ext996": policy.Deny,
	} {
		if got := set.Judge(policy.Read, path).Mode; got != want {
			return nil, fmt.Errorf("the verdict on %s is %s, not %s", path, got, want)
		}
		result := testing.Benchmark(func(b *testing.B) {
			for b.Loop() {
				set.Judge(policy.Read, path)
			}
		})
		micros = max(micros, float64(result.NsPerOp())/1000)
		allocations = max(allocations, float64(result.AllocsPerOp()))
	}
	return []row{
		{work: "A verdict under 1,000 rules", unit: "µs", ours: micros},
		{work: "The same, allocations", ours: allocations},
	}, nil
}
