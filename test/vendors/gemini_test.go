package vendors

import (
	"errors"
	"net/http"
	"strings"
	"testing"

	"google.golang.org/genai"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/gemini"
	"github.com/paddock/paddock/llm/vertex"
)

const geminiModel = "gemini-3.8-flash"

func genaiClient(t *testing.T, api providertest.API, url, key string) *genai.Client {
	cfg := &genai.ClientConfig{Backend: genai.BackendGeminiAPI, APIKey: key, HTTPOptions: genai.HTTPOptions{BaseURL: url}}
	if api == providertest.VertexGemini {
		cfg = &genai.ClientConfig{
			Backend: genai.BackendVertexAI, Project: providertest.Project, Location: providertest.Location, HTTPClient: &http.Client{},
			HTTPOptions: genai.HTTPOptions{BaseURL: url, APIVersion: "v1", Headers: http.Header{"Authorization": {"Bearer " + key}}},
		}
	}
	client, err := genai.NewClient(t.Context(), cfg)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

// askGemini returns a reply's parts as Paddock keeps them, without the thoughts and with the text joined.
func askGemini(t *testing.T, client *genai.Client, contents []*genai.Content, cfg *genai.GenerateContentConfig) *genai.Content {
	var thoughts string
	var last *genai.GenerateContentResponse
	reply := genai.NewContentFromText("", genai.RoleModel)
	for chunk, err := range client.Models.GenerateContentStream(t.Context(), geminiModel, contents, cfg) {
		if err != nil {
			t.Fatal(err)
		}
		for _, part := range chunk.Candidates[0].Content.Parts {
			switch {
			case part.FunctionCall != nil:
				reply.Parts = append(reply.Parts, part)
			case part.Thought:
				thoughts += part.Text
			default:
				reply.Parts[0].Text += part.Text
			}
		}
		last = chunk
	}
	u := last.UsageMetadata
	if thoughts != providertest.Thought || last.Candidates[0].FinishReason != genai.FinishReasonStop || u.CachedContentTokenCount == 0 ||
		u.ThoughtsTokenCount == 0 || u.TotalTokenCount != u.PromptTokenCount+u.CandidatesTokenCount+u.ThoughtsTokenCount {
		t.Errorf("the SDK read the thoughts %q, the candidate %+v and the usage %+v", thoughts, last.Candidates[0], u)
	}
	return reply
}

// Google's SDK and Paddock hold the same conversation, and must end with the same request.
func TestGemini(t *testing.T) {
	providertest.IsolateClouds(t)
	for api, connect := range map[providertest.API]func(url string) (llm.Model, error){
		providertest.Gemini: func(url string) (llm.Model, error) {
			return gemini.New(gemini.Config{Model: geminiModel, BaseURL: url, APIKey: key, Effort: "low", Temperature: new(0.5)})
		},
		providertest.VertexGemini: func(url string) (llm.Model, error) {
			return vertex.New(vertex.Config{
				Model: geminiModel, BaseURL: url, AccessToken: key, Effort: "low", Temperature: new(0.5),
				Project: providertest.Project, Location: providertest.Location,
			})
		},
	} {
		t.Run(string(api), func(t *testing.T) {
			server := serve(t, api, true)
			client := genaiClient(t, api, server.URL, key)
			cfg := &genai.GenerateContentConfig{
				SystemInstruction: &genai.Content{Parts: []*genai.Part{{Text: "Be brief."}}},
				MaxOutputTokens:   4000, Temperature: new(float32(0.5)),
				ThinkingConfig: &genai.ThinkingConfig{IncludeThoughts: true, ThinkingLevel: genai.ThinkingLevelLow},
				Tools:          []*genai.Tool{{}},
			}
			for _, tool := range tools {
				cfg.Tools[0].FunctionDeclarations = append(cfg.Tools[0].FunctionDeclarations,
					&genai.FunctionDeclaration{Name: tool.Name, Description: tool.Description, ParametersJsonSchema: schema(t, tool)})
			}
			contents := []*genai.Content{genai.NewContentFromParts([]*genai.Part{{Text: "What is this?"}, genai.NewPartFromBytes(image.Data, image.MediaType)}, genai.RoleUser)}
			for range turns {
				reply := askGemini(t, client, contents, cfg)
				ls, screenshot := reply.Parts[1].FunctionCall, reply.Parts[2].FunctionCall
				contents = append(contents, reply, genai.NewContentFromParts([]*genai.Part{
					{FunctionResponse: &genai.FunctionResponse{ID: ls.ID, Name: ls.Name, Response: map[string]any{"error": "no such folder"}}},
					{FunctionResponse: &genai.FunctionResponse{
						ID: screenshot.ID, Name: screenshot.Name, Response: map[string]any{"output": "the screen"},
						Parts: []*genai.FunctionResponsePart{genai.NewFunctionResponsePartFromBytes(image.Data, image.MediaType)},
					}},
				}, genai.RoleUser), genai.NewContentFromText("Go on.", genai.RoleUser))
			}
			// The SDK leaves out empty arguments, and gives the instruction a role that the service ignores.
			checkSame(t, request(t, api, true, connect), server, "added systemInstruction.role", "lost contents.parts.functionCall.args")

			for _, err := range genaiClient(t, api, server.URL, "wrong").Models.GenerateContentStream(t.Context(), geminiModel, contents, cfg) {
				if refusal, ok := errors.AsType[genai.APIError](err); !ok || refusal.Status == "" || !strings.Contains(refusal.Message, "valid") {
					t.Errorf("the SDK read a wrong key's error as %v", err)
				}
			}
		})
	}
}
