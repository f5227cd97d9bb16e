package builtin_test

import (
	"bytes"
	"fmt"
	"image"
	"image/gif"
	"image/jpeg"
	"image/png"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"unicode/utf8"

	"pgregory.net/rapid"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/internal/testenv"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/policy"
)

func TestReadPages(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/a": strings.Repeat("x\n", 11) + "last", "/ws/empty": "", "/ws/long": strings.Repeat("y", 5001) + "\nz\n"})
		f.wantResult("read_file", object{"file_path": "/ws/a", "offset": 8, "limit": 2}, " 9  x", "10  x", "[Lines 9-10 of 12. Continue with offset=10.]")
		f.wantResult("read_file", object{"path": "ws//a", "offset": "11", "limit": nil}, "12  last")
		f.wantContains("read_file", object{"file_path": "/ws/a", "offset": 12}, "offset 12 is past the end: the file has 12 lines")
		f.wantContains("read_file", object{"file_path": "/ws/a", "column": 5}, "column 5 is past the end of line 1")
		f.wantContains("read_file", object{"file_path": "/ws/a", "offset": -3}, "12  last\n[A negative")
		f.wantResult("read_file", object{"file_path": "/ws/empty"}, "[The file is empty.]")
		f.wantResult("read_file", object{"file_path": "/ws/long", "limit": 2}, "  1  "+strings.Repeat("y", 5000), "1.1  y", "  2  z")
	})
}

func TestErrorsSayHowToFixTheCall(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		f.put(files{"/ws/d/a": "x", "/ws/.env": "x"})
		f.restrict(rule(policy.Deny, both, "/**/.env"))
		f.wantContains("read_file", object{"filePath": "/ws/d/a"}, `did you mean "file_path"?`)
		f.wantContains("read_file", object{"file_path": "/ws/d/a", "path": "/ws/other"}, `there is no argument "path"`)
		f.wantContains("grep", object{"pattern": "x", "output_mode": "lines"}, `must be "files_with_matches" | "content" | "count"`)
		f.wantContains("grep", object{"pattern": "(?<=a)b", "regex": true}, "RE2")
		f.wantContains("glob", object{"pattern": "[a"}, "not a valid glob")
		f.wantContains("glob", object{"pattern": strings.Repeat("{a,b}", 40)}, "too many alternatives")
		for _, name := range []string{"ls", "read_file", "delete"} {
			f.wantContains(name, object{"path": "/ws/gone"}, "/ws/gone")
			f.wantContains(name, object{"path": "/ws/.env"}, "/**/.env")
			f.wantVerdict(policy.Deny)
		}
		f.wantContains("read_file", object{"file_path": "/ws/d"}, "error: ")
		f.wantResult("ls", object{"path": "/ws/d/a"}, "/ws/d/a (1 byte)")
	})
}

func TestReadEncodings(t *testing.T) {
	onEveryMount(t, func(f *fixture) {
		for _, saved := range []string{"a\né\n", "a\r\né\r\n", "\uFEFFa\né", "\xff\xfea\x00\r\x00\n\x00\xe9\x00", "\xfe\xff\x00a\x00\n\x00\xe9"} {
			f.put(files{"/ws/a": saved})
			f.wantResult("read_file", object{"file_path": "/ws/a"}, "1  a", "2  é")
			f.wantResult("grep", object{"pattern": "^(a|é)$", "regex": true, "output_mode": "content"}, "/ws/a:", "  1: a", "  2: é")
		}
		f.put(files{"/ws/a": "n=1\ncaf\xe9\n"})
		f.wantContains("read_file", object{"file_path": "/ws/a"}, "2  caf\uFFFD\n[This is not UTF-8")
	})
}

