package llm_test

import (
	"encoding/json"
	"testing"

	"github.com/paddock/paddock/llm"
)

func TestPriceOfARequest(t *testing.T) {
	tiered := &llm.Price{Input: 2, Output: 10, CacheRead: 0.2, CacheWrite: 2.5, LongAbove: 200_000, Long: &llm.Price{Input: 4, Output: 15}}
	for _, c := range []struct {
		usage llm.Usage
		want  float64
	}{
		{llm.Usage{Input: 1000, Output: 100}, 0.003},
		{llm.Usage{Input: 10_000, CacheRead: 8000, CacheWrite: 1000}, 0.0061},
		{llm.Usage{Input: 200_000}, 0.4},
		{llm.Usage{Input: 250_000, CacheRead: 100_000, Output: 1000}, 1.015},
		{llm.Usage{Input: 10, CacheRead: 1000}, 0.0002},
	} {
		if got := tiered.Of(c.usage); got != c.want {
			t.Errorf("%+v costs %v, want %v", c.usage, got, c.want)
		}
	}
}

func TestAnUnknownCostIsNeverZero(t *testing.T) {
	for _, c := range []struct {
		cost       llm.Cost
		text, json string
	}{
		{llm.Cost{}, "$0.00", `{"dollars":0}`},
		{llm.Cost{Dollars: 0.1}.Add(llm.Cost{Dollars: 0.2}), "$0.30", `{"dollars":0.3}`},
		{llm.Cost{Dollars: 0.0042}, "$0.0042", `{"dollars":0.0042}`},
		{llm.Cost{Dollars: 0.00002}, "<$0.0001", `{"dollars":0.00002}`},
		{llm.Cost{Dollars: 12.3456}, "$12.35", `{"dollars":12.3456}`},
		{llm.CostOf(new(llm.Message)), "unknown", `{"dollars":null,"unpriced":1}`},
		{llm.Cost{Dollars: 1.5, Unpriced: 2}, "$1.50 + unknown", `{"dollars":null,"at_least":1.5,"unpriced":2}`},
	} {
		data, err := json.Marshal(c.cost)
		var back llm.Cost
		if err != nil || json.Unmarshal(data, &back) != nil || back != c.cost || string(data) != c.json || c.cost.String() != c.text {
			t.Errorf("%#v is %q and %s (%v), which decodes as %#v", c.cost, c.cost, data, err, back)
		}
	}
}
