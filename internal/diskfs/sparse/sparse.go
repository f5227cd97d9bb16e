// Package sparse writes files with holes.
package sparse

import (
	"bytes"
	"errors"
	"io"
	"sync"
)

// holeSize is the smallest run of zeros that file systems store as a hole.
const holeSize = 4096

var (
	zeros       [holeSize]byte
	copyBuffers = sync.Pool{New: func() any { return new([32 * holeSize]byte) }}
)

// A File is the part of [os.File] that [Copy] needs.
type File interface {
	io.WriterAt
	Truncate(size int64) error
}

// Copy copies content to an empty file, and leaves a hole for each block of zeros.
func Copy(file File, content io.Reader) error {
	buffer := copyBuffers.Get().(*[32 * holeSize]byte)
	defer copyBuffers.Put(buffer)
	var size, written int64 // where the content and the file end so far
	for {
		n, readErr := fill(content, buffer[:])
		for rest := buffer[:n]; len(rest) > 0; {
			data := span(rest, false)
			if data > 0 {
				if _, err := file.WriteAt(rest[:data], size); err != nil {
					return err
				}
				written = size + int64(data)
			}
			done := data + span(rest[data:], true)
			rest, size = rest[done:], size+int64(done)
		}
		switch {
		case readErr == nil:
		case !errors.Is(readErr, io.EOF):
			return readErr
		case written < size:
			return file.Truncate(size)
		default:
			return nil
		}
	}
}

// fill is like io.ReadFull, which would report the end of the content in the same
// way as content that was cut off.
func fill(r io.Reader, p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = r.Read(p[n:])
		n += more
	}
	return n, err
}

// span returns the length of the leading blocks of p that are all zeros, or that are not.
func span(p []byte, zero bool) (n int) {
	for n < len(p) {
		block := p[n:min(n+holeSize, len(p))]
		if bytes.Equal(block, zeros[:len(block)]) != zero {
			break
		}
		n += len(block)
	}
	return n
}
