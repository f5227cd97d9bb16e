package policy_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/paddock/paddock/policy"
)

func Example() {
	rules := []policy.Rule{
		{Ops: policy.Read | policy.Write, Paths: []string{"/**/.env"}, Mode: policy.Deny},
		{Ops: policy.Write, Paths: []string{"/reports/**"}, Mode: policy.Interrupt},
	}
	for _, rule := range rules {
		fmt.Println(rule.Mode, rule.Ops, rule.Paths)
	}
	// Output:
	// deny read, write [/**/.env]
	// interrupt write [/reports/**]
}

func TestVerdictRoundTrip(t *testing.T) {
	for op := range (policy.Read | policy.Write) + 1 {
		for mode := range policy.Deny + 1 {
			var got policy.Verdict
			want := policy.Verdict{Mode: mode, Op: op, Rule: "rule 1"}
			data, err := json.Marshal(want)
			if err != nil || json.Unmarshal(data, &got) != nil || got != want {
				t.Errorf("%+v came back from %s as %+v, %v", want, data, got, err)
			}
		}
	}
}

func TestText(t *testing.T) {
	var v policy.Verdict
	if err := json.Unmarshal([]byte(`{"mode":"Deny","operation":"WRITE,read"}`), &v); err != nil || v.Mode != policy.Deny || v.Op != policy.Read|policy.Write {
		t.Errorf("got %+v, %v", v, err)
	}
	for _, bad := range []string{`{"mode":""}`, `{"mode":"ask"}`, `{"mode":2}`, `{"operation":""}`, `{"operation":"read,execute"}`} {
		if json.Unmarshal([]byte(bad), &v) == nil {
			t.Errorf("accepted %s", bad)
		}
	}
	for _, bad := range []policy.Verdict{{Mode: 3}, {Op: 4}} {
		if _, err := json.Marshal(bad); err == nil {
			t.Errorf("wrote %+v", bad)
		}
	}
}
