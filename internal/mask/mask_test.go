package mask

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"os"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/paddock/paddock/internal/secret"
)

const (
	token    = "Zq81mVx0Lr72Tn4bHd73kPw91Xc5Rb20"
	password = `p@ss/w"rd <é> 42`
)

func sample() *Masker {
	return New([]secret.Value{
		{Name: "TOKEN", Text: token}, {Name: "PASSWORD", Text: password}, {Name: "TOKEN", Text: token[:12]},
		{Name: token, Text: "abababab"}, {Text: "Rb20Rb20Rb20"},
	})
}

func TestString(t *testing.T) {
	m := sample()
	for text, want := range map[string]string{
		"nothing here":                        "nothing here",
		"a " + token + token + " z":           "a [masked secret: TOKEN][masked secret: TOKEN] z",
		token[:20]:                            "[masked secret: TOKEN #2]" + token[12:20],
		"abababab":                            "[masked secret]",
		`p@ss/w\"rd \u003cé\u003e 42`:         "[masked secret: PASSWORD, as JSON]",
		`p@ss\/w\"rd <\u00e9> 42`:             "[masked secret: PASSWORD, as JSON]",
		url.QueryEscape(password):             "[masked secret: PASSWORD, URL-encoded]",
		"\x1b[1mZq\x1b[m\x1b[K" + token[2:]:   "\x1b[1m[masked secret: TOKEN]\x1b[m\x1b[K[masked secret: TOKEN]",
		"\xff\xfe" + widen(token) + "\x00":    "\xff\xfe" + widen("[masked secret: TOKEN]") + "\x00",
		strings.Repeat(" ", 64<<10-2) + token: strings.Repeat(" ", 64<<10-2) + "[masked secret: TOKEN]",
	} {
		if got := m.String(text); got != want {
			t.Errorf("String(%.80q) = %.80q, want %.80q", text, got, want)
		}
	}
}

func wrapped(text, lineEnd string) (out string) {
	for text = base64.StdEncoding.EncodeToString([]byte(text)); len(text) > 76; text = text[76:] {
		out += text[:76] + lineEnd
	}
	return out + text + lineEnd
}

func TestBase64AtEveryOffset(t *testing.T) {
	m := sample()
	for offset := range 120 {
		text := wrapped(strings.Repeat(".", offset)+token+"\n", []string{"\n", "\r\n"}[offset%2])
		got := m.String(text)
		// All but one of the 42 characters that depend only on the value must be gone.
		rest := strings.ReplaceAll(got, "[masked secret: TOKEN, in base64]", "")
		if len(text)-len(rest) < 41 || strings.Count(got, "\n") != strings.Count(text, "\n") {
			t.Errorf("at offset %d, %q became %q", offset, text, got)
		}
	}
}

func TestStreamHoldsOnlyWhatMayBeAValue(t *testing.T) {
	var s Stream
	if got := string(s.Next(sample(), []byte("ready> Zq81"))); got != "ready> " {
		t.Errorf("got %q", got)
	}
}

func FuzzPiecesGiveTheSameAsTheWhole(f *testing.F) {
	seeds := []string{
		"x" + token + "Rb20Rb20 " + token[:15], "ababababababab", password + url.QueryEscape(password), widen(token),
		"Zq\x1b[01;31m\x1b[K" + token[2:] + "\x1b[", wrapped(strings.Repeat(".", 40)+token+token+token, "\r\n"),
	}
	for i, seed := range seeds {
		for size := range 12 {
			f.Add(seed, uint64(i), uint8(size*size))
		}
	}
	m := sample()
	f.Fuzz(func(t *testing.T, text string, seed uint64, size uint8) {
		want := m.String(text)
		for _, form := range m.forms {
			if strings.Contains(want, form.text) {
				t.Fatalf("%q is still in %q", form.text, want)
			}
		}
		var got bytes.Buffer
		w, random := Writer{To: &got, Masker: func() *Masker { return m }}, rand.New(rand.NewPCG(seed, 0))
		for rest := text; rest != ""; {
			n := min(len(rest), 1+random.IntN(int(size)+1))
			_, _ = w.Write([]byte(rest[:n]))
			rest = rest[n:]
		}
		if err := w.Flush(); err != nil || got.String() != want {
			t.Fatalf("in pieces %q, whole %q", got.String(), want)
		}
		read, err := io.ReadAll(iotest.OneByteReader(m.Reader(io.NopCloser(iotest.DataErrReader(strings.NewReader(text))))))
		if err != nil || string(read) != want {
			t.Fatalf("read %q, whole %q", read, want)
		}
		if restored := m.Restore([]byte(text), []byte(want)); Count([]byte(text)) == 0 && string(restored) != text {
			t.Fatalf("restored %q, want %q", restored, text)
		}
	})
}

// BenchmarkThousandValues scans source code, and base64, which is the worst case.
func BenchmarkThousandValues(b *testing.B) {
	source := rand.NewChaCha8([32]byte{})
	random := func(size int) string {
		data := make([]byte, size)
		_, _ = source.Read(data)
		return string(data)
	}
	values := make([]secret.Value, 1000)
	for i := range values {
		values[i] = secret.Value{Name: fmt.Sprint("KEY_", i), Text: base64.RawURLEncoding.EncodeToString([]byte(random(30)))}
	}
	code, err := os.ReadFile("../../CONTRIBUTING.md")
	if err != nil {
		b.Fatal(err)
	}
	own, err := os.ReadFile("mask.go")
	if err != nil {
		b.Fatal(err)
	}
	m := New(values)
	for name, text := range map[string][]byte{"text": bytes.Repeat(append(code, own...), 16), "base64": []byte(wrapped(random(128<<10), "\n"))} {
		b.Run(name, func(b *testing.B) {
			b.SetBytes(int64(len(text)))
			var s Stream
			for b.Loop() {
				for from := 0; from < len(text); from += 32 << 10 {
					s.Next(m, text[from:min(len(text), from+32<<10)])
				}
			}
		})
	}
	b.Run("build", func(b *testing.B) {
		for b.Loop() {
			New(values)
		}
	})
}
