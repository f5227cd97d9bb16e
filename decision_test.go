package paddock_test

import (
	"encoding/json"
	"errors"
	"testing"

	"github.com/paddock/paddock"
)

func FuzzParseDecisions(f *testing.F) {
	f.Add([]byte(`{"decisions":[{"type":"edit","editedAction":{"name":"ls","args":{"path":"/"}}}]}`))
	f.Add([]byte(`{"decisions":[{"type":"edit","edited_action":{"args":null}}]}`))
	pending := paddock.Interrupt{Actions: []paddock.Action{{Allowed: []paddock.DecisionType{paddock.Edit}}}}
	f.Fuzz(func(t *testing.T, data []byte) {
		decisions, err := paddock.ParseDecisions(data)
		if err == nil {
			err = pending.Check(decisions)
		}
		var edited map[string]json.RawMessage
		if err != nil && !errors.Is(err, paddock.ErrInvalid) || err == nil && (json.Unmarshal(decisions[0].Args, &edited) != nil || edited == nil) {
			t.Fatalf("%q gave %+v, %v", data, decisions, err)
		}
	})
}
