package engine

import (
	"math/bits"
	"slices"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// A cycle is the state of one question about one pod. It is reused, and its
// sets live in the cluster's scratch space.
type cycle struct {
	*Cluster
	*reading
	pod       *v1.Pod
	profile   *profile.Profile
	foreign   bool // its scheduler has no profile
	namespace *namespace
	priority  int32
	matching  []*selector // those that match the pod
	chosen    *node       // by the last decision that found one

	// For a pod that is no shared shape.
	newcomer   shape
	ownReading reading
	located    bool // the newcomer has all the postings that it would join

	// What prepare works out for the filters.
	idle       profile.PluginSet // see idlePlugins
	active     []profile.Plugin  // the filters that have anything to say, in the profile's order
	rejection  rejection
	names      []string // the only nodes that the pod may have, if it names any
	affine     dense    // nodes that pass its nodeSelector and node affinity; nil if it has neither
	demands    []demand
	wants      []hold
	volumes    podVolumes
	claims     podClaims
	spread     []constraint
	affinity   podAffinity
	fixed      []step // see fixedSteps
	knowsFixed bool

	// One run of the filters.
	mode       recording
	alive      dense // nodes not yet turned down
	entering   dense // alive itself or, for a joint filter, alive as that found it
	steps      []step
	taintSteps map[*v1.Taint]int // see stepOf

	scoring  scores
	dryRun   dryRun
	eviction eviction
}

// A rejection turns down every node at once, before any filter runs.
type rejection struct {
	plugin profile.Plugin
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

// begin reads a pod and does the work of PreFilter.
func (c *Cluster) begin(pod *v1.Pod) *cycle {
	c.sweep()
	c.Settle()
	like := c.shapes[pod]
	c.warm(pod, like)
	idleBefore := c.cycle.idle
	cy := c.bareCycle(pod)
	cy.read(like)
	cy.active, cy.idle = cy.active[:0], cy.idlePlugins()
	// A filter that has only just fallen idle is prepared once more, and so forgets the last pod.
	for rest := allFilters &^ (cy.idle & idleBefore); rest != 0; rest &= rest - 1 {
		if plugin := profile.Plugin(bits.TrailingZeros32(uint32(rest))); filters[plugin].prepare(cy) && cy.profile.FilterRank[plugin] > 0 {
			cy.active = append(cy.active, plugin)
		}
	}
	if cy.profile.ReordersFilters {
		slices.SortFunc(cy.active, func(a, b profile.Plugin) int { return cy.profile.FilterRank[a] - cy.profile.FilterRank[b] })
	}
	return cy
}

// bareCycle starts a question that reads little of the pod.
func (c *Cluster) bareCycle(pod *v1.Pod) *cycle {
	c.scratch.Reset(len(c.all))
	cy := &c.cycle
	c.bands = c.bands[:0]
	cy.Cluster, cy.pod, cy.priority = c, pod, corehelpers.PodPriority(pod)
	cy.profile = c.config.For(pod.Spec.SchedulerName)
	if cy.foreign = cy.profile == nil; cy.foreign {
		cy.profile = c.config.BuiltIn
	}
	cy.rejection, cy.knowsFixed, cy.mode, cy.idle = rejection{}, false, nothing, 0
	return cy
}

// reject records a PreFilter rejection, of which the first stands.
func (cy *cycle) reject(plugin profile.Plugin, text string) {
	if cy.rejection.text == "" && cy.profile.PreFilters.Has(plugin) {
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
	if len(cy.names) > 0 && (mode == firstCause || mode == nothing && cy.profile.FilterRank[profile.NodeAffinity] == 0) {
		cy.keep(Cause{Reason: NotNamed}, cy.only(cy.names...))
	}
	if cy.nominated.Count > 0 {
		cy.filterWithNominated()
	}
	cy.claims.broken = noNode
	for _, plugin := range cy.active {
		cy.run(plugin)
	}
	return cy.alive
}

func (cy *cycle) start(mode recording, among dense) {
	cy.mode, cy.steps, cy.taintSteps = mode, cy.steps[:0], nil
	cy.alive = cy.scratch.Clone(among)
	cy.entering = cy.alive
}

func (cy *cycle) run(plugin profile.Plugin) {
	if cy.entering = cy.alive; cy.mode == firstCause && filters[plugin].joint {
		cy.entering = cy.scratch.Clone(cy.alive)
	}
	filters[plugin].filter(cy)
}

// drop turns nodes down. All rules go through it, so an explanation is the decision's own record.
func (cy *cycle) drop(why Cause, failing dense) {
	if cy.mode != nothing {
		cy.record(why, failing)
	}
	if cy.mode != everyCause {
		cy.alive.AndNot(failing)
	}
}

// stepOf returns the place of the step for a cause, or -1 if that is to be the next. There may be a taint for every few nodes.
func (cy *cycle) stepOf(why Cause) int {
	if why.Taint == nil || len(cy.steps) < fewTaints {
		return slices.IndexFunc(cy.steps, func(s step) bool { return s.Taint == why.Taint && s.Cause == why })
	}
	if cy.taintSteps == nil {
		cy.taintSteps = map[*v1.Taint]int{}
		for i, s := range cy.steps {
			cy.taintSteps[s.Taint] = i
		}
	}
	if i, ok := cy.taintSteps[why.Taint]; ok {
		return i
	}
	cy.taintSteps[why.Taint] = len(cy.steps)
	return -1
}

func (cy *cycle) record(why Cause, failing dense) {
	why.dated = cy.wordsOtherwise(why.Reason)
	nodes := cy.scratch.Dirty()
	if !nodes.Intersect(failing, cy.entering) {
		cy.scratch.Release(nodes)
		return
	}
	if i := cy.stepOf(why); i >= 0 {
		cy.steps[i].nodes.Or(nodes)
		cy.scratch.Release(nodes)
		return
	}
	cy.steps = append(cy.steps, step{why, nodes})
}

func (cy *cycle) dropSparse(why Cause, failing sparse) {
	if cy.mode == nothing {
		cy.alive.Exclude(failing)
	} else if cy.entering.Meets(failing) {
		nodes := cy.scratch.Expand(failing)
		cy.drop(why, nodes)
		cy.scratch.Release(nodes)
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
		cy.alive.And(passing)
	} else {
		cy.drop(why, cy.scratch.Without(cy.all, passing))
	}
}
