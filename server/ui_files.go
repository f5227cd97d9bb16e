package server

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"mime"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/internal/gate"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/server/internal/stream"
	"github.com/paddock/paddock/server/internal/wire"
	"github.com/paddock/paddock/workspace"
)

// maxShownFile is the size of the largest file that the web UI shows. Larger files can be downloaded.
const maxShownFile = 4 << 20

// path returns the workspace path that a call names.
func (c *call) path() (string, error) {
	path, err := gate.Clean(c.ctx, unescapeName(c.param("path")))
	if err != nil {
		return "", wire.Invalid("%v", err)
	}
	return path, nil
}

// listFolder sends one page of a folder's entries, with subfolders first.
func listFolder(in scope) error {
	path, pathErr := in.path()
	page, pageErr := in.listing()
	if err := cmp.Or(pathErr, pageErr); err != nil {
		return err
	}
	entries, err := in.files.List(in.ctx, path)
	if err != nil {
		return err
	}
	isFolder := func(entry paddock.DirEntry) bool { return entry.Kind == workspace.Dir }
	var folders []paddock.DirEntry
	for i, entry := range entries {
		if entry.Kind == workspace.Symlink { // a link to a folder opens as that folder
			if target, err := in.files.Stat(in.ctx, entry.Path); err == nil && isFolder(target) {
				entry, entries[i] = target, target
			}
		}
		if isFolder(entry) {
			folders = append(folders, entry)
		}
	}
	entries = append(folders, slices.DeleteFunc(entries, isFolder)...)
	rest := entries[min(page.Offset, len(entries)):]
	shown := make([]entryWithVerdicts, min(page.Limit, len(rest)))
	for i := range shown {
		shown[i] = in.withVerdicts(rest[i])
	}
	return replyPart(in.call, shown, len(rest) > page.Limit)
}

// An entryWithVerdicts is a file with its read and write verdicts. For a folder, the
// verdicts are those for a new file in it.
type entryWithVerdicts struct {
	paddock.DirEntry
	Read  policy.Verdict `json:"read"`
	Write policy.Verdict `json:"write"`
	// AcceptEdits reports that the write would not wait for approval in accept-edits mode.
	AcceptEdits bool `json:"accept_edits,omitempty"`
}

func (in scope) withVerdicts(entry paddock.DirEntry) entryWithVerdicts {
	path := entry.Path
	if entry.Kind == workspace.Dir {
		path += "/new"
	}
	verdict := func(op policy.Op) policy.Verdict {
		verdict, err := in.files.Explain(in.ctx, op, path)
		if err != nil {
			return policy.Verdict{Mode: policy.Deny, Rule: err.Error()}
		}
		return policy.Verdict{Mode: verdict.Mode, Rule: verdict.Rule}
	}
	shown := entryWithVerdicts{DirEntry: entry, Read: verdict(policy.Read), Write: verdict(policy.Write)}
	if shown.Write.Mode == policy.Interrupt {
		accepted, err := in.files.ExplainInMode(in.ctx, paddock.ModeAcceptEdits, policy.Write, path)
		shown.AcceptEdits = err == nil && accepted.Mode == policy.Allow
	}
	if !utf8.ValidString(entry.Path) {
		shown.Write = policy.Verdict{Mode: policy.Deny, Rule: ruleNameNotUTF8}
	}
	shown.Name, shown.Path = escapeName(entry.Name), escapeName(entry.Path)
	return shown
}

// open opens the file that a call names.
func (in scope) open() (entry paddock.DirEntry, content io.ReadCloser, err error) {
	path, err := in.path()
	if err == nil {
		entry, err = in.files.Stat(in.ctx, path)
	}
	if err == nil && entry.Kind == workspace.Dir {
		err = wire.Invalid("%s is a folder", path)
	}
	if err == nil {
		content, err = in.files.Open(in.ctx, path)
	}
	return entry, content, err
}

type fileContent struct {
	entryWithVerdicts
	SHA256  string `json:"sha256"`
	Content []byte `json:"base64,omitzero"`
}

// showFile sends a file's verdicts, its hash and, unless it is too large, its content.
// For a folder, it sends only the verdicts.
func showFile(in scope) error {
	entry, content, err := in.open()
	if entry.Kind == workspace.Dir {
		return in.reply(fileContent{entryWithVerdicts: in.withVerdicts(entry)})
	} else if err != nil {
		return err
	}
	defer content.Close()
	file := fileContent{entryWithVerdicts: in.withVerdicts(entry)}
	hash := sha256.New()
	if file.Content, err = io.ReadAll(io.TeeReader(io.LimitReader(content, maxShownFile+1), hash)); err != nil {
		return err
	}
	if len(file.Content) > maxShownFile {
		file.Content = nil
		if _, err := io.Copy(hash, content); err != nil {
			return err
		}
	}
	file.SHA256 = hex.EncodeToString(hash.Sum(nil))
	return in.reply(file)
}

func downloadFile(in scope) error {
	entry, content, err := in.open()
	if err != nil {
		return err
	}
	defer content.Close()
	return in.attach(entry.Name, func(w io.Writer) error {
		_, err := io.Copy(w, content)
		return err
	})
}

// attach sends a file as a download. The browser must never render it, since an agent may
// have written a script in it.
func (c *call) attach(name string, write func(io.Writer) error) error {
	c.w.Header().Set("Content-Disposition", mime.FormatMediaType("attachment", map[string]string{"filename": name}))
	c.w.Header().Set("Content-Security-Policy", "default-src 'none'; sandbox")
	if write(streamWriter{stream.NewWriter(c.w, "application/octet-stream", c.limits.SlowClient)}) != nil {
		panic(http.ErrAbortHandler) // otherwise a truncated file would look complete
	}
	return nil
}

type streamWriter struct{ out *stream.Writer }

func (s streamWriter) Write(data []byte) (int, error) { return len(data), s.out.Send(data) }
