// Package auditline encodes an audit record as the line that is stored in the
// audit chain. A line holds no credentials or file contents, and its size is
// limited.
package auditline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/storage"
)

// Limits on what a line keeps. All but maxDepth are in bytes.
const (
	maxName    = 256
	maxValue   = 2 << 10
	maxCommand = 128 << 10
	maxNested  = 16 << 10 // of an object or array among the arguments
	maxArgs    = 1 << 20
	maxDepth   = 16
)

// Encode returns the line for a record. The line is a JSON object even if
// record.Args is not valid JSON.
func Encode(record audit.Record) ([]byte, error) {
	record.Time = record.Time.UTC()
	record.Seq, record.Hash = 0, ""
	record.Args = encodeArgs(record.Args)
	// The model chooses Tool, CallID and Subagent, so they can hold anything.
	record.Tool = shorten(record.Tool, maxName)
	record.CallID = shorten(record.CallID, maxName)
	record.Subagent = shorten(record.Subagent, maxName)
	record.Rule = shorten(record.Rule, maxValue)
	record.Detail = shorten(record.Detail, maxValue)
	record.Denied = slices.Clone(record.Denied)
	for i, path := range record.Denied {
		record.Denied[i] = shorten(path, maxValue)
	}

	line, err := appendJSON(nil, &record)
	if err != nil {
		return nil, fmt.Errorf("encoding an audit record: %w", err)
	}
	return line, nil
}

// shorten redacts text and truncates it to limit. It redacts first, because a
// truncated credential might not be recognised. Truncated text is followed by
// the size and hash of the full text.
func shorten(text string, limit int) string {
	if text == "" {
		return ""
	}
	text = secret.Redact(text)
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + "… " + digest(text)
}

// digest returns a placeholder that gives the size and hash of text.
func digest(text string) string {
	return "[" + strconv.Itoa(len(text)) + " bytes, sha256:" + storage.HashText(text) + "]"
}

// appendJSON leaves <, > and & as they are, so that commands stay searchable.
func appendJSON(dst []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
