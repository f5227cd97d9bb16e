package server

import (
	"cmp"
	"context"
	"math"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/paddock/paddock"
	"github.com/paddock/paddock/llm"
	"github.com/paddock/paddock/server/internal/queue"
)

// metrics holds one server's metrics. Label values come from the configuration or from
// this code, never from a client or a model, so the number of series stays small.
type metrics struct {
	handler http.Handler

	requests, attempts, retries, replies, tokens, calls, deliveries *prometheus.CounterVec
	requestTime, attemptTime, startDelay                            *prometheus.HistogramVec
}

func (s *Server) newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	registry.MustRegister(newOutboxCollector(s.db))
	add := promauto.With(registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return add.NewCounterVec(prometheus.CounterOpts{Namespace: "paddock", Name: name, Help: help}, labels)
	}
	histogram := func(name, help, label string) *prometheus.HistogramVec {
		buckets := []float64{.001, .005, .02, .1, .5, 2, 10, 60, 300, 1800}
		return add.NewHistogramVec(prometheus.HistogramOpts{Namespace: "paddock", Name: name, Help: help, Buckets: buckets}, []string{label})
	}
	gauge := func(name, help string, read func() float64) {
		add.NewGaugeFunc(prometheus.GaugeOpts{Namespace: "paddock", Name: name, Help: help}, read)
	}

	gauge("runs_active", "Runs that this server is running.", func() float64 { return float64(s.queue.Active()) })
	gauge("streams_open", "Streams and waits open on this server.", func() float64 { return float64(len(s.streams)) })
	gauge("runs_waiting", "Runs that are due and have not started, on all servers. NaN while the database does not answer.", func() float64 {
		ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
		defer cancel()
		waiting, err := s.queue.Waiting(ctx)
		if err != nil {
			return math.NaN()
		}
		return float64(waiting)
	})
	return &metrics{
		handler:     promhttp.HandlerFor(registry, promhttp.HandlerOpts{}),
		requests:    counter("http_requests_total", "Requests answered.", "route", "status"),
		requestTime: histogram("http_request_seconds", "Time until a response ends, including streams.", "route"),
		attempts:    counter("runs_total", "Attempts at runs, by outcome.", "agent", "outcome"),
		retries:     counter("runs_continued_total", "Attempts that continued a run after a crash, an outage or a shutdown.", "agent"),
		attemptTime: histogram("run_seconds", "Length of an attempt.", "agent"),
		startDelay:  histogram("run_start_delay_seconds", "Time from when a run was due until its first attempt.", "agent"),
		replies:     counter("model_replies_total", "Replies from models.", "agent"),
		tokens:      counter("model_tokens_total", "Tokens of those replies. Input includes both cache kinds.", "agent", "kind"),
		deliveries:  counter("webhook_attempts_total", "Attempts at webhook deliveries, by outcome.", "agent", "outcome"),
		calls:       counter("tool_calls_total", "Tool calls that ended, by the rules' verdict.", "agent", "tool", "verdict", "failed"),
	}
}

func (m *metrics) countRequest(route string, status int, took time.Duration) {
	route = cmp.Or(route, "none") // answered before it was routed
	m.requests.WithLabelValues(route, strconv.Itoa(status)).Inc()
	m.requestTime.WithLabelValues(route).Observe(took.Seconds())
}

func (m *metrics) countAttempt(job *queue.Job, began time.Time, outcome string, took time.Duration) {
	m.attempts.WithLabelValues(job.Agent, outcome).Inc()
	m.attemptTime.WithLabelValues(job.Agent).Observe(took.Seconds())
	if job.Attempt > 1 {
		m.retries.WithLabelValues(job.Agent).Inc()
	} else {
		m.startDelay.WithLabelValues(job.Agent).Observe(began.Sub(job.Due).Seconds())
	}
}

func (m *metrics) countEvent(agent *paddock.Agent, event *paddock.Event) {
	if event.Type != paddock.EventMessage {
		return
	}
	info, message := agent.Info(), event.Message
	switch {
	case message.Role == llm.Assistant:
		m.replies.WithLabelValues(info.Name).Inc()
		m.countTokens(info.Name, "input", message.Usage.Input)
		m.countTokens(info.Name, "output", message.Usage.Output)
		m.countTokens(info.Name, "cache_read", message.Usage.CacheRead)
		m.countTokens(info.Name, "cache_write", message.Usage.CacheWrite)
	case message.Role == llm.Tool && event.Verdict != nil:
		tool := message.ToolName
		if !slices.Contains(info.Tools, tool) { // a model can make up any name
			tool = "other"
		}
		m.calls.WithLabelValues(info.Name, tool, event.Verdict.Mode.String(), strconv.FormatBool(message.Failed)).Inc()
	}
}

func (m *metrics) countTokens(agent, kind string, count int) {
	if count > 0 {
		m.tokens.WithLabelValues(agent, kind).Add(float64(count))
	}
}
