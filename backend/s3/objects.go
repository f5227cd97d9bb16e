package s3

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"io/fs"
	"iter"
	"mime"
	"net/http"
	"path"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/minio/minio-go/v7"

	"github.com/paddock/paddock/backend"
	"github.com/paddock/paddock/backend/internal/fsname"
	"github.com/paddock/paddock/internal/storage"
)

// Limits of the protocol.
const (
	maxKey    = 1024
	maxObject = 5 << 30 // in one PUT
)

// The metadata of the objects that this package writes.
const (
	modeHeader = "X-Amz-Meta-Paddock-Mode" // the permission bits in octal, or "link"
	hashHeader = "X-Amz-Meta-Paddock-Sha256"
)

// An object is a file, a link or a directory. The zero object is an absent one.
type object struct {
	backend.Info
	etag string // empty for a directory
}

func (b *bucket) key(name string) string { return b.prefix + name }

// dirKey is the prefix of a directory's entries, and the key of its marker.
func (b *bucket) dirKey(name string) string {
	if name == "." {
		return b.prefix
	}
	return b.prefix + name + "/"
}

func (b *bucket) checkName(name string) error {
	switch {
	case !fsname.Valid(name):
		return fs.ErrInvalid
	case strings.Contains(name, `\`):
		// Some services read it as a slash, and would store the file under a name that no rule judged.
		return fmt.Errorf("%w: a name on an S3 mount cannot hold a backslash", fs.ErrInvalid)
	case !utf8.ValidString(name) || len(b.dirKey(name)) > maxKey:
		return fmt.Errorf("%w: an S3 key is UTF-8 and at most %d bytes long", fs.ErrInvalid, maxKey)
	}
	return nil
}

// find describes the object at name. If a key is also the prefix of other keys,
// as "a" is of "a/b", find returns the directory, which hides fewer objects.
func (b *bucket) find(ctx context.Context, name string) (object, error) {
	if err := b.checkName(name); err != nil {
		return object{}, err
	}
	if name == "." {
		return directory(name), nil
	}
	for _, err := range b.list(ctx, name, 1) {
		if err != nil {
			return object{}, err
		}
		return directory(name), nil
	}
	return b.head(ctx, b.key(name))
}

// directory describes a directory. All directories have the same mode, because
// some services drop a marker's metadata.
func directory(name string) object {
	return object{Info: backend.Info{Name: path.Base(name), Mode: fs.ModeDir | 0o755}}
}

func (b *bucket) head(ctx context.Context, key string) (object, error) {
	info, err := b.client.StatObject(ctx, b.name, key, minio.StatObjectOptions{})
	if err != nil {
		return object{}, b.translateError(err)
	}
	mode, stored := fs.FileMode(0o644), info.Metadata.Get(modeHeader)
	if bits, err := strconv.ParseUint(stored, 8, 9); err == nil {
		mode = fs.FileMode(bits)
	} else if stored == "link" {
		mode = fs.ModeSymlink | fs.ModePerm
	}
	return object{backend.Info{Name: path.Base(key), Mode: mode, Size: info.Size, ModTime: info.LastModified}, info.ETag}, nil
}

// list yields the keys directly below a directory, without its prefix: "" for
// its marker, "name" for a file and "name/" for a directory.
func (b *bucket) list(ctx context.Context, dir string, pageSize int) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		opts := minio.ListObjectsOptions{Prefix: b.dirKey(dir), MaxKeys: pageSize}
		for info := range b.client.ListObjectsIter(ctx, b.name, opts) {
			if !yield(strings.TrimPrefix(info.Key, opts.Prefix), b.translateError(info.Err)) || info.Err != nil {
				return
			}
		}
		if err := ctx.Err(); err != nil { // otherwise a cancelled listing would look complete
			yield("", err)
		}
	}
}

// count counts a directory's entries, up to a limit.
func (b *bucket) count(ctx context.Context, dir string, limit int) (n int, err error) {
	for entry, err := range b.list(ctx, dir, limit+1) {
		if err != nil {
			return 0, err
		}
		if entry != "" {
			if n++; n == limit {
				break
			}
		}
	}
	return n, nil
}

// putDir writes a directory's marker.
func (b *bucket) putDir(ctx context.Context, name string) error {
	opts := minio.PutObjectOptions{DisableContentSha256: true}
	_, err := b.client.PutObject(ctx, b.name, b.dirKey(name), http.NoBody, 0, "", "", opts)
	return b.translateError(err)
}

// put writes a file or a link, on condition that the object still has the given
// ETag. If etag is empty, the condition is that the object does not exist.
func (b *bucket) put(ctx context.Context, name string, mode fs.FileMode, content io.Reader, etag string) (newETag string, err error) {
	spooled, hash, size, err := storage.Spool(content)
	if err != nil {
		return "", err
	}
	defer spooled.Close()
	// The client only retries a body that it can rewind. A large one is a file already.
	body, ok := spooled.(io.ReadSeeker)
	if !ok {
		small, err := io.ReadAll(spooled)
		if err != nil {
			return "", err
		}
		body = bytes.NewReader(small)
	}
	if size > maxObject {
		return "", fmt.Errorf("the file has %d bytes, and an S3 mount takes at most 5 GiB", size)
	}
	opts := minio.PutObjectOptions{
		ContentType:          mime.TypeByExtension(path.Ext(name)),
		UserMetadata:         map[string]string{modeHeader: formatMode(mode), hashHeader: hash},
		DisableContentSha256: true, // the whole body's hash is signed, so no chunk needs to be
	}
	guarded := opts
	if etag == "" {
		guarded.SetMatchETagExcept("*")
	} else {
		guarded.SetMatchETag(etag)
	}
	upload, err := b.client.PutObject(ctx, b.name, b.key(name), body, size, "", hash, guarded)
	if minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented {
		// Backblaze B2 has no conditional writes. The caller has just compared the ETag.
		if _, err := body.Seek(0, io.SeekStart); err != nil {
			return "", err
		}
		upload, err = b.client.PutObject(ctx, b.name, b.key(name), body, size, "", hash, opts)
	}
	if !conditionFailed(err) {
		return upload.ETag, b.translateError(err)
	}
	// If a response is lost, the client retries, and the retry conflicts with the
	// first attempt. Check whether the object is the one that was just sent.
	now, err := b.client.StatObject(ctx, b.name, b.key(name), minio.StatObjectOptions{})
	if err == nil && now.Metadata.Get(hashHeader) == hash && now.Metadata.Get(modeHeader) == formatMode(mode) {
		return now.ETag, nil
	}
	return "", backend.ErrConflict
}

// delete removes an object. If etag is not empty, the object must still have
// that ETag.
func (b *bucket) delete(ctx context.Context, key, etag string) error {
	guarded := ctx
	if etag != "" {
		guarded = context.WithValue(ctx, ifMatch{}, etag)
	}
	switch err := b.client.RemoveObject(guarded, b.name, key, minio.RemoveObjectOptions{}); {
	case etag != "" && minio.ToErrorResponse(err).StatusCode == http.StatusNotImplemented:
		return b.delete(ctx, key, "") // the caller has just compared the ETag
	case isMissing(b.translateError(err)):
		return nil
	case conditionFailed(err):
		return backend.ErrConflict
	default:
		return b.translateError(err)
	}
}

func formatMode(mode fs.FileMode) string {
	if mode&fs.ModeSymlink != 0 {
		return "link"
	}
	return strconv.FormatUint(uint64(mode.Perm()), 8)
}

// conditionFailed reports whether a request's condition did not hold.
func conditionFailed(err error) bool {
	response := minio.ToErrorResponse(err)
	return response.StatusCode == http.StatusPreconditionFailed ||
		response.Code == "ConditionalRequestConflict" || response.Code == minio.NoSuchKey
}

func isMissing(err error) bool { return err == fs.ErrNotExist } //nolint:errorlint // only translateError's own result means a missing object

// translateError converts the service's errors to those of [backend.FS], or adds
// advice on how to fix them.
func (b *bucket) translateError(err error) error {
	switch response := minio.ToErrorResponse(err); {
	case err == nil:
		return nil
	case response.Code == minio.NoSuchKey:
		return fs.ErrNotExist
	case response.Code == minio.NoSuchBucket:
		return fmt.Errorf("there is no S3 bucket %q: create it, or correct the mount or the endpoint", b.name)
	case response.StatusCode == http.StatusForbidden:
		return fmt.Errorf("S3 refused access to the bucket %q; check AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and what they may do: %w", b.name, err)
	}
	return fmt.Errorf("S3 bucket %q: %w", b.name, err)
}
