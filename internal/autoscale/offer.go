package autoscale

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
)

// newNodeAnnotation marks the nodes that Candidates proposes.
const newNodeAnnotation = "berth.dev/new-node"

// IsNew reports whether a node is one that a pool would add, and not one that exists.
func IsNew(node *v1.Node) bool { return node.Annotations[newNodeAnnotation] != "" }

// Daemons returns the pods that DaemonSets would run on a node, which is in
// the cluster during the call. They need no names, and must not be pinned to
// another node. A nil Daemons means that there are none.
type Daemons func(*v1.Node) []*v1.Pod

// Offer returns a node that an autoscaler would add for one pod, and its pool,
// or nil and nil. It leaves the cluster as it was.
func (s *Set) Offer(c *engine.Cluster, pod *v1.Pod, daemons Daemons) (*Pool, *v1.Node) {
	return offer(c, pod, daemons, s.Suiting(&pod.Spec))
}

// OfferCopy is Offer without the pools that [Set.Batch] answers for.
func (s *Set) OfferCopy(c *engine.Cluster, pod *v1.Pod, daemons Daemons) (*Pool, *v1.Node) {
	if len(s.copying) == 0 {
		return nil, nil
	}
	return offer(c, pod, daemons, keep(s.Suiting(&pod.Spec), func(p *Pool) bool { return p.launcher == nil }))
}

// offer turns last to the pools that are in doubt, and before that to those with GPUs that the pod has no use for.
func offer(c *engine.Cluster, pod *v1.Pod, daemons Daemons, pools []*Pool) (*Pool, *v1.Node) {
	gpu := slices.ContainsFunc(slices.Collect(maps.Keys(engine.Requests(pod))), IsGPUResource)
	for _, doubtful := range [...]bool{false, true} {
		for _, suited := range [...]bool{true, false} {
			for _, p := range pools {
				if !p.Grows() || doubtful != (p.unbounded || p.doubt != "") || suited != (p.launcher != nil || gpu == slices.ContainsFunc(p.shapes, HasGPU)) {
					continue
				}
				if node := p.nodeFor(c, pod, daemons); node != nil {
					return p, node
				}
			}
		}
	}
	return nil, nil
}

// nodeFor returns a new node, within the pool's maximum or limits, that takes the pod beside its DaemonSet pods, or nil.
func (p *Pool) nodeFor(c *engine.Cluster, pod *v1.Pod, daemons Daemons) *v1.Node {
	if p.ignores(pod) || p.tooSmallFor(pod) || p.atMaximum(c) {
		return nil
	}
	var left engine.Resources
	if p.launcher != nil {
		if (&stage{tolerations: pod.Spec.Tolerations, lenient: true}).untolerated(p.launcher.taints) != nil {
			return nil
		}
		left = p.left(c)
	}
	for node := range p.Candidates(c, pod) {
		if within(node, left) && !p.zoneFull(c, node) && p.seen.takes(c, node, pod, daemons) {
			return node
		}
	}
	return nil
}

// tooSmallFor spares the engine a look at the nodes of a pool that copies one, if none has the CPU and memory.
func (p *Pool) tooSmallFor(pod *v1.Pod) bool {
	need := engine.Requests(pod)
	return p.launcher == nil && !slices.ContainsFunc(p.shapes, func(shape *v1.Node) bool {
		has := shape.Status.Allocatable
		return amount(has, v1.ResourceCPU) >= need[v1.ResourceCPU] && amount(has, v1.ResourceMemory) >= need[v1.ResourceMemory]
	})
}

// Takes reports whether a node, if it joined the cluster with the attach limits and devices
// of its like and ran its DaemonSet pods, would take the pod.
func (s *Set) Takes(c *engine.Cluster, node *v1.Node, pod *v1.Pod, daemons Daemons) bool {
	defer c.Checkpoint()()
	for _, slice := range s.Slices(c, node) {
		c.Apply(slice)
	}
	return s.seen.takes(c, node, pod, daemons)
}

func (s *seen) takes(c *engine.Cluster, node *v1.Node, pod *v1.Pod, daemons Daemons) bool {
	defer c.Checkpoint()()
	s.enter(c, node)
	if !c.IsEligible(pod, node.Name) {
		return false
	}
	if daemons != nil {
		reserveDaemons(c, node, daemons(node))
	}
	return c.IsFeasible(pod, node.Name)
}

func (s *seen) enter(c *engine.Cluster, node *v1.Node) {
	c.Apply(node)
	if drivers := s.csiNode(node); drivers != nil {
		c.Apply(drivers)
	}
}

