package engine

import (
	"iter"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// This file bounds what other pods can take from a pod, in whatever order they come, without placing any.

// eachHaven lends sets of nodes that take a pod now. As other pods come and go its spread constraints may close
// all but one of the sets, and each arrival closes at most one more node. There are none if an arrival could close many, by a rule
// that reaches across nodes or by taking a shared device. Other pods' rules, and claims, are for the caller to rule out.
func (c *Cluster) eachHaven(pod *v1.Pod, visit func(dense)) {
	hard := func(s v1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == v1.DoNotSchedule }
	terms := TermsOf(&pod.Spec)
	if len(terms.Affinity) > 0 || slices.ContainsFunc(terms.Anti, func(t v1.PodAffinityTerm) bool { return !c.byNode(t.TopologyKey) }) ||
		len(pod.Spec.ResourceClaims) > 0 || c.HasDevices() && RequestsExtended(&pod.Spec) ||
		slices.ContainsFunc(c.bareCycle(pod).profile.DefaultConstraints, hard) {
		return
	}
	if !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, hard) {
		visit(c.begin(pod).filter(nothing))
		return
	}

	// A spread constraint never closes its emptiest domain. So one by node leaves open each node
	// without a match, and one by a wider key leaves at least one domain, though it could be any.
	wide, apart := -1, slices.Clone(terms.Anti)
	for i, s := range pod.Spec.TopologySpreadConstraints {
		switch {
		case !hard(s):
		case c.byNode(s.TopologyKey):
			apart = append(apart, v1.PodAffinityTerm{LabelSelector: s.LabelSelector, TopologyKey: s.TopologyKey})
		case wide >= 0:
			return
		default:
			wide = i
		}
	}
	probe := &v1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	probe.Spec.TopologySpreadConstraints = nil
	probe.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart}}
	if pod.Spec.Affinity != nil {
		probe.Spec.Affinity.NodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	if wide < 0 {
		visit(c.begin(probe).filter(nothing))
		return
	}
	s, domains := &pod.Spec.TopologySpreadConstraints[wide], c.SpreadDomains(pod, wide)
	if s.MinDomains != nil && len(domains) < int(*s.MinDomains) {
		return
	}
	open := c.begin(probe).filter(nothing)
	for _, d := range domains {
		haven := c.scratch.Expand(c.labels[s.TopologyKey].byValue[d.Value].nodes)
		haven.And(open)
		visit(haven)
	}
}

// Leeway returns a number of nodes that would take a pod however others come and go, less one for each that arrives.
func (c *Cluster) Leeway(pod *v1.Pod) int {
	least := -1
	c.eachHaven(pod, func(haven dense) {
		if n := haven.Count(); least < 0 || n < least {
			least = n
		}
	})
	return max(0, least)
}

// byNode reports whether each node is a domain of its own under a topology key.
func (c *Cluster) byNode(key string) bool {
	k := c.labels[key]
	return k != nil && k.nodes.Count == c.size && k.perNode()
}

// A Crowd is pods that are about to be placed. Each weighs the largest share that it asks of an average
// node's free pods, CPU, memory or storage. A node's room is its smallest such share, so it takes that weight to fill it.
type Crowd struct {
	*scales
	pods    int
	weight  int64
	special bool // one of them takes something that weight does not measure
}

// Room is counted in whole steps, as sets of nodes, so that it can be added up 64 nodes at a time.
const (
	averageRoom = 1 << 20
	roomStep    = averageRoom / 16
	mostRoom    = 2 * averageRoom
)

type scales struct {
	c       *Cluster
	perUnit [4]float64 // by resource
	rooms   []dense    // the nodes that have at least one step of room, two steps, and so on
	spare   shape      // to read a pod into
}

// EmptyCrowd returns a Crowd to copy and add to. It measures the room that nodes have now.
func (c *Cluster) EmptyCrowd() Crowd {
	t, s := &c.resources, &scales{c: c}
	columns := [...]*resourceColumn{&t.pods, &t.cpu.resourceColumn, &t.memory.resourceColumn, &t.storage}
	for i, col := range columns {
		var sum int64
		for id := range c.all.IDs() {
			sum += min(max(0, col.free.Of[id]), math.MaxInt64/int64(c.size))
		}
		if sum > 0 { // or else no node takes a pod that asks for any
			s.perUnit[i] = averageRoom * float64(c.size) / float64(sum)
		}
	}
	for id := range c.all.IDs() {
		room := float64(mostRoom)
		for i, col := range columns {
			if s.perUnit[i] > 0 {
				room = min(room, float64(col.free.Of[id])*s.perUnit[i])
			}
		}
		for step := range int(max(0, room)) / roomStep {
			if step == len(s.rooms) {
				s.rooms = append(s.rooms, make(dense, len(c.all)))
			}
			s.rooms[step].Add(id)
		}
	}
	return Crowd{scales: s}
}

