package provider

import (
	"fmt"
	"net/http"
	"strings"

	"github.com/paddock/paddock/llm"
)

// Finish records the reason that the server gave for ending the reply. It returns a
// failure unless the reason means an answer, a truncated answer or a refusal. Every
// [Decoder] must pass its reason here, and return the failure.
//
// The providers' words do not conflict, and gateways pass them through from one format
// to another, so there is one list for all.
func (r *Reply) Finish(reason string) *Failure {
	ended := fmt.Sprintf("the server ended the reply with the reason %.100q", reason)
	switch strings.ToLower(reason) {
	case "stop", "end_turn", "stop_sequence", "tool_use", "tool_calls", "function_call", "completed", "complete", "eos", "eos_token":
	case "length", "max_tokens", "max_output_tokens", "model_length", "continuation":
		if r.Stop != llm.StopRefusal {
			r.Stop = llm.StopLength
		}
	case "refusal", "content_filter", "sensitive", // Anthropic, OpenAI and Z.ai
		"content_filtered", "guardrail_intervened", // Bedrock
		"safety", "recitation", "language", "blocklist", "prohibited_content", "spii", "model_armor", // Gemini
		"image_safety", "image_prohibited_content", "image_recitation", "escalation":
		r.Stop = llm.StopRefusal
	case "model_context_window_exceeded":
		return &Failure{status: http.StatusRequestEntityTooLarge, message: ended}
	case "error", "abort", "network_error", "insufficient_system_resource", "cancelled",
		"other", "malformed_function_call", "malformed_response", "unexpected_tool_call", "malformed_model_output", "malformed_tool_use":
		return &Failure{message: ended} // another attempt may succeed
	default:
		return &Failure{final: true, message: ended + ", which is not known to mean success; look it up in the provider's documentation"}
	}
	return nil
}
