package providertest

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"hash/crc32"
	"net/http"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

func bedrockDialect() dialect {
	return dialect{
		admit: (*exchange).admitBedrock, refuse: (*exchange).refuseBedrock,
		decode: (*exchange).decodeBedrock, stream: (*exchange).streamBedrock,
		overflow: func(int, int) string {
			return "The model returned the following errors: Input is too long for requested model."
		},
	}
}

// admitBedrock accepts the server's key as an API key, or as the secret of a signature.
func (x *exchange) admitBedrock(r *http.Request, body []byte) bool {
	if !x.route(r, `/model/([^/:]+)/converse-stream`) {
		return false
	}
	var complaint string
	switch key, bearer := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); {
	case x.cfg.Key == "":
	case !bearer:
		complaint = checkSignature(r, body, x.cfg.Key)
	case key != x.cfg.Key:
		complaint = "Authentication failed: Please make sure your API Key is valid."
	}
	if complaint != "" {
		x.reject(http.StatusForbidden, "", complaint)
	}
	return complaint == ""
}

func (x *exchange) refuseBedrock(status int, message string) object {
	kind := map[int]string{400: "ValidationException", 403: "AccessDeniedException", 404: "ResourceNotFoundException"}[status]
	x.w.Header().Set("X-Amzn-Errortype", kind)
	return object{"message": message}
}

// modelIs reports whether the model is of one of the families.
func (x *exchange) modelIs(families ...string) bool {
	return slices.ContainsFunc(families, func(family string) bool { return strings.Contains(x.model, family) })
}

// members returns the elements of a list of unions, each of which must have one of the
// named fields. It leaves out cache points, if the model supports them there.
func (x *exchange) members(list gjson.Result, cacheable bool, names ...string) (members []gjson.Result) {
	for i, member := range list.Array() {
		x.only(member, append(names, "cachePoint")...)
		x.require(len(member.Map()) == 1, "exactly one field must be set in %.100s", member.Raw)
		if point := member.Get("cachePoint"); point.Exists() {
			x.cachePoints++
			x.require(cacheable && i > 0 && point.Get("type").Str == "default", "this cache point is invalid, or the model does not support it")
		} else {
			members = append(members, member)
		}
	}
	x.require(len(members) > 0 || !list.Exists(), "a list must not be empty")
	return members
}

func (x *exchange) decodeBedrock(body gjson.Result) {
	claude := x.modelIs("anthropic.claude")
	x.only(body, "messages", "system", "toolConfig", "inferenceConfig", "outputConfig", "additionalModelRequestFields")
	x.only(body.Get("inferenceConfig"), "maxTokens", "temperature")
	x.only(body.Get("outputConfig"), "effort")
	x.req.MaxOutput = int(body.Get("inferenceConfig.maxTokens").Int())
	if thinking := body.Get("additionalModelRequestFields.thinking"); thinking.Exists() {
		x.require(claude && !body.Get("inferenceConfig.temperature").Exists(), "thinking needs Claude, and no temperature")
		budget := thinking.Get("budget_tokens")
		x.require(!budget.Exists() || budget.Int() >= 1024 && int(budget.Int()) < x.req.MaxOutput, "budget_tokens must be at least 1024 and below max_tokens")
	}
	for _, block := range x.members(body.Get("system"), x.modelIs("anthropic.claude", "amazon.nova"), "text") {
		x.req.System += x.bedrockPart(block).Text
	}
	for _, tool := range x.members(body.Get("toolConfig.tools"), claude, "toolSpec") {
		x.only(tool.Get("toolSpec"), "name", "description", "inputSchema")
		x.require(tool.Get("toolSpec.description").Raw != `""`, "a tool's description must not be empty")
		x.addTool(tool.Get("toolSpec"), "inputSchema.json")
	}

	previous := "assistant"
	for i, message := range body.Get("messages").Array() {
		x.only(message, "role", "content")
		role, content := message.Get("role").Str, message.Get("content")
		x.require(role != previous && (role == "user" || role == "assistant"), "messages.%d: roles must alternate, from the user", i)
		if tools := len(content.Get("#.toolUse").Array()) + len(content.Get("#.toolResult").Array()); tools > 0 {
			x.require(len(x.req.Tools) > 0, "the toolConfig field must be defined when using toolUse and toolResult content blocks")
			x.require(tools == len(content.Array()) || !x.modelIs("meta.llama", "mistral."), "messages.%d: conversation blocks and tool blocks cannot be provided in the same turn", i)
		}
		if previous = role; role == "assistant" {
			x.decodeBedrockReply(i, x.members(content, claude, "text", "toolUse", "reasoningContent"))
			continue
		}
		for _, block := range x.members(content, claude, "text", "image", "toolResult") {
			if result := block.Get("toolResult"); result.Exists() {
				x.decodeBedrockResult(i, result)
			} else {
				x.add(&llm.Message{Role: llm.User, Parts: []llm.Part{x.bedrockPart(block)}})
			}
		}
	}
	x.require(x.cachePoints <= 4, "at most 4 cache points are allowed; found %d", x.cachePoints)
}

func (x *exchange) decodeBedrockResult(i int, value gjson.Result) {
	x.only(value, "toolUseId", "content", "status")
	rich := x.modelIs("anthropic.claude", "amazon.nova")
	x.require(rich || !value.Get("status").Exists(), "messages.%d: this model doesn't support the status field", i)
	result := x.add(&llm.Message{Role: llm.Tool, CallID: value.Get("toolUseId").Str})
	for _, block := range x.members(value.Get("content"), false, "text", "image") {
		x.require(rich || !block.Get("image").Exists(), "messages.%d: this model doesn't support the image field in a result", i)
		result.Parts = append(result.Parts, x.bedrockPart(block))
	}
	result.Failed = value.Get("status").Str == "error" || !rich && strings.HasPrefix(result.Text(), "Error")
}

