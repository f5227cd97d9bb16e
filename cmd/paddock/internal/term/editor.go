package term

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path"
	"runtime"
	"strings"
	"unicode"

	"mvdan.cc/sh/v3/shell"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/text/textfile"
)

// EditArgs opens a call in the user's editor and returns the new arguments.
// A file's content and a command are edited as text, and other calls as JSON.
func EditArgs(action paddock.Action) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	var text, file string
	field := map[string]string{"write_file": "content", "execute": "command"}[action.Tool]
	if json.Unmarshal(action.Args, &fields) != nil || json.Unmarshal(fields[field], &text) != nil {
		return editJSON(action.Args)
	}
	_ = json.Unmarshal(fields["file_path"], &file) // it only picks the editor's syntax
	edited, err := Edit(text, path.Ext(file))
	if err != nil {
		return nil, err
	}
	if field == "command" {
		edited = strings.TrimRight(edited, "\r\n")
	}
	if fields[field], err = json.Marshal(edited); err != nil {
		return nil, err
	}
	return json.Marshal(fields)
}

func editJSON(args json.RawMessage) (json.RawMessage, error) {
	var indented bytes.Buffer
	if err := json.Indent(&indented, args, "", "  "); err != nil {
		return nil, err
	}
	edited, err := Edit(indented.String()+"\n", ".json")
	if err != nil {
		return nil, err
	}
	if edited, err = textfile.Decode([]byte(edited)); err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	if err := json.Unmarshal([]byte(edited), &fields); err != nil || fields == nil {
		return nil, fmt.Errorf("the edit was not used, since the arguments must be one JSON object: %w", cmp.Or(err, errors.New("found null")))
	}
	return json.Marshal(fields)
}

// Edit lets the user change text in $VISUAL or $EDITOR, in a temporary file with
// the given extension.
func Edit(text, extension string) (string, error) {
	if strings.ContainsFunc(strings.TrimPrefix(extension, "."), func(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }) {
		extension = ""
	}
	file, err := os.CreateTemp("", "paddock-edit-*"+cmp.Or(extension, ".txt"))
	if err != nil {
		return "", err
	}
	defer os.Remove(file.Name())
	_, err = file.WriteString(text)
	if err := errors.Join(err, file.Close()); err != nil {
		return "", err
	}

	fallback := "vi"
	if runtime.GOOS == "windows" {
		fallback = "notepad"
	}
	editor := cmp.Or(os.Getenv("VISUAL"), os.Getenv("EDITOR"), fallback)
	words, err := shell.Fields(editor, nil)
	if err != nil || len(words) == 0 {
		return "", fmt.Errorf("%q is not a command: set EDITOR to one, such as nano", editor)
	}
	command := exec.Command(words[0], append(words[1:], file.Name())...)
	command.Stdin, command.Stdout, command.Stderr = os.Stdin, os.Stderr, os.Stderr // standard output may be a pipe
	if err := command.Run(); err != nil {
		return "", fmt.Errorf("the edit was not used, since the editor failed (EDITOR picks another): %w", err)
	}
	edited, err := os.ReadFile(file.Name())
	return string(edited), err
}
