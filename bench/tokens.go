package main

import (
	"fmt"
	"strings"

	"github.com/tiktoken-go/tokenizer/codec"
)

// promptTokens counts what each harness sends with no configuration: its system
// messages, and its tools as compact JSON.
func promptTokens(b *bench) ([]row, error) {
	server := serveSteps()
	defer server.Close()
	tokenizer := codec.NewO200kBase()
	var tools []figure
	tokens, err := interleave(1, []program{b.cli, b.js, b.python}, func(p program) (float64, error) {
		in, err := b.newProject(server.baseURL(), "")
		if err != nil {
			return 0, err
		}
		if _, err := b.runSteps(p, in, server, 0, 1); err != nil {
			return 0, err
		}
		_, sent := server.take()
		var text strings.Builder
		for _, message := range sent.messages {
			if role := message.Get("role").Str; role == "system" || role == "developer" {
				fmt.Fprintln(&text, textOf(message))
			}
		}
		text.WriteString(sent.body.Get("tools|@ugly").Raw)
		tools = append(tools, figure{p.name, sent.body.Get("tools.#").Num})
		count, err := tokenizer.Count(text.String())
		return float64(count), err
	})
	if err != nil {
		return nil, err
	}
	return []row{compare("Default prompt and tools", "tokens", tokens), compare("The same, how many tools", "", tools)}, nil
}
