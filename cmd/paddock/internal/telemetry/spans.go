package telemetry

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"strings"
	"sync"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server"
)

// AroundRun returns a [server.Config.AroundRun] that starts a trace for each attempt at a run.
func (t *Tracer) AroundRun(agent *paddock.Agent) func(context.Context, server.RunInfo, func(context.Context) (paddock.Result, error)) (paddock.Result, error) {
	model := modelAttributes(agent.Info().Model.Name)
	return func(ctx context.Context, run server.RunInfo, next func(context.Context) (paddock.Result, error)) (paddock.Result, error) {
		ctx, span := t.tracer.Start(ctx, "invoke_agent "+run.Agent, trace.WithAttributes(model...), trace.WithAttributes(
			semconv.GenAIOperationNameInvokeAgent, semconv.GenAIAgentName(run.Agent), semconv.GenAIConversationID(run.Thread),
			attribute.String("paddock.run.id", run.ID), attribute.Int("paddock.run.attempt", run.Attempt)))
		defer span.End()
		result, err := next(ctx)
		span.SetAttributes(append(usageAttributes(result.Usage), attribute.String("paddock.run.status", string(result.Status)))...)
		t.recordError(span, err)
		return result, err
	}
}

// Middleware records a span for each model call and each tool call.
func (t *Tracer) Middleware() paddock.Middleware {
	return paddock.Middleware{Model: t.aroundModel, Tool: t.aroundTool}
}

func (t *Tracer) aroundModel(next paddock.ModelFunc) paddock.ModelFunc {
	return func(ctx context.Context, req *llm.Request, emit func(llm.Delta)) (*llm.Message, error) {
		caller := paddock.CallerFrom(ctx)
		_, model := splitModel(caller.Model)
		ctx, span := t.tracer.Start(ctx, "chat "+model, trace.WithSpanKind(trace.SpanKindClient),
			trace.WithAttributes(modelAttributes(caller.Model)...), callerAttributes(caller, semconv.GenAIOperationNameChat))
		defer span.End()
		if !span.IsRecording() {
			return next(ctx, req, emit)
		}
		if req.MaxOutput > 0 {
			span.SetAttributes(semconv.GenAIRequestMaxTokens(req.MaxOutput))
		}
		if t.content {
			span.SetAttributes(requestContent(req)...)
		}

		began := time.Now()
		recordFirstChunk := sync.OnceFunc(func() {
			span.SetAttributes(semconv.GenAIRequestStream(true), semconv.GenAIResponseTimeToFirstChunk(time.Since(began).Seconds()))
		})
		reply, err := next(ctx, req, func(delta llm.Delta) {
			recordFirstChunk()
			emit(delta)
		})
		if t.recordError(span, err); reply != nil {
			span.SetAttributes(append(usageAttributes(reply.Usage), semconv.GenAIResponseFinishReasons(finishReason(reply)))...)
			if t.content {
				span.SetAttributes(replyContent(reply))
			}
		}
		return reply, err
	}
}

func (t *Tracer) aroundTool(next paddock.ToolFunc) paddock.ToolFunc {
	return func(ctx context.Context, call llm.ToolCall) ([]llm.Part, error) {
		ctx, span := t.tracer.Start(ctx, "execute_tool "+call.Name, callerAttributes(paddock.CallerFrom(ctx), semconv.GenAIOperationNameExecuteTool),
			trace.WithAttributes(semconv.GenAIToolName(call.Name), semconv.GenAIToolCallID(call.ID), semconv.GenAIToolType("function")))
		defer span.End()
		parts, err := next(ctx, call)
		// The gate may still withhold the result, so it is recorded only as input to the next model call.
		if t.recordError(span, err); t.content && span.IsRecording() {
			span.SetAttributes(semconv.GenAIToolCallArgumentsKey.String(scrub(string(call.Args), maxText)))
		}
		return parts, err
	}
}

// recordError records an error's kind. The error's text may quote the conversation,
// so the text is recorded only when content capture is on.
func (t *Tracer) recordError(span trace.Span, err error) {
	kind := semconv.ErrorTypeOther
	switch {
	case err == nil:
		return
	case errors.Is(err, context.Canceled):
		kind = semconv.ErrorTypeKey.String("cancelled")
	case errors.Is(err, context.DeadlineExceeded):
		kind = semconv.ErrorTypeKey.String("timeout")
	case errors.Is(err, fs.ErrPermission):
		kind = semconv.ErrorTypeKey.String("denied")
	case errors.Is(err, llm.ErrContextOverflow):
		kind = semconv.ErrorTypeKey.String("context_overflow")
	case errors.Is(err, paddock.ErrLimit):
		kind = semconv.ErrorTypeKey.String("limit")
	}
	description := ""
	if t.content {
		description = scrub(err.Error(), maxText)
	}
	span.SetAttributes(kind)
	span.SetStatus(codes.Error, description)
}

func callerAttributes(caller paddock.Caller, operation attribute.KeyValue) trace.SpanStartOption {
	return trace.WithAttributes(operation, semconv.GenAIAgentName(cmp.Or(caller.Subagent, caller.Agent)), semconv.GenAIConversationID(caller.Thread))
}

func splitModel(name string) (provider, model string) {
	if provider, model, ok := strings.Cut(name, ":"); ok {
		return provider, model
	}
	return "unknown", name
}

func modelAttributes(name string) []attribute.KeyValue {
	provider, model := splitModel(name)
	return []attribute.KeyValue{semconv.GenAIProviderNameKey.String(provider), semconv.GenAIRequestModel(model)}
}

func usageAttributes(usage llm.Usage) []attribute.KeyValue {
	return []attribute.KeyValue{
		semconv.GenAIUsageInputTokens(usage.Input), semconv.GenAIUsageOutputTokens(usage.Output),
		semconv.GenAIUsageCacheReadInputTokens(usage.CacheRead), semconv.GenAIUsageCacheCreationInputTokens(usage.CacheWrite),
	}
}

func finishReason(reply *llm.Message) string {
	switch {
	case reply.Stop == llm.StopRefusal:
		return "content_filter"
	case reply.Stop != "":
		return string(reply.Stop)
	case len(reply.Calls) > 0:
		return "tool_call"
	}
	return "stop"
}
