package autoscale

import (
	"cmp"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// An Obstacle is what keeps one pool from adding a node for a pod.
type Obstacle struct {
	Pool string
	Kind ObstacleKind

	Key      string
	Values   []string
	Taint    *v1.Taint
	Resource v1.ResourceName
	// Need and Most are in the units of [engine.Resources], or count values, nodes or priority.
	Need, Most int64
	Cause      engine.Cause
}

// An ObstacleKind says which fields of an [Obstacle] are set.
type ObstacleKind uint8

// The kinds of obstacle.
const (
	Requirement  ObstacleKind = iota + 1 // the pod rules out what the pool offers for Key: Values, where those are listed
	UnknownLabel                         // the pool's nodes never have Key
	NotSelected                          // the pool is for pods that ask for one of Values for Key
	Tainted                              // the pod does not tolerate Taint
	AtLimit                              // a node would pass the limit, Most, on Resource, which may be "nodes"
	TooSmall                             // the pod has a Need of Resource, and no node has more than Most beside its DaemonSet pods
	TooFewValues                         // minValues has a Need of more values of Key than the pod leaves
	NoMachines                           // no known type meets the pool's own requirements; Values are the types that it names
	Refused                              // a rule of the scheduler, Cause, turns down even an empty node; Most is its attach limit
	InVain                               // as Refused, but Karpenter does not see it, and would launch nodes without end
	Barred                               // the nodes that would do are of a kind that has been lost
	Expendable                           // the pod's priority is below cluster-autoscaler's cut-off, Need
	Unseen                               // Pool is a group at zero, of up to Most nodes, of which the cluster shows nothing
)

// Obstacles says, by pool, why each that can grow would add no node for a pod. It leaves the cluster as it was.
func (s *Set) Obstacles(c *engine.Cluster, pod *v1.Pod, daemonSets []*v1.Pod) (list []Obstacle) {
	defer c.Checkpoint()()
	note := func(p *Pool, o *Obstacle) {
		if o != nil {
			o.Pool = p.Name
			list = append(list, *o)
		}
	}
	for _, p := range s.copying {
		note(p, p.obstacle(c, pod, daemonSets))
	}
	if len(s.launching) > 0 {
		b := newBatch(s, c, [][]*v1.Pod{{pod}}, daemonSets)
		stages := b.classes[0].stages
		last := stages[len(stages)-1]
		b.showDomains(last)
		for _, p := range s.launching {
			y := b.yard(p)
			sites, o := y.sitesFor(last, last.podLike(pod), true)
			if o == nil {
				_, o = y.draft(last, sites)
			}
			note(p, o)
		}
	}
	for _, g := range s.unseen {
		list = append(list, Obstacle{Pool: g.Name, Kind: Unseen, Most: int64(g.Max)})
	}
	slices.SortStableFunc(list, func(a, b Obstacle) int { return cmp.Compare(a.Pool, b.Pool) })
	return list
}

// obstacle is for a pool that copies a node. It tells of the zone that comes closest.
func (p *Pool) obstacle(c *engine.Cluster, pod *v1.Pod, daemonSets []*v1.Pod) *Obstacle {
	if p.ignores(pod) {
		return &Obstacle{Kind: Expendable, Need: expendableBelow}
	}
	closest, fewest := &Obstacle{Kind: Barred}, -1
	for node := range p.Candidates(c, pod) {
		full := p.atMaximum(c) || p.zoneFull(c, node)
		undo := c.Checkpoint()
		p.seen.enter(c, node)
		reserveDaemons(c, node, keep(daemonSets, func(daemon *v1.Pod) bool { return c.IsEligible(daemon, node.Name) }))
		causes := c.ObjectionsTo(pod, node.Name)
		switch {
		case len(causes) == 0 && !full:
			undo()
			return nil
		case len(causes) == 0:
			closest, fewest = &Obstacle{Kind: AtLimit, Resource: resourceNodes, Most: int64(p.Max)}, 0
		case fewest < 0 || len(causes) < fewest:
			closest, fewest = p.obstacleOf(c, pod, node, causes[0]), len(causes)
		}
		undo()
	}
	return closest
}

func (p *Pool) ignores(pod *v1.Pod) bool {
	return p.Scaler == ClusterAutoscaler && corehelpers.PodPriority(pod) < expendableBelow
}

func (p *Pool) obstacleOf(c *engine.Cluster, pod *v1.Pod, node *v1.Node, cause engine.Cause) *Obstacle {
	switch cause.Reason {
	case engine.UntoleratedTaint:
		return &Obstacle{Kind: Tainted, Taint: cause.Taint}
	case engine.Insufficient:
		requested, allocatable := c.Usage(node.Name)
		name := cause.Resource
		return &Obstacle{Kind: TooSmall, Resource: name, Need: engine.Requests(pod)[name], Most: max(0, allocatable[name]-requested[name])}
	case engine.NodeAffinityMismatch:
		wanted := alternatives(&pod.Spec)[0]
		for _, key := range wanted.keys() {
			if value, has := node.Labels[key]; has && !wanted[key].has(value) {
				return &Obstacle{Kind: Requirement, Key: key, Values: []string{value}}
			} else if !has && !wanted[key].absent {
				return &Obstacle{Kind: UnknownLabel, Key: key}
			}
		}
	}
	return p.refusal(node, cause)
}

func (p *Pool) refusal(node *v1.Node, cause engine.Cause) *Obstacle {
	o := &Obstacle{Kind: Refused, Cause: cause}
	if cause.Reason == engine.TooManyVolumes {
		for _, driver := range p.seen.csiNode(node).Spec.Drivers {
			if driver.Name == cause.Name && driver.Allocatable != nil && driver.Allocatable.Count != nil {
				o.Most = int64(*driver.Allocatable.Count)
			}
		}
	}
	return o
}
