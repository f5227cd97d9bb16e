package wire

import "unique"

// chunkSize is the unit in which a sharedText is shared.
const chunkSize = 32 << 10

// A sharedText is a text that grows at its end. Texts that begin alike keep their common
// chunks in the same memory, so all the streams of a thread hold one copy of its state
// between them, even if they follow different runs.
type sharedText struct {
	chunks []unique.Handle[string]
	tail   []byte // shorter than chunkSize
}

func (t *sharedText) size() int { return len(t.chunks)*chunkSize + len(t.tail) }

// addItem appends an item to the text, which is a list separated by commas.
func (t *sharedText) addItem(item string) {
	if t.size() > 0 {
		t.add(",")
	}
	t.add(item)
}

func (t *sharedText) add(text string) {
	for text != "" {
		n := min(len(text), chunkSize-len(t.tail))
		t.tail, text = append(t.tail, text[:n]...), text[n:]
		if len(t.tail) == chunkSize {
			t.chunks, t.tail = append(t.chunks, unique.Make(string(t.tail))), t.tail[:0]
		}
	}
}

// appendTo appends the pieces of the text to pieces.
func (t *sharedText) appendTo(pieces []string) []string {
	for _, chunk := range t.chunks {
		pieces = append(pieces, chunk.Value())
	}
	return append(pieces, string(t.tail))
}
