package args

import (
	"encoding/json"
	"testing"
)

func FuzzFastPathAgreesWithValidator(f *testing.F) {
	type in struct {
		Text string `json:"text"`
		N    int    `json:"n,omitempty"`
		On   bool   `json:"on,omitempty"`
	}
	fast, err := For[in](Options{Aliases: map[string]string{"t": "text"}})
	if err != nil || fast.flat == nil {
		f.Fatal("no fast path", err)
	}
	slow := *fast
	slow.flat = nil
	for _, seed := range []string{
		`{"text":"a\n\u0000\ud83d\ude00\/","n":-0,"on":true}`, `{"text":"\ud83d\u0041"}`, `{"te\u0078t":"a","text":"b"}`,
		"{\"text\":\"\xff\"}", `{"t":"a"}`, `{"t":"a","text":"b"}`, `{"text":"a","n":1e2}`, `{"n":1}`, ` {"text":"a"} x`, `"text"`, `{"text":1}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		got, gotErr := fast.Decode(json.RawMessage(raw))
		want, wantErr := slow.Decode(json.RawMessage(raw))
		if got != want || (gotErr == nil) != (wantErr == nil) {
			t.Fatalf("fast: %+v, %v; slow: %+v, %v", got, gotErr, want, wantErr)
		}
	})
}
