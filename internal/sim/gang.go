package sim

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/release"
)

// A gang's waiting members are one cohort, although they may differ: they take one turn, and are parked together.
type gang struct {
	key  engine.GroupKey
	last *GangCycle
}

// A GangCycle is the latest try at placing a gang.
type GangCycle struct {
	engine.Gang
	engine.GangDecision
	Pods []*Pod // those of Waiting
}

// GangCycle returns the cycle that left a member Pending, or nil if there was none.
func (p *Pod) GangCycle() *GangCycle {
	if !p.inGang() || p.Status != Pending {
		return nil
	}
	return p.cohort.gang.last
}

func (p *Pod) inGang() bool { return p.cohort != nil && p.cohort.gang != nil }

// storesPodGroups reports whether a cluster shows its gate GenericWorkload to be on.
func storesPodGroups(snapshot *object.Snapshot, r release.Release) bool {
	return slices.ContainsFunc(snapshot.Objects, func(o runtime.Object) bool {
		custom, ok := o.(*unstructured.Unstructured)
		return ok && custom.GroupVersionKind() == api.PodGroups.GroupVersionKind()
	}) || r.Has(release.PodGroupAPI) && slices.ContainsFunc(snapshot.Pods, func(p *object.Pod) bool { return p.Shape.Spec.SchedulingGroup != nil })
}

// groupDoubt says why berth cannot place the members of a group, or returns "".
func (w *World) groupDoubt(key engine.GroupKey) string {
	gap, unlisted := w.gaps.unlisted[key.Resource]
	switch group := w.engine.Group(key); {
	case group == nil && unlisted:
		return gap.Text
	case key.Upstream() && !w.Release().Has(release.GenericWorkload):
		return fmt.Sprintf("it starts with the rest of pod group %q only if the feature gate GenericWorkload is on, which the cluster does not show", key.Name)
	case group != nil:
		return group.Unmodelled
	case !key.Upstream():
		return fmt.Sprintf("it starts with the rest of pod group %q or not at all, and there is no PodGroup of that name to say how many that is", key.Name)
	}
	return ""
}

// putGroup stores a PodGroup in the form that snapshots have it in.
func (w *World) putGroup(group runtime.Object) error {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(group)
	if err != nil {
		return err
	}
	stored := &unstructured.Unstructured{Object: fields}
	w.write(w.keyOf(stored), stored)
	w.agenda.news.anything = true
	return nil
}

// enqueueMember is enqueue for a pod whose group may yet come or change.
func (q *queue) enqueueMember(p *Pod, key engine.GroupKey) {
	g := q.gangs[key]
	if g == nil {
		g = &cohort{gang: &gang{key: key}}
		put(q, q.gangs, key, g)
	}
	if why := q.groupDoubt(key); why != "" {
		p.Status, p.message = Unchecked, saying(why)
	}
	p.cohort, p.turn = g, q.nextTurn()
	push(q, &g.pods, p)
	if g.state == parked {
		set(q, &q.parked, without(q.parked, g))
	}
	if g.state != queued {
		q.requeue(g)
	}
}

func (g *cohort) waiting() []*Pod {
	return slices.DeleteFunc(slices.Clone(g.pods), func(p *Pod) bool { return p.Gone || p.Node != "" })
}

// tell gives a waiting member its status.
func (q *queue) tell(p *Pod, status Status, message string) {
	if p.Status != status {
		q.change(p, func() { p.Status = status })
	}
	set(q, &p.message, saying(message))
}

// attemptGang is one group's cycle. It reports whether any member got a node.
func (q *queue) attemptGang(g *cohort) bool {
	key, pods := g.gang.key, g.waiting()
	set(q, &g.pods, pods)
	group, doubt := q.engine.Group(key), q.groupDoubt(key)
	if doubt != "" || group == nil {
		set(q, &g.gang.last, nil)
		for _, p := range pods {
			if doubt != "" {
				q.tell(p, Unchecked, doubt)
			} else {
				q.tell(p, Pending, fmt.Sprintf("waiting for its PodGroup %s, which does not exist", key.Name))
			}
		}
		return false
	}

	c := q.decideGang(group, pods)
	set(q, &g.gang.last, c)
	set(q, &g.plugins, c.Plugins())
	for i, p := range pods {
		if q.tell(p, Pending, c.Message(i)); c.Outcome != engine.GangAwaits && c.Nodes == nil {
			q.denominate(p)
		}
		if p.New && q.Autoscale && c.Nodes == nil {
			q.Need(p.Workload, api.NodePools, api.AutoscalerStatus)
		}
	}
	if c.Nodes != nil {
		q.startGang(c)
	}
	return c.Nodes != nil
}

