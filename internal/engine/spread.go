package engine

import (
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// A constraint is a topology spread constraint bound to the cluster's indexes.
type constraint struct {
	*v1.TopologySpreadConstraint
	index    int // in the pod's list, or -1 for a default
	key      *labelKey
	selector *selector
	hard     bool

	// Set for hard constraints only.
	eligible dense // the nodes that count; nil for all
	counts   domainCounts
	self     int // 1 if the pod counts itself
	least    int // the count of the emptiest domain
}

func (c *constraint) cause(reason Reason) Cause {
	return Cause{Reason: reason, Index: c.index, TopologyKey: c.TopologyKey}
}

// exceeds reports whether the pod would overfill a domain that holds count pods.
func (c *constraint) exceeds(count, least int) bool { return count+c.self-least > int(c.MaxSkew) }

func (cy *cycle) prepareSpread() (anyHard bool) {
	cy.spread = cy.spread[:0]
	if len(cy.spreadBy) == 0 {
		return false
	}
	bind := func(to *v1.TopologySpreadConstraint, index int, s *selector) {
		c := nodeset.Push(&cy.spread)
		c.TopologySpreadConstraint, c.index, c.key, c.selector = to, index, cy.topology(to.TopologyKey), s
		c.hard = to.WhenUnsatisfiable == v1.DoNotSchedule
	}
	own := cy.pod.Spec.TopologySpreadConstraints
	for i := range own {
		bind(&own[i], i, cy.spreadBy[i])
	}
	for i := 0; len(own) == 0 && i < len(cy.profile.DefaultConstraints); i++ {
		bind(&cy.profile.DefaultConstraints[i], -1, cy.spreadBy[0])
	}
	labelled := cy.withEveryKey(true)
	for i := range cy.spread {
		c := &cy.spread[i]
		if !c.hard {
			continue
		}
		anyHard, c.eligible = true, cy.eligibleFor(c, labelled)
		c.counts = cy.countByDomain(cy.siblings(c), c.key, c.eligible)
		c.least = cy.emptiest(c, nil)
		if slices.Contains(cy.matching, c.selector) {
			c.self = 1
		}
	}
	return anyHard
}

var nobody census

// siblings counts the pods that a constraint spreads. An empty selector counts
// none, although it matches the newcomer.
func (cy *cycle) siblings(c *constraint) *census {
	if c.selector.blank {
		return &nobody
	}
	return cy.countLiving(c.selector)
}

// withEveryKey lends the nodes that have the keys of all hard, or all soft,
// constraints, or returns nil if all nodes do.
func (cy *cycle) withEveryKey(hard bool) (labelled dense) {
	for i := range cy.spread {
		if c := &cy.spread[i]; c.hard == hard && (c.key == nil || c.key.nodes.Count < cy.size) {
			if labelled == nil {
				labelled = cy.scratch.Clone(cy.all)
			}
			keepLabelled(labelled, c.key)
		}
	}
	return labelled
}

// eligibleFor narrows a set by the constraint's inclusion policies. Nil stands for all nodes.
func (cy *cycle) eligibleFor(c *constraint, among dense) dense {
	honoursAffinity := cy.affine != nil && ptr.Deref(c.NodeAffinityPolicy, v1.NodeInclusionPolicyHonor) == v1.NodeInclusionPolicyHonor
	honoursTaints := ptr.Deref(c.NodeTaintsPolicy, v1.NodeInclusionPolicyIgnore) == v1.NodeInclusionPolicyHonor
	if !honoursAffinity && !honoursTaints {
		return among
	}
	if among == nil && !honoursTaints {
		return cy.affine
	}
	eligible := cy.scratch.Clone(cy.orAll(among))
	if honoursAffinity {
		eligible.And(cy.affine)
	}
	if honoursTaints {
		cy.keepTolerated(eligible)
	}
	return eligible
}

func (c *Cluster) orAll(set dense) dense {
	if set == nil {
		return c.all
	}
	return set
}

// emptiest is the lowest count among a hard constraint's domains, but for an eligible one that may be left aside.
func (cy *cycle) emptiest(c *constraint, aside *domain) int {
	least, known := math.MaxInt32, 0 // domains that have pods, or are aside
	for _, b := range c.counts.bands {
		domains := 1
		if c.key.perNode() {
			domains = b.nodes.Count
		}
		if aside != nil && b.nodes.Has(aside.nodes.First()) {
			domains--
		}
		if known += domains; domains > 0 {
			least = min(least, b.count)
		}
	}
	if aside != nil {
		known++
	}
	wanted := int(ptr.Deref(c.MinDomains, 1))
	if domains := c.key.domainsIn(c.eligible, max(known+1, wanted)); domains > known || wanted > 1 && domains < wanted {
		return 0
	}
	return least
}

func (cy *cycle) filterSpread() {
	for i := range cy.spread {
		c := &cy.spread[i]
		if !c.hard {
			continue
		}
		if c.key == nil {
			cy.drop(c.cause(SpreadLabelMissing), cy.all)
		} else if c.key.nodes.Count < cy.size {
			cy.keep(c.cause(SpreadLabelMissing), c.key.has)
		}
		for i := range c.counts.bands {
			if b := &c.counts.bands[i]; c.exceeds(b.count, c.least) {
				cy.dropSparse(c.cause(SpreadSkew), b.nodes)
			}
		}
	}
}

var spreadHooks = dryRunHooks{
	reset: func(t *dryRun) { t.siblings = nodeset.Zeroed(t.siblings, len(t.spread)) },
	move:  (*dryRun).moveSpread,
	check: (*dryRun).checkSpread,
}

// moveSpread counts terminating pods, as kube-scheduler does, although prepareSpread left them out.
func (t *dryRun) moveSpread(p *Pod, sign int) {
	for i := range t.spread {
		if c := &t.spread[i]; c.hard && t.orAll(c.eligible).Has(t.node.id) && c.selector.matches(p.namespace, p.Labels) {
			t.siblings[i] += sign
		}
	}
}

func (t *dryRun) checkSpread() {
	id := t.node.id
	for i := range t.spread {
		c := &t.spread[i]
		if !c.hard {
			continue
		}
		if !c.counts.covers(id) {
			t.object(c.cause(SpreadLabelMissing))
			continue
		}
		count, least := c.counts.at(id)+t.siblings[i], c.least
		if t.siblings[i] > 0 {
			least = t.emptiest(c, c.key.domainOf[id])
		}
		if t.siblings[i] != 0 {
			least = min(least, count)
		}
		if c.exceeds(count, least) {
			t.object(c.cause(SpreadSkew))
		}
	}
}

func (cy *cycle) scoreSpread(p *scoresum.Partition) bool {
	soft := make([]*constraint, 0, 4)
	for i := range cy.spread {
		if !cy.spread[i].hard {
			soft = append(soft, &cy.spread[i])
		}
	}
	if len(soft) == 0 {
		return false
	}
	// Zones make fewer tiers than hostnames do, so they go first. Only the first two terms can swap without changing how the sum rounds.
	if len(soft) > 1 && soft[0].TopologyKey == v1.LabelHostname {
		soft[0], soft[1] = soft[1], soft[0]
	}
	// Only the built-in defaults make do with nodes that lack a key.
	var labelled dense
	if cy.spread[0].index >= 0 || !cy.profile.SystemDefaults {
		labelled = cy.withEveryKey(false)
	}
	nodes := p.IgnoreBeyond(labelled).Count()
	for _, c := range soft {
		if c.key != nil {
			cy.addCrowding(p, c, nodes, labelled)
		}
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 {
		least, most := math.Round(all.Least), math.Round(all.Most)
		if most == 0 {
			return scoresum.MaxScore
		}
		return scoresum.Share(most+least-math.Round(raw), most)
	})
	return true
}

// addCrowding adds one soft constraint's term to the raw scores of so many nodes.
func (cy *cycle) addCrowding(p *scoresum.Partition, c *constraint, nodes int, labelled dense) {
	scored := p.Nodes()
	var unlabelled sparse
	if c.key.nodes.Count < cy.size {
		unlabelled = cy.scratch.Pack(cy.scratch.Without(scored, c.key.has))
	}
	siblings := cy.siblings(c)
	var bands []band
	var size int
	if c.TopologyKey == v1.LabelHostname { // by node, even if two nodes share one
		bands, size = cy.countByNode(siblings, c.key, nil).bands, nodes
	} else {
		eligible := cy.eligibleFor(c, labelled)
		if size = len(c.key.domains); nodes < cy.size {
			size = c.key.domainsIn(scored, cy.size)
		}
		// kube-scheduler takes the nodes without the key to have the empty value.
		blank := c.key.byValue[""]
		if unlabelled.Count > 0 && (blank == nil || !scored.Meets(blank.nodes)) {
			size++
		}
		if blank == nil {
			bands = cy.countAlike(siblings, c.key, eligible)
		} else {
			t := cy.countByDomain(siblings, c.key, eligible)
			strays := siblings.within(cy.scratch.Without(cy.orAll(eligible), c.key.has))
			bands = []band{{t.at(blank.nodes.First()) + strays, blank.nodes}}
			others := cy.scratch.Clone(cy.all)
			others.Exclude(blank.nodes)
			for _, b := range t.bands {
				bands = append(bands, band{b.count, cy.scratch.Mask(b.nodes, others)})
			}
		}
	}
	weight, slack := cy.logOf(size+2), float64(c.MaxSkew-1)
	term := p.NewTerm(slack)
	term.Raise(unlabelled, 0)
	for i := range bands {
		b := &bands[i]
		// The conversion rounds the product, which some processors would fuse with the sum.
		term.Raise(b.nodes, float64(float64(b.count)*weight)+slack)
	}
}

// logOf is the natural logarithm of a number above one, which is too slow to take for each pod.
func (c *Cluster) logOf(n int) float64 {
	if c.logs = nodeset.Extend(c.logs, n+1); c.logs[n] == 0 {
		c.logs[n] = math.Log(float64(n))
	}
	return c.logs[n]
}
