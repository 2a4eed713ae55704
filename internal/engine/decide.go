package engine

import (
	"errors"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// A Decision is the outcome of one scheduling cycle.
type Decision struct {
	// Node is the winner or, if there are Victims, the node that preemption nominates.
	Node string
	// Victims must leave Node before the pod fits there. The most important comes first.
	Victims []*Pod
	// Failure is nil if Node takes the pod as the cluster stands.
	Failure *Failure
}

// A Failure says why no node takes a pod.
type Failure struct {
	Nodes     int               // in the cluster
	Rejection string            // set if the pod was turned down before any node was looked at
	Counts    []Count           // otherwise, the nodes turned down for each reason
	Plugins   profile.PluginSet // that turned down the pod or any node
	Err       error             // set instead of all these if the cycle could not finish

	// Why preemption found no node: the pod may not preempt, or how each node came out.
	Ineligible string
	Preemption []Count
	// Found tells of the node that preemption did find, in the releases that do.
	Found string
	// KeepNomination is set if the pod's nominated node, if any, still stands.
	KeepNomination bool

	// Silent is set if kube-scheduler would not try the pod, nor say so, until its resource claims are there.
	Silent bool
	// Deallocate is a claim whose devices should be taken back, as they serve no other pod and keep this one from a node.
	Deallocate *resourcev1.ResourceClaim
}

// A Count is how many nodes gave one reason, in kube-scheduler's words.
type Count struct {
	Reason string
	Nodes  int
}

// Decide runs one scheduling cycle. It changes nothing that a caller can see.
// The pod should not itself take room in the cluster.
func (c *Cluster) Decide(pod *v1.Pod) Decision {
	cy := c.begin(pod)
	if why := c.unmodelled(pod, cy.foreign); why != "" {
		return Decision{Failure: &Failure{Err: errors.New(why)}}
	}
	if c.size == 0 {
		return Decision{Failure: &Failure{}}
	}
	feasible := cy.filter(nothing)
	if err := cy.checkClaims(feasible); err != nil {
		return Decision{Failure: &Failure{Err: err}}
	}
	id, settled := cy.foregone(feasible)
	if !settled {
		if err := cy.checkPreferences(); err != nil {
			return Decision{Failure: &Failure{Err: err}}
		}
		id = cy.choose(feasible)
	}
	if id == noNode {
		return cy.fail()
	}
	cy.chosen = c.nodes[id]
	cy.warmWinner(id)
	return Decision{Node: cy.chosen.name}
}

// foregone reports whether there is no need to score, and then returns the winner or noNode.
func (cy *cycle) foregone(feasible dense) (id nodeID, settled bool) {
	if id := cy.nominatedID(); id != noNode && feasible.Has(id) {
		return id, true
	}
	return feasible.Sole()
}

func (cy *cycle) nominatedID() nodeID {
	if name := cy.pod.Status.NominatedNodeName; name != "" {
		return cy.idOf(name)
	}
	return noNode
}

// fail runs the filters again, now keeping what each removed, and tries preemption.
func (cy *cycle) fail() Decision {
	failure := &Failure{Nodes: cy.size, Rejection: cy.rejection.text}
	if failure.Rejection != "" {
		failure.Plugins = profile.Plugins(cy.rejection.plugin)
	}
	if r := cy.claims.rejection; r != nil && r.Silent() {
		failure.Rejection, failure.Plugins, failure.Silent, failure.KeepNomination = r.Text(), profile.Plugins(profile.DynamicResources), true, true
		return Decision{Failure: failure}
	}
	cy.filter(firstCause)
	failure.Deallocate = cy.idleClaim()
	curable := cy.scratch.Empty()
	failure.Counts = slices.Grow(failure.Counts, len(cy.steps))
	for i := range cy.steps {
		s := &cy.steps[i]
		failure.Plugins |= profile.Plugins(s.Reason.Plugin())
		if s.Reason != NotNamed {
			failure.Counts = addCount(failure.Counts, s.Text(), s.nodes.Count())
		} else if cy.has(release.UnnamedNodesCounted) {
			failure.Counts = addCount(failure.Counts, cy.unnamedText(), s.nodes.Count())
		}
		if s.Reason.Curable() {
			curable.Or(s.nodes)
		}
	}
	for i := range cy.steps {
		if s := &cy.steps[i]; s.Reason == Insufficient && cy.keepTooSmall(s.nodes, s.Resource) {
			curable.AndNot(s.nodes)
		}
	}
	return cy.preempt(failure, curable)
}

// unnamedText also lists the plugin that turned down the nominated node, which kube-scheduler has tried by then.
func (cy *cycle) unnamedText() string {
	names := []string{profile.NodeAffinity.String()}
	for _, s := range cy.steps {
		if id := cy.nominatedID(); id != noNode && s.nodes.Has(id) {
			names = append(names, s.Reason.Plugin().String())
		}
	}
	slices.Sort(names)
	return "node(s) didn't satisfy plugin(s) [" + strings.Join(slices.Compact(names), " ") + "]"
}

func addCount(counts []Count, reason string, nodes int) []Count {
	if i := slices.IndexFunc(counts, func(c Count) bool { return c.Reason == reason }); i >= 0 {
		counts[i].Nodes += nodes
	} else if nodes > 0 {
		counts = append(counts, Count{reason, nodes})
	}
	return counts
}

// Summary is kube-scheduler's message up to where it turns to preemption.
func (f *Failure) Summary() string {
	switch {
	case f.Err != nil:
		return f.Err.Error()
	case f.Nodes == 0:
		return "no nodes available to schedule pods"
	case f.Rejection != "":
		return f.noneAvailable(f.Rejection)
	case len(f.Counts) == 0:
		return strings.TrimSuffix(f.noneAvailable(""), " .")
	}
	return f.noneAvailable(histogram(f.Counts))
}

// Message is what kube-scheduler writes in the pod's condition and event.
func (f *Failure) Message() string { return f.Words().String() }

func (f *Failure) noneAvailable(why string) string {
	return "0/" + strconv.Itoa(f.Nodes) + " nodes are available: " + why + "."
}

// histogram sorts whole phrases, counts included, as kube-scheduler does.
func histogram(counts []Count) string {
	phrases := make([]string, len(counts))
	for i, c := range counts {
		phrases[i] = strconv.Itoa(c.Nodes) + " " + c.Reason
	}
	slices.Sort(phrases)
	return strings.Join(phrases, ", ")
}