func reserveDaemons(c *engine.Cluster, node *v1.Node, models []*v1.Pod) {
	for i, model := range models {
		daemon := new(*model)
		daemon.Name = fmt.Sprintf("daemon %d of %s", i, node.Name) // the spaces keep it from any real pod's
		c.Reserve(daemon, node.Name)
	}
}

// Candidates yields the nodes that the pool could gain next, whatever its
// maximum or limits, under one name that the cluster does not have. Karpenter
// chooses labels and size for a pod, so its candidates are those that might
// suit this one, cheapest first; other pools have one for each zone.
func (p *Pool) Candidates(c *engine.Cluster, pod *v1.Pod) iter.Seq[*v1.Node] {
	// Zones take turns, so that a growing pool stays balanced.
	turn := c.CountLabelled(Label, p.Name)
	name, _ := p.freeName(c, turn)
	shapes := slices.Values(rotated(p.shapes, turn))
	if p.launcher != nil {
		shapes = p.shapesFor(pod, turn)
	}
	return func(yield func(*v1.Node) bool) {
		for shape := range shapes {
			if node := p.newNode(shape, name); !p.bars(node.Labels) && !yield(node) {
				return
			}
		}
	}
}

// shapesFor yields the nodes that a launcher might choose for a pod. It passes over
// a model that has no more of anything that the pod needs than a cheaper one.
func (p *Pool) shapesFor(pod *v1.Pod, turn int) iter.Seq[*v1.Node] {
	return func(yield func(*v1.Node) bool) {
		l, need := p.launcher, engine.Requests(pod)
		need[v1.ResourcePods] = 1
		for _, wanted := range alternatives(&pod.Spec) {
			joint, o := l.join(l.requirements, wanted, pod.Spec.Tolerations)
			if o != nil {
				continue
			}
			models, places := p.unbarred(topologyKeys(&pod.Spec))
			models, _ = l.narrowModels(models, wanted)
			models = keep(models, func(m *model) bool { return m.holds(need, nil) })
			if l.tooFewValues(models) != "" {
				continue
			}
			places = rotated(keep(places, func(place labels.Set) bool { return l.unmetAt(place, wanted) == "" }), turn)
			steps := ladder(models, need)
			if len(places) > 0 && slices.ContainsFunc(slices.Collect(maps.Keys(places[0])), l.typeKey) {
				steps = nil // a place allows only some models
				for _, place := range places {
					steps = append(steps, ladder(keep(models, func(m *model) bool { return l.agrees(m, place) && !slices.Contains(steps, m) }), need)...)
				}
			}
			for _, m := range steps {
				for _, place := range places {
					if l.agrees(m, place) && !yield(l.shape(m, place, joint)) {
						return
					}
				}
			}
		}
	}
}

// ladder returns the models that have more of something needed than any before them.
// Room for pods is seldom what is short, so it must be four times as much.
func ladder(models []*model, need engine.Resources) (steps []*model) {
	names := slices.Collect(maps.Keys(need))
	most := make([]int64, len(names))
	for _, m := range models {
		raised := false
		for i, name := range names {
			if room := m.room[name]; room > most[i] && (name != v1.ResourcePods || room >= 4*most[i]) {
				most[i], raised = room, true
			}
		}
		if raised {
			steps = append(steps, m)
		}
	}
	return steps
}

func topologyKeys(spec *v1.PodSpec) []string {
	var keys []string
	for _, constraint := range spec.TopologySpreadConstraints {
		keys = append(keys, canonical(constraint.TopologyKey))
	}
	terms := engine.TermsOf(spec)
	for _, term := range slices.Concat(terms.Affinity, terms.Anti) {
		keys = append(keys, canonical(term.TopologyKey))
	}
	return keys
}

// freeName returns the first name after a number that the cluster does not have, and its own number.
func (p *Pool) freeName(c *engine.Cluster, number int) (string, int) {
	for {
		number++
		if name := fmt.Sprintf("%s-new-%d", nodePrefix(p.Name), number); c.Node(name) == nil {
			return name, number
		}
	}
}

func (p *Pool) newNode(shape *v1.Node, name string) *v1.Node {
	node := p.instantiate(shape, name)
	node.Annotations = map[string]string{newNodeAnnotation: "true"}
	return node
}

func rotated[T any](list []T, by int) []T {
	if len(list) == 0 {
		return nil
	}
	by %= len(list)
	return slices.Concat(list[by:], list[:by])
}
