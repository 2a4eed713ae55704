package fit

import (
	"errors"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// mostPruned bounds the answers that are tried again without each of their nodes.
const mostPruned = 40

// search finds nodes of some pools with which the workloads fit. Pods land
// differently on nodes that are there first than on nodes that come one by one, so
// an answer stands only once a rehearsal that starts with it asks for no more.
func (q *question) search(from []*autoscale.Pool) (option, error) {
	var nodes []*v1.Node
	for {
		r, err := q.rehearse(from, nodes)
		if err != nil {
			return option{}, err
		}
		if len(r.more) > 0 {
			nodes = append(nodes, r.more...)
			continue
		}
		// A node that came early, for one zone's sake, may have been made needless by later ones.
		for i := len(nodes) - 1; i >= 0 && len(nodes) <= mostPruned; i-- {
			fewer := slices.Delete(slices.Clone(nodes), i, i+1)
			without, err := q.rehearse(from, fewer)
			if err != nil {
				return option{}, err
			}
			if len(without.more) == 0 && without.unhelped() <= r.unhelped() && without.Victims <= r.Victims {
				nodes, r = fewer, without
			}
		}
		return r.option, nil
	}
}

// A rehearsal is one try of some new nodes.
type rehearsal struct {
	*question
	option
	from  []*autoscale.Pool
	given []*v1.Node
	more  []*v1.Node // to add before the next try; option is filled in only if there are none
}

// rehearse adds the nodes, applies the manifests and, if asked, loses each zone in turn.
func (q *question) rehearse(from []*autoscale.Pool, nodes []*v1.Node) (*rehearsal, error) {
	w := q.world
	defer w.Checkpoint()()
	r := &rehearsal{question: q, from: from, given: nodes}
	for _, node := range nodes {
		r.join(node)
	}
	mark := w.Mark()
	ours, err := q.install()
	if err != nil {
		return nil, err
	}
	if r.more = r.supply(mark, ours, ""); len(r.more) > 0 {
		return r, nil
	}
	r.Add = q.additions(nodes)
	for _, e := range w.Since(mark) {
		if e.Kind == sim.Preempted {
			r.Victims++
		}
	}
	if !q.SurviveZone {
		return r, nil
	}

	zones := w.Engine().Domains(v1.LabelTopologyZone, w.Engine().Nodes())
	if len(zones) == 0 {
		return nil, errors.New("there is no zone to lose: no node has the label " + v1.LabelTopologyZone)
	}
	for _, zone := range zones {
		if more := r.lose(zone, ours); len(more) > len(r.more) {
			r.more = more
		}
	}
	// Room for one zone's pods serves the others' too, so taking half at a time overshoots least.
	r.more = r.more[:(len(r.more)+1)/2]
	return r, nil
}

// join gives a node's DaemonSet pods their room before any other pod is made.
func (r *rehearsal) join(node *v1.Node) {
	r.world.AddNode(node)
	r.world.Settle()
}

// lose returns the nodes that it would take to house a zone's pods elsewhere.
func (r *rehearsal) lose(zone string, ours []*sim.Workload) []*v1.Node {
	w := r.world
	defer w.Checkpoint()()
	mark := w.Mark()
	// The nodes stay, as dead ones do, and spread constraints go on counting their zone.
	dead := w.Engine().Matching(labels.Set{v1.LabelTopologyZone: zone}, nil).Names()
	for _, p := range w.Fail(dead) {
		if !p.BelongsToNode() {
			w.DeletePod(p)
		}
	}
	w.Settle()
	return r.supply(mark, ours, zone)
}

// supply adds nodes, outside a lost zone, for the pods of our workloads and of those
// that have been displaced since the mark. It returns them, and notes what none would help.
func (r *rehearsal) supply(mark sim.Mark, ours []*sim.Workload, lostZone string) []*v1.Node {
	w := r.world
	due := map[*sim.Workload]bool{}
	for _, wl := range ours {
		due[wl] = true
	}
	perZone := map[string]int{}
	for _, node := range r.given {
		perZone[node.Labels[v1.LabelTopologyZone]]++
	}
	var added []*v1.Node
	var waiting []*sim.Pod
	for grew := true; grew; {
		for _, e := range w.Since(mark) {
			if e.Kind == sim.Preempted || e.Kind == sim.Deleted {
				due[e.Pod.Workload] = true
			}
		}
		mark, grew = w.Mark(), false
		waiting = slices.DeleteFunc(w.Unplaced(), func(p *sim.Pod) bool {
			return !due[p.Workload] || p.Status != sim.Pending || p.BelongsToNode()
		})
		var hopeless *sim.Pod
		for _, p := range waiting {
			for p.Node == "" && !p.Gone && (hopeless == nil || !p.Alike(hopeless)) {
				node := r.nodeFor(p, lostZone, perZone)
				if node == nil {
					hopeless = p
					break
				}
				r.join(node)
				if !slices.ContainsFunc(w.PodsOn(node.Name), func(p *sim.Pod) bool { return !p.BelongsToNode() }) {
					hopeless = p // lest a node that stays empty be added for ever
					w.Delete(node)
					w.Settle()
					break
				}
				perZone[node.Labels[v1.LabelTopologyZone]]++
				added, grew = append(added, node), true
			}
		}
	}
	if len(added) == 0 {
		r.crowdedOut += len(waiting)
		r.noteUnhelped(ours, lostZone)
	}
	return added
}

// nodeFor returns a new node that takes the pod, in the zone that has gained fewest, or nil.
// A pool's maximum is no bar: the answer may well be to raise it.
func (r *rehearsal) nodeFor(p *sim.Pod, lostZone string, perZone map[string]int) *v1.Node {
	c := r.world.Engine()
	zone := func(node *v1.Node) string { return node.Labels[v1.LabelTopologyZone] }
	suiting := r.world.Pools().Suiting(&p.Spec)
	for _, pool := range r.from {
		if !slices.Contains(suiting, pool) {
			continue
		}
		var best *v1.Node
		seen, fewest := map[string]bool{}, math.MaxInt
		for node := range pool.Candidates(c, p.Pod) {
			in := zone(node)
			if lostZone != "" && in == lostZone {
				continue
			}
			if best != nil && seen[in] && perZone[zone(best)] == fewest {
				break // the zones have come round again, for a dearer machine
			}
			seen[in], fewest = true, min(fewest, perZone[in])
			if (best == nil || perZone[in] < perZone[zone(best)]) && r.world.Pools().Takes(c, node, p.Pod, r.world.Daemons) {
				best = node
			}
		}
		if best != nil {
			r.suitAll = slices.DeleteFunc(r.suitAll, func(other *autoscale.Pool) bool { return !slices.Contains(suiting, other) })
			return best
		}
	}
	return nil
}

func (r *rehearsal) noteUnhelped(ours []*sim.Workload, lostZone string) {
	for _, wl := range ours {
		noted := func(u answer.Unhelped) bool { return u.Namespace == wl.Namespace && u.Workload == wl.String() }
		if lostZone != "" && wl.Is(kinds.PerNode) || r.unchecked(wl) != "" {
			continue
		}
		if missing := r.missing(wl); len(missing) > 0 && !slices.ContainsFunc(r.Unhelped, noted) {
			r.Unhelped = append(r.Unhelped, answer.Unhelped{Namespace: wl.Namespace, Workload: wl.String(), Pods: len(missing), LostZone: lostZone, Limit: diagnose.Displaced(r.world, missing[0]).Text})
		}
	}
}
