package provider

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"runtime"
	"slices"
	"strings"
	"sync"
	"weak"

	"github.com/paddock/paddock/internal/note"
	"github.com/paddock/paddock/llm"
)

// The providers accept images of up to 5 MB in base64.
const maxImageSize = 5 << 20 / 4 * 3

// Omit is a set of things left out of a request because the provider refused them.
type Omit uint8

// The optional parts of a request.
const (
	// OmitReasoning leaves out replayed reasoning, which is signed for one
	// account or one exact history, and so becomes invalid after compaction.
	OmitReasoning Omit = 1 << iota
	OmitImages

	// The rest are optional fields. An account or a deployment that refuses one
	// always will, so it stays out of all the model's later requests.

	// OmitEncryptedReasoning and OmitReasoningSummary stop asking for those forms of reasoning.
	OmitEncryptedReasoning
	OmitReasoningSummary
	// OmitBlankReasoning leaves out the reasoning_content of replies that had none.
	OmitBlankReasoning
	// OmitCacheControl stops asking a gateway to cache the prompt.
	OmitCacheControl

	omitContent = OmitReasoning | OmitImages
)

// A Turn is a message reduced to what every provider accepts.
type Turn struct {
	Role llm.Role
	// Blocks is the content in order. It is never empty, holds no blank text
	// and does not end with reasoning.
	Blocks []Block
	// Tail is the reasoning that came after the last of Blocks. Only Gemini wants it back.
	Tail   []Block
	CallID string // of a tool result
	Failed bool
}

// A Block is text, an image, a call, or else reasoning in Raw.
type Block struct {
	Text  string
	Image *Image
	Call  *llm.ToolCall
	// Raw is provider-specific: reasoning, or extra fields of the text or call.
	Raw json.RawMessage
}

// An Image is one that the model accepts.
type Image struct{ MediaType, Base64 string }

// URL returns the image as a data URL.
func (i *Image) URL() string { return "data:" + i.MediaType + ";base64," + i.Base64 }

// A Fragment is a message in a provider's wire format.
type Fragment struct {
	// JSON is the encoded message, and Extra is content that must go in another
	// message. Only the [API] that encoded them interprets them.
	JSON, Extra []byte
	Role        llm.Role

	omitsBefore Omit // what was left out of the request that produced this reply
	textSize    int
	hasImages   bool
}

type cacheKey struct {
	message weak.Pointer[llm.Message]
	omit    Omit
}

// history encodes messages, from the cache where possible. It inserts user turns
// where needed to give the order that [API] promises to Body.
func (m *model) history(messages []*llm.Message, omit Omit) []*Fragment {
	history := make([]*Fragment, 0, len(messages)+1)
	following := llm.Assistant // the reply being requested
	filler := sync.OnceValue(func() *Fragment {
		return m.encode(&llm.Message{Role: llm.User, Parts: []llm.Part{llm.Text("Continue.")}}, 0)
	})
	for _, message := range slices.Backward(messages) {
		fragment := m.fragment(message, omit)
		// What was left out once stays out, so later requests neither fail first
		// nor change the prefix that caches and signatures depend on.
		omit |= fragment.omitsBefore
		if fragment.Role == "" {
			continue
		}
		if fragment.Role == llm.Assistant && following == llm.Assistant {
			history = append(history, filler())
		}
		history, following = append(history, fragment), fragment.Role
	}
	if following == llm.Assistant {
		history = append(history, filler())
	}
	slices.Reverse(history)
	return history
}

// fragment returns a message's encoding, which is kept for as long as the message lives.
func (m *model) fragment(message *llm.Message, omit Omit) *Fragment {
	key := cacheKey{weak.Make(message), omit}
	if cached, ok := m.cache.Load(key); ok {
		return cached.(*Fragment)
	}
	fragment := m.encode(message, omit)
	if _, raced := m.cache.LoadOrStore(key, fragment); !raced {
		runtime.AddCleanup(message, m.cache.Delete, any(key))
	}
	return fragment
}

