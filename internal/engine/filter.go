package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

// A cycle is the state of one question about one pod. It is reused, and its
// sets live in the cluster's scratch space.
type cycle struct {
	*Cluster
	pod        *v1.Pod
	profile    *profile
	namespace  *namespace
	priority   int32
	request    request
	containers request // request without pod-level resources
	compiled   *v1.Pod // whose request that is

	// What prepare works out for the filters.
	rejection  rejection
	names      []string // the only nodes that the pod may have, if it names any
	affine     dense    // nodes that pass its nodeSelector and node affinity; nil if it has neither
	watching   []*selector
	demands    []demand
	wants      []hold
	volumes    podVolumes
	spread     []constraint
	affinity   podAffinity
	fixed      []step // see fixedSteps
	knowsFixed bool

	// One run of the filters.
	mode     recording
	alive    dense // nodes not yet turned down
	entering dense // alive as the current plugin found it
	steps    []step

	scoring  scores
	trial    trial
	eviction eviction
}

// A rejection turns down every node at once, before any filter runs.
type rejection struct {
	plugin Plugin
	text   string
}

// recording says what a run of the filters keeps of the nodes that it turns down.
type recording uint8

const (
	nothing    recording = iota // all that a successful decision needs
	firstCause                  // what kube-scheduler reports
	everyCause                  // each rule is put to every node
)

// A step is the nodes turned down for one cause.
type step struct {
	Cause
	nodes dense
}

// begin compiles a pod and does the work of PreFilter.
func (c *Cluster) begin(pod *v1.Pod) *cycle {
	c.selectors.sweep(c)
	cy := c.bareCycle(pod)
	cy.request, cy.containers = compileRequest(pod, specOnly)
	cy.compiled = pod
	cy.namespace = c.namespaceOf(pod)
	cy.watching = c.appendWatching(cy.watching[:0], cy.namespace, pod.Labels)
	cy.prepareNodeAffinity()
	cy.prepareResources()
	cy.prepareVolumes()
	cy.prepareHolds()
	cy.prepareSpread()
	cy.preparePodAffinity()
	return cy
}

// bareCycle starts a question that reads little of the pod.
func (c *Cluster) bareCycle(pod *v1.Pod) *cycle {
	c.scratch.reset(len(c.all))
	cy := &c.cycle
	cy.Cluster, cy.pod, cy.priority = c, pod, corehelpers.PodPriority(pod)
	if cy.profile = c.config.profile(pod.Spec.SchedulerName); cy.profile == nil {
		cy.profile = defaultProfile
	}
	cy.rejection, cy.knowsFixed, cy.mode = rejection{}, false, nothing
	return cy
}

// reject records a PreFilter rejection, of which the first stands.
func (cy *cycle) reject(plugin Plugin, text string) {
	if cy.rejection.text == "" && cy.profile.preFilters.Has(plugin) {
		cy.rejection = rejection{plugin, text}
	}
}

// filter returns the nodes that pass every rule.
func (cy *cycle) filter(mode recording) dense { return cy.filterAmong(mode, cy.all) }

func (cy *cycle) filterAmong(mode recording, among dense) dense {
	cy.start(mode, among)
	if cy.rejection.text != "" && mode != everyCause {
		clear(cy.alive)
		return cy.alive
	}
	// Node affinity turns down the same nodes, so where it runs only the reason is at stake.
	if len(cy.names) > 0 && (mode == firstCause || mode == nothing && !slices.Contains(cy.profile.filters, NodeAffinity)) {
		cy.keep(Cause{Reason: NotNamed}, cy.only(cy.names...))
	}
	if cy.nominated.count > 0 {
		cy.filterWithNominated()
	}
	for _, plugin := range cy.profile.filters {
		if len(cy.pod.Spec.Volumes) > 0 || !volumePlugins.Has(plugin) {
			cy.run(plugin)
		}
	}
	return cy.alive
}

var volumePlugins = Plugins(VolumeRestrictions, NodeVolumeLimits, VolumeBinding, VolumeZone)

func (cy *cycle) start(mode recording, among dense) {
	cy.mode, cy.steps = mode, nil
	cy.alive = cy.scratch.clone(among)
	cy.entering = cy.alive
}

func (cy *cycle) run(plugin Plugin) {
	if cy.mode == firstCause {
		cy.entering = cy.alive
		if plugin == NodeResourcesFit || plugin == VolumeBinding {
			cy.entering = cy.scratch.clone(cy.alive)
		}
	}
	switch plugin {
	case NodeUnschedulable:
		cy.filterCordons()
	case NodeName:
		cy.filterNodeName()
	case TaintToleration:
		cy.filterTaints()
	case NodeAffinity:
		cy.filterNodeAffinity()
	case NodePorts, VolumeRestrictions:
		cy.filterHolds(plugin)
	case NodeResourcesFit:
		cy.filterResources()
	case NodeVolumeLimits:
		cy.filterVolumeLimits()
	case VolumeBinding:
		cy.filterVolumeBinding()
	case VolumeZone:
		cy.filterVolumeZones()
	case PodTopologySpread:
		cy.filterSpread()
	case InterPodAffinity:
		cy.filterPodAffinity()
	}
}

// drop turns nodes down. All rules go through it, so an explanation is the decision's own record.
func (cy *cycle) drop(why Cause, failing dense) {
	if cy.mode != nothing {
		cy.record(why, failing)
	}
	if cy.mode != everyCause {
		cy.alive.andNot(failing)
	}
}

func (cy *cycle) record(why Cause, failing dense) {
	among, nodes := cy.alive, cy.scratch.dirty()
	if why.Reason.joint() {
		among = cy.entering
	}
	if !nodes.intersect(failing, among) {
		cy.scratch.release(nodes)
		return
	}
	if i := slices.IndexFunc(cy.steps, func(s step) bool { return s.Taint == why.Taint && s.Cause == why }); i >= 0 {
		cy.steps[i].nodes.or(nodes)
		cy.scratch.release(nodes)
		return
	}
	cy.steps = append(cy.steps, step{why, nodes})
}

func (cy *cycle) dropSparse(why Cause, failing sparse) {
	if cy.mode == nothing {
		cy.alive.exclude(failing)
	} else if cy.entering.meets(failing) {
		nodes := cy.scratch.expand(failing)
		cy.drop(why, nodes)
		cy.scratch.release(nodes)
	}
}

func (cy *cycle) dropBands(why Cause, bands []band) {
	for _, b := range bands {
		cy.dropSparse(why, b.nodes)
	}
}

// keep turns down all but the passing nodes.
func (cy *cycle) keep(why Cause, passing dense) {
	if cy.mode == nothing {
		cy.alive.and(passing)
	} else {
		cy.drop(why, cy.scratch.without(cy.all, passing))
	}
}

func (cy *cycle) filterNodeName() {
	if name := cy.pod.Spec.NodeName; name != "" {
		cy.keep(Cause{Reason: OtherNodeName}, cy.only(name))
	}
}