func (q *queue) decideGang(group *engine.Group, pods []*Pod) *GangCycle {
	c := &GangCycle{Gang: engine.Gang{Group: *group}, Pods: pods}
	if c.Priority == nil {
		admitted := &v1.Pod{Spec: v1.PodSpec{PriorityClassName: c.PriorityClass}}
		q.chain.Complete(admitted)
		c.Priority = admitted.Spec.Priority
	}
	for _, p := range pods {
		c.Waiting = append(c.Waiting, p.Whole())
	}
	if q.counters.shuffled {
		c.BreakTie = func(pod *v1.Pod, _ string) string { return q.anyOf(q.engine.Ties(pod)) }
	}
	for again := true; again; {
		start := q.now()
		c.GangDecision = q.engine.DecideGang(&c.Gang)
		q.effort.Time += q.now().Sub(start)
		q.effort.Decisions += len(c.Tried)
		again = len(c.Victims) > 0 && q.reportBudgets()
		if i := c.Misfit(); i >= 0 && c.Tried[i].Failure.Deallocate != nil {
			q.deallocate(c.Tried[i].Failure.Deallocate)
			again = true
		}
	}
	return c
}

// startGang carries out a cycle that gave members nodes. The victims count as the first member's.
func (q *queue) startGang(c *GangCycle) {
	first := c.Pods[slices.IndexFunc(c.Nodes, func(node string) bool { return node != "" })]
	if victims := q.known(c.Victims); len(victims) > 0 {
		if q.Need(first.Workload, api.PodDisruptionBudgets); !c.Upstream() {
			q.RestOn(first.Workload, object.Gap{Resource: "coscheduling", Text: "a gang has room only if it preempts, and Coscheduling may not do so as berth does"})
		}
		set(q, &first.Victims, victims)
		q.evict(victims, first)
	}
	for i, p := range c.Pods {
		if c.Nodes[i] == "" {
			continue
		}
		if len(c.Victims) > 0 {
			nominated := *p.Whole()
			nominated.Status.NominatedNodeName = c.Nodes[i]
			q.change(p, func() { p.Pod = &nominated })
		}
		q.beforePlacing(p)
		set(q, &p.message, nil)
		q.bind(p, c.Nodes[i])
	}
	if len(c.MinResources) > 0 && !q.requestsCover(c.GroupKey, c.MinResources) {
		q.RestOn(first.Workload, object.Gap{Resource: "coscheduling", Text: fmt.Sprintf("PodGroup %s/%s has minResources beyond what its pods request, which is not checked", c.Namespace, c.Name)})
	}
}

// requestsCover reports whether the members that have room show, by having it, that there was room for some amounts.
func (q *queue) requestsCover(key engine.GroupKey, amounts v1.ResourceList) bool {
	short := engine.Requests(&v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: amounts}}}}})
	for _, p := range q.engine.Members(key) {
		for name, amount := range engine.Requests(p.Pod) {
			short[name] -= amount
		}
	}
	for _, amount := range short {
		if amount > 0 {
			return false
		}
	}
	return true
}

// misfit returns the first member that found no node, or nil if it is not room that the gang lacks.
func (g *gang) misfit() *Pod {
	if g.last == nil || g.last.Outcome != engine.GangLacksRoom {
		return nil
	}
	return g.last.Pods[g.last.Misfit()]
}

// copyNodesFor adds nodes for a gang, one at a time, for the members that find none once those before them have theirs.
func (s *scaler) copyNodesFor(g *cohort, unhelped map[*cohort]bool) (grew bool) {
	if s.queue.attemptGang(g) { // on nodes that were added for others
		return true
	}
	set(s, &s.queue.parked, without(s.queue.parked, g)) // it must get no turn while its members hold room
	var holding []*v1.Pod
	for _, p := range g.waiting() {
		pod := p.Whole()
		d := s.queue.decide(pod)
		if d.Failure != nil {
			pool, node := s.pools.OfferCopy(s.engine, pod, s.Daemons)
			if node == nil {
				continue
			}
			s.join(pool, node, p)
			if grew, d = true, s.queue.decide(pod); d.Failure != nil {
				break
			}
		}
		s.engine.Reserve(pod, d.Node)
		holding = append(holding, pod)
	}
	for _, pod := range holding {
		s.engine.Release(pod)
	}
	push(s, &s.queue.parked, g)
	unhelped[g] = grew && !s.queue.attemptGang(g)
	return grew
}
