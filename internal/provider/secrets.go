package provider

import (
	"cmp"
	"maps"
	"slices"

	"github.com/paddock/paddock/internal/secret"
)

// Secrets returns the model's credentials, which an agent masks.
func (m *model) Secrets() []secret.Value {
	values := secret.Known(cmp.Or(m.opts.KeyVariable, "model key"), m.opts.Key)
	for _, name := range slices.Sorted(maps.Keys(m.opts.Headers)) {
		values = append(values, secret.InHeader(name, m.opts.Headers[name])...)
	}
	return values
}
