package bedrock

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/internal/provider/claudeapi"
	"github.com/paddock/paddock/llm"
)

type object = provider.Object

// Encode returns a turn's content blocks, without brackets.
func (a *api) Encode(turn provider.Turn) provider.Fragment {
	if turn.Role == llm.Tool {
		return a.encodeResult(turn)
	}
	callsOnly := a.family.unmixed && hasCall(turn.Blocks)
	var blocks []any
	for _, b := range turn.Blocks {
		if b.Call != nil || !callsOnly {
			blocks = append(blocks, block(b))
		}
	}
	return provider.Fragment{JSON: provider.JSON(blocks...)}
}

func hasCall(blocks []provider.Block) bool {
	return slices.ContainsFunc(blocks, func(b provider.Block) bool { return b.Call != nil })
}

func block(b provider.Block) any {
	switch {
	case b.Text != "":
		return object{"text": b.Text}
	case b.Image != nil:
		return object{"image": object{"format": strings.TrimPrefix(b.Image.MediaType, "image/"), "source": object{"bytes": b.Image.Base64}}}
	case b.Call != nil:
		return object{"toolUse": object{"toolUseId": provider.CallID(b.Call.ID), "name": b.Call.Name, "input": b.Call.Args}}
	}
	return b.Raw
}

// encodeResult returns a toolResult block. For a model that takes no images there,
// Extra holds them as blocks to follow the results.
func (a *api) encodeResult(turn provider.Turn) provider.Fragment {
	result := object{"toolUseId": provider.CallID(turn.CallID)}
	var content, moved []any
	if turn.Failed && a.family.richResults {
		result["status"] = "error"
	} else if turn.Failed && !strings.HasPrefix(turn.Blocks[0].Text, "Error") {
		content = append(content, object{"text": "Error:"})
	}
	for _, b := range turn.Blocks {
		if b.Image != nil && !a.family.richResults {
			moved = append(moved, block(b))
			b = provider.Block{Text: "[The image follows the results.]"}
		}
		content = append(content, block(b))
	}
	result["content"] = content
	return provider.Fragment{JSON: provider.JSON(object{"toolResult": result}), Extra: provider.JSON(moved...)}
}

var (
	openUser      = []byte(`{"role":"user","content":[`)
	openAssistant = []byte(`{"role":"assistant","content":[`)
	closeMessage  = []byte(`]}`)
	// interject ends a user message and begins another, since roles must alternate.
	interject  = []byte(`]},{"role":"assistant","content":[{"text":"I have the results."}]},{"role":"user","content":[`)
	cachePoint = []byte(`{"cachePoint":{"type":"default"}}`)
)

func (a *api) Body(req *llm.Request, history []*provider.Fragment, refused provider.Omit) ([]byte, error) {
	body, err := provider.NewBody(a.fields(req, refused), "messages", len(history))
	if err != nil {
		return nil, err
	}
	isReply := func(fragment *provider.Fragment) bool { return fragment.Role == llm.Assistant }
	for len(history) > 0 {
		end := slices.IndexFunc(history, isReply)
		if end < 0 {
			a.addUserMessage(body, history, true)
			break
		}
		// One cache point ends this request. Another marks where the previous request
		// ended, because the service looks back only 20 blocks for a hit.
		reply, rest := history[end], history[end+1:]
		a.addUserMessage(body, history[:end], !slices.ContainsFunc(rest, isReply))
		body.Next(openAssistant, reply.JSON, closeMessage)
		history = rest
	}
	return body.Bytes(), nil
}

// addUserMessage adds all the results and prompts between two replies, as one message.
func (a *api) addUserMessage(body *provider.Body, turns []*provider.Fragment, cached bool) {
	body.Next(openUser)
	var after [][]byte // what must follow the results
	for _, turn := range turns {
		if turn.Role != llm.Tool {
			after = append(after, turn.JSON)
			continue
		}
		body.Next(turn.JSON)
		if len(turn.Extra) > 0 {
			after = append(after, turn.Extra)
		}
	}
	if a.family.unmixed && turns[0].Role == llm.Tool && len(after) > 0 {
		body.Add(interject)
	}
	for _, blocks := range after {
		body.Next(blocks)
	}
	if cached && a.family.cacheAll {
		body.Next(cachePoint)
	}
	body.Add(closeMessage)
}

func (a *api) fields(req *llm.Request, refused provider.Omit) object {
	inference := object{}
	maxOutput := min(cmp.Or(req.MaxOutput, a.cfg.MaxOutput), cmp.Or(a.cfg.MaxOutput, req.MaxOutput))
	if maxOutput > 0 {
		inference["maxTokens"] = maxOutput
	}
	if a.cfg.Temperature != nil {
		inference["temperature"] = *a.cfg.Temperature
	}
	fields := object{"inferenceConfig": inference}
	if a.cfg.Effort != "" {
		fields["outputConfig"] = object{"effort": a.cfg.Effort}
	}
	// Only Claude takes a budget, so one identifies Claude behind a profile's opaque ARN.
	if a.family.claude || a.cfg.ThinkingBudget > 0 {
		if thinking := claudeapi.Thinking(a.cfg.Effort, a.cfg.ThinkingBudget, maxOutput, refused); thinking != nil {
			fields["additionalModelRequestFields"] = object{"thinking": thinking}
		}
	}
	if strings.TrimSpace(req.System) != "" {
		fields["system"] = withCachePoint([]any{object{"text": req.System}}, a.family.cacheSystem)
	}
	if tools := toolSpecs(req); len(tools) > 0 {
		fields["toolConfig"] = object{"tools": withCachePoint(tools, a.family.cacheAll)}
	}
	return fields
}

func withCachePoint(blocks []any, supported bool) []any {
	if !supported {
		return blocks
	}
	return append(blocks, json.RawMessage(cachePoint))
}

func toolSpecs(req *llm.Request) (specs []any) {
	tools := req.Tools
	// Bedrock refuses a history with calls unless the request offers a tool.
	if len(tools) == 0 && slices.ContainsFunc(req.Messages, func(m *llm.Message) bool { return len(m.Calls) > 0 }) {
		tools = []llm.ToolSpec{{Name: "no_tools", Description: "No tools are available now. Never call this."}}
	}
	for _, tool := range tools {
		spec := object{"name": tool.Name, "inputSchema": object{"json": provider.Schema(tool.Schema)}}
		if tool.Description != "" { // an empty one is refused
			spec["description"] = tool.Description
		}
		specs = append(specs, object{"toolSpec": spec})
	}
	return specs
}
