package drill

import (
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// ErrNoNodes says that the cluster has none, even with those that autoscalers would add.
var ErrNoNodes = errors.New("the cluster has no nodes to drill")

// prepare lets the cluster come to rest, with the manifests applied.
func prepare(w *sim.World, manifests []*object.Manifest) (*sim.Installation, error) {
	for _, wl := range w.Workloads("") {
		if wl.Terminating() == 0 {
			continue
		}
		for _, p := range wl.Pods() {
			if p.Terminating && (!w.Down(p.Node) || w.OutOfService(p.Node)) {
				w.Assume("pods that are terminating are assumed to be gone before the drill starts")
				w.DeletePod(p)
			}
		}
	}
	mark := w.Mark()
	w.Autoscale = true
	installation, err := w.Install(manifests)
	if err != nil {
		return nil, err
	}
	if slices.ContainsFunc(w.Since(mark), func(e sim.Event) bool { return e.Kind == sim.NodeAdded }) {
		w.Assume("the nodes that an autoscaler would add for Pending pods are assumed to be there before the drill starts")
	}
	if w.Engine().Size() == 0 {
		return nil, ErrNoNodes
	}
	return installation, nil
}

// seenDown returns the workloads that the cluster itself shows with no pod on a working node. That berth
// would find them one does not end the outage. An object written by hand, with no pods, shows nothing.
func seenDown(w *sim.World) map[*sim.Workload]bool {
	down := map[*sim.Workload]bool{}
	for _, wl := range w.Workloads("") {
		object, ok := wl.Object.(metav1.Object)
		seen, running := ok && !object.GetCreationTimestamp().Time.IsZero(), false
		for p := range wl.EachPod() {
			if seen, running = true, p.Node != "" && !w.Down(p.Node); running {
				break
			}
		}
		if seen && !running {
			down[wl] = true
		}
	}
	return down
}

// shortfalls lists the workloads that lack pods. In a sweep, one that has none fails.
func (d *drill) shortfalls(sweep bool, seenDown map[*sim.Workload]bool) []answer.Shortfall {
	var failing, others []answer.Shortfall
	for _, wl := range d.world.Workloads("") {
		running := d.Running(wl)
		if seenDown[wl] {
			running = 0
		}
		// A bare pod that has no node is no replica short, unless it was just applied.
		if running < wl.Replicas && d.Judges(wl) && (wl.Service() || wl.Manifest != nil && !wl.Is(kinds.PerNode)) {
			if s := (answer.Shortfall{Namespace: wl.Namespace, Workload: wl.String(), Running: running, Replicas: wl.Replicas, Unfit: unfit(wl), Down: sweep && running == 0 && d.missed(wl)}); s.Down || s.Unfit {
				failing = append(failing, s)
			} else {
				others = append(others, s)
			}
		}
	}
	return append(failing, others...)
}

// missed reports whether it is an outage for a workload to have no pod. Placeholders are there to
// give way, and what the manifests leave unchecked is a doubt.
func (d *drill) missed(wl *sim.Workload) bool {
	pods := wl.Pods()
	placeholder := len(pods) > 0 && corehelpers.PodPriority(pods[0].Pod) < 0
	unchecked := wl.Manifest != nil && wl.Action != sim.None && d.Unknown(pods) != ""
	return wl.Service() && !placeholder && !unchecked && !wl.Ignores(disruption.IgnoreName)
}

func unfit(wl *sim.Workload) bool {
	lacking := func(p *sim.Pod) bool {
		return p.New && (p.Status == sim.Pending || p.Stalled())
	}
	return wl.Manifest != nil && wl.Action != sim.None && !wl.Ignores(disruption.IgnoreName) &&
		(wl.Refusal() != nil || slices.ContainsFunc(wl.Pods(), lacking))
}

// leftOut reports the manifests that never made it into the drill, which would otherwise pass for having nothing to lose.
func (d *drill) leftOut(installation *sim.Installation, result *answer.Drill) {
	result.Refused = forecast.Refusals(installation)
	judged := slices.DeleteFunc(slices.Clone(installation.Workloads), func(wl *sim.Workload) bool { return wl.Ignores(disruption.IgnoreName) })
	result.Doubts = d.allow.UncheckedIn(d.world, &sim.Installation{Workloads: judged})
	result.Doubts = append(result.Doubts, Gated(judged, d.allow)...)
}

// Gated returns a doubt for each workload whose pods wait at a scheduling gate, so that no drill can judge it.
func Gated(workloads []*sim.Workload, allow finding.Allow) (doubts answer.Doubts) {
	for _, wl := range workloads {
		if !wl.Ignores(disruption.IgnoreName) && slices.ContainsFunc(wl.Pods(), disruption.Gated) {
			doubts = append(doubts, allow.Doubt(answer.DoubtUnchecked, wl, disruption.AtGate))
		}
	}
	return doubts
}

// unluckyManifests returns a doubt for each applied workload that does not fit under one of the seeds.
func unluckyManifests(w *sim.World, manifests []*object.Manifest, seeds []uint64, allow finding.Allow) (doubts answer.Doubts, err error) {
	for _, seed := range seeds {
		undo := w.Checkpoint()
		w.Shuffle(seed)
		installation, err := prepare(w, manifests)
		if err != nil {
			undo()
			return nil, err
		}
		for _, wl := range installation.Workloads {
			if unfit(wl) {
				doubts = append(doubts, allow.Doubt(answer.DoubtLuck, wl, "with some orders or tie-breaks it does not fit even before the drill"))
			}
		}
		undo()
	}
	return doubts, nil
}
