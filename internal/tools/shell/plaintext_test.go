package shell

import (
	"math/rand/v2"
	"strings"
	"testing"
)

func TestPlainText(t *testing.T) {
	for output, want := range map[string]string{
		"\x1b[1;31mFAIL\x1b[0m é\tx\n":                  "FAIL é\tx\n",
		"a\r\nb\r\r\n\r\nc\r":                           "a\nb\n\nc",
		"fetching 10%\rfetching 99%\rdone\n":            "done\n",
		"spin\r\x1b[Kok\x1b[K\nbar\x1b[2K\x1b[1G":       "ok\n",
		"top\na 1\nb 1\n\x1b[2Aa 2\n\nend":              "top\na 2\nb 1\nend",
		"kept\na\nb\n\x1b[2F\x1b[Jdone":                 "kept\ndone",
		"wait |\b/\b-\bok\a 10%\x1b[3D99%":              "wait ok 99%",
		"\x1b]8;;http://x\x1b\\link\x1b]8;;\x1b\\":      "link",
		"error\n\x1bc\x1b[2J\x1b[Hagain":                "error\nagain",
		"\x1b]0;never ended\nFAIL":                      "\nFAIL",
		"a\n\x1b[99999999999999999999Bb\x1b[?25l\x1b[3": "a\nb",
	} {
		if got := plainText(output); got != want {
			t.Errorf("%q gave %q, want %q", output, got, want)
		}
	}
}

func TestNoControlIsLeftInPlainText(t *testing.T) {
	pieces := strings.Split("\x1b \x1b[ \x1b] \x1bP \r \n \b \a 2 ; A B D G J K m é \xff \x9b", " ")
	random := rand.New(rand.NewPCG(1, 2))
	for range 5000 {
		var output string
		for range 20 {
			output += pieces[random.IntN(len(pieces))]
		}
		if got := plainText(output); strings.ContainsAny(got, controls) {
			t.Fatalf("%q gave %q", output, got)
		}
	}
}

func TestTakingOutputSplitsNothing(t *testing.T) {
	o := &output{limit: 100}
	var got string
	for _, b := range []byte("\x1b[31mé€\x1b[0m!") {
		_, _ = o.Write([]byte{b})
		got += o.take(true)
	}
	_, _ = o.Write([]byte(strings.Repeat("x", 1000)))
	if long := o.take(true); got != "é€!" || !strings.Contains(long, "900 bytes are left out") || o.take(false) != "" {
		t.Errorf("got %q and %q", got, long)
	}
}
