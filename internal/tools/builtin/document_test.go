package builtin_test

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/internal/text/extract/pdftest"
	"github.com/paddock/paddock/policy"
)

const book = `{
 "cells": [
  {
   "cell_type": "code",
   "execution_count": 1.0,
   "metadata": {},
   "outputs": [
    {"output_type": "display_data", "data": {"image/png": "iVBORw0KGgo=", "text/html": ["<table>"], "text/plain": ["<Figure>"]}},
    {"output_type": "stream", "text": ["10%\r100%\n"]}
   ],
   "source": [
    "# caf\u00e9\n",
    "limit = 10"
   ]
  },
  {
   "cell_type": "markdown",
   "metadata": {},
   "source": "Some code and a limit"
  },
  {
   "cell_type": "code",
   "metadata": {},
   "outputs": [],
   "source": []
  }
 ],
 "metadata": {"kernel": "python3"},
 "nbformat": 4,
 "nbformat_minor": 4
}
`

func withFiles(t *testing.T, tree files) *fixture {
	t.Parallel()
	f := open(t, at("/ws", backend.Disk(t.TempDir())))
	f.put(tree)
	return f
}

func TestASkillIsReadWhole(t *testing.T) {
	text := strings.Repeat("step\n", 299) + "last\n"
	f := withFiles(t, files{"/ws/brew/SKILL.md": text, "/ws/brew/notes.md": text})
	f.wantContains("read_file", object{"file_path": "/ws/brew/SKILL.md"}, "300  last")
	f.wantContains("read_file", object{"file_path": "/ws/brew/SKILL.md", "limit": 5}, "[Lines 1-5 of 300")
	f.wantContains("read_file", object{"file_path": "/ws/brew/notes.md"}, "[Lines 1-100 of 300")
}

func TestReadingAPDF(t *testing.T) {
	f := withFiles(t, files{"/ws/a.pdf": pdftest.WithText("Total due: 42"), "/ws/cut.pdf": "%PDF-1.7\n\x00"})
	f.wantContains("read_file", object{"file_path": "/ws/a.pdf"}, "1  [Page 1 of 1]\n2  Total due: 42\n")
	f.wantContains("read_file", object{"file_path": "/ws/cut.pdf"}, "error: /ws/cut.pdf is a PDF whose text cannot be shown: it is damaged")
	f.restrict(rule(policy.Deny, both, "/ws/a.pdf"))
	f.wantContains("read_file", object{"file_path": "/ws/a.pdf"}, "denied")
}

func TestReadingANotebook(t *testing.T) {
	f := withFiles(t, files{
		"/ws/a.ipynb": book, "/ws/saved.IPYNB": "\uFEFF" + strings.ReplaceAll(book, "\n", "\r\n"), "/ws/merged.ipynb": "<<<<<<< ours\n" + book,
		"/ws/long.ipynb": strings.Replace(book, `100%\n`, strings.Repeat(`row\n`, 5000)+"the end", 1),
	})
	for _, name := range []string{"/ws/a.ipynb", "/ws/saved.IPYNB"} {
		f.wantContains("read_file", object{"file_path": name}, ` 1  [Cell 1: code]
 2  # café
 3  limit = 10
 4  [Output of cell 1]
 5  [Not shown: image/png, text/html]
 6  <Figure>
 7  100%
 8  [Cell 2: markdown]
 9  Some code and a limit
10  [Cell 3: code]
[This is a notebook`)
	}
	f.wantContains("read_file", object{"file_path": "/ws/long.ipynb"}, "25  the end\n26  [Cell 2: markdown]")
	f.wantContains("read_file", object{"file_path": "/ws/merged.ipynb"}, " 1  <<<<<<< ours")
	f.wantContains("grep", object{"pattern": "limit =", "path": "/ws/a.ipynb", "output_mode": "content"}, "lines of its JSON")
}