// weigh returns a pod as a crowd of one.
func (s *scales) weigh(pod *v1.Pod) Crowd {
	like := s.c.shapes[pod]
	if like == nil {
		s.spare = shape{}
		like = s.c.compile(&s.spare, pod, nil)
	}
	weight := 0.0
	for i, amount := range [...]int64{1, like.request.cpu, like.request.memory, like.request.storage} {
		weight = max(weight, float64(amount)*s.perUnit[i])
	}
	// However heavy it is, it fills only one node.
	return Crowd{s, 1, int64(min(weight, mostRoom)) + 1, like.holds || like.mounts || len(like.request.scalars) > 0}
}

// Add adds a pod.
func (cr *Crowd) Add(pod *v1.Pod) { cr.Join(cr.weigh(pod), 1) }

// Join adds some copies of another crowd.
func (cr *Crowd) Join(other Crowd, copies int) {
	cr.pods, cr.weight, cr.special = cr.pods+copies*other.pods, cr.weight+int64(copies)*other.weight, cr.special || other.special
}

// Len counts its pods.
func (cr *Crowd) Len() int { return cr.pods }

// Within reports whether it is no larger than another by any measure.
func (cr *Crowd) Within(other Crowd) bool {
	return cr.pods <= other.pods && cr.weight <= other.weight && (other.special || !cr.special)
}

// Spares reports whether a pod is sure of a node that is not lost, whenever it comes and wherever
// the crowd goes, even if its own rules close some nodes.
func (cr *Crowd) Spares(pod *v1.Pod, lost NodeSet, closed int) bool {
	some, all := false, true
	cr.c.eachHaven(pod, func(haven dense) {
		haven.AndNot(cr.c.widen(lost))
		some, all = true, all && cr.leavesRoom(pod, haven, closed)
	})
	return some && all
}

// SparesAmong is Spares for some nodes that take the pod now. The crowd must include every pod placed since room was measured.
func (cr *Crowd) SparesAmong(pod *v1.Pod, nodes NodeSet, closed int) bool {
	return nodes.Len() > cr.pods || cr.leavesRoom(pod, cr.c.widen(nodes.Clone()), closed)
}

// DomainsOfRules splits some nodes by the topology key of each required rule that ties one node's fate to another's.
func (c *Cluster) DomainsOfRules(pod *v1.Pod, among NodeSet) iter.Seq[NodeSet] {
	var keys []string
	for _, s := range slices.Concat(pod.Spec.TopologySpreadConstraints, c.bareCycle(pod).profile.DefaultConstraints) {
		if s.WhenUnsatisfiable == v1.DoNotSchedule && !c.byNode(s.TopologyKey) {
			keys = append(keys, s.TopologyKey)
		}
	}
	terms := TermsOf(&pod.Spec)
	for i := range terms.Anti {
		if key := terms.Anti[i].TopologyKey; !c.byNode(key) {
			keys = append(keys, key)
		}
	}
	for i := range terms.Affinity {
		keys = append(keys, terms.Affinity[i].TopologyKey)
	}
	return func(yield func(NodeSet) bool) {
		for _, key := range keys {
			for _, value := range c.Domains(key, among) {
				if !yield(among.And(c.Matching(map[string]string{key: value}, nil))) {
					return
				}
			}
		}
	}
}

// leavesRoom uses up the set.
func (cr *Crowd) leavesRoom(pod *v1.Pod, nodes dense, closed int) bool {
	count := nodes.Count()
	if count > cr.pods {
		return true
	}
	own := cr.weigh(pod)
	if own.special && cr.special {
		return false
	}
	lacking := cr.weight + int64(closed)*mostRoom
	for step, roomy := range cr.rooms {
		nodes.And(roomy)
		if count = nodes.Count(); step == 0 {
			lacking += int64(count) * own.weight
		}
		if lacking -= int64(count) * roomStep; lacking < 0 || count == 0 {
			break
		}
	}
	return lacking < 0
}
