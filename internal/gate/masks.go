package gate

import (
	"bytes"
	"context"
	"io"

	"github.com/paddock/paddock/internal/mask"
	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/policy"
	"github.com/paddock/paddock/workspace"
)

const (
	ruleMask = "built-in default (the write would replace a secret with its mask; change only the text around it, as edit_file does)"
	// maxMaskedFile is how much of a file is searched for masks before a write.
	maxMaskedFile = 64 << 20
)

// restoreSecrets returns content with the values of the file at p in place of their
// masks, since the writer has seen only those. It records a write that adds other masks.
func (v *View) restoreSecrets(ctx context.Context, p resolvedPath, content io.Reader) (io.Reader, error) {
	masker := v.Masker()
	if masker == nil || content == nil {
		return content, nil
	}
	text, err := io.ReadAll(io.LimitReader(content, maxMaskedFile))
	if err != nil {
		return nil, pathError("write", p.requested, err)
	}
	if mask.Count(text) > 0 {
		var old string
		if p.exists && p.Mode.IsRegular() && v.readable(p) {
			if old, err = v.w.readAll(ctx, p.path, p.item, maxMaskedFile); err != nil {
				return nil, err
			}
			text = masker.Restore([]byte(old), text)
		}
		if masker.CountOwn(text) > masker.CountOwn([]byte(old)) {
			v.masked = p.requested
		}
	}
	return io.MultiReader(bytes.NewReader(text), content), nil
}

// Masked returns the last path to which [View.Write] added the mask of a known
// value as plain text, or "".
func (v *View) Masked() string {
	v.writing.Lock()
	defer v.writing.Unlock()
	return v.masked
}

// judgeMasks denies a change that replaces a value with a mask.
func (v *View) judgeMasks(ctx context.Context, c workspace.Change) (policy.Verdict, error) {
	masker := v.Masker()
	if masker == nil || c.Before == nil || c.After == nil || c.Before.Kind != fileKind || c.After.Kind != fileKind || sameContent(c.Before, c.After) {
		return policy.Verdict{}, nil
	}
	text, err := v.w.readAll(ctx, c.Path, item{hash: c.After.Hash}, maxMaskedFile)
	if err != nil || mask.Count([]byte(text)) == 0 {
		return policy.Verdict{}, err
	}
	old, err := v.w.readAll(ctx, c.Path, item{hash: c.Before.Hash}, maxMaskedFile)
	if err != nil || !masker.Overwrites([]byte(old), []byte(text)) {
		return policy.Verdict{}, err
	}
	return denial(policy.Write, c.Path, ruleMask), nil
}

// MaskedBlobs returns blobs whose contents are masked, for showing to a person.
func MaskedBlobs(blobs storage.Blobs, masker *mask.Masker) storage.Blobs {
	return maskedBlobs{blobs, masker}
}

type maskedBlobs struct {
	storage.Blobs
	masker *mask.Masker
}

func (b maskedBlobs) Open(ctx context.Context, hash string) (io.ReadCloser, error) {
	r, err := b.Blobs.Open(ctx, hash)
	if err != nil {
		return nil, err
	}
	return b.masker.Reader(r), nil
}
