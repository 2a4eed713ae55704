package engine

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-scheduler/berth/internal/engine/devices"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// Devices returns the index of devices and their claims. A cluster that never meets either has none.
func (c *Cluster) Devices() *devices.Index {
	if c.devices == nil {
		c.devices = devices.New(devices.FeaturesOf(c.config.Release), deviceNodes{c}, &c.journal)
	}
	return c.devices
}

// HasDevices reports whether any slice publishes some.
func (c *Cluster) HasDevices() bool { return c.devices != nil && c.devices.Size() > 0 }

// SimulateClaimController makes each pod that is deleted give up its claims, as that controller would see to.
func (c *Cluster) SimulateClaimController() { c.vacates = true }

func (c *Cluster) vacate(namespace, pod string) {
	if c.vacates && c.devices != nil {
		c.devices.Vacate(namespace, pod)
	}
}

type deviceNodes struct{ cluster *Cluster }

func (n deviceNodes) Node(id nodeID) *v1.Node { return n.cluster.nodes[id].object }
func (n deviceNodes) ID(name string) nodeID   { return n.cluster.idOf(name) }

// relabelled tells the index of a node that has come, or whose labels have changed.
func (c *Cluster) relabelled(id nodeID) {
	c.preferences.relabelled.note(id)
	if c.devices != nil {
		c.devices.NodeChanged(id)
	}
}

// podClaims is what a cycle knows of the pod's devices.
type podClaims struct {
	own       []devices.Claim
	rejection *devices.Rejection
	needs     []nodeClaims
	broken    nodeID // a node that got as far as this filter, and where the allocator failed
}

// nodeClaims are those that a pod needs on some nodes. There are several only if
// it asks for an extended resource that some nodes have and others make up with devices.
type nodeClaims struct {
	nodes  dense
	backed []v1.ResourceName
	claims []devices.Claim
}

// backedByDevices reports whether devices can stand for an extended resource.
func (cy *cycle) backedByDevices(name v1.ResourceName) bool {
	return cy.devices != nil && cy.devices.Backing(name) != ""
}

func (cy *cycle) prepareClaims() bool {
	p := &cy.claims
	p.own, p.rejection, p.needs, p.broken = p.own[:0], nil, p.needs[:0], noNode
	if len(cy.pod.Spec.ResourceClaims) == 0 && (cy.devices == nil || len(cy.request.scalars) == 0) || cy.profile.FilterRank[profile.DynamicResources] == 0 {
		return false
	}
	if p.own, p.rejection = cy.Devices().Claims(p.own, cy.pod); p.rejection != nil {
		cy.reject(profile.DynamicResources, p.rejection.Text())
		return false
	}
	if extended, found := cy.devices.AllocatedExtendedClaim(cy.pod); found {
		p.own = append(p.own, extended)
		p.needs = append(p.needs, nodeClaims{nodes: cy.all, claims: p.own})
		return true
	}
	p.needs = append(p.needs, nodeClaims{nodes: cy.all, claims: p.own})
	for _, s := range cy.request.scalars {
		if s.amount > 0 && cy.backedByDevices(s.name) {
			cy.splitNeeds(s.name)
		}
	}
	for i := range p.needs {
		if n := &p.needs[i]; len(n.backed) > 0 {
			n.claims = append(slices.Clip(p.own), cy.devices.ExtendedClaim(cy.pod, n.backed))
		}
	}
	p.needs = slices.DeleteFunc(p.needs, func(n nodeClaims) bool { return len(n.claims) == 0 })
	return len(p.needs) > 0
}

// splitNeeds sets apart the nodes that have none of a resource.
func (cy *cycle) splitNeeds(name v1.ResourceName) {
	p := &cy.claims
	for i, n := range p.needs {
		lacking := cy.scratch.Clone(n.nodes)
		cy.keepWithout(lacking, name)
		if !lacking.Empty() {
			p.needs[i].nodes = cy.scratch.Without(n.nodes, lacking)
			p.needs = append(p.needs, nodeClaims{nodes: lacking, backed: append(slices.Clip(n.backed), name)})
		}
	}
}

// keepWithout keeps the nodes whose kubelet offers none of an extended resource.
func (cy *cycle) keepWithout(set dense, name v1.ResourceName) {
	if col := cy.resources.scalars[name]; col != nil {
		set.AndNot(col.allocatable.Levels.Above(0))
	}
}

var allocationReasons = [...]Reason{
	devices.DoesNotFit: NoDevices, devices.Fails: NoDevices, devices.InvalidPool: InvalidDevicePool, devices.TooHard: DeviceSearchTimedOut,
}

func (cy *cycle) filterClaims() {
	p := &cy.claims
	for _, n := range p.needs {
		among := cy.scratch.Dirty()
		if !among.Intersect(n.nodes, cy.entering) {
			continue
		}
		if demand := cy.devices.Demand(n.claims); demand != nil {
			if p.broken == noNode {
				p.broken = cy.devices.FirstFailing(demand, among)
			}
			for verdict, nodes := range demand.Verdicts(among) {
				if failing := cy.scratch.Dirty(); verdict.Result != devices.Fits && failing.Intersect(nodes, among) {
					cy.drop(Cause{Reason: allocationReasons[verdict.Result]}, failing)
				}
			}
		}
		for i := range n.claims {
			if claim := &n.claims[i]; claim.Allocation != nil {
				cy.drop(Cause{Reason: ClaimElsewhere, Name: claim.Name}, cy.scratch.Without(among, cy.availableOn(claim)))
			}
		}
	}
}

