package audit

import (
	"bufio"
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/paddock/paddock/internal/storage"
	"github.com/paddock/paddock/internal/storage/handle"
	"github.com/paddock/paddock/store"
)

const (
	exportType    = "paddock-audit"
	exportVersion = 1
	maxLine       = 16 << 20 // several times the largest record
)

// An exportLine is one line of an export: the header, a seal, a record or the trailer.
type exportLine struct {
	Type    string          `json:"type"`
	Version int             `json:"version,omitempty"`
	Time    time.Time       `json:"time,omitzero"`
	Thread  storage.Text    `json:"thread_id,omitempty"`
	Seq     int64           `json:"seq,omitempty"`
	Hash    string          `json:"hash,omitempty"`
	Body    json.RawMessage `json:"body,omitempty"`
	// Bytes replaces Body if JSON cannot hold the body byte for byte, which usually
	// means that it is damaged.
	Bytes []byte `json:"bytes,omitempty"`
	// Links is how many seals and records precede the trailer.
	Links int `json:"links,omitempty"`
}

// Export writes the seals and every record as JSON Lines, exactly as they are
// stored, whether or not they verify. It is safe to call during runs.
func Export(ctx context.Context, s *store.Store, w io.Writer) error {
	out := bufio.NewWriter(w)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false) // escaping would change the bytes that were hashed
	if err := encoder.Encode(exportLine{Type: exportType, Version: exportVersion, Time: storage.Now()}); err != nil {
		return err
	}
	links := 0
	var compact bytes.Buffer
	err := walk(ctx, handle.DB(s), "", func(thread string, link storage.Link) error {
		line := exportLine{Type: "record", Thread: storage.Text(thread), Seq: link.Seq, Hash: link.Hash, Body: link.Body}
		if thread == sealChain {
			line.Type = "seal"
		}
		compact.Reset()
		if json.Compact(&compact, link.Body) != nil || compact.Len() != len(link.Body) || !utf8.Valid(link.Body) {
			line.Body, line.Bytes = nil, link.Body
		}
		links++
		return encoder.Encode(line)
	})
	if err != nil {
		return err
	}
	return errors.Join(encoder.Encode(exportLine{Type: "end", Links: links}), out.Flush())
}

// VerifyExport checks an export as [Verify] checks a store. It returns an error
// if the input is truncated or is not an export.
func VerifyExport(export io.Reader) (Report, error) {
	v := newVerifier("")
	return v.readExport(export)
}

// VerifyAgainst checks a store as [Verify] does, and also checks that the store
// still contains everything in an earlier export. This detects a rewrite that
// recomputed every hash. VerifyAgainst returns an error if the export itself
// does not verify.
func VerifyAgainst(ctx context.Context, s *store.Store, export io.Reader) (Report, error) {
	earlier := newVerifier("")
	if report, err := earlier.readExport(export); err != nil {
		return Report{}, err
	} else if !report.OK() {
		return Report{}, fmt.Errorf("the export itself does not verify; use another: %s", report.Problems[0])
	}

	v := newVerifier("")
	for thread, c := range earlier.chains {
		v.chain(thread).pin(pin{c.head.Seq, c.head.Hash, "the export"})
	}
	if err := walk(ctx, handle.DB(s), "", v.visit); err != nil {
		return Report{}, err
	}
	return v.finish(), nil
}

func (v *verifier) readExport(export io.Reader) (Report, error) {
	lines := bufio.NewScanner(transform.NewReader(export, unicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLine)
	r := exportReader{verifier: v}
	number := 1
	for ; lines.Scan(); number++ {
		if err := r.read(lines.Bytes()); err != nil {
			return Report{}, fmt.Errorf("line %d of the export: %w", number, errors.Join(lines.Err(), err))
		}
	}
	if err := lines.Err(); err != nil {
		return Report{}, fmt.Errorf("line %d of the export: %w", number, err)
	}
	if !r.ended {
		return Report{}, errors.New("the export is truncated: its last line is missing")
	}
	// Only the count reveals records that were removed from the end of an unsealed chain.
	report := v.finish()
	if links := report.Seals + report.Records; report.OK() && links != r.links {
		return Report{}, fmt.Errorf("the export was changed: it has %d seals and records, and was written with %d", links, r.links)
	}
	return report, nil
}

type exportReader struct {
	*verifier
	begun, ended bool
	links        int
}

func (r *exportReader) read(text []byte) error {
	if len(bytes.TrimSpace(text)) == 0 {
		return nil
	}
	var line exportLine
	err := json.Unmarshal(text, &line)
	link := storage.Link{Seq: line.Seq, Hash: line.Hash, Body: line.Body}
	if line.Body == nil {
		link.Body = line.Bytes
	}
	switch {
	case !r.begun && line.Type != exportType:
		return errors.New("this is not an export of Paddock's audit log, or it was reformatted")
	case err != nil:
		return fmt.Errorf("it is truncated or was changed: %w", err)
	case !r.begun && line.Version != exportVersion:
		return fmt.Errorf("it has format version %d, and this Paddock reads %d; upgrade Paddock", line.Version, exportVersion)
	case !r.begun:
		r.begun = true
	case r.ended:
		return errors.New("something follows the end; keep each export in a file of its own")
	case line.Type == "end":
		r.ended, r.links = true, line.Links
	case line.Type == "seal" && r.report.Records == 0:
		return r.visit(sealChain, link)
	case line.Type == "record" && line.Thread != sealChain:
		return r.visit(string(line.Thread), link)
	default:
		return fmt.Errorf("a line of type %q does not belong here", line.Type)
	}
	return nil
}
