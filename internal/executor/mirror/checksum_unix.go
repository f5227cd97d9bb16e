//go:build unix

package mirror

import (
	"hash/crc32"
	"io"
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A checksum tells whether the source still has the bytes that were copied. It
// joins the two CRCs that processors compute faster than a file can be copied.
// Commands cannot choose the source's bytes, so it need not resist forgery.
type checksum struct {
	Size             int64
	IEEE, Castagnoli uint32
}

func (c *checksum) Write(p []byte) (int, error) {
	c.Size += int64(len(p))
	c.IEEE = crc32.Update(c.IEEE, crc32.IEEETable, p)
	c.Castagnoli = crc32.Update(c.Castagnoli, castagnoli, p)
	return len(p), nil
}

// onlyTouched reports whether a file of the source, whose version has changed,
// still has the mode and the bytes that commands were shown.
func (w *walker) onlyTouched(c *node, p string, now original) bool {
	if c.Checksum == nil || !now.Exists || now.Mode != c.Source.Mode {
		return false
	}
	content, err := w.src.Open(w.ctx, p)
	if err != nil {
		return false
	}
	defer content.Close()
	var sum checksum
	_, err = io.Copy(&sum, io.LimitReader(content, c.Checksum.Size+1))
	return err == nil && sum == *c.Checksum
}
