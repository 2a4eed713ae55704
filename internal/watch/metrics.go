package watch

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/berth-scheduler/berth/answer"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	staleMetric  = describe("berth_watch_stale", "1 from the start, a broken watch or a failed round, until a round has seen the whole cluster again.")
	lagMetric    = describe("berth_watch_lag_seconds", "Time since the first change or outage that the answers do not reflect.")
	behindMetric = describe("berth_watch_resources_behind", "Resources whose watch is not up to date.")
	gapsMetric   = describe("berth_watch_gaps", "Resources that berth may not list.")
	roundMetric  = describe("berth_watch_round_seconds", "How long the last round of questions took.")

	okMetric        = describe("berth_drill_ok", "1 if berth drill would exit 0, and the answers are not stale.")
	scenariosMetric = describe("berth_drill_scenarios", "Losses of one node, or one zone, that were played.", "loss", "result")
	failingMetric   = describe("berth_drill_failing_workloads", "Workloads that do not survive some loss of one node, or one zone.", "loss")
	// A scrape commonly sets the label namespace to that of the target.
	workloadMetric  = describe("berth_drill_workload_fails", "1 for each of a bounded number of those workloads.", "loss", "workload_namespace", "workload")
	undecidedMetric = describe("berth_drill_workload_undecided", "1 for each of a bounded number of other workloads, which a drill cannot clear: they are short of pods, or no such loss can be played.", "loss", "workload_namespace", "workload")
	downMetric      = describe("berth_drill_down_workloads", "Workloads that have no pod on a working node.")
	doubtsMetric    = describe("berth_drill_doubts", "What keeps berth from vouching for the drill.", "kind")
	findingsMetric  = describe("berth_lint_findings", "Findings of berth lint.", "rule", "severity")
	pendingMetric   = describe("berth_pending_pods", "Pods without a node, by the most telling cause.", "cause")
)

// Describe says nothing, as a collector may whose series come and go.
func (*watcher) Describe(chan<- *prometheus.Desc) {}

// Collect exports one round whole. Before the first it exports no answer, since a zero would read as good news.
func (w *watcher) Collect(out chan<- prometheus.Metric) {
	gauge := func(metric *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(metric, prometheus.GaugeValue, value, labels...)
	}
	count := func(metric *prometheus.Desc, n int, labels ...string) { gauge(metric, float64(n), labels...) }
	truth := map[bool]float64{true: 1}

	r, owed, behind := w.status()
	var lag time.Duration
	if !owed.since.IsZero() {
		lag = time.Since(owed.since)
	}
	gauge(staleMetric, truth[owed.broken])
	gauge(lagMetric, lag.Seconds())
	count(behindMetric, len(behind))
	if r == nil {
		return
	}
	count(gapsMetric, len(r.gaps))
	gauge(roundMetric, r.took.Seconds())
	gauge(okMetric, truth[r.ok && !owed.broken])
	count(downMetric, r.down)
	for name, l := range map[string]loss{"node": r.node, "zone": r.zone} {
		count(scenariosMetric, l.passed, name, "pass")
		count(scenariosMetric, l.failed, name, "fail")
		count(failingMetric, len(l.failing), name)
		for _, wl := range l.named {
			count(workloadMetric, 1, name, wl.namespace, wl.name)
		}
		for _, wl := range l.undecided {
			count(undecidedMetric, 1, name, wl.namespace, wl.name)
		}
	}
	for _, kind := range []answer.DoubtKind{answer.DoubtUnchecked, answer.DoubtLuck, answer.DoubtGaps} {
		count(doubtsMetric, r.doubts[kind], string(kind))
	}
	for kind, n := range r.findings {
		count(findingsMetric, n, kind.rule, string(kind.severity))
	}
	for cause, n := range r.pending {
		count(pendingMetric, n, cause)
	}
}
