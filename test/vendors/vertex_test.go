package vendors

import (
	"encoding/json"
	"testing"

	sdk "github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
	sdkvertex "github.com/anthropics/anthropic-sdk-go/v2/vertex"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/google"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/vertex"
)

// Anthropic's SDK reads Paddock's request and sends it again, which must change nothing.
func TestClaudeOnVertex(t *testing.T) {
	providertest.IsolateClouds(t)
	const model = "claude-sonnet-4-5@20250929"
	ours := request(t, providertest.VertexClaude, true, func(url string) (llm.Model, error) {
		return vertex.New(vertex.Config{Model: model, BaseURL: url, AccessToken: key, Effort: "low", Project: providertest.Project, Location: providertest.Location})
	})
	var params sdk.MessageNewParams
	if err := json.Unmarshal([]byte(ours), &params); err != nil {
		t.Fatal(err)
	}
	params.Model = model

	server := serve(t, providertest.VertexClaude, true)
	credentials := &google.Credentials{TokenSource: oauth2.StaticTokenSource(&oauth2.Token{AccessToken: key})}
	client := sdk.NewClient(sdkvertex.WithCredentials(t.Context(), providertest.Location, providertest.Project, credentials), option.WithBaseURL(server.URL))
	stream := client.Messages.NewStreaming(t.Context(), params)
	defer stream.Close()
	var reply sdk.Message
	for stream.Next() {
		if err := reply.Accumulate(stream.Current()); err != nil {
			t.Fatal(err)
		}
	}
	if err := stream.Err(); err != nil {
		t.Fatal(err)
	}
	checkSame(t, ours, server)
	if c := reply.Content; len(c) != 5 || c[0].Thinking != providertest.Thought || c[2].Text != "Looking." || string(c[3].Input) != `{"path":"/"}` ||
		reply.StopReason != sdk.StopReasonToolUse || reply.Usage.CacheReadInputTokens == 0 {
		t.Errorf("the SDK read %+v", reply)
	}
}
