// Package forecast plays the applying of manifests, under several orders and tie-breaks,
// and writes down where the pods end up. The questions plan and why both start from that.
package forecast

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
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
	// Allow says which doubts pass.
	Allow finding.Allow
	// Applied, if set, is called while the World is as the run shown leaves it.
	Applied func()
}

// A Forecast is a plan, and what it takes to play one of its replays again.
type Forecast struct {
	answer.Plan
	// Gated are those of its doubts that are about pods at scheduling gates.
	Gated   answer.Doubts
	failing map[sim.Ref]bool
	unlucky map[sim.Ref]uint64 // for each workload that fails only in a replay, the seed of one
}

// Make plans the applying of manifests, and leaves the World as it was.
func Make(w *sim.World, manifests []*object.Manifest, options Options) (*Forecast, error) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	w.Autoscale = true
	defer w.Checkpoint()() // keeps the gaps that any run needs
	result, seeds, err := describe(w, manifests, options)
	if err == nil {
		err = replay(w, manifests, result, seeds, options.Allow)
	}
	if err != nil {
		return nil, err
	}
	result.Doubts = append(result.Doubts, options.Allow.GapsOf(w)...)
	return result, nil
}

// describe plays the plan with berth's own tie-breaks, and returns the seeds to replay it under too.
func describe(w *sim.World, manifests []*object.Manifest, options Options) (*Forecast, []uint64, error) {
	defer w.Checkpoint()()
	traces := map[*sim.Pod][]answer.NodeResult{}
	if options.Trace {
		w.BeforePlacing = func(p *sim.Pod) { traces[p] = Trace(w, p) }
	}
	if options.Timing {
		w.Clock = time.Now
	}
	mark, before := w.Mark(), w.Effort()
	r, err := play(w, manifests)
	if err != nil {
		return nil, nil, err
	}
	after := w.Effort()
	w.BeforePlacing, w.Clock = nil, nil

	var seeds []uint64
	if options.Replays == nil {
		seeds = w.Seeds(mark, after.Decisions-before.Decisions, len(manifests))
	} else {
		for seed := range uint64(*options.Replays) {
			seeds = append(seeds, seed+1)
		}
	}
	result := r.result(options)
	if options.Trace {
		for i, p := range r.pods {
			if p.Status == sim.Pending && p.Spec.NodeName == "" {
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
	r.tryGates(result, options.Allow)
	if options.Applied != nil {
		options.Applied()
	}
	return result, seeds, nil
}

// Trace returns every node's verdict on a pod that has no node, as the World now stands.
func Trace(w *sim.World, p *sim.Pod) []answer.NodeResult {
	var results []answer.NodeResult
	for _, v := range w.Engine().Trace(p.Pod) {
		maps.DeleteFunc(v.Scores, func(_ string, score int64) bool { return score == 0 })
		results = append(results, answer.NodeResult{Name: v.Node, Reasons: v.Reasons, Scores: v.Scores, Total: v.Total})
	}
	return results
}

// result writes a run out in full. The workloads of refused manifests, and those that are pruned, come after the rest.
func (r *run) result(options Options) *Forecast {
	outcomes := r.outcomes()
	result := &Forecast{Plan: answer.Plan{Pods: r.describePods(r.pods), Refused: Refusals(r.Installation), NewNodes: r.newNodes, Assumptions: r.world.Assumptions()}}
	result.Doubts, result.failing, result.unlucky = r.unchecked(options.Allow), map[sim.Ref]bool{}, map[sim.Ref]uint64{}
	for _, wl := range r.failing(outcomes) {
		result.failing[wl.Ref] = true
	}
	result.Others = r.describePods(slices.DeleteFunc(slices.Clone(r.others), func(p *sim.Pod) bool {
		return !p.New && options.Namespace != "" && p.Namespace != options.Namespace && p.Workload.Manifest == nil
	}))
	for _, pool := range r.world.Pools().Pools {
		if pool.Grows() {
			result.Pools = append(result.Pools, pool.Name)
		}
	}
	for i, wl := range r.Workloads {
		result.Workloads = append(result.Workloads, r.describeWorkload(wl, outcomes[i]))
		result.Summary.StillPending += outcomes[i].StillPending
		if text := wl.Opaque(); text != "" {
			result.addStandIn(wl.Ref, sim.Unchecked, text)
		}
	}
	for _, refusal := range r.Refusals {
		if refusal.HasPods() {
			result.addStandIn(refusal.Ref, sim.Rejected, refusal.Reason)
			outcome := answer.Outcome{PodCounts: answer.PodCounts{Rejected: 1}}
			result.Workloads = append(result.Workloads, answer.Workload{
				Namespace: refusal.Namespace, Workload: refusal.String(), Kind: refusal.Kind, Action: sim.None, Refused: true,
				Outcome: outcome, Outcomes: []answer.Seen{{Outcome: outcome, Runs: 1}},
			})
		}
	}
	result.addPruned(r.Pruned)
	for _, s := range r.Skipped {
		result.Assumptions = append(result.Assumptions, fmt.Sprintf("%s/%s is left out: %s", s.Namespace, s.Ref, s.Why))
	}
	for _, p := range result.Pods {
		result.Summary.Add(p.Status)
		result.Summary.Victims += len(p.Victims)
	}
	result.Summary.Runs = 1
	return result
}

// Refusals lists the manifests that the API server would turn down.
func Refusals(installation *sim.Installation) (refused []answer.Refusal) {
	for _, r := range installation.Refusals {
		refused = append(refused, answer.Refusal{Namespace: r.Namespace, Object: r.String(), File: r.Manifest.File, Line: r.Manifest.Line, Message: r.Reason})
	}
	return refused
}

// addStandIn adds one pod for a workload whose pods cannot be told.
func (r *Forecast) addStandIn(ref sim.Ref, status sim.Status, message string) {
	r.Pods = append(r.Pods, answer.Pod{Namespace: ref.Namespace, Name: ref.Name, Workload: ref.String(), Kind: ref.Kind, Status: status, Message: message, Reasons: message})
}
