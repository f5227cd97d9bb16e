// Package archive moves threads between databases as a zip file. The file has
// a numbered folder for each thread:
//
//	manifest.json      the format, and each thread's row of the index
//	0/log.jsonl        the entries, one per line
//	0/audit.txt        the audit chain: each link's hash, a space and its body
//	0/contents/HASH    the blobs that the thread stored
package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/paddock/paddock/internal/storage"
)

const (
	format  = "paddock-threads"
	version = 1
)

type manifest struct {
	Format  string `json:"format"`
	Version int    `json:"version"`
	Threads []row  `json:"threads"`
}

type row struct {
	ID       storage.Text   `json:"thread_id"`
	Agent    string         `json:"agent"`
	Owner    storage.Text   `json:"owner,omitempty"`
	Status   string         `json:"status"`
	Title    string         `json:"title"`
	Metadata map[string]any `json:"metadata,omitempty"`
	Created  time.Time      `json:"created_at"`
	Updated  time.Time      `json:"updated_at"`
	// The counts let Import detect missing data.
	Entries  int `json:"entries"`
	Links    int `json:"links"`
	Contents int `json:"contents"`
}

// Export writes the given threads to w. It fails with [storage.ErrBusy] if a run
// is using one of them.
func Export(ctx context.Context, db storage.DB, w io.Writer, ids []string) error {
	archive := zip.NewWriter(w)
	index := manifest{Format: format, Version: version}
	for i, id := range ids {
		thread, err := exportThread(ctx, db, archive, folderOf(i), id)
		if err != nil {
			return fmt.Errorf("thread %q: %w", id, err)
		}
		index.Threads = append(index.Threads, thread)
	}
	file, err := archive.Create("manifest.json")
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(file).Encode(index), archive.Close())
}

func folderOf(index int) string { return fmt.Sprint(index, "/") }

func exportThread(ctx context.Context, db storage.DB, archive *zip.Writer, folder, id string) (r row, err error) {
	lease, err := db.Acquire(ctx, id) // keeps the log, chain and blobs consistent
	if err != nil {
		return r, err
	}
	defer func() { err = errors.Join(err, db.Release(context.WithoutCancel(ctx), lease)) }()
	t := lease.Thread
	r = row{
		ID: storage.Text(t.ID), Agent: t.Agent, Owner: storage.Text(t.Owner), Status: t.Status,
		Title: t.Title, Metadata: t.Metadata, Created: t.Created, Updated: t.Updated,
	}

	file, err := archive.Create(folder + "log.jsonl")
	if err != nil {
		return r, err
	}
	for entry, err := range db.Entries(ctx, id, 0) {
		if err := writeLine(file, "", entry.Data, err); err != nil {
			return r, err
		}
		r.Entries++
	}
	if file, err = archive.Create(folder + "audit.txt"); err != nil {
		return r, err
	}
	for link, err := range db.Links(ctx, id, 0) {
		if err := writeLine(file, link.Hash+" ", link.Body, err); err != nil {
			return r, err
		}
		r.Links++
	}
	for hash, err := range db.ThreadBlobs(ctx, id) {
		if err == nil {
			err = exportContent(ctx, db, archive, folder, hash)
		}
		if err != nil {
			return r, err
		}
		r.Contents++
	}
	return r, nil
}

// writeLine writes item as one line. If readErr is not nil, it returns readErr instead.
func writeLine(w io.Writer, prefix string, item []byte, readErr error) error {
	if readErr != nil {
		return readErr
	}
	if bytes.ContainsRune(item, '\n') {
		return fmt.Errorf("a record spans lines: %w", storage.ErrDamaged)
	}
	_, err := fmt.Fprintf(w, "%s%s\n", prefix, item)
	return err
}

func exportContent(ctx context.Context, db storage.DB, archive *zip.Writer, folder, hash string) error {
	content, err := db.OpenBlob(ctx, hash)
	if err != nil {
		return err
	}
	defer content.Close()
	file, err := archive.Create(folder + "contents/" + hash)
	if err != nil {
		return err
	}
	_, err = io.Copy(file, content)
	return err
}
