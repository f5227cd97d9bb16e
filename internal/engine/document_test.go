package engine_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/text/extract/pdftest"
	"github.com/paddock/paddock/llm/script"
)

func TestDocumentsAreMaskedAndCheckedForChanges(t *testing.T) {
	t.Parallel()
	const value = "v4lue-0f-the-t0ken-77aa"
	book := `{"cells":[{"cell_type":"code","source":["key = \"` + value + `\"\n","n = 1"],` +
		`"outputs":[{"output_type":"stream","text":"` + strings.Repeat("x", 735) + " " + value + " " + strings.Repeat("x", 2000) + `"}]}]}`
	// The PDF draws the value in two pieces, so its bytes do not hold it.
	dir, mounts := disk(t, map[string]string{"a.ipynb": book, "a.pdf": pdftest.WithText(value[:9] + ") Tj (" + value[9:])})
	notebook := mounts[0].Path + "/a.ipynb"
	wantOnDisk := func(want string) {
		t.Helper()
		if got, err := os.ReadFile(filepath.Join(dir, "a.ipynb")); err != nil || string(got) != want {
			t.Fatalf("the notebook holds %.200s, %v; want %.200s", got, err, want)
		}
	}
	f := newFixture(t, paddock.Config{Mounts: mounts, Secrets: map[string]string{"TOKEN": value},
		Model: script.New(calls(read(notebook), read(mounts[0].Path+"/a.pdf")), script.Step{Text: "Read."})})
	f.prompt("Read.", paddock.Finished)
	if all := strings.Join(f.results(), ""); strings.Contains(all, value[:8]) || !strings.Contains(all, "[Page 1 of 1]") {
		t.Fatalf("the model saw %s", all)
	}

	_, masked, _ := strings.Cut(strings.Split(f.results()[0], "\n")[1], "  ")
	f.cfg.Model = script.New(calls(edit(notebook, masked+"\nn = 1", masked+"\nn = \"2\"")), script.Step{Text: "Edited."})
	f.cfg.Store = nil
	f = newFixture(t, f.cfg)
	f.prompt("Edit.", paddock.Finished)
	wantOnDisk(strings.Replace(book, "n = 1", `n = \"2\"`, 1))

	f.cfg.Model = script.New(calls(read(notebook)), script.Step{Text: "Read."})
	f.cfg.Store = nil
	f = newFixture(t, f.cfg)
	f.prompt("Read.", paddock.Finished)
	put(t, filepath.Join(dir, "a.ipynb"), book)
	f.cfg.Model = script.New(calls(write(notebook, `{"cells":[]}`)), script.Step{Text: "Wrote."})
	f.prompt("Write.", paddock.Finished)
	f.wantResults("[Cell 1", "!changed")
	wantOnDisk(book)
}
