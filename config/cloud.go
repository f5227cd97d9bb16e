package config

import (
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/llm/bedrock"
	"github.com/paddock/paddock/llm/gemini"
	"github.com/paddock/paddock/llm/openai"
	"github.com/paddock/paddock/llm/vertex"
)

// openCloud returns a model of Google or Amazon. It takes the settings that all providers have from s.
func openCloud(provider string, s openai.Config, thinkingBudget int) (llm.Model, error) {
	switch provider {
	case "gemini":
		return gemini.New(gemini.Config{
			Model: s.Model, BaseURL: s.BaseURL, APIKey: s.APIKey, Headers: s.Headers, ContextWindow: s.ContextWindow, MaxOutput: s.MaxOutput,
			Temperature: s.Temperature, Effort: s.Effort, ThinkingBudget: thinkingBudget, MaxRetries: s.MaxRetries, StallTimeout: s.StallTimeout,
		})
	case "vertex":
		return vertex.New(vertex.Config{
			Model: s.Model, BaseURL: s.BaseURL, AccessToken: s.APIKey, Headers: s.Headers, ContextWindow: s.ContextWindow, MaxOutput: s.MaxOutput,
			Temperature: s.Temperature, Effort: s.Effort, ThinkingBudget: thinkingBudget, MaxRetries: s.MaxRetries, StallTimeout: s.StallTimeout,
		})
	}
	return bedrock.New(bedrock.Config{
		Model: s.Model, BaseURL: s.BaseURL, APIKey: s.APIKey, Headers: s.Headers, ContextWindow: s.ContextWindow, MaxOutput: s.MaxOutput,
		Temperature: s.Temperature, Effort: s.Effort, ThinkingBudget: thinkingBudget, Images: s.Images, MaxRetries: s.MaxRetries, StallTimeout: s.StallTimeout,
	})
}
