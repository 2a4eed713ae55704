package engine

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
)

// This file bounds what other pods can take from a pod, in whatever order they come, without placing any.

// Havens returns sets of nodes that take a pod now. As other pods come and go its spread constraints may close
// all but one of the sets, and each arrival closes at most one more node. There are none if an arrival could close many, by a rule
// that reaches across nodes or by taking a shared device. Other pods' rules, and claims, are for the caller to rule out.
func (c *Cluster) Havens(pod *v1.Pod) (havens []NodeSet) {
	hard := func(s v1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == v1.DoNotSchedule }
	terms := TermsOf(&pod.Spec)
	if len(terms.Affinity) > 0 || slices.ContainsFunc(terms.Anti, func(t v1.PodAffinityTerm) bool { return !c.byNode(t.TopologyKey) }) ||
		len(pod.Spec.ResourceClaims) > 0 || c.HasDevices() && RequestsExtended(&pod.Spec) ||
		slices.ContainsFunc(c.bareCycle(pod).profile.DefaultConstraints, hard) {
		return nil
	}
	if !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, hard) {
		return []NodeSet{c.Feasible(pod)}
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
			return nil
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
	open := c.Feasible(probe)
	if wide < 0 {
		return []NodeSet{open}
	}
	s, domains := &pod.Spec.TopologySpreadConstraints[wide], c.SpreadDomains(pod, wide)
	if len(domains) == 0 || s.MinDomains != nil && len(domains) < int(*s.MinDomains) {
		return nil
	}
	for _, d := range domains {
		havens = append(havens, open.And(c.Matching(map[string]string{s.TopologyKey: d.Value}, nil)))
	}
	return havens
}

// Leeway counts the nodes in the smallest of a pod's [Cluster.Havens], or is 0 if it has none.
func (c *Cluster) Leeway(pod *v1.Pod) (least int) {
	for i, haven := range c.Havens(pod) {
		if n := haven.Len(); i == 0 || n < least {
			least = n
		}
	}
	return least
}

// byNode reports whether each node is a domain of its own under a topology key.
func (c *Cluster) byNode(key string) bool {
	k := c.labels[key]
	return k != nil && len(k.domains) == c.size
}

// A Crowd is pods that are about to be placed. Each weighs the largest share that it asks of an
// average node's free CPU, memory, storage or pods, so that no less than a node's room in weight can fill it.
type Crowd struct {
	c        *Cluster
	perUnit  [4]float64 // by column
	roomiest int64      // no node has more

	pods    int
	weight  int64
	special bool // one of them takes something that weight does not measure
}

func (c *Cluster) crowdColumns() [4]*resourceColumn {
	t := &c.resources
	return [...]*resourceColumn{&t.pods, &t.cpu.resourceColumn, &t.memory.resourceColumn, &t.storage}
}

// EmptyCrowd returns a Crowd to copy and add to. It is good until a node is added or a pod leaves.
func (c *Cluster) EmptyCrowd() Crowd {
	const averageNode = 1 << 20
	crowd := Crowd{c: c}
	for i, col := range c.crowdColumns() {
		var sum, most int64
		for id := range c.all.IDs() {
			free := min(max(0, col.free.Of[id]), math.MaxInt64/int64(c.size))
			sum, most = sum+free, max(most, col.free.Of[id])
		}
		if crowd.perUnit[i] = averageNode * float64(c.size) / float64(max(1, sum)); i == 0 {
			crowd.roomiest = int64(float64(most)*crowd.perUnit[i]) + 1
		}
	}
	return crowd
}

func (cr *Crowd) needs(pod *v1.Pod) (amounts [4]int64, special bool) {
	s := cr.c.shapeOf(pod)
	return [...]int64{1, s.request.cpu, s.request.memory, s.request.storage}, s.holds || s.mounts || len(s.request.scalars) > 0
}

// Add adds a pod.
func (cr *Crowd) Add(pod *v1.Pod) {
	amounts, special := cr.needs(pod)
	weight := 0.0
	for i, amount := range amounts {
		weight = max(weight, float64(amount)*cr.perUnit[i])
	}
	// A pod that outweighs every node fills only one.
	cr.Join(&Crowd{pods: 1, weight: int64(min(weight, float64(cr.roomiest))) + 1, special: special}, 1)
}

// Join adds some copies of another crowd.
func (cr *Crowd) Join(other *Crowd, copies int) {
	cr.pods, cr.weight, cr.special = cr.pods+copies*other.pods, cr.weight+int64(copies)*other.weight, cr.special || other.special
}

// Len counts its pods.
func (cr *Crowd) Len() int { return cr.pods }

// Within reports whether it is no larger than another by any measure.
func (cr *Crowd) Within(other *Crowd) bool {
	return cr.pods <= other.pods && cr.weight <= other.weight && (other.special || !cr.special)
}

// Spares reports whether, wherever the crowd goes, it leaves room for a pod on one of some nodes
// that take it now, even if some of those are closed by the pod's rules.
func (cr *Crowd) Spares(pod *v1.Pod, nodes NodeSet, closed int) bool {
	if nodes.Len() > cr.pods {
		return true
	}
	amounts, special := cr.needs(pod)
	if special && cr.special {
		return false
	}
	columns, lacking := cr.c.crowdColumns(), cr.weight+int64(closed)*cr.roomiest
	for id := range nodes.bits.IDs() {
		room := math.Inf(1)
		for i, amount := range amounts {
			if amount > 0 {
				room = min(room, float64(columns[i].free.Of[id]-amount)*cr.perUnit[i])
			}
		}
		if lacking -= int64(max(0, room)); lacking < 0 {
			return true
		}
	}
	return false
}
