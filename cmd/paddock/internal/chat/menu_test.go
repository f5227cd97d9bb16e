package chat

import (
	"slices"
	"testing"
)

func TestFilesAreRankedByHowTheyMatch(t *testing.T) {
	index := newFileIndex("/w", []string{"/w/main.go", "/w/cmd/Main_test.go", "/w/cmd/domain.go", "/w/make/in.txt", "/w/bad\x1bmain", "/other/b"})
	for query, want := range map[string][]string{
		"main":    {"main.go", "cmd/Main_test.go", "cmd/domain.go", "make/in.txt"},
		"./cmd/":  {"cmd/domain.go", "cmd/Main_test.go"},
		"/w/mak":  {"make/", "make/in.txt"},
		"/other/": {"/other/b"},
		"none":    nil,
	} {
		if got := index.search(query); !slices.Equal(got, want) {
			t.Errorf("%q finds %q, want %q", query, got, want)
		}
	}
}

func TestTabCompletesOnlyCommandsAndMentions(t *testing.T) {
	index := newFileIndex("/w", []string{"/w/a b/日本.md", "/w/c#"})
	for typed, want := range map[string]string{
		"/mod": "/mode ", "/model": "/model ", "say /mod": "say /mod", "me@a": "me@a", "!ls @a": "!ls @a",
		"é @a": `é @"a b/`, `@"a b/`: `@"a b/日本.md" `, "@c": `@"c#" `,
	} {
		m := menu{commands: builtinCommands(), files: index}
		var draft field
		draft.set(typed)
		m.update(&draft)
		if m.press("tab", &draft); draft.String() != want {
			t.Errorf("%q became %q, want %q", typed, draft.String(), want)
		}
	}
}