func TestEditingANotebook(t *testing.T) {
	f := withFiles(t, nil)
	second := book[strings.Index(book, "  {\n   \"cell_type\": \"markdown\""):strings.LastIndex(book, "  {\n")]
	for _, test := range []struct{ old, new, was, becomes string }{
		{"limit = 10", "limit = \"<a>\"\nprint('é')", `"limit = 10"`, `"limit = \"<a>\"\n",` + "\n" + `    "print('é')"`},
		{"limit = 10\n", "limit = 11\n", "limit = 10", "limit = 11"},
		{"code", "\"prose\"\n", "Some code", `Some \"prose\"\n`},
		{"[Cell 3: code]", "[Cell 3: code]\nx\ny", `"source": []`, "\"source\": [\n    \"x\\n\",\n    \"y\"\n   ]"},
		{"[Cell 2: markdown]\nSome code and a limit\n", "", second, ""},
		{"a limit", "a limit\n[New cell: markdown]\nMore", second,
			second + "  {\n   \"cell_type\": \"markdown\",\n   \"metadata\": {},\n   \"source\": [\n    \"More\"\n   ]\n  },\n"},
		{"[Cell 2: markdown]\nSome", "[New cell: raw]\n[Cell 2: markdown]\nSome", second,
			"  {\n   \"cell_type\": \"raw\",\n   \"metadata\": {},\n   \"source\": []\n  },\n" + second},
		{`"python3"`, `"julia"`, "python3", "julia"},
	} {
		want := strings.Replace(book, test.was, test.becomes, 1)
		for _, saved := range []func(string) string{strings.Clone, func(text string) string { return "\uFEFF" + strings.ReplaceAll(text, "\n", "\r\n") }} {
			f.put(files{"/ws/a.ipynb": saved(book)})
			f.wantContains("edit_file", object{"file_path": "/ws/a.ipynb", "old_string": test.old, "new_string": test.new}, "Made 1 replacement")
			f.wantFile("/ws/a.ipynb", saved(want))
		}
		if !json.Valid([]byte(want)) {
			t.Errorf("replacing %q leaves invalid JSON", test.old)
		}
	}
}

func TestAnImageInASourceIsLeftOutAndKept(t *testing.T) {
	data := strings.Repeat("iVBORw0K", 500)
	pasted := strings.Replace(book, "Some code", "![a](data:image/png;base64,"+data+")", 1)
	f := withFiles(t, files{"/ws/a.ipynb": pasted})
	shown := fmt.Sprintf("(data:image/png;base64,[not shown: %.4x])", sha256.Sum256([]byte(";base64,"+data)))
	f.wantContains("read_file", object{"file_path": "/ws/a.ipynb"}, "![a]"+shown+" and a limit")
	f.wantContains("edit_file", object{"file_path": "/ws/a.ipynb", "old_string": "![a]" + shown, "new_string": "![chart]" + shown}, "Made 1 replacement")
	f.wantFile("/ws/a.ipynb", strings.Replace(pasted, "![a]", "![chart]", 1))
}

func TestANotebookStaysValid(t *testing.T) {
	f := withFiles(t, files{"/ws/a.ipynb": book})
	for old, want := range map[string]string{
		"limit":                          "is in 2 cells",
		"absent":                         "in no cell's source",
		"limit = 10\n[Output of cell 1]": "not within one cell's source",
		"python3":                        "would not be a valid notebook",
		"[Cell 2: markdown]\nSome":       "keep the heading",
	} {
		f.wantContains("edit_file", object{"file_path": "/ws/a.ipynb", "old_string": old, "new_string": "[Cell 9: python]\n\""}, want)
	}
	f.wantContains("write_file", object{"file_path": "/ws/a.ipynb", "content": "[Cell 1: code]\nx = 1"}, "would not be a valid notebook")
	f.wantFile("/ws/a.ipynb", book)
	f.wantContains("edit_file", object{"file_path": "/ws/a.ipynb", "old_string": "limit", "new_string": "cap", "replace_all": true}, "Made 2 replacements")
	f.wantFile("/ws/a.ipynb", strings.ReplaceAll(book, "limit", "cap"))
}
