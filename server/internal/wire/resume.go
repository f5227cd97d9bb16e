package wire

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/paddock/paddock"
)

// ParseResume reads the value of a resume: decisions, or an object that maps an
// interrupt's id to them. The id is empty in the first form.
func ParseResume(data json.RawMessage) (interrupt string, decisions []paddock.Decision, err error) {
	var keyed map[string]json.RawMessage
	if json.Unmarshal(data, &keyed) == nil && keyed["decisions"] == nil {
		ids := slices.DeleteFunc(slices.Collect(maps.Keys(keyed)), func(key string) bool { return key == "" || keyed[key][0] != '{' })
		switch {
		case len(ids) > 1:
			return "", nil, Invalid("a thread shows one interrupt at a time, and this resume names %d", len(ids))
		case len(ids) == 1 && len(keyed) == 1:
			interrupt, data = ids[0], keyed[ids[0]]
		}
	}
	decisions, err = paddock.ParseDecisions(data)
	return interrupt, decisions, err
}
