// Package note identifies the messages that Paddock itself writes to the model. They
// have the user's role, so the log and the model adapters tell them apart by their ids.
package note

import (
	"strings"

	"github.com/paddock/paddock/llm"
)

// Prefix begins the id of a note. It is part of the stored format.
const Prefix = "note-"

// Is reports whether a message is from Paddock and not from a person.
func Is(m *llm.Message) bool { return m.Role == llm.User && strings.HasPrefix(m.ID, Prefix) }
