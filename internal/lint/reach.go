package lint

import (
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/pools"
)

// A survey is what is known of the nodes, worked out once for all workloads.
type survey struct {
	taints  []engine.Step   // those that keep pods off for good
	passing []v1.Toleration // for the taints that will go, such as a cordon's
	names   []string
	keys    []string
	values  map[string][]string
	having  map[string]engine.NodeSet
	reaches map[string]*reach
	// corrections hold, by key and value, the value that was meant: itself, if none is near.
	corrections map[[2]string]string
	// bench holds one node at a time, to ask the engine about nodes that pools would add.
	bench *engine.Cluster
}

func newSurvey(c *engine.Cluster) survey {
	s := survey{
		keys: c.LabelKeys(), values: map[string][]string{}, having: map[string]engine.NodeSet{},
		reaches: map[string]*reach{}, corrections: map[[2]string]string{}, bench: engine.New(nil),
	}
	seen := sets.New[string]()
	for _, step := range c.Taints() {
		switch key := step.Taint.Key; {
		case step.Taint.Effect == v1.TaintEffectPreferNoSchedule || step.Nodes.Len() == 0 || seen.Has(key):
		case pools.IsTransient(step.Taint):
			seen.Insert(key)
			s.passing = append(s.passing, v1.Toleration{Key: key, Operator: v1.TolerationOpExists})
		default:
			s.taints = append(s.taints, step)
		}
	}
	return s
}

// valuesOf lists in order the values that a label has on nodes.
func (l *linter) valuesOf(key string) []string {
	if _, ok := l.values[key]; !ok {
		l.values[key] = l.engine.Domains(key, l.engine.Nodes())
	}
	return l.values[key]
}

// nodesWith returns the nodes that have a label.
func (l *linter) nodesWith(key string) engine.NodeSet {
	if _, ok := l.having[key]; !ok {
		l.having[key] = l.engine.Selected(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}}})
	}
	return l.having[key]
}

// A reach is where a pod's node rules and tolerations could ever let it go,
// however full or unwell the nodes are today.
type reach struct {
	matching engine.NodeSet // by labels
	usable   engine.NodeSet // and by taints too
	// offers are the usable nodes that pools could add, and barred those that only match.
	offers, barred []offer
	domains        map[string]int
}

type offer struct {
	pool *pools.Pool
	node *v1.Node
}

func (r *reach) matches() bool { return r.matching.Len() > 0 || len(r.offers) > 0 || len(r.barred) > 0 }
func (r *reach) open() bool    { return r.usable.Len() > 0 || len(r.offers) > 0 }

// reachOf returns the reach of a workload's pods.
func (l *linter) reachOf(s *subject) *reach {
	if s.reach == nil {
		s.reach = l.reachWithin(s, nil)
	}
	return s.reach
}

// reachWithin returns the part of a workload's reach that meets some clauses.
func (l *linter) reachWithin(s *subject, within clauses) *reach {
	return l.reachBy(s, nodeRulesOf(&s.pod.Spec, s.path).ways(), within)
}

// reachBy returns what a workload's reach would be if a node could qualify in just these ways.
func (l *linter) reachBy(s *subject, ways []clauses, within clauses) *reach {
	spec := v1.PodSpec{Tolerations: s.pod.Spec.Tolerations}
	var required *v1.NodeSelector
	if len(ways) != 1 || len(ways[0])+len(within) > 0 {
		required = &v1.NodeSelector{}
		for _, way := range ways {
			required.NodeSelectorTerms = append(required.NodeSelectorTerms, way.and(within...).term())
		}
		spec.Affinity = &v1.Affinity{NodeAffinity: &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: required}}
	}
	if l.world.Pools().Grows() {
		// Karpenter offers a node for each value of a topology key, and only of those that a pod names.
		for _, t := range s.terms {
			spec.TopologySpreadConstraints = append(spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{TopologyKey: t.TopologyKey, WhenUnsatisfiable: v1.DoNotSchedule})
		}
	}
	key, _ := spec.Marshal() // which cannot fail
	if r := l.reaches[string(key)]; r != nil {
		return r
	}
	spec.Tolerations = slices.Concat(spec.Tolerations, l.passing)
	probe := &v1.Pod{Spec: spec}
	r := &reach{matching: l.engine.Matching(nil, required), usable: l.engine.Eligible(probe), domains: map[string]int{}}
	for _, pool := range l.world.Pools().Pools {
		if pool.Grows() || len(pool.Nodes) == 0 {
			l.addOffers(r, pool, probe, required)
		}
	}
	l.reaches[string(key)] = r
	return r
}

