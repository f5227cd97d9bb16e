package geminiapi

import (
	"bytes"
	"cmp"
	"errors"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
)

type object = provider.Object

// unsigned is Google's documented stand-in for the signature of a call that Gemini did not make.
const unsigned = "skip_thought_signature_validator"

// Encode returns a turn's parts, without brackets.
func (f *Format) Encode(turn provider.Turn) provider.Fragment {
	switch turn.Role {
	case llm.Assistant:
		return f.encodeReply(turn)
	case llm.Tool:
		return f.encodeResult(turn)
	}
	parts := make([]object, len(turn.Blocks))
	for i, b := range turn.Blocks {
		parts[i] = inputPart(b)
	}
	return provider.Fragment{JSON: provider.JSON(parts...)}
}

func inputPart(b provider.Block) object {
	switch {
	case b.Image == nil:
		return object{"text": b.Text}
	case b.Image.MediaType == "image/gif":
		return object{"text": "[An image (image/gif) that this model cannot view.]"}
	}
	return object{"inlineData": object{"mimeType": b.Image.MediaType, "data": b.Image.Base64}}
}

// encodeReply lists the names of the calls in Extra, since each result must repeat its call's name.
func (f *Format) encodeReply(turn provider.Turn) provider.Fragment {
	var parts []any
	var names []string
	signed := false // whether Gemini signed the first call, which stands for them all
	for _, b := range turn.Blocks {
		var part object
		signature := gjson.GetBytes(b.Raw, "thoughtSignature").Str
		switch {
		case b.Text != "":
			part = object{"text": b.Text}
		case b.Call != nil:
			if len(names) == 0 {
				signed = signature != ""
			}
			if !signed {
				signature = cmp.Or(signature, unsigned)
			}
			name := functionName(b.Call.Name)
			names = append(names, name)
			part = object{"functionCall": f.withID(object{"name": name, "args": b.Call.Args}, b.Call.ID)}
		default:
			parts = append(parts, b.Raw)
			continue
		}
		if signature != "" {
			part["thoughtSignature"] = signature
		}
		parts = append(parts, part)
	}
	for _, b := range turn.Tail {
		parts = append(parts, b.Raw)
	}
	return provider.Fragment{JSON: provider.JSON(parts...), Extra: provider.JSON(names...)}
}

// encodeResult returns the fields of a functionResponse but for its name. For a model
// that takes no images there, Extra holds them as parts for the next user turn.
func (f *Format) encodeResult(turn provider.Turn) provider.Fragment {
	var texts []string
	var images []object
	for _, b := range turn.Blocks {
		part := inputPart(b)
		if text, ok := part["text"].(string); ok {
			texts = append(texts, text)
		} else {
			images = append(images, part)
		}
	}
	field := "output"
	if turn.Failed {
		field = "error"
	}
	result := f.withID(object{"response": object{field: cmp.Or(strings.Join(texts, "\n"), "(an image)")}}, turn.CallID)
	var moved []byte
	if f.beforeGemini3() {
		moved = provider.JSON(images...)
	} else if len(images) > 0 {
		result["parts"] = images
	}
	return provider.Fragment{JSON: provider.JSON(result)[1:], Extra: moved}
}

func (f *Format) withID(fields object, id string) object {
	if !f.beforeGemini3() {
		fields["id"] = provider.CallID(id)
	}
	return fields
}

// functionName returns a tool's name as Gemini requires it, beginning with a letter or an underscore.
func functionName(name string) string {
	if strings.IndexAny(name, "-0123456789") == 0 {
		return "_" + name
	}
	return name
}

var (
	openUser     = []byte(`{"role":"user","parts":[`)
	openModel    = []byte(`{"role":"model","parts":[`)
	closeContent = []byte(`]}`)
	openResult   = []byte(`{"functionResponse":{"name":`)
	comma        = []byte(`,`)
	closeResult  = []byte(`}`)
)

// Body builds a request. The results of a reply's calls form one user turn, which
// may hold nothing else. Any images and prompts after them form another.
func (f *Format) Body(req *llm.Request, history []*provider.Fragment, _ provider.Omit) ([]byte, error) {
	body, err := provider.NewBody(f.fields(req), "contents", len(history))
	if err != nil {
		return nil, err
	}
	var names []byte     // of the calls that await results, which come in the same order
	var prompts [][]byte // the parts of the next user turn
	for i, fragment := range history {
		following := llm.Assistant
		if i+1 < len(history) {
			following = history[i+1].Role
		}
		switch fragment.Role {
		case llm.Assistant:
			body.Next(openModel, fragment.JSON, closeContent)
			names = fragment.Extra
		case llm.Tool:
			if len(names) == 0 {
				return nil, errStrayResult
			}
			if history[i-1].Role != llm.Tool {
				body.Next(openUser)
			}
			var name []byte
			name, names, _ = bytes.Cut(names, comma)
			body.Next(openResult, name, comma, fragment.JSON, closeResult)
			if following != llm.Tool {
				body.Add(closeContent)
			}
			if len(fragment.Extra) > 0 {
				prompts = append(prompts, fragment.Extra)
			}
		default:
			prompts = append(prompts, fragment.JSON)
		}
		if following == llm.Assistant && len(prompts) > 0 {
			body.Next(openUser)
			for _, parts := range prompts {
				body.Next(parts)
			}
			body.Add(closeContent)
			prompts = prompts[:0]
		}
	}
	return body.Bytes(), nil
}

var errStrayResult = errors.New("a tool result follows no call")

func (f *Format) fields(req *llm.Request) object {
	generation := object{}
	if limit := min(cmp.Or(req.MaxOutput, f.MaxOutput), cmp.Or(f.MaxOutput, req.MaxOutput)); limit > 0 {
		generation["maxOutputTokens"] = limit
	}
	if f.Temperature != nil {
		generation["temperature"] = *f.Temperature
	}
	switch {
	case f.Effort != "":
		generation["thinkingConfig"] = object{"includeThoughts": true, "thinkingLevel": strings.ToUpper(f.Effort)}
	case f.ThinkingBudget > 0:
		generation["thinkingConfig"] = object{"includeThoughts": true, "thinkingBudget": f.ThinkingBudget}
	case thinks(f.Model) && !strings.HasPrefix(f.Model, "gemini-2.5-flash-lite"): // which thinks only with a budget
		generation["thinkingConfig"] = object{"includeThoughts": true}
	}
	fields := object{"generationConfig": generation}
	if strings.TrimSpace(req.System) != "" {
		fields["systemInstruction"] = object{"parts": []object{{"text": req.System}}}
	}
	if len(req.Tools) > 0 {
		functions := make([]object, len(req.Tools))
		for i, tool := range req.Tools {
			functions[i] = object{"name": functionName(tool.Name), "parametersJsonSchema": provider.Schema(tool.Schema)}
			if tool.Description != "" {
				functions[i]["description"] = tool.Description
			}
		}
		fields["tools"] = []object{{"functionDeclarations": functions}}
	}
	return fields
}
