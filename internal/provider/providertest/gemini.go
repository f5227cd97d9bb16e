package providertest

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/llm"
)

func geminiDialect() dialect {
	return dialect{
		admit: (*exchange).admitGemini, refuse: (*exchange).refuseGoogle,
		decode: (*exchange).decodeGemini, stream: (*exchange).streamGemini,
		overflow: func(tokens, window int) string {
			return fmt.Sprintf("The input token count (%d) exceeds the maximum number of tokens allowed (%d).", tokens, window)
		},
	}
}

func (x *exchange) admitGemini(r *http.Request, _ []byte) bool {
	if !x.route(r, `/v1(?:beta)?/models/([^/]+):streamGenerateContent\?alt=sse`) {
		return false
	}
	switch key := r.Header.Get("X-Goog-Api-Key"); {
	case x.cfg.Key == "" || key == x.cfg.Key:
		return true
	case key == "":
		x.reject(http.StatusForbidden, "", "Method doesn't allow unregistered callers. Please use API Key or other form of API consumer identity to call this API.")
	default:
		x.reject(http.StatusBadRequest, "", "API key not valid. Please pass a valid API key.")
	}
	return false
}

// route takes the model's name from the address, which must match pattern.
func (x *exchange) route(r *http.Request, pattern string) bool {
	match := regexp.MustCompile("^" + pattern + "$").FindStringSubmatch(r.URL.RequestURI())
	if r.Method != http.MethodPost || match == nil {
		x.reject(http.StatusNotFound, "", "Not found: "+r.URL.RequestURI())
		return false
	}
	x.model = match[1]
	return true
}

func (x *exchange) refuseGoogle(status int, message string) object {
	name := map[int]string{400: "INVALID_ARGUMENT", 401: "UNAUTHENTICATED", 403: "PERMISSION_DENIED", 404: "NOT_FOUND"}[status]
	return object{"error": object{"code": status, "message": message, "status": name}}
}

// only requires that value is an object with no fields but those named.
func (x *exchange) only(value gjson.Result, names ...string) {
	x.require(value.IsObject() || !value.Exists(), "%.100s is not an object", value.Raw)
	for name := range value.Map() {
		x.require(slices.Contains(names, name), "unknown name %q: cannot find field", name)
	}
}

func (x *exchange) beforeGemini3() bool { return strings.HasPrefix(x.model, "gemini-2.") }

func (x *exchange) decodeGemini(body gjson.Result) {
	x.only(body, "contents", "systemInstruction", "tools", "generationConfig")
	generation, thinking := body.Get("generationConfig"), body.Get("generationConfig.thinkingConfig")
	x.only(generation, "maxOutputTokens", "temperature", "thinkingConfig")
	x.only(thinking, "includeThoughts", "thinkingLevel", "thinkingBudget")
	if level := thinking.Get("thinkingLevel"); level.Exists() {
		x.require(slices.Contains([]string{"MINIMAL", "LOW", "MEDIUM", "HIGH", "XHIGH"}, level.Str), "invalid thinking level %s", level.Raw)
		x.require(!x.beforeGemini3() && !thinking.Get("thinkingBudget").Exists(), "a thinking level needs Gemini 3 and no budget")
	}
	x.showThoughts = thinking.Get("includeThoughts").Bool()
	x.req.MaxOutput = int(generation.Get("maxOutputTokens").Int())
	for _, part := range body.Get("systemInstruction.parts").Array() {
		x.req.System += x.geminiPart(part).Text
	}
	for _, function := range body.Get("tools.#.functionDeclarations|@flatten").Array() {
		x.only(function, "name", "description", "parametersJsonSchema")
		x.require(strings.IndexAny(function.Get("name").Str, "-0123456789") != 0, "a function's name must start with a letter or an underscore")
		x.addTool(function, "parametersJsonSchema")
	}

	var unsigned []int // the steps of the current turn whose first call has no signature
	for i, content := range body.Get("contents").Array() {
		x.only(content, "role", "parts")
		role, parts := content.Get("role").Str, content.Get("parts").Array()
		x.require(len(parts) > 0, "contents[%d].parts must not be empty", i)
		switch {
		case role == "model":
			x.require(x.last().Role == llm.User || x.last().Role == llm.Tool, "contents[%d]: a model turn must come after a user turn", i)
			if !x.decodeGeminiReply(i, parts) {
				unsigned = append(unsigned, i)
			}
		case !x.require(role == "user", "contents[%d]: the role must be user or model", i):
		case len(x.last().Calls) > 0:
			x.decodeGeminiResults(i, parts)
		default:
			prompt := x.add(&llm.Message{Role: llm.User})
			for _, part := range parts {
				prompt.Parts = append(prompt.Parts, x.geminiPart(part))
			}
			unsigned = nil
		}
	}
	x.require(unsigned == nil || x.beforeGemini3(), "a function call is missing a thought_signature in contents%v", unsigned)
}

func (x *exchange) geminiPart(part gjson.Result) llm.Part {
	x.only(part, "text", "inlineData")
	if data := part.Get("inlineData"); data.Exists() {
		x.only(data, "mimeType", "data")
		x.require(data.Get("mimeType").Str != "image/gif", "unsupported MIME type: image/gif")
		return x.image(data.Get("mimeType").Str, data.Get("data").Str)
	}
	x.require(part.Get("text").Str != "", "a part must have one initialized field: %s", part.Raw)
	return llm.Text(part.Get("text").Str)
}