func (x *exchange) decodeBedrockReply(i int, blocks []gjson.Result) {
	reply := &llm.Message{Role: llm.Assistant}
	for j, block := range blocks {
		switch use, reasoning := block.Get("toolUse"), block.Get("reasoningContent"); {
		case use.Exists():
			x.only(use, "toolUseId", "name", "input")
			id := use.Get("toolUseId").Str
			x.require(isName(id, 64), "messages.%d: toolUseId %q must match [a-zA-Z0-9_-]{1,64}", i, id)
			x.addCall(reply, id, use.Get("name").Str, use.Get("input").Raw)
		case reasoning.Exists():
			x.only(reasoning, "reasoningText", "redactedContent")
			x.require(j < len(blocks)-1, "messages.%d: the final block cannot be reasoning", i)
			text := reasoning.Get("reasoningText.text").Str
			redacted, _ := base64.StdEncoding.DecodeString(reasoning.Get("redactedContent").Str) // if invalid, it does not match
			signature := reasoning.Get("reasoningText.signature").Str + string(redacted)
			if !x.modelIs("anthropic.claude") {
				x.require(signature == "", "messages.%d: this model doesn't support the reasoningText.signature field", i)
			} else if signature != x.signThinking(text) {
				x.stale = "The model returned the following errors: Invalid `signature` in `thinking` block"
			}
			reply.Parts = append(reply.Parts, llm.Part{Kind: llm.ReasoningPart, Text: text})
		default:
			reply.Parts = append(reply.Parts, x.bedrockPart(block))
		}
	}
	x.add(reply)
}

func (x *exchange) bedrockPart(block gjson.Result) llm.Part {
	if image := block.Get("image"); image.Exists() {
		x.only(image, "format", "source")
		return x.image("image/"+image.Get("format").Str, image.Get("source.bytes").Str)
	}
	text := block.Get("text").Str
	x.require(strings.TrimSpace(text) != "", "the text field is blank in %s", block.Raw)
	return llm.Text(text)
}

func (x *exchange) streamBedrock(reply *llm.Message) {
	x.w.Header().Set("Content-Type", "application/vnd.amazon.eventstream")
	send := func(kind string, fields object) {
		payload, err := json.Marshal(fields)
		if err != nil {
			x.t.Errorf("encoding an event: %v", err)
		}
		_, _ = x.w.Write([]byte(Frame(kind, string(payload)))) // the client may have gone
	}
	index := 0
	delta := func(delta object) { send("contentBlockDelta", object{"contentBlockIndex": index, "delta": delta}) }
	stop := func() { send("contentBlockStop", object{"contentBlockIndex": index}); index++ }

	send("messageStart", object{"role": "assistant"})
	if x.cfg.Thinking {
		for _, piece := range halves(Thought) {
			delta(object{"reasoningContent": object{"text": piece}})
		}
		if x.modelIs("anthropic.claude") {
			delta(object{"reasoningContent": object{"signature": x.signThinking(Thought)}})
			stop()
			delta(object{"reasoningContent": object{"redactedContent": []byte(x.signThinking(""))}})
		}
		stop()
	}
	if text := reply.Text(); text != "" {
		for _, piece := range halves(text) {
			delta(object{"text": piece})
		}
		stop()
	}
	reason := "end_turn"
	for _, call := range reply.Calls {
		send("contentBlockStart", object{"contentBlockIndex": index, "start": object{"toolUse": object{"toolUseId": call.ID, "name": call.Name}}})
		for _, piece := range halves(string(call.Args)) {
			delta(object{"toolUse": object{"input": piece}})
		}
		stop()
		reason = "tool_use"
	}
	switch reply.Stop {
	case llm.StopLength:
		reason = "max_tokens"
	case llm.StopRefusal:
		reason = "content_filtered"
	}
	send("messageStop", object{"stopReason": reason})
	u := reply.Usage
	read, written := u.Input/2, u.Input/4
	send("metadata", object{"metrics": object{"latencyMs": 1}, "usage": object{
		"inputTokens": u.Input - read - written, "cacheReadInputTokens": read, "cacheWriteInputTokens": written,
		"outputTokens": u.Output, "totalTokens": u.Total(),
	}})
}

// Frame returns one frame of an AWS event stream. It is an exception if kind ends
// in "Exception", and otherwise an event.
func Frame(kind, payload string) string {
	messageType := "event"
	if strings.HasSuffix(kind, "Exception") {
		messageType = "exception"
	}
	const stringValue = 7
	var headers []byte
	for _, h := range [][2]string{{":" + messageType + "-type", kind}, {":content-type", "application/json"}, {":message-type", messageType}} {
		headers = append(append(headers, byte(len(h[0]))), h[0]...)
		headers = append(binary.BigEndian.AppendUint16(append(headers, stringValue), uint16(len(h[1]))), h[1]...)
	}
	withChecksum := func(data []byte) []byte { return binary.BigEndian.AppendUint32(data, crc32.ChecksumIEEE(data)) }
	prelude := binary.BigEndian.AppendUint32(nil, uint32(16+len(headers)+len(payload)))
	prelude = withChecksum(binary.BigEndian.AppendUint32(prelude, uint32(len(headers))))
	return string(withChecksum(slices.Concat(prelude, headers, []byte(payload))))
}
