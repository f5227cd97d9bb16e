// Package telemetry sets up the command's logs and traces. The traces follow
// OpenTelemetry's conventions for generative AI.
package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"strings"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"
)

const contentVariable = "OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT"

// A Tracer sends spans to a collector.
type Tracer struct {
	provider *sdk.TracerProvider
	tracer   trace.Tracer
	content  bool
}

// NewTracer returns a tracer configured by the standard OTEL_ variables, or nil
// if they do not enable tracing. The caller must call [Tracer.Shutdown].
func NewTracer(ctx context.Context, logger *slog.Logger) (*Tracer, error) {
	if wanted, err := wantsTraces(); !wanted {
		return nil, err
	}
	content, err := wantsContent()
	if err != nil {
		return nil, err
	}
	otel.SetErrorHandler(otel.ErrorHandlerFunc(func(err error) { logger.Warn("sending traces failed", "error", err) }))
	service, err := resource.New(ctx, resource.WithAttributes(semconv.ServiceName("paddock")), resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES must be like key=value,key=value: %w", err)
	}
	client, err := newCollector(func(variable string, err error) {
		logger.Warn("OTEL_EXPORTER_OTLP_"+variable+" is ignored", "error", err)
	})
	if err != nil {
		return nil, err
	}
	exporter, err := otlptrace.New(ctx, client)
	if err != nil {
		return nil, err
	}
	provider := sdk.NewTracerProvider(sdk.WithBatcher(exporter), sdk.WithResource(service))
	tracer := provider.Tracer("github.com/paddock/paddock", trace.WithSchemaURL(semconv.SchemaURL))
	return &Tracer{provider, tracer, content}, nil
}

// Shutdown sends the remaining spans.
func (t *Tracer) Shutdown(ctx context.Context) error { return t.provider.Shutdown(ctx) }

func setting(name string) string { return strings.ToLower(strings.TrimSpace(os.Getenv(name))) }

func wantsTraces() (bool, error) {
	exporter := setting("OTEL_TRACES_EXPORTER")
	endpoint := cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT"), setting("OTEL_EXPORTER_OTLP_ENDPOINT"))
	protocol := cmp.Or(setting("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL"), setting("OTEL_EXPORTER_OTLP_PROTOCOL"))
	switch {
	case setting("OTEL_SDK_DISABLED") == "true", exporter == "none", exporter == "" && endpoint == "":
		return false, nil
	case exporter != "" && exporter != "otlp":
		return false, fmt.Errorf("OTEL_TRACES_EXPORTER is %q: set it to otlp or none", exporter)
	case protocol != "" && protocol != "http/protobuf":
		return false, fmt.Errorf("traces cannot be sent by %q: set OTEL_EXPORTER_OTLP_TRACES_PROTOCOL=http/protobuf, and use the collector's HTTP port, usually 4318", protocol)
	case endpoint != "" && !strings.HasPrefix(endpoint, "http://") && !strings.HasPrefix(endpoint, "https://"):
		return false, errors.New("the OTLP endpoint must be a URL, as in OTEL_EXPORTER_OTLP_ENDPOINT=http://localhost:4318")
	}
	return true, nil
}

// wantsContent reports whether spans should include messages. It also accepts
// the values that Python's instrumentations define for the variable.
func wantsContent() (bool, error) {
	switch value := setting(contentVariable); value {
	case "true", "span_only", "span_and_event":
		return true, nil
	case "", "false", "no_content", "event_only":
		return false, nil
	default:
		return false, fmt.Errorf("%s is %q: set it to true or false", contentVariable, value)
	}
}
