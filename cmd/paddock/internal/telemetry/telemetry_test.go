package telemetry

import (
	"errors"
	"log/slog"
	"os"
	"strings"
	"testing"
)

// The spans are tested through the command, in test/cluster.
func TestTracesAreOffUnlessAsked(t *testing.T) {
	const endpoint = "OTEL_EXPORTER_OTLP_ENDPOINT=http://127.0.0.1:4318 "
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "OTEL_") {
			t.Setenv(name, "")
		}
	}
	for variables, want := range map[string]string{
		"":                                            "off",
		"OTEL_SERVICE_NAME=mine":                      "off",
		endpoint:                                      "on",
		"OTEL_TRACES_EXPORTER=OTLP":                   "on",
		endpoint + "OTEL_TRACES_EXPORTER=none":        "off",
		endpoint + "OTEL_SDK_DISABLED=TRUE":           "off",
		endpoint + contentVariable + "=True":          "content",
		endpoint + contentVariable + "=maybe":         "set it to true or false",
		"OTEL_TRACES_EXPORTER=zipkin":                 "set it to otlp or none",
		"OTEL_EXPORTER_OTLP_ENDPOINT=collector:4318":  "must be a URL",
		endpoint + "OTEL_EXPORTER_OTLP_PROTOCOL=grpc": "http/protobuf",
	} {
		t.Run(variables, func(t *testing.T) {
			for variable := range strings.FieldsSeq(variables) {
				name, value, _ := strings.Cut(variable, "=")
				t.Setenv(name, value)
			}
			tracer, err := NewTracer(t.Context(), slog.New(slog.DiscardHandler))
			got := "off"
			if tracer != nil { // with no spans, it connects to nothing
				got, err = map[bool]string{false: "on", true: "content"}[tracer.content], tracer.Shutdown(t.Context())
			}
			if err == nil && got != want || err != nil && (!strings.Contains(err.Error(), want) || len(want) < 8) {
				t.Errorf("got %s, %v; want %s", got, err, want)
			}
		})
	}
}

func TestLogsAreRedactedAndBounded(t *testing.T) {
	token := "ghp_" + strings.Repeat("a1B2c3", 6)
	for _, format := range []string{"text", "JSON"} {
		var out strings.Builder
		logger, err := NewLogger(&out, format, "warn")
		if err != nil {
			t.Fatal(err)
		}
		logger.Info("hidden")
		logger.Warn("refused "+token, "error", errors.New("bad key "+token+"\nforged"), "long", strings.Repeat("word ", 1<<20), "count", 3)
		got := out.String()
		if strings.Contains(got, token) || strings.Count(got, "\n") != 1 || len(got) > 2*maxLogged || !strings.Contains(got, "bad key") {
			t.Errorf("the log is %.500s", got)
		}
	}
	for _, bad := range [][2]string{{"xml", "info"}, {"text", "loud"}} {
		if _, err := NewLogger(os.Stderr, bad[0], bad[1]); err == nil {
			t.Errorf("%v was accepted", bad)
		}
	}
}
