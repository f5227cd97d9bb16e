package auditline

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/storage"
)

var token = "ghp" + "_" + "k3Jd9Xq2Lm8Zt5Vb7Nw1Rc4Hy6Fs0Ga2Pe9U"

func encode(t *testing.T, record audit.Record) (line string, decoded audit.Record) {
	t.Helper()
	data, err := Encode(record)
	if err != nil {
		t.Fatal(err)
	}
	if err := json.Unmarshal(data, &decoded); err != nil || !utf8.Valid(data) || strings.Contains(string(data), "\n") {
		t.Fatalf("%.200q is not a line of JSON: %v", data, err)
	}
	return string(data), decoded
}

func TestArgs(t *testing.T) {
	hashed := func(text string) string {
		return fmt.Sprintf(`"[%d bytes, sha256:%s]"`, len(text), storage.Hash([]byte(text)))
	}
	long := strings.Repeat("x", 3000)
	for _, test := range []struct{ name, args, want string }{
		{"none", ``, `{}`},
		{"ordinary", `{ "b": [1, 2.50, null, {}], "a": "é\n" }`, `{"b":[1,2.50,null,{}],"a":"é\n"}`},
		{"a file", `{"file_path":"/a","content":"one\ntwo"}`, `{"file_path":"/a","content":` + hashed("one\ntwo") + `}`},
		{"edits", `{"edits":[{"oldString":"a","new_string":""}]}`, `{"edits":[{"oldString":` + hashed("a") + `,"new_string":` + hashed("") + `}]}`},
		{"an escaped name", `{"c\u006fntent":["a"]}`, `{"content":[` + hashed("a") + `]}`},
		{"secret names", `{"X-Api-Key":"a","db_password":7,"credentials":{"user":"a"}}`, `{"X-Api-Key":"[redacted]","db_password":"[redacted]","credentials":"[redacted]"}`},
		{"harmless names", `{"max_tokens":5,"use_token":true,"key":"a"}`, `{"max_tokens":5,"use_token":true,"key":"a"}`},
		{"a command", `{"command":"a && b > ` + long + `"}`, `{"command":"a && b > ` + long + `"}`},
		{"a long value", `{"q":"` + long + `"}`, `{"q":"` + long[:maxValue] + `… ` + hashed(long)[1:] + `}`},
		{"truncated", `{"content":"abc`, `{"malformed":` + hashed(`{"content":"abc`) + `}`},
		{"encoded twice", `"{\"password\":\"a\"}"`, `{"malformed":` + hashed(`"{\"password\":\"a\"}"`) + `}`},
	} {
		if _, got := encode(t, audit.Record{Args: []byte(test.args)}); string(got.Args) != test.want {
			t.Errorf("%s:\n got %s\nwant %s", test.name, got.Args, test.want)
		}
	}
}

func TestCredentialsAreRedacted(t *testing.T) {
	atTheLimit := strings.Repeat(" ", maxValue-20) + token + strings.Repeat(" ", 100)
	for _, args := range []string{
		`{"command":"curl -u me:` + token + ` localhost"}`,
		`{"a":[{"b":["` + token + `"]}]}`,
		`{"` + token + `":1}`,
		`{"a":"\u0067` + token[1:] + `"}`,
		`{"a":"` + atTheLimit + `"}`,
		`{"a":"` + token,
		strings.Repeat("[", 50) + `"` + token + `"` + strings.Repeat("]", 50),
	} {
		line, _ := encode(t, audit.Record{Args: []byte(args), Tool: token, CallID: token, Rule: token, Detail: atTheLimit})
		if strings.Contains(line, token[4:14]) {
			t.Errorf("the credential is in %s", line)
		}
	}
}

func TestLinesAreBounded(t *testing.T) {
	huge := strings.Repeat("é", 200_000)
	for limit, args := range map[int]string{
		16 << 10: `{"path":"/kept","list":[` + strings.Repeat(`1,`, 50_000) + `1]}`,
		8 << 10:  `{` + strings.Repeat(`"a":"`+huge[:2000]+`",`, 600) + `"b":1}`,
		7 << 10:  strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000),
	} {
		line, _ := encode(t, audit.Record{Args: []byte(args), Tool: huge, Detail: huge})
		if len(line) > limit || strings.Contains(args, "/kept") != strings.Contains(line, "/kept") {
			t.Errorf("%.30s… gave %d bytes: %.300s", args, len(line), line)
		}
	}
}

func FuzzEncode(f *testing.F) {
	for _, args := range []string{`{"a":"\ud800"}`, "{\"a\xff\":\"\xc3\"}", `null`, ` 1e999 `, `[[],{}]`, `{"":{"":""}}`, "\x00", `{"a":"\u0000\u001b"}`} {
		f.Add(args)
	}
	f.Fuzz(func(t *testing.T, text string) {
		encode(t, audit.Record{Args: []byte(text), Thread: text, Tool: text, Detail: text})
	})
}

func BenchmarkEncode(b *testing.B) {
	for name, args := range map[string]string{
		"read":  `{"file_path":"/workspace/notes/17.txt"}`,
		"write": `{"file_path":"/workspace/notes/17.txt","content":"` + strings.Repeat(`thirty-two bytes of plain text.\n`, 32) + `"}`,
	} {
		record := audit.Record{
			Time: time.Now(), Thread: "thread", Run: "run", Event: audit.Call, CallID: "call_17", Tool: name + "_file", Args: []byte(args),
			Decision: "allow", Rule: "rule 2: allow read, write /workspace/**", Outcome: "ok", ResultHash: storage.Hash(nil), DurationMS: 0.05,
		}
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			for b.Loop() {
				if _, err := Encode(record); err != nil {
					b.Fatal(err)
				}
			}
		})
	}
}
