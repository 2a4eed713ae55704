package fit

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// mostReplicas ends the count on a cluster whose nodes claim to hold any number of pods.
const mostReplicas = 1_000_000

// A brink is a workload just as its first pod is about to preempt.
type brink struct {
	placed int
	limit  limit
}

type limit struct {
	cause   answer.Cause
	message string
}

// replicas measures each workload, and doubts those that fit and yet are unlucky.
func (q *question) replicas(result *answer.Fit, unlucky map[int]bool) error {
	w := q.world
	brinks := map[*sim.Workload]brink{}
	// A rollout may preempt for its surge, which says nothing of how many fit once it is over.
	w.BeforePlacing = func(p *sim.Pod) {
		if p.Workload.Action != sim.Rollout {
			q.watch(p, brinks)
		}
	}
	workloads, err := q.install()
	if err != nil {
		return err
	}
	if len(workloads) > 1 {
		q.survey = diagnose.NewDirectory(w).Survey
	}
	var luck answer.Doubts
	for i, wl := range workloads {
		undo := w.Checkpoint()
		m := q.measure(wl, brinks)
		if m.Unchecked {
			result.Doubts = append(result.Doubts, q.Allow.Doubt(answer.DoubtUnchecked, wl, m.Limit))
		} else if m.DependsOnLuck = unlucky[i] && !m.Short(); m.DependsOnLuck {
			luck = append(luck, q.Allow.Doubt(answer.DoubtLuck, wl, "not all of its pods fit if they come in another order, or ties fall otherwise"))
		}
		result.Workloads, result.Assumptions = append(result.Workloads, m), append(result.Assumptions, w.Assumptions()...)
		if q.Progress(i+1, len(workloads)); i+1 < len(workloads) {
			undo()
		}
	}
	result.Doubts = append(result.Doubts, luck...)
	return nil
}

// watch notes the first pod of each workload to get a node only by preempting.
func (q *question) watch(p *sim.Pod, brinks map[*sim.Workload]brink) {
	if _, past := brinks[p.Workload]; !past && len(p.Victims) > 0 {
		brinks[p.Workload] = brink{placed(p.Workload), q.limitOf(p)}
	}
}

func (q *question) limitOf(p *sim.Pod) limit {
	return limit{q.survey().Blocker(p), q.world.Message(p)}
}

func (q *question) measure(wl *sim.Workload, brinks map[*sim.Workload]brink) answer.Headroom {
	w := q.world
	m := answer.Headroom{Namespace: wl.Namespace, Workload: wl.String(), Wanted: wl.Replicas}
	if m.Limit = q.unchecked(wl); m.Limit != "" {
		m.Unchecked = true
		return m
	}
	if m.Afresh = wl.Scalable() && wl.Stuck(); m.Afresh {
		w.Scale(wl, 0)
		w.Settle()
	}

	// A pod or Job has no number to raise, so copies of it are counted on top.
	grown, base := wl, 0
	if !wl.Scalable() && !wl.Is(kinds.PerNode) && len(q.missing(wl)) == 0 {
		pod, err := w.NextPod(wl)
		if err != nil {
			m.Limit = err.Error()
			return m
		}
		grown, base = q.copier(wl, pod), placed(wl)
	}
	w.BeforePlacing = func(p *sim.Pod) {
		if p.Workload == grown {
			q.watch(p, brinks)
		}
	}
	end := q.grow(grown)
	m.Replicas = base + placed(grown)

	b, preempts := brinks[wl]
	if !preempts {
		b, preempts = brinks[grown]
		b.placed += base
	}
	if preempts && b.placed < m.Replicas {
		m.WithPreemption, m.Replicas, end = m.Replicas, b.placed, b.limit
	}
	m.Limit, m.Rule, m.Field, m.Message = end.cause.Text, end.cause.Rule, end.cause.Field, end.message
	return m
}

// unchecked says why berth cannot count a workload's pods, or returns "".
func (q *question) unchecked(wl *sim.Workload) string {
	if text := cmp.Or(wl.Opaque(), wl.Unchecked); text != "" {
		return text
	}
	pod, err := q.world.NextPod(wl)
	switch {
	case err != nil: // a refusal is a limit like any other
		return ""
	case len(pod.Spec.SchedulingGates) > 0:
		return "its pods wait at a scheduling gate, for a controller that is not modelled"
	}
	return q.world.Unmodelled(pod)
}

// grow scales a workload up until a pod goes without a node, and says why.
func (q *question) grow(wl *sim.Workload) limit {
	w, wanted := q.world, wl.Replicas
	for {
		switch missing := q.missing(wl); {
		case len(missing) > 1 && wl.Replicas > wanted:
			// The limit is put in terms of the one replica too many, not of the last step's overshoot.
			for _, p := range missing[1:] {
				if wl.Is(kinds.Replicated) && p.Status == sim.Pending { // which spares the controller the ranking of all the others
					w.DeletePod(p)
				}
			}
			w.Scale(wl, wl.Replicas-len(missing)+1)
			w.Settle()
			if left := q.missing(wl); len(left) > 0 {
				missing = left
			}
			return q.limitOf(missing[0])
		case len(missing) > 0:
			return q.limitOf(missing[0])
		case wl.Is(kinds.PerNode):
			return limit{cause: answer.Cause{Rule: "daemon-set", Text: "it has one pod on each node that it selects"}}
		case wl.Replicas >= mostReplicas:
			return limit{cause: answer.Cause{Rule: "untried", Text: fmt.Sprintf("no more than %s were tried", words.Number(mostReplicas))}}
		case wl.Active() < wl.Replicas:
			return limit{cause: answer.Cause{Rule: "controller", Text: "its controller makes no more pods as things stand"}}
		}
		// Steps in proportion keep both their number and the overshoot small.
		w.Scale(wl, min(mostReplicas, wl.Replicas+wl.Replicas/8+16))
		w.Settle()
	}
}

// missing lists a workload's pods that have no node, or were never made.
func (q *question) missing(wl *sim.Workload) []*sim.Pod {
	if wl.Ready() >= wl.Replicas && wl.Ready() == wl.Active() {
		return nil
	}
	pods := slices.DeleteFunc(slices.Collect(wl.EachPod()), func(p *sim.Pod) bool { return p.Node != "" })
	slices.SortFunc(pods, sim.ComparePods)
	return append(pods, q.world.Uncreated(wl)...)
}

// copier returns an empty ReplicaSet whose pods are like the given one.
func (q *question) copier(wl *sim.Workload, pod *v1.Pod) *sim.Workload {
	set := &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: wl.Name + "-copy"}}
	for q.world.Workload(sim.Ref{Namespace: set.Namespace, Kind: kinds.ReplicaSet, Name: set.Name}) != nil {
		set.Name += "-copy"
	}
	set.Spec.Replicas = new(int32(0))
	set.Spec.Template = v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pod.Labels, Annotations: pod.Annotations}, Spec: pod.Spec}
	copier, _ := q.world.Put(set) // only a claim or a pool can be refused
	return copier
}

func placed(wl *sim.Workload) (n int) {
	for p := range wl.EachPod() {
		if p.Node != "" && !p.Terminating {
			n++
		}
	}
	return n
}
