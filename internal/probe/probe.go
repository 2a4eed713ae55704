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

// NewMux serves /metrics, /readyz, /livez and /healthz. The last two pass whatever ready says,
// but wait for it, and so fail if a lock that it takes is stuck.
func NewMux(registry *prometheus.Registry, ready func() bool) *http.ServeMux {
	alive := func() bool { ready(); return true }
	mux := http.NewServeMux()
	mux.Handle("GET /healthz", check(alive))
	mux.Handle("GET /livez", check(alive))
	mux.Handle("GET /readyz", check(ready))
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	return mux
}

func check(ok func() bool) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		if !ok() {
			http.Error(w, "not in step with the cluster", http.StatusServiceUnavailable)
			return
		}
		_, _ = io.WriteString(w, "ok")
	}
}
