package sim

import (
	"runtime"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
)

// A Next is the pod that a workload would create next, or else the server's refusal.
type Next struct {
	Shape   *v1.Pod
	Refusal error
}

// NextShapes is [World.NextShape] for each of some workloads, on every core.
func (w *World) NextShapes(workloads []*Workload) []Next {
	type job struct {
		*Workload
		slot slot
		next *Next
	}
	all, jobs := make([]Next, len(workloads)), make([]job, 0, len(workloads))
	for i, wl := range workloads {
		// A manifest's pod may go to the server for a dry run.
		if wl.interchangeable() && wl.current().template != nil && wl.Manifest == nil {
			w.chain.Expect(wl.Namespace)
			jobs = append(jobs, job{wl, w.controller(wl).nextSlot(wl), &all[i]})
		} else {
			all[i].Shape, all[i].Refusal = w.NextShape(wl)
		}
	}

	// Admission reads the World, and writes only to the revision.
	var admitting sync.WaitGroup
	for part := range slices.Chunk(jobs, len(jobs)/runtime.GOMAXPROCS(0)+1) {
		admitting.Go(func() {
			var room v1.Pod
			for _, j := range part {
				j.next.Refusal = w.admitOnceIn(&room, j.Workload, j.current(), j.slot)
			}
		})
	}
	admitting.Wait()
	for _, j := range jobs {
		if j.next.Refusal == nil {
			j.next.Shape, j.next.Refusal = w.shapeFor(j.Workload, j.current(), j.slot)
		}
	}
	return all
}