func TestFollowingFootersReadsEveryByteOnce(t *testing.T) {
	f := open(t, gate.Config{})
	next := regexp.MustCompile(`Continue with offset=(\d+)(?: and column=(\d+))?`)
	piece := rapid.SampledFrom([]string{"a", "é", "\n", "\r\n", " ", strings.Repeat("世", 83), strings.Repeat("b", 150), strings.Repeat("😀", 2000)})
	rapid.Check(t, func(t *rapid.T) {
		content := "x" + strings.Join(rapid.SliceOfN(piece, 0, 30).Draw(t, "pieces"), "")
		f.put(files{"/a": content})
		f.model.budget = rapid.SampledFrom([]int{1000, 3000, 80_000}).Draw(t, "budget")
		args := object{"file_path": "/a", "limit": rapid.IntRange(1, 5).Draw(t, "limit")}
		var got strings.Builder
		for more := true; more; {
			page := f.call("read_file", args)
			if len(page) > f.model.budget || !utf8.ValidString(page) {
				t.Fatalf("a page of %d bytes: %q", len(page), page)
			}
			more = false
			for row := range strings.SplitSeq(page, "\n") {
				if m := next.FindStringSubmatch(row); m != nil {
					args["offset"], args["column"], more = m[1], nil, true
					if m[2] != "" {
						args["column"] = m[2]
					}
					continue
				}
				label, text, _ := strings.Cut(strings.TrimLeft(row, " "), "  ")
				if label != "1" && !strings.Contains(label, ".") {
					got.WriteByte('\n')
				}
				got.WriteString(text)
			}
		}
		if want := strings.TrimSuffix(strings.ReplaceAll(content, "\r\n", "\n"), "\n"); got.String() != want {
			t.Fatalf("read %q, want %q", got.String(), want)
		}
	})
}

func TestAPageOfAHugeFileTakesLittleMemory(t *testing.T) {
	testenv.SkipIfShort(t, "scans a 500 MB file")
	dir := t.TempDir()
	f := open(t, at("/ws", backend.Disk(dir)))
	const size = 500 << 20
	for name, tail := range map[string]string{"lines": "\nend\n", "oneline": "end"} {
		// Sparse after its first text, so that it costs no disk.
		file, err := os.Create(filepath.Join(dir, name))
		f.check(err)
		_, err = file.WriteString(strings.Repeat("text"+tail[:1], 50_000))
		f.check(err)
		_, err = file.WriteAt([]byte(tail), size)
		f.check(err)
		f.check(file.Close())
	}
	for _, c := range []struct {
		tool string
		args object
		want string
	}{
		{"read_file", object{"file_path": "/ws/lines"}, "[Lines 1-100. Continue with offset=100.]"},
		{"read_file", object{"file_path": "/ws/lines", "offset": 50_001}, "50002  end"},
		{"read_file", object{"file_path": "/ws/oneline"}, "line 1 goes on"},
		{"read_file", object{"file_path": "/ws/oneline", "column": size}, "  end"},
		{"grep", object{"path": "/ws/lines", "pattern": "end", "output_mode": "content"}, "50002: end"},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		f.wantContains(c.tool, c.args, c.want)
		runtime.ReadMemStats(&after)
		allocated := after.TotalAlloc - before.TotalAlloc
		if t.Logf("%s %v allocated %d bytes", c.tool, c.args, allocated); allocated > 50<<20 {
			t.Error("that is too much")
		}
	}
}

func TestOnlyRealImagesReachAModelThatAcceptsThem(t *testing.T) {
	var small, photo, animation, wide bytes.Buffer
	picture := image.NewGray(image.Rect(0, 0, 20, 10))
	_, _, _ = png.Encode(&small, picture), jpeg.Encode(&photo, picture, nil), gif.Encode(&animation, picture, nil)
	_ = png.Encode(&wide, image.NewGray(image.Rect(0, 0, 10_000, 10)))
	onEveryMount(t, func(f *fixture) {
		for _, c := range []struct {
			name, content   string
			sees            bool
			note, sentImage string
		}{
			{"a.png", small.String(), true, "It is 20x10.", "image/png 20"},
			{"misnamed.png", photo.String(), true, "image/jpeg", "image/jpeg 20"},
			{"a.gif", animation.String(), true, "image/gif", "image/png 20"},
			{"wide.png", wide.String(), true, "shown at 2000x2", "image/png 2000"},
			{"blind.png", small.String(), false, "can't view images", ""},
			{"cut.png", small.String()[:small.Len()-20], true, "can't be shown", ""},
			{"text.png", "version 1", true, "1  version 1", ""},
			{"a.zip", "PK\x03\x04\x00\x00", true, "application/zip, 6 bytes", ""},
		} {
			f.put(files{"/ws/" + c.name: c.content})
			f.model.images = c.sees
			_, parts, err := f.stage("read_file", object{"file_path": "/ws/" + c.name})
			f.check(err)
			sent := ""
			if last := parts[len(parts)-1]; last.Kind == llm.ImagePart {
				config, _, err := image.DecodeConfig(bytes.NewReader(last.Data))
				f.check(err)
				sent = fmt.Sprint(last.MediaType, " ", config.Width)
			}
			if sent != c.sentImage || !strings.Contains(parts[0].Text, c.note) {
				f.Errorf("%s gave %q and the image %q", c.name, parts[0].Text, sent)
			}
		}
	})
}
