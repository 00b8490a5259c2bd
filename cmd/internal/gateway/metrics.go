package gateway

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/aetheel/aetheel/actors"
	"github.com/aetheel/aetheel/persistence"
)

// metrics has no label whose values a client or a model could choose.
type metrics struct {
	registry *prometheus.Registry
	requests *prometheus.CounterVec
	stored   prometheus.Histogram
	streams  prometheus.Gauge
}

func newMetrics(store *persistence.Store) *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), newSpending(store))
	with := promauto.With(registry)
	return &metrics{
		registry: registry,
		requests: with.NewCounterVec(prometheus.CounterOpts{Name: "aetheel_http_requests_total", Help: "HTTP requests that have ended."}, []string{"route", "code"}),
		stored: with.NewHistogram(prometheus.HistogramOpts{
			Name: "aetheel_message_store_seconds", Help: "Time until a message or a webhook's delivery is on disk.",
			Buckets: []float64{.001, .0025, .005, .01, .025, .05, .1, .25, 1, 5},
		}),
		streams: with.NewGauge(prometheus.GaugeOpts{Name: "aetheel_streams", Help: "Open event streams and WebSockets."}),
	}
}

func (m *metrics) count(route string, next http.Handler) http.Handler {
	return promhttp.InstrumentHandlerCounter(m.requests.MustCurryWith(prometheus.Labels{"route": route}), next)
}

func (m *metrics) watch(server *actors.Server) {
	with := promauto.With(m.registry)
	counter := func(name, help, label string) *prometheus.CounterVec {
		return with.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	}
	events := counter("aetheel_events_total", "Events that this node has recorded.", "type")
	tasks := counter("aetheel_tasks_total", "Tasks that have ended on this node.", "status")
	results := counter("aetheel_results_total", "Requests that have ended on this node.", "status")
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "aetheel_conversations", Help: "Conversations in this node's memory."},
		func() float64 { return float64(server.Load()) })
	server.Observe(func(e actors.Event) {
		events.WithLabelValues(e.Type).Inc()
		switch d := e.Data.(type) {
		case actors.TaskEnded:
			tasks.WithLabelValues(string(d.Status)).Inc()
		case actors.Result:
			results.WithLabelValues(string(d.Status)).Inc()
		}
	})
}

func (m *metrics) serve(w http.ResponseWriter, r *http.Request) error {
	promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	return nil
}

// spending reads the store's totals, which outlive a restart and include every process's calls.
type spending struct {
	store              *persistence.Store
	calls, tokens, usd *prometheus.Desc
}

func newSpending(store *persistence.Store) spending {
	return spending{
		store,
		prometheus.NewDesc("aetheel_model_calls_total", "Model calls, by all who share the store.", []string{"model"}, nil),
		prometheus.NewDesc("aetheel_model_tokens_total", "Their tokens. Input includes cached.", []string{"model", "kind"}, nil),
		prometheus.NewDesc("aetheel_model_usd_total", "Their cost.", []string{"model"}, nil),
	}
}

func (s spending) Describe(out chan<- *prometheus.Desc) {
	out <- s.calls
	out <- s.tokens
	out <- s.usd
}

func (s spending) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	all, err := s.store.Usage(ctx, persistence.ByModel)
	if err != nil {
		out <- prometheus.NewInvalidMetric(s.calls, err)
		return
	}
	for _, t := range all {
		t.Key = strings.ToValidUTF8(t.Key, "")
		out <- prometheus.MustNewConstMetric(s.calls, prometheus.CounterValue, float64(t.Calls), t.Key)
		out <- prometheus.MustNewConstMetric(s.usd, prometheus.CounterValue, t.USD, t.Key)
		for kind, tokens := range map[string]int{"input": t.Input, "cached": t.Cached, "output": t.Output} {
			out <- prometheus.MustNewConstMetric(s.tokens, prometheus.CounterValue, float64(tokens), t.Key, kind)
		}
	}
}
