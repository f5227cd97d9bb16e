package extract

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/ledongthuc/pdf"
)

// maxDepth limits the nesting of a PDF's page tree and of its forms, either of which may contain itself.
const maxDepth = 32

var (
	errDamaged   = errors.New("it is damaged or cut short: get a whole copy")
	errEncrypted = errors.New("it is encrypted: get a copy that is not")
)

func pdfText(data []byte) (string, error) {
	var pages []page
	if !survives(func() { pages = readPages(data) }) || len(pages) == 0 {
		return "", whyUnreadable(data)
	}
	var out strings.Builder
	fonts, start, failed := map[string]*font{}, time.Now(), 0
	for i, p := range pages {
		if time.Since(start) > timeout*2/3 || out.Len() > maxText/2 {
			fmt.Fprintf(&out, "[The document is too long: pages %d to %d were not read.]\n", i+1, len(pages))
			break
		}
		l := &layout{fonts: fonts, state: graphicsState{ctm: identity, scale: 1}}
		whole := survives(func() { l.draw(p.contents, p.resources, 0) })
		text := strings.TrimSpace(l.out.String())
		switch {
		case !whole && text == "":
			text = "[This page is damaged, and could not be read.]"
			failed++
		case !whole:
			text += "\n[The rest of this page could not be read.]"
		case text == "":
			text = "[This page has no text. It may be a picture or a scan.]"
		}
		fmt.Fprintf(&out, "[Page %d of %d]\n%s\n", i+1, len(pages), text)
	}
	if failed == len(pages) {
		return "", whyUnreadable(data)
	}
	return out.String(), nil
}

func whyUnreadable(data []byte) error {
	if bytes.Contains(data, []byte("/Encrypt")) {
		return errEncrypted
	}
	return errDamaged
}

// survives reports whether f returns. The library panics on what it cannot parse.
func survives(f func()) (returned bool) {
	defer func() { _ = recover() }()
	f()
	return true
}

type page struct{ contents, resources pdf.Value }

func readPages(data []byte) []page {
	// The library insists on a plain header of version 1, and on nothing after the end.
	copy(data, "%PDF-1.7\n")
	if end := bytes.LastIndex(data, []byte("%%EOF")); end >= 0 {
		data = data[:end+len("%%EOF")]
	}
	reader, err := pdf.NewReader(bytes.NewReader(data), int64(len(data)))
	if err != nil {
		return nil
	}
	return appendPages(nil, reader.Trailer().Key("Root").Key("Pages"), pdf.Value{}, 0)
}

// appendPages walks the page tree once. The library's Page would search it for each page.
func appendPages(pages []page, node, resources pdf.Value, depth int) []page {
	if depth > maxDepth {
		panic(errDamaged)
	}
	if own := node.Key("Resources"); !own.IsNull() {
		resources = own
	}
	kids := node.Key("Kids")
	if kids.IsNull() && !node.IsNull() {
		return append(pages, page{node.Key("Contents"), resources})
	}
	for i := range kids.Len() {
		pages = appendPages(pages, kids.Index(i), resources, depth+1)
	}
	return pages
}
