package workload

import (
	"maps"
	"reflect"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// news is what has changed since the parked pods last had a look.
type news struct {
	anything bool // a change that is too rare to be worth telling apart
	topology bool // a node came, went or changed
	storage  bool
	nodes    map[string]bool // changed, or with more room
	moved    []*Pod          // placed, terminating or gone
}

func (n *news) empty() bool {
	return !n.anything && !n.topology && !n.storage && len(n.nodes)+len(n.moved) == 0
}

func (n *news) about(node string) {
	if n.nodes == nil {
		n.nodes = map[string]bool{}
	}
	n.nodes[node] = true
}

func (n *news) freed(p *Pod, node string) {
	n.about(node)
	n.moved = append(n.moved, p)
	n.storage = n.storage || len(p.Spec.Volumes) > 0
}

// wake returns to the queue the parked groups that the news could help.
func (w *World) wake() {
	n := w.agenda.news
	if w.agenda.news = (news{}); n.empty() || len(w.parked) == 0 {
		return
	}
	changed := sync.OnceValue(func() engine.NodeSet { return w.engine.NodesNamed(slices.Collect(maps.Keys(n.nodes))...) })
	woke := false
	for _, g := range w.parked {
		if p := w.first(g); p == nil || w.couldHelp(&n, changed, p, g.plugins) {
			w.requeue(g)
			woke = true
		}
	}
	if woke {
		set(w, &w.parked, slices.DeleteFunc(slices.Clone(w.parked), func(g *group) bool { return g.state != parked }))
	}
}

// couldHelp errs toward yes: a needless attempt costs only time.
func (w *World) couldHelp(n *news, changed func() engine.NodeSet, p *Pod, refusedBy engine.PluginSet) bool {
	const fewPods = 64 // past this many, asking the engine is quicker than reading their labels
	terms := engine.TermsOf(&p.Spec)
	social := refusedBy.Has(engine.InterPodAffinity) || refusedBy.Has(engine.PodTopologySpread) ||
		terms.Required() || len(p.Spec.TopologySpreadConstraints) > 0
	defaultSpread := refusedBy.Has(engine.PodTopologySpread) && len(p.Spec.TopologySpreadConstraints) == 0
	switch {
	case n.anything,
		n.storage && (refusedBy.Has(engine.VolumeBinding) || refusedBy.Has(engine.VolumeRestrictions) || refusedBy.Has(engine.VolumeZone)),
		social && (n.topology || defaultSpread || len(n.moved) > fewPods),
		social && slices.ContainsFunc(n.moved, func(other *Pod) bool { return minds(p, other) || other.Gone && minds(other, p) }):
		return true
	case p.target != "" || len(n.nodes) == 0:
		return n.nodes[p.target]
	}
	return w.engine.Eligible(p.Pod).Meets(changed())
}

// minds reports whether a required rule of p might count the other pod.
func minds(p, other *Pod) bool {
	mightSelect := func(s *metav1.LabelSelector) bool {
		if s == nil {
			return false
		}
		for key, value := range s.MatchLabels {
			if other.Labels[key] != value {
				return false
			}
		}
		return true
	}
	inTerm := func(t v1.PodAffinityTerm) bool { return mightSelect(t.LabelSelector) }
	terms := engine.TermsOf(&p.Spec)
	return slices.ContainsFunc(terms.Affinity, inTerm) || slices.ContainsFunc(terms.Anti, inTerm) ||
		slices.ContainsFunc(p.Spec.TopologySpreadConstraints, func(c v1.TopologySpreadConstraint) bool {
			return c.WhenUnsatisfiable == v1.DoNotSchedule && mightSelect(c.LabelSelector)
		})
}

func samePod(a, b *v1.Pod) bool {
	return maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(&a.Spec, &b.Spec)
}
