package server

import (
	"errors"
	"io"
	"io/fs"
	"strings"
	"unicode/utf8"

	"github.com/paddock/paddock/internal/text/linediff"
	"github.com/paddock/paddock/policy"
)

// An editPreview is what a reviewer's edit of write_file or edit_file would do to the file
// as it is now. Diff is a sentence if the change cannot be shown.
type editPreview struct {
	fileDiff
	Verdict policy.Verdict `json:"verdict"`
}

// previewEdit takes the path in the query, and the call's other arguments in the body.
func previewEdit(in scope) error {
	var args struct {
		Content *string `json:"content"`
		Old     string  `json:"old_string"`
		New     string  `json:"new_string"`
		All     bool    `json:"replace_all"`
	}
	path, err := in.path()
	if err == nil {
		err = in.decode(&args)
	}
	var preview editPreview
	if err == nil {
		preview.Verdict, err = in.files.Explain(in.ctx, policy.Write, path)
	}
	if err != nil {
		return err
	}
	before, err := in.currentText()
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if strings.Contains(before, "\r\n") && !strings.Contains(before, args.Old) {
		toCRLF := strings.NewReplacer("\r\n", "\r\n", "\n", "\r\n")
		args.Old, args.New = toCRLF.Replace(args.Old), toCRLF.Replace(args.New)
	}
	switch found := strings.Count(before, args.Old); {
	case len(before) > maxShownFile || !utf8.ValidString(before):
		preview.Diff = "The file is too large to compare here, or is not UTF-8 text."
	case args.Content != nil:
		preview.Diff, err = in.compare(before, *args.Content)
	case args.Old == "" || found == 0:
		preview.Diff, err = "The old text is not in this file.", nil
	case found > 1 && !args.All:
		preview.Diff = "The old text is in this file more than once."
	case found*len(args.New) > maxShownFile:
		preview.Diff = "The change is too large to compare here."
	default:
		preview.Diff, err = in.compare(before, strings.ReplaceAll(before, args.Old, args.New))
	}
	if err != nil {
		return err
	}
	return in.reply(preview)
}

// currentText reads the file that a call names, up to one byte more than the web UI shows.
func (in scope) currentText() (string, error) {
	_, content, err := in.open()
	if err != nil {
		return "", err
	}
	defer content.Close()
	data, err := io.ReadAll(io.LimitReader(content, maxShownFile+1))
	return string(data), err
}

func (in scope) compare(before, after string) (string, error) {
	if before == after {
		return "No line changes.", nil
	}
	text := func(s string) linediff.Text {
		return linediff.Text{Size: int64(len(s)), Open: func() (io.ReadCloser, error) { return io.NopCloser(strings.NewReader(s)), nil }}
	}
	return linediff.Hunks(in.ctx, text(before), text(after))
}
