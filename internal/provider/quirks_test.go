package provider_test

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/paddock/paddock/internal/provider/providertest"
	"github.com/paddock/paddock/llm"
)

// piece returns a chunk with a piece of a call. Head is JSON fields, or empty.
func piece(head, name, args string) string {
	if head != "" {
		head += ","
	}
	return delta(fmt.Sprintf(`"tool_calls":[{%s"function":{"name":%q,"arguments":%q}}]`, head, name, args))
}

func delta(fields string) string { return `data: {"choices":[{"delta":{` + fields + "}}]}\n\n" }

func finish(reason string) string {
	return `data: {"choices":[{"delta":{},"finish_reason":"` + reason + "\"}]}\n\n"
}

func TestChatServerQuirks(t *testing.T) {
	const a, b, zero, one = `{"p":"a"}`, `{"p":"b"}`, `"index":0`, `"index":1`
	const idA, idB, done = `"id":"A"`, `"id":"B"`, "data: [DONE]\n\n"
	both, stop := "ls"+a+" ls"+b, finish("stop")
	for _, c := range []struct{ name, stream, want string }{
		{"one index, two IDs", piece(zero+","+idA, "ls", a) + piece(zero+","+idB, "ls", b) + stop + done, both},
		{"no index", piece(idA, "ls", `{"p":`) + piece("", "", `"a"}`) + piece(idB, "ls", b) + done, both},
		{"neither index nor ID", piece("", "ls", a) + piece("", "ls", b) + stop, both},
		{"neither, and name first", piece("", "ls", "") + piece("", "", a) + piece("", "ls", "") + piece("", "", b) + stop, both},
		{"one ID, two indexes", piece(zero+","+idA, "ls", a) + piece(one+","+idA, "ls", b) + stop, both},
		{"one ID, one index", piece(zero+","+idA, "ls", a) + piece(zero+","+idA, "ls", b) + stop, both},
		{"interleaved", piece(zero, "ls", `{"p":`) + piece(one, "ls", `{"p":`) + piece(zero, "", `"a"}`) + piece(one, "", `"b"}`) + stop, both},
		{"a huge index", piece(`"index":4000000000`, "ls", a) + piece(`"index":-1`, "ls", b) + stop, both},
		{"a new ID for each piece", piece(zero+","+idA, "ls", `{"p":`) + piece(zero+","+idB, "", `"a"}`) + stop, "ls" + a},
		{"the name in each piece", piece(zero, "ls", `{"p":`) + piece(zero, "ls", `{}`) + piece(zero, "ls", `}`) + piece(zero, "ls", "") + stop, `ls{"p":{}}`},
		{"the name in pieces", piece(zero, "read_", "") + piece(zero, "file", a) + stop, "read_file" + a},
		{"the name last", piece(zero+","+idA, "", a) + piece(zero, "ls", "") + stop, "ls" + a},
		{"the call again at the end", piece(idA, "ls", `{"p":`) + piece(idA, "", `"a"}`) + piece(idA, "ls", a) + stop, "ls" + a},
		{"a placeholder first", piece(zero, "ls", "{}") + piece(zero, "", a) + stop, "ls" + a},
		{"no arguments", piece(zero, "ls", "") + piece(zero, "read_file", "null") + stop, "ls{} read_file{}"},
		{"an object", delta(`"tool_calls":[{"function":{"name":"ls","arguments":`+a+`}}]`) + stop, "ls" + a},
		{"encoded twice", piece(zero, "ls", strconv.Quote(a)) + stop, "ls" + a},
		{"an empty piece", delta(`"content":"hi","tool_calls":[{"index":0}]`) + delta(`"tool_calls":null`) + stop, "hi"},
		{"content in parts", delta(`"content":[{"type":"text","text":"hi"}]`) + stop, "hi"},
		{"CRLF, comments, no last blank line", ": wait\r\n\r\n" + strings.TrimSpace(strings.ReplaceAll(delta(`"content":"hi"`)+stop, "\n", "\r\n")), "hi"},
		{"not streamed", ` {"choices":[{"message":{"content":null,"tool_calls":[{"function":{"name":"ls","arguments":` + a + `}},{"function":{"name":"ls","arguments":` + b + `}}]}}]}`, both},
		{"the whole message again", delta(`"content":"hi"`) + `data: {"choices":[{"message":{"content":"hi"},"finish_reason":"stop"}]}`, "hi"},
		{"nothing said", stop + done, ""},

		{"two objects run together", piece(zero, "ls", a) + piece(zero, "", b) + stop, "ls!"},
		{"a list", piece(zero, "ls", "[1]") + stop, "ls!"},
		{"truncated with no reason", piece(zero, "ls", `{"p":"/tmp/a`) + stop, "ls!"},
		{"truncated before its arguments", piece(zero, "ls", a) + piece(one, "ls", "") + finish("length"), "ls" + a + " ls!"},
		{"truncated and closed by the server", piece(zero, "ls", a) + finish("length"), "ls!"},
		{"arguments apart from their name", piece(zero, "ls", "") + piece(one, "", a) + stop, "ls! unnamed!"},
		{"no name", piece(zero, "", a) + stop, "unnamed!"},
		{"too deep", piece(zero, "ls", strings.Repeat(`{"a":`, 70)+"1"+strings.Repeat("}", 70)) + stop, "ls!"},
	} {
		t.Run(c.name, func(t *testing.T) {
			reply := ask(t, answering(t, providertest.Chat, 200, c.stream))
			if got := summary(reply); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
			for _, api := range apis {
				strict, _ := start(t, providertest.Config{API: api})
				ask(t, strict, withResults(reply)...)
			}
		})
	}
}

