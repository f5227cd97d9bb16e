package engine

import (
	"bytes"
	"cmp"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/google/uuid"

	"github.com/paddock/paddock/internal/thread"
	"github.com/paddock/paddock/llm"
)

const (
	maxCallsPerTurn = 128
	maxCallIDBytes  = 256
)

// newMessages validates input messages, and returns copies of those that are
// not in the thread yet.
func newMessages(log *thread.Log, input []*llm.Message) (fresh []*llm.Message, err error) {
	log.Read(func(state *thread.State) {
		taken, unanswered := map[string]bool{}, map[string]string{}
		known := func(id string) bool { return taken[id] || state.HasID(id) }
		for i, given := range input {
			if given == nil || known(given.ID) || given.Role == llm.Tool && state.HasID(given.CallID) {
				continue
			}
			m := &llm.Message{ID: cmp.Or(given.ID, newID()), Role: given.Role, Parts: slices.Clone(given.Parts)}
			problem := ""
			switch name, open := unanswered[given.CallID]; {
			case m.Role == llm.Tool && open:
				m.CallID, m.ToolName, m.Failed = given.CallID, name, given.Failed
				delete(unanswered, m.CallID)
			case m.Role == llm.Tool:
				problem = "it is the result of no call before it"
			case len(unanswered) > 0:
				problem = "a tool call before it has no result"
			case m.Role == llm.Assistant:
				m.Cost = new(0.0) // no model was called for it
				for _, call := range given.Calls {
					if call.ID == "" || known(call.ID) || !IsJSONObject(call.Args) {
						problem = "each tool call needs an id of its own, and an object as its arguments"
					}
					m.Calls = append(m.Calls, llm.ToolCall{ID: call.ID, Name: call.Name, Args: compactJSON(call.Args)})
					taken[call.ID], unanswered[call.ID] = true, call.Name
				}
			case m.Role != llm.User:
				problem = fmt.Sprintf("its role is %q, and must be user, assistant or tool", m.Role)
			}
			if problem != "" {
				err = Errorf(ErrInvalid, "message %d: %s", i+1, problem)
				return
			}
			fresh, taken[m.ID] = append(fresh, m), true
		}
		if len(unanswered) > 0 {
			err = Errorf(ErrInvalid, "the input ends in a tool call with no result: calls in input are never run, so add the result or leave the call out")
		}
	})
	return fresh, err
}

// normalizeReply makes a model's reply safe to store and to act on: each call
// gets a unique id, and a JSON object as its arguments.
func (r *Run) normalizeReply(reply *llm.Message, id string) {
	reply.ID, reply.Role, reply.Calls = id, llm.Assistant, slices.Clone(reply.Calls)
	for i := range reply.Calls {
		call := &reply.Calls[i]
		if !r.claimCallID(call.ID) {
			call.ID = newCallID()
		}
		switch compact := compactJSON(call.Args); {
		case len(bytes.TrimSpace(call.Args)) == 0:
			call.Args = json.RawMessage("{}")
		case !bytes.HasPrefix(compact, []byte("{")):
			call.Args, call.Malformed = json.RawMessage("{}"), cmp.Or(call.Malformed, "The arguments were not a JSON object. Send the call again.")
		default:
			call.Args = compact
		}
		if i >= maxCallsPerTurn {
			call.Malformed = fmt.Sprintf("Only the first %d calls of a reply are run. Send this one again.", maxCallsPerTurn)
		}
	}
}

func newCallID() string {
	id := uuid.New()
	return string(hex.AppendEncode(append(make([]byte, 0, 64), "call_"...), id[:]))
}

// claimCallID reserves id, and reports whether it is valid and new to the
// thread. Ids must be unique because approvals and subagent conversations are
// stored under them.
func (r *Run) claimCallID(id string) bool {
	if id == "" || len(id) > maxCallIDBytes || strings.ToValidUTF8(id, "") != id || thread.IsHook(id) {
		return false
	}
	return readState(r.log, func(state *thread.State) bool {
		fresh := !state.HasCall(id) && !r.claimedIDs[id]
		r.claimedIDs[id] = true
		return fresh
	})
}

// compactJSON returns data in the compact form in which it is stored, or nil if
// data is not valid JSON.
func compactJSON(data json.RawMessage) json.RawMessage {
	compact := bytes.NewBuffer(make([]byte, 0, len(data)))
	if json.Compact(compact, data) != nil {
		return nil
	}
	return compact.Bytes()
}

// IsJSONObject reports whether data is a valid JSON object.
func IsJSONObject(data []byte) bool {
	return bytes.HasPrefix(bytes.TrimSpace(data), []byte("{")) && json.Valid(data)
}
