package extract

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/ledongthuc/pdf"
)

// A PDF's page tree and its forms may contain themselves, or repeat their parts at every level.
const (
	maxDepth = 32
	maxPages = 50_000 // it also counts the tree's inner nodes
	maxForms = 10_000 // drawn on one page
	// maxStopped is how many pages may reach a limit before the whole file is refused.
	maxStopped = 3
)

var (
	errDamaged   = errors.New("it is damaged or cut short: get a whole copy")
	errComplex   = errors.New("it is damaged, or too complex to read")
	errEncrypted = errors.New("it is encrypted: get a copy that is not")
)

func pdfText(data []byte) (string, error) {
	file := normalise(data)
	pages, err := readPages(file)
	if errors.Is(err, errDamaged) && len(data)-len(file) < 1024 { // a file that is cut short would seem to have fewer pages
		pages, err = readPages(reindex(file))
	}
	if err != nil {
		return "", whyUnreadable(data, err)
	}
	var out strings.Builder
	fonts, blank, start := map[string]*font{}, map[string]bool{}, time.Now()
	var failed, stopped int
	for i, p := range pages {
		if time.Since(start) > timeout*2/3 || out.Len() > maxText/2 {
			fmt.Fprintf(&out, "[The document is too long: pages %d to %d were not read.]\n", i+1, len(pages))
			break
		}
		l := &layout{fonts: fonts, blank: blank, state: graphicsState{ctm: identity, scale: 1}}
		err = try(func() { l.draw(p.contents, p.resources, 0) })
		if errors.Is(err, errComplex) {
			if stopped++; stopped > maxStopped {
				return "", err
			}
		}
		text := strings.TrimSpace(l.out.String())
		switch {
		case err != nil && text == "":
			text = "[This page is damaged, and could not be read.]"
			failed++
		case err != nil:
			text += "\n[The rest of this page could not be read.]"
		case text == "":
			text = "[This page has no text. It may be a picture or a scan.]"
		}
		fmt.Fprintf(&out, "[Page %d of %d]\n%s\n", i+1, len(pages), text)
	}
	if failed == len(pages) {
		return "", whyUnreadable(data, err)
	}
	return out.String(), nil
}

func whyUnreadable(data []byte, err error) error {
	if bytes.Contains(data, []byte("/Encrypt")) {
		return errEncrypted
	}
	return err
}

// try calls f, and returns errComplex or errDamaged if it panics, as the library does on what it cannot parse.
func try(f func()) (err error) {
	defer func() {
		if cause := recover(); cause == any(errComplex) {
			err = errComplex
		} else if cause != nil {
			err = errDamaged
		}
	}()
	f()
	return nil
}

type page struct{ contents, resources pdf.Value }

// limitedReads fails after a number of reads.
type limitedReads struct {
	io.ReaderAt
	left int
}

func (r *limitedReads) ReadAt(p []byte, offset int64) (int, error) {
	if r.left--; r.left < 0 {
		return 0, errComplex
	}
	return r.ReaderAt.ReadAt(p, offset)
}

// readPages walks the page tree once. The library's Page would search it for each page.
func readPages(file []byte) (pages []page, err error) {
	source := &limitedReads{bytes.NewReader(file), 5000 + len(file)/1024} // the tables of offsets may refer to each other
	reader, err := pdf.NewReader(source, int64(len(file)))
	if err != nil {
		return nil, errDamaged
	}
	source.left = math.MaxInt
	var walk func(node, resources pdf.Value, depth int)
	nodes := 0
	walk = func(node, resources pdf.Value, depth int) {
		if nodes++; depth > maxDepth || nodes > maxPages {
			panic(errComplex)
		}
		if own := node.Key("Resources"); !own.IsNull() {
			resources = own
		}
		kids := node.Key("Kids")
		if kids.IsNull() && !node.IsNull() {
			pages = append(pages, page{node.Key("Contents"), resources})
		}
		for i := range kids.Len() {
			walk(kids.Index(i), resources, depth+1)
		}
	}
	if err = try(func() { walk(reader.Trailer().Key("Root").Key("Pages"), pdf.Value{}, 0) }); err == nil && pages == nil {
		err = errDamaged
	}
	return pages, err
}
