package provider

import "github.com/paddock/paddock/llm"

// An observer pays for each delta, however small. So after the first exactDeltas, pieces are
// joined up to a size that grows by a byte with every deltasPerByte. That is about 130 bytes
// at the end of a reply of 128,000 tokens, and a reply of maxReplySize takes 50,000 deltas.
const (
	exactDeltas   = 4000
	deltasPerByte = 64
)

// send emits a delta, or holds it to be joined with the next.
func (r *Reply) send(delta llm.Delta) {
	switch held, call := &r.held, delta.Call; {
	case held.Text != "" && delta.Text != "":
		held.Text += delta.Text
	case held.Reasoning != "" && delta.Reasoning != "":
		held.Reasoning += delta.Reasoning
	case held.Call != nil && call != nil && held.Call.Index == call.Index:
		held.Call.Args += call.Args
	default:
		r.flush()
		r.held = delta
	}
	size, beginsCall := len(r.held.Text)+len(r.held.Reasoning), false
	if call := r.held.Call; call != nil {
		size, beginsCall = len(call.Args), call.ID != ""
	}
	if beginsCall || size >= (r.deltas-exactDeltas)/deltasPerByte {
		r.flush()
	}
}

// flush emits the delta that is held, if any.
func (r *Reply) flush() {
	if r.held == (llm.Delta{}) {
		return
	}
	if r.deltas++; r.deltas > maxDeltas {
		r.err = errTooManyDeltas
	}
	if r.err == nil {
		r.emit(r.held)
	}
	r.held = llm.Delta{}
}
