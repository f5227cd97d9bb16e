package search

import "github.com/paddock/paddock/internal/gate"

func aside(v *gate.View) *gate.View {
	if a, ok := any(v).(interface{ Aside() *gate.View }); ok {
		return a.Aside()
	}
	return v
}
