package mcp

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	sdk "github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/paddock/paddock/internal/provider"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/tool"
)

func specOf(name string, t *sdk.Tool) tool.Spec {
	upgraded, _ := upgradeTuples(t.InputSchema).(map[string]any)
	schema := map[string]any{}
	maps.Copy(schema, upgraded)
	schema["type"] = "object"
	delete(schema, "$schema") // providers refuse some drafts by name
	// Providers refuse the whole request if any tool has these keywords at the top
	// level, so they move to the description. The server still enforces them.
	description := cmp.Or(t.Description, t.Title)
	for _, keyword := range []string{"allOf", "anyOf", "oneOf", "enum", "not"} {
		if value, ok := schema[keyword]; ok {
			description += fmt.Sprintf("\nThe arguments must also satisfy: %s", provider.JSON(provider.Object{keyword: value}))
			delete(schema, keyword)
		}
	}
	return tool.Spec{Name: name, Description: description, Schema: provider.Schema(provider.JSON(schema))}
}

type remoteTool struct {
	client *Client
	name   string // the server's own
	spec   tool.Spec
}

func (t *remoteTool) Spec() tool.Spec { return t.spec }

func (t *remoteTool) Call(ctx context.Context, args json.RawMessage) ([]llm.Part, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(t.client.ctx, func() { cancel(errClosed) })()

	params := &sdk.CallToolParams{Name: t.name}
	if len(args) > 0 {
		params.Arguments = args
	}
	result, err := t.client.call(ctx, params)
	if err != nil {
		return nil, t.client.wrapError(err)
	}
	parts := partsOf(result)
	for i := range parts {
		parts[i].Text = t.client.hideTokens(parts[i].Text)
	}
	if result.IsError {
		failure := llm.Message{Parts: parts}
		return nil, errors.New(cmp.Or(failure.Text(), "the tool failed and gave no reason"))
	}
	return parts, nil
}

// call sends a call once and never retries, because a retry could do the work
// twice. If the server may have received the call, the error says so and the model
// decides what to do.
func (c *Client) call(ctx context.Context, params *sdk.CallToolParams) (*sdk.CallToolResult, error) {
	s, err := c.ready(ctx)
	if err != nil {
		return nil, fmt.Errorf("the call was not sent: %w", err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, c.server.Timeout, fmt.Errorf("no answer within %v", c.server.Timeout))
	defer cancel()
	defer s.killIfStuck(ctx)()
	result, err := s.CallTool(ctx, params)
	if s.changesTools() {
		c.changes.Add(1) // the announcement of a change that this call made may come after the next step
	}
	switch {
	case err == nil:
		return result, nil
	case ctx.Err() != nil:
		return nil, fmt.Errorf("%w; the call may or may not have taken effect", context.Cause(ctx))
	case isServerError(err):
		return nil, err
	}
	return nil, fmt.Errorf("the call may or may not have taken effect, and was not repeated: %w%s", err, s.stderrTail())
}

// ready returns a session that has just been checked. An HTTP server can restart or
// forget a session without notice, and a process can die just before the client
// sees it exit. Unlike the call itself, a ping is safe to lose.
//
// Protocol 2026-07-28 has neither ping nor HTTP sessions, and the SDK answers for the
// server. A dead process then shows only in that nothing reads its input.
func (c *Client) ready(ctx context.Context) (*session, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	s, err := c.session(ctx)
	if err != nil {
		return nil, err
	}
	if s.process != nil && s.process.inputClosed() {
		s.lost.Store(true)
		return c.session(ctx)
	}
	pingCtx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	returned := s.killIfStuck(pingCtx)
	err = s.Ping(pingCtx, nil)
	returned()
	// A slow answer means that the server is busy. An error response means that it
	// is alive, except over HTTP, where a forgotten session also causes one.
	code := errorCode(err)
	refused := code == jsonrpc.CodeMethodNotFound || code != 0 && s.cmd != nil
	if !s.lost.Load() && (err == nil || pingCtx.Err() != nil || refused) {
		return s, nil
	}
	s.lost.Store(true)
	return c.session(ctx)
}

func errorCode(err error) int64 {
	if e, ok := errors.AsType[*jsonrpc.Error](err); ok {
		return e.Code
	}
	return 0
}

// isServerError reports whether err is the server's rejection of a call. The SDK
// uses other codes for a failed transport.
func isServerError(err error) bool {
	code := errorCode(err)
	_, needsLogin := errors.AsType[*loginError](err)
	return needsLogin || code == jsonrpc.CodeInvalidParams || code == jsonrpc.CodeInvalidRequest || code == jsonrpc.CodeMethodNotFound
}

func partsOf(result *sdk.CallToolResult) (parts []llm.Part) {
	// Adjacent text items are joined here, with a line break between them.
	var lines []string
	flush := func() {
		if len(lines) > 0 {
			parts, lines = append(parts, llm.Text(strings.Join(lines, "\n"))), nil
		}
	}
	hasText := false
	for _, content := range result.Content {
		if _, ok := content.(*sdk.TextContent); ok {
			hasText = true
		}
		if part := partOf(content); part.Kind == llm.TextPart {
			lines = append(lines, part.Text)
		} else {
			flush()
			parts = append(parts, part)
		}
	}
	if result.StructuredContent != nil {
		// Most servers repeat the structured content as text, but some give only a word such as
		// "Done".
		text := (&llm.Message{Parts: parts}).Text() + strings.Join(lines, "\n")
		if structured := provider.JSON(result.StructuredContent); !hasText || 2*len(text) < len(structured) {
			lines = append(lines, string(structured))
		}
	}
	flush()
	return parts
}

func partOf(content sdk.Content) llm.Part {
	switch c := content.(type) {
	case *sdk.TextContent:
		return llm.Text(c.Text)
	case *sdk.ImageContent:
		return llm.Image(c.MIMEType, c.Data)
	case *sdk.AudioContent:
		return llm.Text(fmt.Sprintf("[Audio (%s, %d bytes), left out.]", c.MIMEType, len(c.Data)))
	case *sdk.ResourceLink:
		return llm.Text(strings.TrimSpace(fmt.Sprintf("[Resource %s: %s] %s", c.URI, c.Name, c.Description)))
	case *sdk.EmbeddedResource:
		switch r := cmp.Or(c.Resource, &sdk.ResourceContents{}); {
		case strings.HasPrefix(r.MIMEType, "image/") && len(r.Blob) > 0:
			return llm.Image(r.MIMEType, r.Blob)
		case strings.HasPrefix(r.MIMEType, "text/") || len(r.Blob) == 0:
			return llm.Text(fmt.Sprintf("[Resource %s]\n%s%s", r.URI, r.Text, strings.ToValidUTF8(string(r.Blob), "\uFFFD")))
		default:
			return llm.Text(fmt.Sprintf("[Resource %s (%s, %d bytes), left out.]", r.URI, r.MIMEType, len(r.Blob)))
		}
	}
	return llm.Text("[Content of an unknown kind, left out.]")
}
