package lint

import (
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A reach is where a pod's node rules and tolerations could ever let it go,
// however full or unwell the nodes are today.
type reach struct {
	matching engine.NodeSet // by labels
	usable   engine.NodeSet // and by taints too
	// offers are the usable nodes that pools could add, and barred those that only match.
	offers, barred []offer

	// These remember answers, which many workloads share.
	domains map[string]int
	values  map[string]sets.Set[string]
	gaps    map[string]engine.NodeSet
	closed  map[string]closure
	barring []*v1.Taint
}

type offer struct {
	pool *autoscale.Pool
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
	return l.reachBy(s, s.admittedRules.ways(), within)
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
	r := &reach{
		matching: l.engine.Matching(nil, required), usable: l.engine.Eligible(probe),
		domains: map[string]int{}, values: map[string]sets.Set[string]{}, gaps: map[string]engine.NodeSet{}, closed: map[string]closure{},
	}
	for _, pool := range l.world.Pools().Suiting(&spec) {
		if pool.Grows() || len(pool.Nodes) == 0 {
			l.addOffers(r, pool, probe, required)
		}
	}
	// Each takes room in proportion to the cluster, and every workload may have its own.
	const mostKept = 4096
	if len(l.reaches) == mostKept {
		clear(l.reaches)
	}
	l.reaches[string(key)] = r
	return r
}

func (l *linter) addOffers(r *reach, pool *autoscale.Pool, probe *v1.Pod, required *v1.NodeSelector) {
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
	r := l.reachOf(s)
	return memo.Get(r.gaps, key, func() engine.NodeSet { return r.usable.AndNot(l.nodesWith(key)) })
}

// placeable reports whether the scheduler has any nodes to choose from for a workload.
func (l *linter) placeable(s *subject) bool {
	return l.nodes && s.spec.NodeName == "" && l.reachOf(s).open()
}

// hiddenPools reports whether an autoscaler may have pools that berth cannot see.
func (l *linter) hiddenPools() bool {
	return l.world.Unlisted(api.NodePools) || slices.ContainsFunc(l.world.Pools().Pools, func(p *autoscale.Pool) bool { return p.Scaler == autoscale.ClusterAutoscaler })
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
