package sim

import (
	"slices"
	"sync"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// news is what has changed since the parked pods last had a look.
type news struct {
	anything bool // a change that is too rare to be worth telling apart
	topology bool // a node came, went or changed
	storage  bool
	devices  bool     // some are free that were not
	nodes    []string // changed, or with more room
	moved    []*Pod   // placed, terminating or gone
}

func (n *news) empty() bool {
	return !n.anything && !n.topology && !n.storage && !n.devices && len(n.nodes)+len(n.moved) == 0
}

func (n *news) about(node string) { n.nodes = append(n.nodes, node) }

func (n *news) freed(p *Pod, node string) {
	n.about(node)
	n.moved = append(n.moved, p)
	n.storage = n.storage || len(p.Spec.Volumes) > 0
	n.devices = n.devices || len(p.Spec.ResourceClaims) > 0
}

// wake returns to the queue the parked cohorts that the news could help.
func (q *queue) wake() {
	if q.agenda.news.empty() || len(q.parked) == 0 {
		q.agenda.news = news{}
		return
	}
	n := q.agenda.news
	q.agenda.news = news{}
	changed := sync.OnceValue(func() engine.NodeSet { return q.engine.NodesNamed(n.nodes...) })
	woke := false
	for _, g := range q.parked {
		helps := func(p *Pod) bool { return q.couldHelp(&n, changed, p, g.plugins) }
		if p := q.first(g); p == nil || helps(p) || g.gang != nil && slices.ContainsFunc(g.pods, helps) {
			q.requeue(g)
			woke = true
		}
	}
	if woke {
		set(q, &q.parked, slices.DeleteFunc(slices.Clone(q.parked), func(g *cohort) bool { return g.state != parked }))
	}
}

var countPods, readStorage, readDevices = engine.MatchMoved.Cures(), engine.StorageChanged.Cures(), engine.DevicesChanged.Cures()

// couldHelp errs toward yes: a needless attempt costs only time.
func (q *queue) couldHelp(n *news, changed func() engine.NodeSet, p *Pod, refusedBy profile.PluginSet) bool {
	const fewPods = 64 // past this many, asking the engine is quicker than reading their labels
	terms := engine.TermsOf(&p.Spec)
	social := refusedBy&countPods != 0 || terms.Required() || len(p.Spec.TopologySpreadConstraints) > 0
	defaultSpread := refusedBy.Has(engine.DefaultSpread.Plugin) && len(p.Spec.TopologySpreadConstraints) == 0
	switch {
	case n.anything,
		n.storage && refusedBy&readStorage != 0,
		n.devices && refusedBy&readDevices != 0,
		social && (n.topology || defaultSpread || len(n.moved) > fewPods),
		social && slices.ContainsFunc(n.moved, func(other *Pod) bool { return p.Minds(other) || other.Gone && other.Minds(p) }):
		return true
	case len(n.nodes) == 0:
		return false
	case p.target != "":
		return changed().Has(p.target)
	}
	return q.engine.Eligible(p.Pod).Meets(changed())
}

// Minds reports whether a required rule of its own might count the other pod.
func (p *Pod) Minds(other *Pod) bool {
	for s := range engine.CountedSelectors(&p.Spec) {
		if s.MightMatch(other.Labels) {
			return true
		}
	}
	return false
}
