// Package auditline turns an audit record into the line that is chained and
// kept: free of credentials and file contents, and of bounded size.
package auditline

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/paddock/paddock/audit"
	"github.com/paddock/paddock/internal/secret"
	"github.com/paddock/paddock/internal/storage"
)

// How many bytes are kept.
const (
	maxName    = 256
	maxValue   = 2 << 10
	maxCommand = 128 << 10
	maxNested  = 16 << 10 // of an object or array among the arguments
	maxArgs    = 1 << 20
	maxDepth   = 16
)

// Encode returns a record's line, a JSON object, whatever its Args hold.
func Encode(record audit.Record) ([]byte, error) {
	record.Time = record.Time.UTC()
	record.Seq, record.Hash = 0, ""
	record.Args = encodeArgs(record.Args)
	// A model chooses these three, and they can be anything.
	record.Tool = shorten(record.Tool, maxName)
	record.CallID = shorten(record.CallID, maxName)
	record.Subagent = shorten(record.Subagent, maxName)
	record.Rule = shorten(record.Rule, maxValue)
	record.Detail = shorten(record.Detail, maxValue)

	line, err := appendJSON(make([]byte, 0, 448+len(record.Args)), &record)
	if err != nil {
		return nil, fmt.Errorf("encoding an audit record: %w", err)
	}
	return line, nil
}

// shorten redacts text and then cuts it, so that no cut hides a credential
// from the redactor. What was cut is named by its size and hash.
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

// digest stands for text that is left out.
func digest(text string) string {
	return fmt.Sprintf("[%d bytes, sha256:%s]", len(text), storage.Hash([]byte(text)))
}

// appendJSON leaves <, > and & as they are, so that commands stay searchable.
func appendJSON(dst []byte, value any) ([]byte, error) {
	out := bytes.NewBuffer(dst)
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(value)
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), err
}
