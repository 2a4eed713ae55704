// Package probe is what berth's long-running commands serve in common: probes and metrics.
package probe

import (
	"io"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// NewRegistry returns one that has the metrics of the runtime and the process.
func NewRegistry() *prometheus.Registry {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return registry
}

// NewMux serves /metrics, /metrics/slis, /readyz, /livez and /healthz. The last two pass whatever ready says,
// but wait for it, and so fail if a lock that it takes is stuck.
func NewMux(registry *prometheus.Registry, ready func() bool) *http.ServeMux {
	alive := func() bool { ready(); return true }
	slis := prometheus.NewRegistry()
	r := results{
		latest: prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: "kubernetes_healthcheck", Help: "1 if the last health check passed."}, []string{"name", "type"}),
		total:  prometheus.NewCounterVec(prometheus.CounterOpts{Name: "kubernetes_healthchecks_total", Help: "Health checks, by result."}, []string{"name", "type", "status"}),
	}
	slis.MustRegister(r.latest, r.total)
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", r.check("ping", "healthz", alive))
	mux.Handle("GET /livez", r.check("ping", "livez", alive))
	mux.Handle("GET /readyz", r.check("watches", "readyz", ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	mux.Handle("GET /metrics/slis", promhttp.HandlerFor(slis, promhttp.HandlerOpts{}))
	return mux
}

// results are how the probes have come out, under Kubernetes' names.
type results struct {
	latest *prometheus.GaugeVec
	total  *prometheus.CounterVec
}

func (r results) check(name, probe string, ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			r.latest.WithLabelValues(name, probe).Set(0)
			r.total.WithLabelValues(name, probe, "error").Inc()
			http.Error(w, "not in step with the cluster", http.StatusServiceUnavailable)
			return
		}
		r.latest.WithLabelValues(name, probe).Set(1)
		r.total.WithLabelValues(name, probe, "success").Inc()
		_, _ = io.WriteString(w, "ok")
	}
}
