package provider

import "fmt"

// The limits on one reply. The longest that models write, of a few hundred thousand
// tokens, are within all of them.
const (
	// maxBodySize limits what is read. A stream uses about 300 bytes for each token.
	maxBodySize = 256 << 20
	// maxEventSize limits an event, or a reply that is not streamed. It allows 32 MiB of
	// data, and the event's other fields.
	maxEventSize = 32<<20 + 4<<10
	// maxEventCost limits the memory for the lists and objects of one event.
	maxEventCost = 32 << 20
	// maxReplySize limits what is kept: text, reasoning, calls and the provider's own fields.
	maxReplySize = 16 << 20
	// maxDeltas limits the pieces that are emitted, each of which an observer may keep. Since
	// small pieces are joined, only a reply that keeps changing their kind reaches it.
	maxDeltas = 60_000

	// BlockSize is what a block or a call counts towards the size of a reply, even if it is empty.
	BlockSize = 512
)

// A tooLargeError names the limit that a reply exceeded. Such a reply is not requested again.
type tooLargeError string

func (e tooLargeError) Error() string {
	return "the reply is too large: " + string(e) + "; lower the model's output limit, or check the server at its base URL"
}

var (
	errBodyTooLarge  = tooLargeError(fmt.Sprintf("its stream is larger than %d MB", maxBodySize>>20))
	errEventTooLarge = tooLargeError(fmt.Sprintf("one JSON value in it is larger than %d MB", maxEventSize>>20))
	errEventTooDense = tooLargeError("one JSON value in it has too many elements")
	errReplyTooLarge = tooLargeError(fmt.Sprintf("its content is larger than %d MB", maxReplySize>>20))
	errTooManyDeltas = tooLargeError(fmt.Sprintf("it switches between text, reasoning and calls too often, making over %d pieces", maxDeltas))
)

// CheckEventSize returns an error if an event of size bytes is too large to read.
func CheckEventSize(size int64) error {
	if size > maxEventSize {
		return errEventTooLarge
	}
	return nil
}

// Reserve counts size bytes towards the reply's limit, and reports whether they fit. If
// they do not, the reply fails after the current event. The methods of Reply call it for
// what they are given, and a [Decoder] must call it for whatever else it keeps.
func (r *Reply) Reserve(size int) bool {
	if r.size += size; r.size > maxReplySize {
		r.err = errReplyTooLarge
	}
	return r.err == nil
}