func (l *linter) addOffers(r *reach, pool *pools.Pool, probe *v1.Pod, required *v1.NodeSelector) {
	// A pool offers each size in every place, and sizes are no concern of lint's.
	const enough = 256
	found := 0
	for node := range pool.Candidates(l.engine, probe) {
		l.bench.Apply(node)
		switch {
		case l.bench.Eligible(probe).Len() > 0:
			r.offers, found = append(r.offers, offer{pool, node}), found+1
		case l.bench.Matching(nil, required).Len() > 0:
			r.barred, found = append(r.barred, offer{pool, node}), found+1
		}
		l.bench.Delete(node)
		if found == enough {
			return
		}
	}
}

// unlimited is the number of domains that a pool with no maximum could bring.
const unlimited = math.MaxInt32

// countDomains counts the values that a label has, or could come to have, within a reach.
func (l *linter) countDomains(r *reach, key string) int {
	if n, ok := r.domains[key]; ok {
		return n
	}
	n := l.engine.CountDomains(key, r.usable)
	counted := sets.New[string]()
	if key != v1.LabelHostname && len(r.offers) > 0 {
		counted.Insert(l.engine.Domains(key, r.usable)...)
	}
	for _, o := range r.offers {
		value, ok := o.node.Labels[key]
		if key == v1.LabelHostname {
			value = o.pool.Name
		}
		switch {
		case !ok || counted.Has(value):
			continue
		case key != v1.LabelHostname:
			n++
		case o.pool.Max == 0:
			n = unlimited
		default:
			n = min(unlimited, n+max(0, o.pool.Max-o.pool.Members(l.engine).Len()))
		}
		counted.Insert(value)
	}
	r.domains[key] = n
	return n
}

// lacking returns the nodes that a workload may use and that do not have a label.
func (l *linter) lacking(s *subject, key string) engine.NodeSet {
	return l.reachOf(s).usable.AndNot(l.nodesWith(key))
}

// placeable reports whether the scheduler has any nodes to choose from for a workload.
func (l *linter) placeable(s *subject) bool {
	return l.nodes && s.spec.NodeName == "" && l.reachOf(s).open()
}

// hiddenPools reports whether an autoscaler may have pools that berth cannot see.
func (l *linter) hiddenPools() bool {
	return l.world.Unlisted("nodepools") || slices.ContainsFunc(l.world.Pools().Pools, func(p *pools.Pool) bool { return p.Scaler == pools.ClusterAutoscaler })
}

// domainNoun is what to call one domain of a topology key.
func domainNoun(key string) string {
	switch {
	case key == v1.LabelHostname:
		return "node"
	case strings.HasSuffix(key, "/zone"):
		return "zone"
	case strings.HasSuffix(key, "/region"):
		return "region"
	}
	return "`" + key + "` domain"
}

// closedDomains returns those of some nodes that lie in domains where a reach has no node, and could get none.
func (l *linter) closedDomains(r *reach, key string, nodes engine.NodeSet) engine.NodeSet {
	outside := nodes.AndNot(r.usable)
	if key == v1.LabelHostname || outside.Len() == 0 {
		return outside
	}
	open := sets.New(l.engine.Domains(key, r.usable)...)
	for _, o := range r.offers {
		open.Insert(o.node.Labels[key])
	}
	closed := slices.DeleteFunc(l.engine.Domains(key, outside), open.Has)
	if len(closed) == 0 {
		return engine.NodeSet{}
	}
	return outside.And(l.engine.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{clauses{in(key, closed...)}.term()}}))
}

// example names the first of some nodes, without putting them all in order.
func (l *linter) example(nodes engine.NodeSet) string {
	if l.names == nil {
		l.names = l.engine.Nodes().Names()
	}
	return l.names[slices.IndexFunc(l.names, nodes.Has)]
}
