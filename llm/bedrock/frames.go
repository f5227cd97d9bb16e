package bedrock

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"iter"
	"net/http"

	"github.com/aws/smithy-go/eventstream"
	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
)

const (
	// A frame begins with its length, the length of its headers, and a checksum of both.
	preludeSize    = 12
	maxHeadersSize = 128 << 10
)

var errNotFrames = errors.New("the reply is not an AWS event stream")

// Split implements [provider.Splitter] for the binary frames of an AWS event stream.
func (*decoder) Split(body io.Reader) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		stream, frames := bufio.NewReader(body), eventstream.NewDecoder()
		for {
			prelude, err := stream.Peek(preludeSize)
			if errors.Is(err, io.EOF) {
				return
			}
			if err == nil {
				err = checkPrelude(prelude)
			}
			var frame eventstream.Message
			if err == nil {
				frame, err = frames.Decode(stream, nil)
			}
			if err != nil {
				yield("", fmt.Errorf("reading the stream: %w", err))
				return
			}
			if !yield(event(frame), nil) {
				return
			}
		}
	}
}

// checkPrelude applies the limits on a frame's size, since the library has none.
func checkPrelude(prelude []byte) error {
	word := func(i int) uint32 { return binary.BigEndian.Uint32(prelude[4*i:]) }
	if crc32.ChecksumIEEE(prelude[:8]) != word(2) || word(1) > maxHeadersSize {
		return errNotFrames
	}
	return provider.CheckEventSize(int64(word(0)))
}

// event returns a frame as a JSON object with one field, which is the event's type or "error".
func event(frame eventstream.Message) string {
	header := func(name string) string {
		if value := frame.Headers.Get(name); value != nil {
			return value.String()
		}
		return ""
	}
	if header(":message-type") == "event" {
		return fmt.Sprintf("{%s:%s}", provider.JSON(header(":event-type")), cmp.Or(string(frame.Payload), "{}"))
	}
	kind := cmp.Or(header(":exception-type"), header(":error-code"), "an unknown frame")
	message := cmp.Or(gjson.GetBytes(frame.Payload, "message").Str, header(":error-message"), string(frame.Payload))
	failure := object{"message": kind + ": " + message}
	switch kind { // every other exception is worth a retry
	case "validationException":
		failure["code"] = http.StatusBadRequest
	case "throttlingException":
		failure["code"] = http.StatusTooManyRequests
	}
	return string(provider.JSON(object{"error": failure}))
}
