package builtin

import "encoding/json"

// Canonical returns a call's arguments as the tool understands them, after aliases and
// corrections of type. It returns them as they are if the tool would refuse them.
func (b *builtin[In]) Canonical(raw json.RawMessage) json.RawMessage {
	in, err := b.decoder.Decode(raw)
	if err != nil {
		return raw
	}
	canonical, _ := json.Marshal(in) // it was decoded from JSON
	return canonical
}
