package forecast

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A run is one playing of a plan. It is good until the World is undone.
type run struct {
	*sim.Installation
	world    *sim.World
	pods     []*sim.Pod
	others   []*sim.Pod
	newNodes map[string]int
	// fate holds the event with which a pod went.
	fate map[*sim.Pod]sim.Event
	// shrunk and preyedOn are the workloads that lost pods to their controller, and to preemption.
	shrunk, preyedOn map[*sim.Workload]bool
	finished         map[*sim.Workload][]*sim.Pod
	idle             bool // nothing is applied, so the pods that were waiting are what it is about
}

func play(w *sim.World, manifests []*object.Manifest) (*run, error) {
	mark, waiting := w.Mark(), w.Unplaced()
	installation, err := w.Install(manifests)
	if err != nil {
		return nil, err
	}
	r := &run{
		Installation: installation, idle: len(manifests) == 0, world: w, newNodes: map[string]int{}, fate: map[*sim.Pod]sim.Event{},
		shrunk: map[*sim.Workload]bool{}, preyedOn: map[*sim.Workload]bool{}, finished: map[*sim.Workload][]*sim.Pod{},
	}
	var created []*sim.Pod
	for _, e := range w.Since(mark) {
		switch e.Kind {
		case sim.Created:
			created = append(created, e.Pod)
		case sim.NodeAdded:
			r.newNodes[w.PoolOf(e.Node)]++
		case sim.Preempted:
			r.fate[e.Pod], r.preyedOn[e.Pod.Workload] = e, true
		case sim.Deleted:
			r.shrunk[e.Pod.Workload] = true
		case sim.Finished:
			r.fate[e.Pod] = e
			r.finished[e.Pod.Workload] = append(r.finished[e.Pod.Workload], e.Pod)
		}
	}
	r.sort(created, waiting, manifests)
	return r, nil
}

// sort tells the pods that the manifests lead to from the others.
func (r *run) sort(created, waiting []*sim.Pod, manifests []*object.Manifest) {
	givenNodes := slices.ContainsFunc(manifests, func(m *object.Manifest) bool {
		_, isNode := m.Object.(*v1.Node)
		return isNode
	})
	add := func(p *sim.Pod) {
		wl := p.Workload
		changed := wl.Action != "" && wl.Action != sim.None
		forNewNode := wl.Is(kinds.PerNode) && p.Status == sim.NeedsNode
		switch {
		case forNewNode: // it comes with the node, and no one waits for it
		case changed, !r.preyedOn[wl] && (wl.Action != "" || wl.Is(kinds.PerNode) && givenNodes):
			r.pods = append(r.pods, p)
		default:
			r.others = append(r.others, p)
		}
	}
	affected := slices.Clone(r.Workloads)
	for wl := range r.preyedOn {
		affected = append(affected, wl)
	}
	for _, p := range created {
		// A bare pod that a later one preempts is gone for good, which the plan must say.
		if kind := r.fate[p].Kind; !p.Gone && !p.Terminating || kind == sim.Finished || kind == sim.Preempted && p.Workload.Is(kinds.Bare) {
			add(p)
		}
	}
	slices.SortFunc(affected, func(a, b *sim.Workload) int { return a.Compare(b.Ref) })
	for _, wl := range slices.Compact(affected) {
		for _, p := range r.world.Uncreated(wl) {
			add(p)
		}
	}
	r.others = append(r.others, slices.DeleteFunc(waiting, func(p *sim.Pod) bool { return p.Gone })...)
	for _, pods := range [][]*sim.Pod{r.pods, r.others} {
		slices.SortStableFunc(pods, func(a, b *sim.Pod) int {
			if a.Workload != b.Workload {
				return a.Workload.Compare(b.Workload.Ref)
			}
			return sim.ComparePods(a, b)
		})
	}
}

func (r *run) status(p *sim.Pod) sim.Status {
	if r.fate[p].Kind == sim.Preempted {
		return sim.Pending
	}
	return p.Status
}

// outcomes has one for each of r.Workloads.
func (r *run) outcomes() []answer.Outcome {
	outcomes := make([]answer.Outcome, len(r.Workloads))
	byWorkload := make(map[*sim.Workload]*answer.Outcome, len(outcomes))
	for i, wl := range r.Workloads {
		byWorkload[wl] = &outcomes[i]
	}
	for _, p := range r.pods {
		if o := byWorkload[p.Workload]; o != nil {
			o.Add(r.status(p))
			o.Preempts = o.Preempts || len(p.Victims) > 0
		}
	}
	for _, p := range r.others {
		if o := byWorkload[p.Workload]; o != nil && !p.New {
			if p.Status == sim.Pending {
				o.StillPending++
			}
			o.Preempts = o.Preempts || len(p.Victims) > 0
		}
	}
	for wl, o := range byWorkload {
		if wl.Opaque() != "" {
			o.Unchecked++
		}
		o.Stuck = o.Unchecked == 0 && wl.Stuck()
		o.Skewed = len(r.skews(wl)) > 0
	}
	return outcomes
}