// availableOn lends the nodes that can use a claim's allocation.
func (cy *cycle) availableOn(claim *devices.Claim) dense {
	switch {
	case claim.Readiness() == devices.NeverReady:
		return cy.scratch.Empty()
	case claim.Allocation.NodeSelector == nil:
		return cy.all
	}
	return cy.matchSelector(claim.Allocation.NodeSelector, withFields)
}

// checkClaims returns the error with which the last run of the filters would have ended.
// kube-scheduler looks no further than a nominated node that fits.
func (cy *cycle) checkClaims(feasible dense) error {
	p := &cy.claims
	if p.broken == noNode {
		return nil
	}
	if id := cy.nominatedID(); id != noNode && feasible.Has(id) {
		return nil
	}
	return fmt.Errorf(`running "DynamicResources" filter plugin: %w`, cy.devices.Err(p.needOn(p.broken), p.broken))
}

func (p *podClaims) needOn(id nodeID) []devices.Claim {
	for _, n := range p.needs {
		if n.nodes.Has(id) {
			return n.claims
		}
	}
	return nil
}

// idleClaim returns a claim whose devices keep the pod from a node, and serve no other pod. It reads the last run's steps.
func (cy *cycle) idleClaim() *resourcev1.ResourceClaim {
	for _, s := range cy.steps {
		if s.Reason != ClaimElsewhere {
			continue
		}
		for _, n := range cy.claims.needs {
			for i := range n.claims {
				if claim := &n.claims[i]; cy.devices.Idle(claim, cy.pod) && s.nodes.Exceeds(cy.availableOn(claim)) {
					return claim.Object
				}
			}
		}
	}
	return nil
}

func (cy *cycle) scoreClaims(p *scoresum.Partition) bool {
	if len(cy.claims.needs) == 0 {
		return false
	}
	term, among, scoring := p.NewTerm(0), cy.scratch.Dirty(), cy.scratch.Dirty()
	for _, n := range cy.claims.needs {
		among.Intersect(n.nodes, p.Nodes())
		base := 0
		for _, claim := range n.claims {
			if claim.Allocation != nil {
				base += devices.Score(claim.Spec, claim.Allocation)
			}
		}
		demand := cy.devices.Demand(n.claims)
		if demand == nil {
			term.Raise(cy.scratch.Pack(among), float64(base))
			continue
		}
		for verdict, nodes := range demand.Verdicts(among) {
			if base+verdict.Score > 0 && scoring.Intersect(nodes, among) {
				term.Raise(cy.scratch.Pack(scoring), float64(base+verdict.Score))
			}
		}
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 { return scoresum.Share(raw, all.Most) })
	return true
}

// Allocate returns a pod's claims, each with the allocation that it has or would get on
// a node. It returns none if the pod needs none there, or cannot have them. It takes no device.
func (c *Cluster) Allocate(pod *v1.Pod, nodeName string) []devices.Claim {
	if c.devices == nil || len(pod.Spec.ResourceClaims) == 0 && !RequestsExtended(&pod.Spec) {
		return nil
	}
	cy, id := c.claimsCycle(pod), c.idOf(nodeName)
	if id == noNode {
		return nil
	}
	claims := slices.Clone(cy.claims.needOn(id))
	if !c.devices.Allocate(claims, id) {
		return nil
	}
	return claims
}

// claimsCycle starts a question about a pod's claims alone.
func (c *Cluster) claimsCycle(pod *v1.Pod) *cycle {
	cy := c.bareCycle(pod)
	if cy.of != pod {
		cy.reading, cy.located = &cy.ownReading, false
		cy.readAmounts()
	}
	cy.prepareClaims()
	return cy
}

// RequestsExtended reports whether a pod asks for a resource that devices could stand for.
func RequestsExtended(spec *v1.PodSpec) bool {
	requests := func(c v1.Container) bool {
		for name := range c.Resources.Requests {
			if isScalar(name) {
				return true
			}
		}
		return false
	}
	return slices.ContainsFunc(spec.Containers, requests) || slices.ContainsFunc(spec.InitContainers, requests)
}

// Claims returns the claims that a pod would be allocated on some nodes, or why it can have none.
// Where the nodes differ in the extended resources that devices stand for, it answers for one sort.
func (c *Cluster) Claims(pod *v1.Pod, among NodeSet) ([]devices.Claim, *devices.Rejection) {
	p := &c.claimsCycle(pod).claims
	for _, n := range slices.Backward(p.needs) {
		if n.nodes.MeetsDense(c.widen(among)) {
			return slices.Clone(n.claims), nil
		}
	}
	return nil, p.rejection
}

// Shortage says why claims can be allocated on none of some nodes, or returns nil. It looks at every device.
func (c *Cluster) Shortage(claims []devices.Claim, among NodeSet) *devices.Shortage {
	return c.Devices().Explain(claims, c.widen(among))
}

// Supplies counts the cluster's devices for each option of one request of a claim.
func (c *Cluster) Supplies(spec *resourcev1.ResourceClaimSpec, request int) []devices.Supply {
	return c.Devices().Supplies(devices.Claim{Spec: spec}, request, c.all)
}

// Claims returns those whose devices Reserve holds for an assumed pod.
func (p *Pod) Claims() []devices.Claim {
	if p.reserved == nil {
		return nil
	}
	return p.reserved.claims
}

// assumeClaims starts (+1) or ends (-1) an assumed pod's hold on its devices.
func (c *Cluster) assumeClaims(p *Pod, sign int) {
	if claims := p.Claims(); len(claims) > 0 {
		c.devices.Assume(p.Name, claims, sign)
	}
}
