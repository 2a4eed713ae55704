package sim

import (
	"fmt"
	"math"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/words"
)

// A batch system decides when its pods start, by rules that berth does not model. Whether they could fit at all is for the filters to say.

// batchWork is what has come to wait on a batch system since the last Settle.
type batchWork struct {
	pods []*Pod
	jobs []*Workload // suspended, and so without pods
}

// tellProspects adds to the messages of the new batch work how it would fare as things now stand.
func (w *World) tellProspects() {
	work := w.queue.batch
	if len(work.pods)+len(work.jobs) == 0 {
		return
	}
	set(w, &w.queue.batch, batchWork{})
	type batchKey struct {
		ref   Ref
		group string
	}
	batches := map[batchKey][]*Pod{}
	for _, p := range work.pods {
		key := batchKey{ref: p.Workload.Ref}
		if group := kinds.GangOf(p.Pod); group != "" {
			key = batchKey{Ref{Namespace: p.Namespace}, group}
		}
		if !p.Gone {
			batches[key] = append(batches[key], p)
		}
	}
	for _, members := range batches {
		pods := make([]*v1.Pod, len(members))
		for i, p := range members {
			pods[i] = p.Unbound()
		}
		prospect := w.prospect(pods)
		for _, p := range members {
			set(w, &p.message, saying(p.message.Reasons+prospect))
		}
	}
	for _, wl := range work.jobs {
		next, err := w.NextPod(wl)
		if err != nil || wl.Set.Queued == 0 {
			continue
		}
		pods := make([]*v1.Pod, min(wl.Set.Queued, MaxReplicas))
		for i := range pods {
			pods[i] = new(*next)
			pods[i].Name = wl.Name + "-queued-" + strconv.Itoa(i)
			pods[i].UID = types.UID(pods[i].Name)
		}
		set(w, &wl.Set.Opaque, kinds.Describe(wl.Object).Opaque+w.prospect(pods))
	}
}

// prospect is a clause that says whether some pods, which it changes, have room together, or "" if berth cannot tell.
func (w *World) prospect(pods []*v1.Pod) string {
	for _, pod := range pods {
		if pod.Spec.SchedulerName = v1.DefaultSchedulerName; w.engine.Size() == 0 || w.engine.Unmodelled(pod)+w.deviceDoubt(pod) != "" {
			return ""
		}
		pod.Spec.PreemptionPolicy = new(v1.PreemptNever)
	}
	const lead = "; by kube-scheduler's filters, "
	d := w.engine.DecideGang(&engine.Gang{Group: engine.Group{Min: 1}, Waiting: pods})
	if d.Misfit() < 0 {
		return lead + "there is room today for " + words.Plural(len(pods), "it", fmt.Sprintf("all %d", len(pods)))
	}
	first := *pods[d.Misfit()]
	first.Spec.Priority, first.Spec.PreemptionPolicy = new(int32(math.MaxInt32)), nil
	if alone := w.engine.Decide(&first); alone.Node == "" {
		return lead + "no node could take " + words.Plural(len(pods), "it", "some of them") + " even if emptied: " + alone.Failure.Summary()
	}
	return lead + fmt.Sprintf("there is room today for %d of %d", d.Scheduled, len(pods))
}