// failing lists the workloads that make this run a finding.
func (r *run) failing(outcomes []answer.Outcome) (list []*sim.Workload) {
	for i, o := range outcomes {
		if o.Fails() {
			list = append(list, r.Workloads[i])
		}
	}
	pods := r.pods
	if r.idle {
		pods = r.others
	}
	for _, p := range pods { // of a DaemonSet too, if the manifests hold nodes
		if status := r.status(p); status == sim.Pending || status == sim.Rejected || len(p.Victims) > 0 {
			list = append(list, p.Workload)
		}
	}
	slices.SortFunc(list, func(a, b *sim.Workload) int { return a.Compare(b.Ref) })
	return slices.Compact(list)
}

// unchecked has a doubt for each workload of the plan whose pods berth cannot tell or cannot place.
func (r *run) unchecked(allow finding.Allow) answer.Doubts {
	doubts, seen := allow.UncheckedIn(r.world, r.Installation), map[[2]string]bool{}
	for _, d := range doubts {
		seen[[2]string{d.Namespace, d.Workload}] = true
	}
	for _, p := range r.pods { // those never made are not among a workload's pods
		if p.Status != sim.Unchecked {
			continue
		}
		if key := [2]string{p.Namespace, p.Workload.String()}; !seen[key] {
			seen[key], doubts = true, append(doubts, allow.Doubt(answer.DoubtUnchecked, p.Workload, r.world.Message(p)))
		}
	}
	return doubts
}

func (r *run) describePods(pods []*sim.Pod) []answer.Pod {
	described := make([]answer.Pod, len(pods))
	for i, p := range pods {
		d := answer.Pod{Namespace: p.Namespace, Name: p.Name, Workload: p.Workload.String(), Kind: p.Workload.Kind, Status: r.status(p)}
		var words engine.Words
		switch fate := r.fate[p]; {
		case fate.Kind == sim.Preempted:
			words.Reasons = fmt.Sprintf("placed on %s, then preempted by %s; nothing replaces a bare pod", fate.Node, fate.By.Key())
		case p.Status == sim.Placed:
			d.Node = p.Node
			if p.Stalled() {
				words = r.world.Words(p)
			}
		case i > 0 && p.Alike(pods[i-1]) && d.Status == described[i-1].Status:
			words = engine.Words{Reasons: described[i-1].Reasons, Preemption: described[i-1].Preemption}
		default:
			words = r.world.Words(p)
		}
		d.Message, d.Reasons, d.Preemption = words.String(), words.Reasons, words.Preemption
		if p.Status == sim.NeedsNode {
			d.Pool = r.world.PoolOf(p.Node)
		}
		for _, victim := range p.Victims {
			d.Victims = append(d.Victims, victim.Key())
		}
		described[i] = d
	}
	return described
}

func (r *run) describeWorkload(wl *sim.Workload, outcome answer.Outcome) answer.Workload {
	d := answer.Workload{
		Namespace: wl.Namespace, Workload: wl.String(), Kind: wl.Kind, Action: wl.Action, Replicas: wl.Replicas, Before: wl.Before,
		Outcome: outcome, Outcomes: []answer.Seen{{Outcome: outcome, Runs: 1}},
		Nodes: map[string]int{}, Zones: map[string]int{}, Skews: r.skews(wl),
	}
	finished := r.finished[wl]
	d.Hook = len(finished) > 0
	for _, p := range append(wl.Pods(), finished...) {
		if stall := p.Stall(); stall != nil {
			d.Stalled = append(d.Stalled, answer.Stall{Pod: p.Name, Claim: stall.Claim, HeldBy: stall.Holder.Name, HeldOn: stall.Holder.Node})
		}
		node := r.world.Engine().Node(p.Node)
		if node == nil || p.Status != sim.Placed || p.Terminating {
			continue
		}
		d.Nodes[p.Node]++
		if zone := cmp.Or(node.Labels[v1.LabelTopologyZone], node.Labels[v1.LabelFailureDomainBetaZone]); zone != "" {
			d.Zones[zone]++
		}
	}
	if wl.Is(kinds.PerNode) {
		lenient := &v1.Pod{Spec: wl.Template().Spec}
		lenient.Spec.Tolerations = []v1.Toleration{{Operator: v1.TolerationOpExists}}
		d.Untolerated = r.world.Engine().Eligible(lenient).Len() - wl.Replicas
	}
	if len(wl.Steps) > 0 {
		s := wl.Strategy()
		d.Rollout = &answer.Rollout{Strategy: string(s.Type), MaxSurge: s.MaxSurge, MaxUnavailable: s.MaxUnavailable}
		for _, step := range wl.Steps {
			d.Rollout.Steps = append(d.Rollout.Steps, answer.RolloutStep(step))
		}
	}
	return d
}
