package sim

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// A Schedule is a CronJob that is not suspended, and the Jobs of the cluster that it has started.
type Schedule struct {
	*Workload
	jobs []*Workload
}

// Schedules lists them all, in order.
func (w *World) Schedules() (schedules []Schedule) {
	all, jobs := w.Workloads(""), map[Ref][]*Workload{}
	for _, wl := range all {
		if job, ok := wl.Object.(metav1.Object); ok && wl.Is(kinds.Batch) {
			jobs[controllerOf(job)] = append(jobs[controllerOf(job)], wl)
		}
	}
	for _, wl := range all {
		if wl.Adapter.Recurs && wl.Set.Replicas > 0 {
			schedules = append(schedules, Schedule{wl, jobs[wl.Ref]})
		}
	}
	return schedules
}

// RunNext ends a CronJob's runs, and starts another at the next Settle.
func (w *World) RunNext(s Schedule) {
	for _, job := range s.jobs {
		w.deleteWorkload(job)
	}
	for _, p := range s.Pods() {
		w.DeletePod(p)
	}
	set(w, &s.Replicas, s.Set.Replicas)
	w.rescale(s.Workload)
	w.agenda.callEverywhere(s.Workload)
}