// decodeGeminiReply reports whether the reply's first call, if it has one, is signed.
func (x *exchange) decodeGeminiReply(i int, parts []gjson.Result) (signed bool) {
	reply, signed := &llm.Message{Role: llm.Assistant}, true
	for _, part := range parts {
		x.only(part, "text", "thought", "thoughtSignature", "functionCall")
		signature, call := part.Get("thoughtSignature").Str, part.Get("functionCall")
		switch signature {
		case "", "skip_thought_signature_validator":
		case x.signPart(call.Get("name").Str):
			// A signature is the reasoning itself, encrypted.
			reply.Parts = slices.Insert(reply.Parts, 0, llm.Part{Kind: llm.ReasoningPart, Text: Thought})
		default:
			x.stale = "Corrupted thought signature."
		}
		switch text := part.Get("text").Str; {
		case call.Exists():
			x.only(call, "id", "name", "args")
			x.require(strings.IndexAny(call.Get("name").Str, "-0123456789") != 0, "contents[%d]: invalid function name", i)
			if len(reply.Calls) == 0 {
				signed = signature != ""
			}
			x.addCall(reply, x.geminiCallID(call, i, len(reply.Calls)), call.Get("name").Str, cmp.Or(call.Get("args").Raw, "{}"))
		case !x.require(text != "" || signature != "", "contents[%d]: a part is empty", i):
		case text != "" && !part.Get("thought").Bool():
			reply.Parts = append(reply.Parts, llm.Text(text))
		}
	}
	x.add(reply)
	return signed
}

// geminiCallID returns the ID of a call or a result. Before Gemini 3, they are paired by position.
func (x *exchange) geminiCallID(value gjson.Result, turn, position int) string {
	id := value.Get("id").Str
	x.require((id == "") == x.beforeGemini3(), "contents[%d]: calls and results have IDs from Gemini 3 on, and only then", turn)
	return cmp.Or(id, fmt.Sprintf("position_%dx%d", turn, position))
}

func (x *exchange) decodeGeminiResults(i int, parts []gjson.Result) {
	calls := x.last().Calls
	if !x.require(len(parts) == len(calls), "contents[%d]: the number of function response parts must equal the number of function call parts", i) {
		return
	}
	for j, part := range parts {
		x.only(part, "functionResponse")
		value := part.Get("functionResponse")
		x.only(value, "id", "name", "response", "parts")
		x.require(value.Get("name").Str == calls[j].Name && value.Get("response").IsObject(), "contents[%d]: response %d needs its call's name and an object", i, j)
		result := x.add(&llm.Message{
			Role: llm.Tool, CallID: x.geminiCallID(value, i-1, j), Failed: value.Get("response.error").Exists(),
			Parts: []llm.Part{llm.Text(value.Get("response.output").Str + value.Get("response.error").Str)},
		})
		for _, inner := range value.Get("parts").Array() {
			x.require(!x.beforeGemini3() && inner.Get("inlineData").Exists(), "contents[%d]: a response's parts must be media, and need Gemini 3", i)
			result.Parts = append(result.Parts, x.geminiPart(inner))
		}
	}
}

// signPart signs a call of the named function, or text if the name is empty. Neither service accepts the other's signatures.
func (x *exchange) signPart(function string) string {
	return base64.StdEncoding.EncodeToString([]byte(sign(string(x.cfg.API) + function)))
}

func (x *exchange) streamGemini(reply *llm.Message) {
	send := func(candidate, usage object, parts ...object) {
		candidate["content"] = object{"role": "model", "parts": parts}
		data, err := json.Marshal(object{"candidates": []object{candidate}, "usageMetadata": usage, "modelVersion": x.model})
		if err != nil {
			x.t.Errorf("encoding a chunk: %v", err)
		}
		fmt.Fprintf(x.w, "data: %s\r\n\r\n", data)
	}
	chunk := func(part object) { send(object{}, object{"promptTokenCount": reply.Usage.Input}, part) }
	if x.cfg.Thinking && x.showThoughts {
		for _, piece := range halves(Thought) {
			chunk(object{"text": piece, "thought": true})
		}
	}
	for _, piece := range halves(reply.Text()) {
		chunk(object{"text": piece})
	}
	// The first call carries the signature. Without one, an empty part at the end does.
	last := object{"text": ""}
	for i, call := range reply.Calls {
		function := object{"name": call.Name, "args": call.Args}
		if !x.beforeGemini3() {
			function["id"] = call.ID
		}
		part := object{"functionCall": function}
		if i == 0 && x.cfg.Thinking {
			part["thoughtSignature"] = x.signPart(call.Name)
		}
		chunk(part)
	}
	if len(reply.Calls) == 0 && x.cfg.Thinking {
		last["thoughtSignature"] = x.signPart("")
	}
	reason := map[llm.Stop]string{"": "STOP", llm.StopLength: "MAX_TOKENS", llm.StopRefusal: "SAFETY"}[reply.Stop]
	u, thoughts := reply.Usage, reply.Usage.Output/2
	send(object{"finishReason": reason}, object{
		"promptTokenCount": u.Input, "cachedContentTokenCount": u.Input / 2,
		"candidatesTokenCount": u.Output - thoughts, "thoughtsTokenCount": thoughts, "totalTokenCount": u.Total(),
	}, last)
}
