package autoscale

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// A Launch is a node that a pool adds.
type Launch struct {
	Pool *Pool
	Node *v1.Node
	For  *v1.Pod // the first pod that it is meant for
	// Guessed are the labels that its pods ask for and whose values berth does not know for its type.
	Guessed []string
}

// Batch returns the nodes that Karpenter, or GKE's auto-provisioning, would launch at once for
// pods that fit nowhere. Each group is pods that are alike, and daemonSets has a pod of each
// DaemonSet. The scheduler may use the nodes otherwise than was meant; what it leaves is for
// another batch. Batch leaves the cluster as it was.
//
// The nodes to come are in the engine meanwhile, as stand-ins without room, so
// that it alone answers for affinity, spread, ports and volumes.
func (s *Set) Batch(c *engine.Cluster, groups [][]*v1.Pod, daemonSets []*v1.Pod) []Launch {
	groups = keep(groups, func(pods []*v1.Pod) bool { return len(pods[0].Spec.ResourceClaims) == 0 })
	if len(s.launching) == 0 || len(groups) == 0 {
		return nil
	}
	undo := c.Checkpoint()
	b := newBatch(s, c, groups, daemonSets)
	for progress := true; progress; {
		progress = false
		for _, class := range b.classes {
			progress = b.serve(class) || progress
		}
	}
	undo()
	launches := make([]Launch, len(b.claims))
	for i, cl := range b.claims {
		launches[i] = cl.launch()
	}
	return launches
}

// Launches reports whether there is any pool that [Set.Batch] answers for.
func (s *Set) Launches() bool { return len(s.launching) > 0 }

type batch struct {
	set        *Set
	engine     *engine.Cluster
	classes    []*class
	keys       []string // the topology keys of all its pods, other than the hostname
	daemonSets []daemonSet
	yards      map[*Pool]*yard
	claims     []*claim
	claiming   []*yard // those that have claims
	shown      bool    // every pool's sites are in the engine
	standIns   int
}

type daemonSet struct {
	pod   *v1.Pod
	need  engine.Resources
	rules []requirements
}

func newBatch(s *Set, c *engine.Cluster, groups [][]*v1.Pod, daemonSets []*v1.Pod) *batch {
	b := &batch{set: s, engine: c, classes: classify(groups), yards: map[*Pool]*yard{}}
	keys := map[string]bool{}
	for _, class := range b.classes {
		for _, key := range class.stages[0].keys {
			keys[canonical(key)] = true
		}
	}
	b.keys = slices.Sorted(maps.Keys(keys))
	for _, pod := range daemonSets {
		need := engine.Requests(pod)
		need[v1.ResourcePods] = 1
		b.daemonSets = append(b.daemonSets, daemonSet{pod, need, alternatives(&pod.Spec)})
	}
	return b
}

// serve finds room for as many pods of a class as it can, and reports whether it did for any.
func (b *batch) serve(c *class) bool {
	var left []*v1.Pod
	for i, pod := range c.pods {
		if slices.ContainsFunc(c.stages, func(st *stage) bool { return b.place(st, st.podLike(pod)) }) {
			continue
		}
		if !hasClaims(pod) { // so the rest would fare the same
			if i == 0 {
				return false
			}
			left = append(left, c.pods[i:]...)
			break
		}
		left = append(left, pod)
	}
	served := len(left) < len(c.pods)
	c.pods = left
	return served
}

func hasClaims(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil || v.Ephemeral != nil })
}

// place tries the nodes that exist, then the claims with the fewest pods, then a new claim from each pool.
func (b *batch) place(st *stage, pod *v1.Pod) bool {
	c := b.engine
	if b.showDomains(st); st.social && c.Feasible(pod).Len() > 0 { // only rules about other pods can have let up
		if node := c.Decide(pod).Node; node != "" {
			c.Reserve(pod, node)
			return true
		}
	}
	if c.Rejection(pod) != "" {
		return false
	}
	type choice struct {
		yard  *yard
		sites siteSet
	}
	var choices []choice
	pools := b.set.index.suiting(st.wanted)
	for _, y := range b.busy(pools) {
		if sites, o := y.sitesFor(st, pod, false); o == nil {
			choices = append(choices, choice{y, sites})
		}
	}
	for {
		var best *lane
		var from choice
		for _, option := range choices {
			if l := option.yard.emptiest(st, option.sites); l != nil && (best == nil || (*l)[0].before((*best)[0])) {
				best, from = l, option
			}
		}
		if best == nil {
			break
		}
		// Whatever turns one pod of a stage away from a claim will turn away the rest.
		if cl := best.pop(); cl.admit(st, pod, from.sites) {
			st.lanes[from.yard].push(cl)
			return true
		}
	}
	return slices.ContainsFunc(pools, func(pool *Pool) bool {
		pool = b.set.byName[pool.Name] // which Without may have replaced
		return pool.launcher != nil && pool.Grows() && st.untolerated(pool.launcher.taints) == nil && b.yard(pool).open(st, pod)
	})
}

// busy returns the yards with claims that may be among some pools. It looks through the shorter list.
func (b *batch) busy(pools []*Pool) (yards []*yard) {
	if len(b.claiming) <= len(pools) {
		return b.claiming
	}
	for _, pool := range pools {
		if y := b.yards[b.set.byName[pool.Name]]; y != nil && len(y.claims) > 0 {
			yards = append(yards, y)
		}
	}
	return yards
}

// showDomains makes every value that any pool could offer count as a domain.
func (b *batch) showDomains(st *stage) {
	if len(st.spreads) > 0 && !b.shown {
		b.shown = true
		for _, pool := range b.set.launching {
			b.yard(pool)
		}
	}
}

// standInLabel marks the nodes that are in the engine only during a batch.
const standInLabel = "berth.dev/stand-in"

func (b *batch) standInName() string {
	b.standIns++
	return fmt.Sprintf("stand-in %d", b.standIns) // the space keeps it from any real node's
}
