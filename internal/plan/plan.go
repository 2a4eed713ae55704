// Package plan answers: if I apply this, where do the pods land, and what stays Pending?
package plan

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/workload"
)

// Options say how much to find out.
type Options struct {
	// Trace adds every node's verdict on every pod.
	Trace bool
	// Timing adds the time spent deciding.
	Timing bool
	// Namespace narrows the pods that were Pending already to one namespace.
	Namespace string
	// Replays is how often to play the plan again with other tie-breaks and orders.
	// If nil, it is as often as is quick.
	Replays *int
	// Inspect, if set, sees the World as the plan leaves it, before all is undone.
	Inspect func(*Result)
}

// Make plans the applying of manifests, and leaves the World as it was.
func Make(w *workload.World, manifests []*source.Manifest, options Options) (*Result, error) {
	defer func(saved workload.Options) { w.Options = saved }(w.Options)
	w.Autoscale = true
	result, work, err := describe(w, manifests, options)
	if err != nil {
		return nil, err
	}
	replays := affordableReplays(work, len(manifests), w.Engine().Size())
	if options.Replays != nil {
		replays = *options.Replays
	} else if replays == 0 && work > 1 {
		result.Assumptions = append(result.Assumptions, "the outcome is assumed not to depend on luck: a plan this large is replayed only with --replays")
	}
	return result, replay(w, manifests, result, replays)
}

// describe plays the plan with berth's own tie-breaks, and returns the number of decisions that it took too.
func describe(w *workload.World, manifests []*source.Manifest, options Options) (*Result, int, error) {
	defer w.Checkpoint()()
	traces := map[*workload.Pod][]Verdict{}
	if options.Trace {
		w.BeforePlacing = func(p *workload.Pod) { traces[p] = Trace(w, p) }
	}
	if options.Timing {
		w.Clock = time.Now
	}
	before := w.Effort()
	r, err := play(w, manifests)
	if err != nil {
		return nil, 0, err
	}
	after := w.Effort()
	w.BeforePlacing, w.Clock = nil, nil

	result := r.result(options.Namespace)
	if options.Trace {
		for i, p := range r.pods {
			if p.Status == workload.Pending && p.Spec.NodeName == "" {
				traces[p] = Trace(w, p)
			}
			result.Pods[i].Nodes = traces[p]
		}
	}
	if options.Timing {
		result.Summary.DecisionSeconds = new((after.Time - before.Time).Seconds())
	}
	for i, wl := range r.Workloads {
		result.Workloads[i].Autoscaler = reachMaximum(w, wl)
	}
	if options.Inspect != nil {
		options.Inspect(result)
	}
	return result, after.Decisions - before.Decisions, nil
}

// Trace returns every node's verdict on a pod that has no node, as the World now stands.
func Trace(w *workload.World, p *workload.Pod) []Verdict {
	var verdicts []Verdict
	for _, v := range w.Engine().Trace(p.Pod) {
		maps.DeleteFunc(v.Scores, func(_ string, score int64) bool { return score == 0 })
		verdicts = append(verdicts, Verdict{Name: v.Node, Reasons: v.Reasons, Scores: v.Scores, Total: v.Total})
	}
	return verdicts
}

// result writes a run out in full. The workloads of refused manifests come after the rest.
func (r *run) result(namespace string) *Result {
	result := &Result{Pods: r.describePods(r.pods), NewNodes: r.newNodes, Assumptions: r.world.Assumptions()}
	result.Others = r.describePods(slices.DeleteFunc(r.others, func(p *workload.Pod) bool {
		return !p.New && namespace != "" && p.Namespace != namespace
	}))
	for _, pool := range r.world.Pools().Pools {
		if pool.Grows() {
			result.Pools = append(result.Pools, pool.Name)
		}
	}
	outcomes := r.outcomes()
	for i, wl := range r.Workloads {
		result.Workloads = append(result.Workloads, r.describeWorkload(wl, outcomes[i]))
		if _, custom := wl.Object.(*unstructured.Unstructured); custom {
			result.addStandIn(wl.Ref, workload.Unchecked, wl.Unchecked)
		}
	}
	for _, refusal := range r.Refusals {
		m := refusal.Manifest
		result.Refused = append(result.Refused, Refusal{refusal.Namespace, refusal.String(), m.File, m.Line, refusal.Reason})
		if refusal.HasPods() {
			result.addStandIn(refusal.Ref, workload.Rejected, refusal.Reason)
			outcome := Outcome{Tally: Tally{Rejected: 1}}
			result.Workloads = append(result.Workloads, Workload{
				Namespace: refusal.Namespace, Workload: refusal.String(), Action: workload.None, Refused: true,
				Outcome: outcome, Outcomes: []Seen{{outcome, 1}},
			})
		}
	}
	for _, ref := range r.Skipped {
		result.Assumptions = append(result.Assumptions, fmt.Sprintf("Helm hook %s/%s is left out: an install or upgrade does not run it", ref.Namespace, ref))
	}
	for _, p := range result.Pods {
		result.Summary.Add(p.Status)
		result.Summary.Victims += len(p.Victims)
	}
	result.Summary.Runs = 1
	return result
}

// addStandIn adds one pod for a workload whose pods cannot be told.
func (r *Result) addStandIn(ref workload.Ref, status workload.Status, message string) {
	r.Pods = append(r.Pods, Pod{Namespace: ref.Namespace, Name: ref.Name, Workload: ref.String(), Status: status, Message: message})
}
