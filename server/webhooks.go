package server

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/paddock/paddock/internal/storage"
)

// startWebhooks delivers the agents' webhook events until stop is called.
func (s *Server) startWebhooks() (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var senders sync.WaitGroup
	for name, agent := range s.agents {
		senders.Go(func() {
			agent.DeliverWebhooks(ctx, func(err error) {
				outcome := "delivered"
				if err != nil {
					outcome = "failed"
					s.cfg.Logger.Warn("a webhook failed", "agent", name, "error", err)
				}
				s.metrics.deliveries.WithLabelValues(name, outcome).Inc()
			})
		})
	}
	return func() {
		cancel()
		senders.Wait()
	}
}

// An outboxCollector reports the outbox's gauges from one query. They are NaN while
// the database does not answer.
type outboxCollector struct {
	outbox                   storage.Outbox
	waiting, failing, oldest *prometheus.Desc
}

func newOutboxCollector(outbox storage.Outbox) outboxCollector {
	return outboxCollector{
		outbox:  outbox,
		waiting: prometheus.NewDesc("paddock_webhooks_waiting", "Webhook events that have not been delivered, on all servers.", nil, nil),
		failing: prometheus.NewDesc("paddock_webhooks_failing", "Those of them that have had a failed attempt.", nil, nil),
		oldest:  prometheus.NewDesc("paddock_webhooks_oldest_seconds", "The age of the oldest of them.", nil, nil),
	}
}

func (c outboxCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- c.waiting
	descs <- c.failing
	descs <- c.oldest
}

func (c outboxCollector) Collect(metrics chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), probeTimeout)
	defer cancel()
	var waiting, failing, oldest float64
	backlogs, err := c.outbox.Backlogs(ctx)
	if err != nil {
		waiting, failing, oldest = math.NaN(), math.NaN(), math.NaN()
	}
	for _, b := range backlogs {
		waiting, failing, oldest = waiting+float64(b.Waiting), failing+float64(b.Failing), max(oldest, time.Since(b.Oldest).Seconds())
	}
	metrics <- prometheus.MustNewConstMetric(c.waiting, prometheus.GaugeValue, waiting)
	metrics <- prometheus.MustNewConstMetric(c.failing, prometheus.GaugeValue, failing)
	metrics <- prometheus.MustNewConstMetric(c.oldest, prometheus.GaugeValue, oldest)
}