func TestAnswersThatAreNotStreamed(t *testing.T) {
	for api, body := range map[providertest.API]string{
		providertest.Anthropic: `{"content":[{"type":"text","text":"hi"},{"type":"tool_use","id":"a","name":"ls","input":{"p":1}}],"usage":{"input_tokens":4,"cache_creation_input_tokens":5}}`,
		providertest.Responses: `{"error":null,"output":[{"type":"message","content":[{"text":"hi"}]},{"type":"function_call","call_id":"a","name":"ls","arguments":"{\"p\":1}"}],"usage":{"input_tokens":9}}`,
	} {
		if reply := ask(t, answering(t, api, 200, body)); summary(reply) != `hi ls{"p":1}` || reply.Usage.Input != 9 {
			t.Errorf("%s: %s, %+v", api, summary(reply), reply.Usage)
		}
	}
}

func TestOtherReasoningFieldsAreSentBack(t *testing.T) {
	stream := delta(`"reasoning":"h","reasoning_details":[{"type":"reasoning.text","index":0,"text":"h"}]`) +
		delta(`"reasoning":"m","reasoning_details":[{"type":"reasoning.text","index":0,"text":"m","signature":"s"},{"type":"reasoning.encrypted","data":"d"}]`) +
		delta(`"content":"hi","extra_content":{"k":1}`) + finish("stop")
	model, server := start(t, providertest.Config{API: providertest.Chat})
	ask(t, model, ask(t, answering(t, providertest.Chat, 200, stream)))
	want := `"extra_content":{"k":1},"reasoning":"hm","reasoning_details":[{"index":0,"signature":"s","text":"hm","type":"reasoning.text"},{"data":"d","type":"reasoning.encrypted"}]`
	if body := string(server.Stats().LastBody); !strings.Contains(body, want) {
		t.Errorf("sent %s", body)
	}
}

func TestTruncatedPromptWarns(t *testing.T) {
	for counted, warned := range map[int]bool{2000: true, 9000: false, 0: false} {
		stream := delta(`"content":"hi"`) + finish("stop") + fmt.Sprintf(`data: {"usage":{"prompt_tokens":%d}}`, counted)
		_, shown, err := try(t, answering(t, providertest.Chat, 200, stream), textMessage(llm.User, strings.Repeat("word", 10_000)))
		if err != nil || strings.Contains(strings.Join(shown.warnings, ""), "num_ctx") != warned {
			t.Errorf("%d tokens counted: %v, %q", counted, err, shown.warnings)
		}
	}
}
