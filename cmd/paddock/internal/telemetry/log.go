package telemetry

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
)

// maxLogged limits the bytes of one logged value. It is large enough for a stack trace.
const maxLogged = 4 << 10

// NewLogger returns a logger, in the format "text" or "json", that redacts credentials.
func NewLogger(w io.Writer, format, level string) (*slog.Logger, error) {
	var minLevel slog.Level
	if minLevel.UnmarshalText([]byte(level)) != nil {
		return nil, fmt.Errorf("the log level cannot be %q: use debug, info, warn or error", level)
	}
	options := &slog.HandlerOptions{Level: minLevel, ReplaceAttr: redact}
	switch strings.ToLower(format) {
	case "text":
		return slog.New(slog.NewTextHandler(w, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(w, options)), nil
	}
	return nil, fmt.Errorf("the log format cannot be %q: use text or json", format)
}

func redact(_ []string, attr slog.Attr) slog.Attr {
	if kind := attr.Value.Kind(); attr.Key != slog.LevelKey && (kind == slog.KindString || kind == slog.KindAny) {
		return slog.String(attr.Key, scrub(attr.Value.String(), maxLogged))
	}
	return attr
}
