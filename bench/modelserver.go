package main

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"time"

	"github.com/tidwall/gjson"

	"github.com/paddock/paddock/bench/internal/work"
)

// A modelServer speaks Chat Completions on the loopback interface.
type modelServer struct {
	*httptest.Server
	mu     sync.Mutex
	answer func(request) (*toolCall, error) // a nil call ends the turn
}

type request struct {
	arrived  time.Time
	body     gjson.Result
	messages []gjson.Result
}

type toolCall struct{ id, tool, args string }

type object = map[string]any

// last returns the last message's text, and the id of the call that it answers, if any.
func (r request) last() (callID, text string) {
	message := r.messages[len(r.messages)-1]
	return message.Get("tool_call_id").Str, textOf(message)
}

func textOf(message gjson.Result) string {
	content := message.Get("content")
	if !content.IsArray() {
		return content.Str
	}
	var texts []string
	for _, part := range content.Array() {
		texts = append(texts, part.Get("text").Str)
	}
	return strings.Join(texts, "\n")
}

func serveModel(answer func(request) (*toolCall, error)) *modelServer {
	s := &modelServer{answer: answer}
	s.Server = httptest.NewServer(s)
	return s
}

func (s *modelServer) baseURL() string { return s.URL + "/v1" }

func (s *modelServer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	req := request{arrived: time.Now()}
	body, err := io.ReadAll(r.Body)
	req.body = gjson.ParseBytes(body)
	if req.messages = req.body.Get("messages").Array(); err != nil || len(req.messages) == 0 {
		http.Error(w, "this is not a chat completion request", http.StatusBadRequest)
		return
	}
	call, err := s.answer(req)
	if err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest) // clients do not retry this status
		return
	}

	message, finish := object{"role": "assistant", "content": work.Done}, "stop"
	if call != nil {
		function := object{"name": call.tool, "arguments": call.args}
		message["content"], finish = nil, "tool_calls"
		message["tool_calls"] = []object{{"index": 0, "id": call.id, "type": "function", "function": function}}
	}
	kind, field, format, mediaType := "chat.completion", "message", "%s", "application/json"
	if req.body.Get("stream").Bool() {
		kind, field, format, mediaType = "chat.completion.chunk", "delta", "data: %s\n\ndata: [DONE]\n\n", "text/event-stream"
	}
	reply, _ := json.Marshal(object{ // strings and numbers always encode
		"id": fmt.Sprint("reply-", req.arrived.UnixNano()), "object": kind, "created": req.arrived.Unix(), "model": "script",
		"choices": []object{{"index": 0, field: message, "finish_reason": finish}},
		"usage":   object{"prompt_tokens": len(body) / 4, "completion_tokens": 20, "total_tokens": len(body)/4 + 20},
	})
	w.Header().Set("Content-Type", mediaType)
	fmt.Fprintf(w, format, reply)
}

// A stepServer is a model server that follows the steps of package work.
type stepServer struct {
	*modelServer
	checked int
	latest  request
}

func serveSteps() *stepServer {
	s := new(stepServer)
	s.modelServer = serveModel(s.next)
	return s
}

func (s *stepServer) next(req request) (*toolCall, error) {
	s.latest = req
	callID, text := req.last()
	step, err := work.ParseStep(text)
	if callID != "" {
		step, err = work.After(callID, text)
		s.checked++
	}
	switch {
	case err != nil:
		return nil, err
	case len(req.messages) <= 2*step.Index:
		return nil, fmt.Errorf("%s came with only %d messages of history", step, len(req.messages))
	case step.Last():
		return nil, nil
	}
	tool, args := step.Call()
	return &toolCall{step.String(), tool, args}, nil
}

// take returns the number of results checked since its last call, and the latest request.
func (s *stepServer) take() (checked int, latest request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	checked, s.checked = s.checked, 0
	return checked, s.latest
}
