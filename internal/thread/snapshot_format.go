package thread

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"errors"
	"hash/crc32"

	"github.com/paddock/paddock/llm"
)

// A snapshot is a CRC-32 of the rest, a line of JSON for the state, another for the
// knowledge of files, and the packed ids. The knowledge is decoded only if a turn needs it.

// snapshotVersion must change whenever a [State] gains a field, or replaying gives
// another result. Snapshots of other versions are ignored.
const snapshotVersion = 1

var errBadSnapshot = errors.New("the snapshot is damaged, or belongs to another release or thread")

// A storedState adds the unexported fields that outlast a turn. Its other fields
// replace those of the same name in State.
type storedState struct {
	Version           int
	Origin, KeyLayout string
	Seq               int64
	LastJob           int

	State
	Checking   bool
	Main       storedConversation
	Background []storedConversation
	Grants     []storedGrant
	Saves      map[string]storedSave
}

type storedConversation struct {
	Conversation
	Answered             bool
	Estimated, Reported  int
	Failures, Rejections map[string]int
	Fixes, Nested        map[string]bool
	// Hooks keeps the next turn from running the hooks of Completed again.
	Hooks []storedConversation
}

type storedGrant struct {
	Grant
	Ask      *Ask
	Subagent string
}

type storedSave struct {
	Save
	ReadBy, KnownTo []string
}

func storeConversation(c *Conversation) storedConversation {
	stored := storedConversation{*c, c.answered, c.estimated, c.reported, c.failures, c.rejections, c.fixes, c.nested, nil}
	for _, hook := range c.hooks {
		stored.Hooks = append(stored.Hooks, storeConversation(hook))
	}
	return stored
}

// restore also adds the conversation to the indexes of a state.
func (s storedConversation) restore(to *State) *Conversation {
	c := s.Conversation
	c.answered, c.estimated, c.reported = s.Answered, s.Estimated, s.Reported
	c.failures, c.rejections, c.fixes, c.nested = s.Failures, s.Rejections, s.Fixes, s.Nested
	for _, hook := range s.Hooks {
		c.hooks = append(c.hooks, hook.restore(to))
	}
	for _, m := range c.Messages {
		to.messageIDs = put(to.messageIDs, m.ID, true)
	}
	if c.Task != "" {
		to.tasks = put(to.tasks, c.Task, &c)
	}
	return &c
}

func storeState(s *State, keep func([]*llm.Message) []*llm.Message) storedState {
	stored := storedState{State: *s, Checking: s.checking, Main: storeConversation(s.Main)}
	stored.Tasks, stored.Hooks, stored.Writes, stored.Undos, stored.Untracked, stored.Verdicts = nil, nil, nil, nil, nil, nil
	stored.Main.Messages = keep(s.Main.Messages)
	for _, c := range s.Background {
		stored.Background = append(stored.Background, storeConversation(c))
	}
	for _, grant := range s.Grants {
		stored.Grants = append(stored.Grants, storedGrant{grant, grant.Ask, grant.Subagent})
	}
	for path, save := range s.Saves {
		stored.Saves = put(stored.Saves, path, storedSave{save, save.readBy, save.knownTo})
	}
	return stored
}

func (stored *storedState) restore() *State {
	s := stored.State
	s.checking, s.Main = stored.Checking, stored.Main.restore(&s)
	for _, task := range stored.Background {
		c := task.restore(&s)
		s.Background, s.Tasks = append(s.Background, c), append(s.Tasks, c)
	}
	for _, grant := range stored.Grants {
		grant.Grant.Ask, grant.Grant.Subagent = grant.Ask, grant.Subagent
		s.Grants = append(s.Grants, grant.Grant)
	}
	for path, save := range stored.Saves {
		save.readBy, save.knownTo = save.ReadBy, save.KnownTo
		s.Saves = put(s.Saves, path, save.Save)
	}
	return &s
}

func (h *History) encodeSnapshot(use Snapshots) ([]byte, error) {
	stored := storeState(h.head, use.Keep)
	stored.Version, stored.Origin, stored.KeyLayout, stored.Seq, stored.LastJob = snapshotVersion, h.origin, use.KeyLayout, h.Len(), h.lastJob

	buffer := bytes.NewBuffer(make([]byte, crc32.Size))
	encoder := json.NewEncoder(buffer)
	encoder.SetEscapeHTML(false) // as for an entry
	if err := errors.Join(encoder.Encode(stored), encoder.Encode(h.knowledge.knownFiles)); err != nil {
		return nil, err
	}
	data := append(buffer.Bytes(), h.head.ids.pack()...)
	binary.BigEndian.PutUint32(data, crc32.ChecksumIEEE(data[crc32.Size:]))
	return data, nil
}

// decodeSnapshot makes an empty history begin at a snapshot, and retains data.
func (h *History) decodeSnapshot(data []byte, keyLayout string) error {
	if len(data) < crc32.Size || binary.BigEndian.Uint32(data) != crc32.ChecksumIEEE(data[crc32.Size:]) {
		return errBadSnapshot
	}
	parts := bytes.SplitN(data[crc32.Size:], []byte("\n"), 3)
	var stored storedState
	if len(parts) < 3 || json.Unmarshal(parts[0], &stored) != nil ||
		stored.Version != snapshotVersion || stored.Origin != h.origin || stored.KeyLayout != keyLayout {
		return errBadSnapshot
	}
	h.base, h.head, h.lastJob, h.bytes = stored.Seq, stored.restore(), stored.LastJob, len(data)
	h.knowledge.stored, h.head.ids.packed = parts[1], parts[2]
	h.snapshot = snapshotMark{h.base, h.head.Main.Compactions}
	return nil
}
