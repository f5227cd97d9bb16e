package archive

import (
	"archive/zip"
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"

	"github.com/paddock/paddock/internal/storage"
)

// maxPart limits the size of the manifest and of each log and chain, since they
// are read into memory.
const maxPart = 2 << 30

// Import adds the threads of an archive to a database and returns the ids of
// those that it added. Each thread is added completely or not at all, and no
// thread is replaced. If a thread cannot be added, Import names it in the error
// and continues with the others.
func Import(ctx context.Context, db storage.DB, r io.ReaderAt, size int64) (added []string, err error) {
	archive, err := zip.NewReader(r, size)
	if err != nil {
		return nil, fmt.Errorf("this is not a whole export of threads: %w", err)
	}
	var index manifest
	data, err := readPart(archive, "manifest.json")
	if err == nil {
		err = json.Unmarshal(data, &index)
	}
	switch {
	case err != nil:
		return nil, fmt.Errorf("this is not a whole export of threads: %w", err)
	case index.Format != format:
		return nil, errors.New("this is not an export of threads: make one with paddock threads export")
	case index.Version != version:
		return nil, fmt.Errorf("the export has format %d and this Paddock reads format %d: upgrade it", index.Version, version)
	}
	var failures []error
	for i, thread := range index.Threads {
		if err := ctx.Err(); err != nil {
			return added, err
		}
		if err := importThread(ctx, db, archive, folderOf(i), thread); err != nil {
			failures = append(failures, fmt.Errorf("thread %q: %w", thread.ID, err))
		} else {
			added = append(added, string(thread.ID))
		}
	}
	return added, errors.Join(failures...)
}

func importThread(ctx context.Context, db storage.DB, archive *zip.Reader, folder string, r row) (err error) {
	batch, err := readBatch(archive, folder, r)
	if err != nil {
		return fmt.Errorf("the export is damaged: %w", err)
	}
	id := string(r.ID)
	err = db.CreateThread(ctx, storage.Thread{
		ID: id, Agent: r.Agent, Owner: string(r.Owner), Status: r.Status, Title: r.Title,
		Metadata: r.Metadata, Origin: rand.Text(), Created: r.Created, Updated: r.Updated,
	})
	if errors.Is(err, storage.ErrExists) {
		return fmt.Errorf("it %w here: to replace it, delete it first", storage.ErrExists)
	} else if err != nil {
		return err
	}
	lease, err := db.Acquire(ctx, id)
	if err != nil {
		return err
	}
	if batch.Audit, err = newLinks(ctx, db, lease, batch.Audit); err == nil {
		err = importContents(ctx, db, archive, folder+"contents", r)
	}
	if err == nil {
		err = db.Commit(ctx, lease, batch)
	}
	ctx = context.WithoutCancel(ctx)
	releaseErr := db.Release(ctx, lease)
	if err != nil {
		return errors.Join(err, releaseErr, storage.TakeBack(ctx, db, id))
	}
	return releaseErr
}

// readBatch reads and validates a thread's log and audit chain.
func readBatch(archive *zip.Reader, folder string, r row) (*storage.Batch, error) {
	log, logErr := readPart(archive, folder+"log.jsonl")
	chain, chainErr := readPart(archive, folder+"audit.txt")
	if err := errors.Join(logErr, chainErr); err != nil {
		return nil, err
	}
	batch := &storage.Batch{Sync: true}
	for line := range bytes.Lines(log) {
		seq := int64(len(batch.Entries) + 1)
		if !json.Valid(line) {
			return nil, fmt.Errorf("entry %d is not JSON", seq)
		}
		batch.Entries = append(batch.Entries, storage.Entry{Seq: seq, Data: bytes.TrimSuffix(line, []byte("\n"))})
	}
	var link storage.Link
	for line := range bytes.Lines(chain) {
		hash, body, _ := bytes.Cut(bytes.TrimSuffix(line, []byte("\n")), []byte(" "))
		if link = link.Next(body); link.Hash != string(hash) {
			return nil, fmt.Errorf("the audit chain breaks at record %d", link.Seq)
		}
		batch.Audit = append(batch.Audit, link)
	}
	if len(batch.Entries) != r.Entries || len(batch.Audit) != r.Links {
		return nil, fmt.Errorf("it has %d of %d entries and %d of %d audit records", len(batch.Entries), r.Entries, len(batch.Audit), r.Links)
	}
	return batch, nil
}

// newLinks returns the records that the database does not have yet, as links that
// continue its chain. The database has some already if it once held the thread,
// because deleting a thread keeps its audit chain. Each database records its own
// deletions, so those are not compared.
func newLinks(ctx context.Context, db storage.DB, lease *storage.Lease, links []storage.Link) ([]storage.Link, error) {
	deletions := map[string]bool{}
	for kept, err := range db.Links(ctx, lease.Thread.ID, 0) {
		if err != nil {
			return nil, err
		}
		if kept.IsDeletion() {
			deletions[string(kept.Body)] = true
			continue
		}
		for len(links) > 0 && links[0].IsDeletion() {
			links = links[1:]
		}
		if len(links) == 0 {
			break
		}
		if !bytes.Equal(kept.Body, links[0].Body) {
			return nil, errors.New("this database keeps a different audit chain under that id: import into another database")
		}
		links = links[1:]
	}
	var added []storage.Link
	head := lease.AuditHead
	for _, link := range links {
		if !deletions[string(link.Body)] {
			head = head.Next(link.Body)
			added = append(added, head)
		}
	}
	return added, nil
}

func importContents(ctx context.Context, db storage.DB, archive *zip.Reader, folder string, r row) error {
	files, err := fs.ReadDir(archive, folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if len(files) != r.Contents {
		return fmt.Errorf("the export is damaged: it has %d of %d contents", len(files), r.Contents)
	}
	for _, file := range files {
		content, err := archive.Open(folder + "/" + file.Name())
		if err != nil {
			return err
		}
		if err := errors.Join(db.PutBlob(ctx, string(r.ID), file.Name(), content), content.Close()); err != nil {
			return fmt.Errorf("content %s: %w", file.Name(), err)
		}
	}
	return nil
}

func readPart(archive *zip.Reader, name string) ([]byte, error) {
	file, err := archive.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	// The zip reader refuses a file that is longer than its declared size.
	if info, err := file.Stat(); err != nil || info.Size() < 0 || info.Size() > maxPart {
		return nil, errors.Join(err, fmt.Errorf("%s is larger than %d bytes", name, int64(maxPart)))
	}
	return io.ReadAll(file)
}
