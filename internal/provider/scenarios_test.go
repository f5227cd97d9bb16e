package provider_test

import (
	"bytes"
	"fmt"
	"image"
	"image/color"
	"image/draw"
	pngcodec "image/png"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

// runScenarios checks what every provider must do. It asks only what any capable
// model gets right, so that it can run against the real services too.
func runScenarios(t *testing.T, model llm.Model) {
	for name, scenario := range map[string]func(*dialogue){
		"streaming":              streamingScenario,
		"parallel calls":         parallelCallsScenario,
		"reasoning across turns": reasoningScenario,
		"images":                 imageScenario,
		"caching":                cachingScenario,
	} {
		t.Run(name, func(t *testing.T) { scenario(&dialogue{T: t, model: model}) })
	}
}

func TestScenarios(t *testing.T) {
	eachAPI(t, func(t *testing.T, api providertest.API) {
		model, _ := start(t, providertest.Config{API: api, Thinking: true, Model: providertest.Func(capableModel)})
		runScenarios(t, model)
	})
}

// capableModel answers the scenarios from what reached the server.
func capableModel(req *llm.Request) *llm.Message {
	reply := textMessage(llm.Assistant, "I have this:")
	first := true
	for _, message := range req.Messages {
		first = first && message.Role == llm.User
		for _, part := range message.Parts {
			if message.Role == llm.Tool && part.Kind == llm.TextPart {
				reply.Parts[0].Text += " " + part.Text
			}
			for name, fill := range colours {
				if bytes.Equal(part.Data, square(fill)) {
					reply.Parts[0].Text += " " + name
				}
			}
		}
	}
	for _, word := range strings.Fields(req.Messages[0].Text()) {
		if strings.HasPrefix(word, "/") && first {
			reply.Calls = append(reply.Calls, llm.ToolCall{Name: "read_file", Args: fmt.Appendf(nil, `{"path":%q}`, word)})
		}
	}
	return reply
}

var colours = map[string]color.RGBA{"red": {R: 255, A: 255}, "blue": {B: 255, A: 255}}

func square(fill color.Color) []byte {
	picture := image.NewRGBA(image.Rect(0, 0, 64, 64))
	draw.Draw(picture, picture.Bounds(), image.NewUniform(fill), image.Point{}, draw.Src)
	var encoded bytes.Buffer
	_ = pngcodec.Encode(&encoded, picture) // a buffer cannot fail
	return encoded.Bytes()
}

var readFile = llm.ToolSpec{
	Name: "read_file", Description: "Returns the text or the picture in a file.",
	Schema: []byte(`{"type":"object","properties":{"path":{"type":"string"}},"required":["path"],"additionalProperties":false}`),
}

// A dialogue is the conversation of one scenario.
type dialogue struct {
	*testing.T
	model   llm.Model
	system  string
	history []*llm.Message
	pieces  int // of text in the last reply
}

func (d *dialogue) say(text string, more ...llm.Part) *llm.Message {
	d.Helper()
	d.history = append(d.history, &llm.Message{Role: llm.User, Parts: append([]llm.Part{llm.Text(text)}, more...)})
	return d.next()
}

// answer gives each call of reply the content of its file.
func (d *dialogue) answer(reply *llm.Message, files map[string]llm.Part) *llm.Message {
	d.Helper()
	if len(reply.Calls) != len(files) {
		d.Fatalf("got %q, want %d calls", summary(reply), len(files))
	}
	for _, call := range reply.Calls {
		content, ok := files[gjson.GetBytes(call.Args, "path").Str]
		if !ok || call.Name != readFile.Name {
			d.Fatalf("got the call %+v", call)
		}
		d.history = append(d.history, &llm.Message{Role: llm.Tool, CallID: call.ID, ToolName: call.Name, Parts: []llm.Part{content}})
	}
	return d.next()
}

// next gets a reply, and checks what must hold of every one.
func (d *dialogue) next() *llm.Message {
	d.Helper()
	var shown screen
	d.pieces = 0
	reply, err := d.model.Generate(d.Context(), &llm.Request{System: d.system, Messages: d.history, Tools: []llm.ToolSpec{readFile}}, func(delta llm.Delta) {
		if shown.show(delta); delta.Text != "" {
			d.pieces++
		}
	})
	if err != nil {
		d.Fatal(err)
	}
	if shown.text != reply.Text() || reply.Stop != "" {
		d.Errorf("streamed %q, and returned %+v", shown.text, reply)
	}
	if u := reply.Usage; u.Input == 0 || u.Output == 0 || u.CacheRead+u.CacheWrite > u.Input {
		d.Errorf("usage = %+v", u)
	}
	if reply.Native != nil && gjson.GetBytes(reply.Native.Data, "omitted").Exists() {
		d.Errorf("the provider refused reasoning or an image: %.200s", reply.Native.Data)
	}
	d.history = append(d.history, reply)
	return reply
}

func (d *dialogue) wantWords(reply *llm.Message, words ...string) {
	d.Helper()
	for _, word := range words {
		if !strings.Contains(strings.ToLower(reply.Text()), word) {
			d.Errorf("the reply %q lacks %q", summary(reply), word)
		}
	}
}

func streamingScenario(d *dialogue) {
	if d.say("Write out the numbers from one to sixty in words."); d.pieces < 2 {
		d.Errorf("the reply came in %d pieces", d.pieces)
	}
}

func parallelCallsScenario(d *dialogue) {
	calls := d.say("Read /a.txt and /b.txt with two calls in one reply. Then repeat what both say.")
	d.wantWords(d.answer(calls, map[string]llm.Part{"/a.txt": llm.Text("walrus"), "/b.txt": llm.Text("quince")}), "walrus", "quince")
}

func reasoningScenario(d *dialogue) {
	call := d.say("First think hard about how many primes lie between 1000 and 1100. Then read /c.txt and repeat what it says, with your count.")
	if call.Native == nil {
		d.Error("the reply has no reasoning to carry")
	}
	d.wantWords(d.answer(call, map[string]llm.Part{"/c.txt": llm.Text("heron")}), "heron")
	d.wantWords(d.say("Without reading it again, what did the file say?"), "heron")
}

func imageScenario(d *dialogue) {
	call := d.say("Read /d.png and then name its colour and that of the attached picture.", llm.Image("image/png", square(colours["red"])))
	d.wantWords(d.answer(call, map[string]llm.Part{"/d.png": llm.Image("image/png", square(colours["blue"]))}), "red", "blue")
}

func cachingScenario(d *dialogue) {
	// No provider caches a short prompt, and some promise no hit on the first repeat.
	d.system = strings.Repeat("Answer every question in as few words as you can. ", 800)
	for range 5 {
		if d.say("Say OK.").Usage.CacheRead > 0 {
			return
		}
	}
	d.Error("no request read from the cache")
}
