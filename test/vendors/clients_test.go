package vendors

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

// An sdkDialogue is a conversation that a vendor's own client holds with a local server.
// Each call sends the history, and then adds the reply and the result "done" for each of its
// calls. The first message is the prompt and an image, and the tools are those of this package.
type sdkDialogue func() (sdkReply, error)

// An sdkReply is a reply as the vendor's client understood it.
type sdkReply struct {
	text, reasoning, stop string
	calls                 []string // each a name followed by arguments
	input, cached, output int64
}

// An sdkClient describes a vendor's client to [checkClient].
type sdkClient struct {
	api  providertest.API
	open func(t *testing.T, url, key, prompt string) sdkDialogue
	// failure returns the status and the message that the client found in an error.
	failure func(*testing.T, error) (int, string)
	// stops holds the SDK's own constants for the ways in which a reply with calls ends.
	stops    map[llm.Stop]string
	thinking bool
}

// checkClient has a vendor's client hold the shared scenarios with the local server, so
// that the server and Paddock's adapter cannot share a mistake.
func checkClient(t *testing.T, c sdkClient) {
	var seen *llm.Request
	serve := func(t *testing.T, stop llm.Stop) *providertest.Server {
		return providertest.Start(t, providertest.Config{
			API: c.api, Key: key, Thinking: c.thinking, Window: 8000,
			Model: providertest.Func(func(req *llm.Request) *llm.Message {
				seen = req
				reply := looking(req)
				reply.Stop = stop
				return reply
			}),
		})
	}

	t.Run("tool turns", func(t *testing.T) {
		server := serve(t, "")
		next := c.open(t, server.URL, key, "What is this?")
		for range 3 {
			got, err := next()
			if err != nil {
				t.Fatal(err)
			}
			if got.text != "Looking." || !slices.Equal(got.calls, []string{`ls{"path":"/"}`, "screenshot{}"}) || (got.reasoning == providertest.Thought) != c.thinking {
				t.Errorf("the client read %+v", got)
			}
			if got.input == 0 || got.cached != got.input/2 || got.output == 0 {
				t.Errorf("the client counted %+v", got)
			}
		}
		kinds := map[llm.PartKind]int{}
		var results string
		for _, message := range seen.Messages {
			for _, part := range message.Parts {
				kinds[part.Kind]++
			}
			if message.Role == llm.Tool {
				results += message.Text()
			}
		}
		if seen.System != "Be brief." || len(seen.Tools) != len(tools) || kinds[llm.ImagePart] != 1 ||
			(kinds[llm.ReasoningPart] >= 2) != c.thinking || results != strings.Repeat("done", 4) {
			t.Errorf("the server misread %s", server.Stats().LastBody)
		}
	})

	t.Run("stops", func(t *testing.T) {
		for _, stop := range []llm.Stop{"", llm.StopLength, llm.StopRefusal} {
			if got, err := c.open(t, serve(t, stop).URL, key, "Hello.")(); err != nil || got.stop != c.stops[stop] {
				t.Errorf("%q: the client read %q, %v; want %q", stop, got.stop, err, c.stops[stop])
			}
		}
	})

	t.Run("errors", func(t *testing.T) {
		url := serve(t, "").URL
		for _, e := range []struct {
			url, key, prompt string
			status           int
			phrase           string
		}{
			{url, "wrong", "Hello.", http.StatusUnauthorized, "API key"},
			{url + "/other", key, "Hello.", http.StatusNotFound, "Not found"},
			{url, key, strings.Repeat("word ", 8000), http.StatusBadRequest, ""},
		} {
			_, err := c.open(t, e.url, e.key, e.prompt)()
			if status, message := c.failure(t, err); status != e.status || message == "" || !strings.Contains(message, e.phrase) {
				t.Errorf("got %d and %q from %v, want %d and %q", status, message, err, e.status, e.phrase)
			}
		}
	})
}
