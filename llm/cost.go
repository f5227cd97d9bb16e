package llm

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"strings"

	"github.com/paddock/paddock/internal/secret"
)

// A Price is what a model charges, in US dollars per million tokens.
type Price struct {
	Input, Output float64
	// CacheRead and CacheWrite default to Input.
	CacheRead, CacheWrite float64
	// Long, if not nil, is the price of the whole of a request with more than
	// LongAbove tokens of input.
	Long      *Price
	LongAbove int
}

// Of returns the cost of one request, in dollars.
func (p *Price) Of(u Usage) float64 {
	for p.Long != nil && u.Input > p.LongAbove {
		p = p.Long
	}
	uncached := max(u.Input-u.CacheRead-u.CacheWrite, 0)
	return roundDollars((float64(uncached)*p.Input + float64(u.Output)*p.Output +
		float64(u.CacheRead)*cmp.Or(p.CacheRead, p.Input) + float64(u.CacheWrite)*cmp.Or(p.CacheWrite, p.Input)) / 1e6)
}

// roundDollars keeps sums free of binary fractions such as 0.30000000000000004.
func roundDollars(dollars float64) float64 { return math.Round(dollars*1e10) / 1e10 }

// WithPrice returns a model that is like model, but has the given price.
func WithPrice(model Model, price Price) Model { return pricedModel{model, &price} }

type pricedModel struct {
	Model
	price *Price
}

func (m pricedModel) Info() Info {
	info := m.Model.Info()
	info.Price = m.price
	return info
}

// Secrets keeps the credentials of the model that is wrapped masked.
func (m pricedModel) Secrets() []secret.Value { return secret.HeldBy(m.Model) }

// A Cost is the sum of what some replies cost.
//
// In JSON it is {"dollars": 1.5}. If part of it is unknown, it is
// {"dollars": null, "at_least": 1.5, "unpriced": 2}, so that no reader can take
// the known part for the whole.
type Cost struct {
	// Dollars is the sum for the replies whose cost is known.
	Dollars float64
	// Unpriced counts the other replies.
	Unpriced int
}

// CostOf returns the cost of one reply or summary.
func CostOf(reply *Message) Cost {
	if reply.Cost == nil {
		return Cost{Unpriced: 1}
	}
	return Cost{Dollars: *reply.Cost}
}

// Add returns the sum of two costs.
func (c Cost) Add(d Cost) Cost {
	return Cost{roundDollars(c.Dollars + d.Dollars), c.Unpriced + d.Unpriced}
}

// String returns a text such as "$1.50", "$0.0042", "unknown" or "$1.50 + unknown".
func (c Cost) String() string {
	var known string
	switch {
	case c.Dollars == 0 && c.Unpriced > 0:
		return "unknown"
	case c.Dollars > 0 && c.Dollars < 0.0001:
		known = "<$0.0001"
	case c.Dollars >= 1:
		known = fmt.Sprintf("$%.2f", c.Dollars)
	default:
		known = strings.TrimSuffix(strings.TrimSuffix(fmt.Sprintf("$%.4f", c.Dollars), "0"), "0")
	}
	if c.Unpriced > 0 {
		return known + " + unknown"
	}
	return known
}

type costJSON struct {
	Dollars  *float64 `json:"dollars"`
	AtLeast  float64  `json:"at_least,omitempty"`
	Unpriced int      `json:"unpriced,omitempty"`
}

// MarshalJSON implements [json.Marshaler].
func (c Cost) MarshalJSON() ([]byte, error) {
	if c.Unpriced > 0 {
		return json.Marshal(costJSON{AtLeast: c.Dollars, Unpriced: c.Unpriced})
	}
	return json.Marshal(costJSON{Dollars: &c.Dollars})
}

// UnmarshalJSON implements [json.Unmarshaler].
func (c *Cost) UnmarshalJSON(data []byte) error {
	var decoded costJSON
	if err := json.Unmarshal(data, &decoded); err != nil {
		return err
	}
	*c = Cost{*cmp.Or(decoded.Dollars, &decoded.AtLeast), decoded.Unpriced}
	return nil
}