// encode translates a message. For a reply with nothing to send, the fragment has no role.
func (m *model) encode(message *llm.Message, omit Omit) *Fragment {
	turn := Turn{Role: cmp.Or(message.Role, llm.User), CallID: message.CallID, Failed: message.Failed}
	var saved replay
	if message.Role == llm.Assistant {
		if n := message.Native; n != nil && n.Provider == m.opts.Native && json.Unmarshal(n.Data, &saved) != nil {
			saved = replay{}
		}
		if omit&OmitReasoning != 0 {
			saved.Items = nil
		}
		if turn.Blocks, turn.Tail = cutTail(saved.blocks(message)); len(turn.Blocks) == 0 {
			return &Fragment{omitsBefore: saved.Omitted}
		}
	} else {
		turn.Blocks = inputBlocks(message, m.opts.Info.Images && omit&OmitImages == 0)
		if note.Is(message) {
			turn.Blocks = frameNote(turn.Blocks)
		}
	}
	fragment := m.api.Encode(turn)
	fragment.Role, fragment.omitsBefore = turn.Role, saved.Omitted
	for _, block := range turn.Blocks {
		fragment.textSize += len(block.Text)
		if block.Call != nil {
			fragment.textSize += len(block.Call.Args)
		}
		fragment.hasImages = fragment.hasImages || block.Image != nil
	}
	return &fragment
}

func inputBlocks(message *llm.Message, images bool) (blocks []Block) {
	for _, part := range message.Parts {
		switch {
		case part.Kind == llm.TextPart && strings.TrimSpace(part.Text) != "":
			blocks = append(blocks, Block{Text: part.Text})
		case part.Kind == llm.ImagePart:
			// Providers check the bytes against the type, so the bytes decide.
			mediaType := http.DetectContentType(part.Data)
			usable := slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, mediaType)
			if images && usable && len(part.Data) <= maxImageSize {
				blocks = append(blocks, Block{Image: &Image{mediaType, base64.StdEncoding.EncodeToString(part.Data)}})
			} else {
				blocks = append(blocks, Block{Text: fmt.Sprintf("[An image (%s, %d bytes) that this model cannot view.]", part.MediaType, len(part.Data))})
			}
		}
	}
	if len(blocks) == 0 {
		return []Block{{Text: "(empty)"}}
	}
	return blocks
}

// frameNote marks where a note begins and ends. It goes in a user's turn, often the
// same one as the user's words, and a hook's output must not pass for those.
func frameNote(blocks []Block) []Block {
	for i := range blocks {
		blocks[i].Text = strings.ReplaceAll(blocks[i].Text, "</automatic-note", `<\/automatic-note`)
	}
	return slices.Concat([]Block{{Text: "<automatic-note>"}}, blocks, []Block{{Text: "</automatic-note>"}})
}

// A replay is the data of an [llm.Native]. It holds the provider's own fields
// and their place in the reply, but no copy of the text or the calls, which
// the agent may change.
type replay struct {
	Items   []item `json:"items,omitempty"`
	Omitted Omit   `json:"omitted,omitempty"`
}

// An item is one block of a reply: the next Text bytes of its text, its next
// call, or else Raw alone.
type item struct {
	Text int             `json:"text,omitempty"`
	Call bool            `json:"call,omitempty"`
	Raw  json.RawMessage `json:"raw,omitempty"`
}

// blocks returns a reply's blocks in the order in which they arrived, allowing
// for changes that the agent has since made to the message.
func (r replay) blocks(message *llm.Message) (blocks []Block) {
	text, calls := message.Text(), message.Calls
	addText := func(size int, raw json.RawMessage) {
		if strings.TrimSpace(text[:size]) != "" {
			blocks = append(blocks, Block{Text: text[:size], Raw: raw})
		}
		text = text[size:]
	}
	addCall := func(raw json.RawMessage) {
		call := llm.ToolCall{ID: calls[0].ID, Name: Name(calls[0].Name), Args: calls[0].Args}
		if !isObject(call.Args) {
			call.Args = json.RawMessage("{}")
		}
		blocks, calls = append(blocks, Block{Call: &call, Raw: raw}), calls[1:]
	}
	recorded := 0
	for _, it := range r.Items {
		recorded += max(it.Text, 0)
	}
	edited := recorded != len(text)
	for _, it := range r.Items {
		switch {
		case it.Call && len(calls) > 0:
			addCall(it.Raw)
		case it.Text > 0 && edited:
			addText(len(text), it.Raw)
		case it.Text > 0:
			addText(min(it.Text, len(text)), it.Raw)
		case !it.Call && it.Raw != nil:
			blocks = append(blocks, Block{Raw: it.Raw})
		}
	}
	addText(len(text), nil)
	for len(calls) > 0 {
		addCall(nil)
	}
	return blocks
}

// cutTail cuts a reply after its last text or call.
func cutTail(blocks []Block) (head, tail []Block) {
	end := len(blocks)
	for end > 0 && blocks[end-1].Text == "" && blocks[end-1].Call == nil {
		end--
	}
	return blocks[:end], blocks[end:]
}
