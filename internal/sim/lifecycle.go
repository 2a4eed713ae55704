package sim

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/memo"
)

// BelongsToNode reports whether it comes and goes with its node, as DaemonSet and mirror pods do.
func (p *Pod) BelongsToNode() bool {
	return p.target != "" || p.Workload.Is(kinds.Bare) && p.Mirror() || p.Workload.operatesDaemons()
}

// EditNode puts an edited copy in a node's place. Its taints and conditions may be changed in place.
func (w *World) EditNode(name string, edit func(*v1.Node)) {
	node := *w.engine.Node(name)
	node.Spec.Taints, node.Status.Conditions = slices.Clone(node.Spec.Taints), slices.Clone(node.Status.Conditions)
	edit(&node)
	w.putNode(&node)
}

// Taint gives a node a taint, in place of any with its key and effect. For what follows, see [World.TaintEvictions].
func (w *World) Taint(name string, taint v1.Taint) {
	w.EditNode(name, func(node *v1.Node) { setTaint(node, taint) })
	if w.OutOfService(name) {
		for _, p := range w.PodsOn(name) {
			if p.Terminating {
				w.remove(p)
			}
		}
	}
}

// OutOfService reports whether a node is down and marked as such, so that its terminating pods are deleted by force.
func (w *World) OutOfService(name string) bool {
	return w.Down(name) && slices.ContainsFunc(w.engine.Node(name).Spec.Taints, func(t v1.Taint) bool { return t.Key == v1.TaintNodeOutOfService })
}

func setTaint(node *v1.Node, taint v1.Taint) {
	node.Spec.Taints = append(slices.DeleteFunc(node.Spec.Taints, func(t v1.Taint) bool { return t.MatchTaint(&taint) }), taint)
}

// Cordon marks a node unschedulable, and taints it as the node lifecycle controller then does.
func (w *World) Cordon(name string) {
	w.EditNode(name, func(node *v1.Node) {
		node.Spec.Unschedulable = true
		setTaint(node, v1.Taint{Key: v1.TaintNodeUnschedulable, Effect: v1.TaintEffectNoSchedule})
	})
}

// Fail does what the node lifecycle controller does once some distinct nodes stop answering.
// It returns their pods, by workload and then by node. For what follows, see [World.TaintEvictions].
func (w *World) Fail(names []string) (pods []*Pod) {
	halted := map[string]bool{} // by zone
	for _, name := range names {
		zone := w.engine.Node(name).Labels[v1.LabelTopologyZone]
		if _, known := halted[zone]; !known {
			halted[zone] = w.HaltsEvictions(name, names)
		}
		w.EditNode(name, func(node *v1.Node) {
			others := slices.DeleteFunc(node.Status.Conditions, func(c v1.NodeCondition) bool { return c.Type == v1.NodeReady })
			node.Status.Conditions = append(others, v1.NodeCondition{Type: v1.NodeReady, Status: v1.ConditionUnknown})
			setTaint(node, v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoSchedule})
			if !halted[zone] {
				setTaint(node, v1.Taint{Key: v1.TaintNodeUnreachable, Effect: v1.TaintEffectNoExecute})
			}
		})
		pods = append(pods, w.PodsOn(name)...)
	}
	pods = byWorkload(slices.DeleteFunc(pods, func(p *Pod) bool { return w.waived[p.Workload] }))
	for _, p := range pods {
		w.MarkNotReady(p)
	}
	return pods
}

// byWorkload brings replicas together, since what is done to one leaves in the processor's cache all that the next needs.
func byWorkload(pods []*Pod) []*Pod {
	var groups [][]*Pod
	places := map[*Workload]int{}
	for _, p := range pods {
		i := memo.Get(places, p.Workload, func() int { groups = append(groups, nil); return len(groups) - 1 })
		groups[i] = append(groups[i], p)
	}
	return slices.Concat(groups...)
}

// HaltsEvictions reports whether the controller would suspect its own network, and leave the pods of one of the
// lost nodes alone: when every node is down, or most but not all of its zone, if that is small. The numbers are its defaults.
func (w *World) HaltsEvictions(name string, lost []string) bool {
	const smallZone, unhealthyPercent, fewNodes = 50, 55, 2
	zone := w.engine.Node(name).Labels[v1.LabelTopologyZone]
	if len(lost) == w.engine.Size() {
		return true
	}
	if zone != "" && w.engine.CountLabelled(v1.LabelTopologyZone, zone) > smallZone {
		return false
	}
	inZone := metav1.LabelSelectorRequirement{Key: v1.LabelTopologyZone, Operator: metav1.LabelSelectorOpDoesNotExist}
	if zone != "" {
		inZone.Operator, inZone.Values = metav1.LabelSelectorOpIn, []string{zone}
	}
	nodes := w.engine.Selected(&metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{inZone}})
	if nodes.Len() > smallZone {
		return false
	}
	down := 0
	for node := range nodes.All() {
		if slices.Contains(lost, node.Name) || w.Down(node.Name) {
			down++
		}
	}
	return down > fewNodes && down < nodes.Len() && 100*down >= unhealthyPercent*nodes.Len()
}

// A TaintEviction is a pod that a NoExecute taint drives off its node.
type TaintEviction struct {
	Pod     *Pod
	Seconds int64 // from when the taint came
}

// TaintEvictions lists, soonest first, what the taint eviction controller will do to some
// placed pods, leaving out those that belong to their nodes. Carry each out with [World.Expel].
func (w *World) TaintEvictions(pods []*Pod) []TaintEviction {
	due := make([]TaintEviction, 0, len(pods))
	for _, p := range pods {
		if seconds, ok := Tolerance(p.Spec.Tolerations, w.engine.Node(p.Node).Spec.Taints); ok && p.active() && !p.BelongsToNode() {
			due = append(due, TaintEviction{p, seconds})
		}
	}
	slices.SortStableFunc(due, func(a, b TaintEviction) int { return cmp.Compare(a.Seconds, b.Seconds) })
	return due
}

// Tolerance returns how long a pod may stay among taints, and whether there is any such limit.
func Tolerance(tolerations []v1.Toleration, taints []v1.Taint) (seconds int64, limited bool) {
	for _, taint := range taints {
		if taint.Effect != v1.TaintEffectNoExecute {
			continue
		}
		// Only the first toleration that covers a taint has a say.
		i := slices.IndexFunc(tolerations, func(t v1.Toleration) bool { return engine.Tolerates([]v1.Toleration{t}, &taint) })
		if i < 0 {
			return 0, true
		}
		if s := tolerations[i].TolerationSeconds; s != nil && (!limited || *s < seconds) {
			seconds, limited = max(0, *s), true
		}
	}
	return seconds, limited
}

// Expel deletes a pod gracefully, whatever its budgets say. On a node that is down and not
// out of service it never finishes, but quotas stop counting it once its grace period is over.
func (w *World) Expel(p *Pod) {
	w.stop(p, Deleted)
	if w.OutOfService(p.Node) {
		w.remove(p)
	} else if w.Down(p.Node) {
		w.chain.RefundAs(p.Pod, p.Name)
		w.retryRefused(p.Namespace)
	}
}

// Abandon deletes nodes that are down, for a caller who will ask only which other pods that helps. It saves
// work by leaving terminating replicas in their workloads, where those hold nothing and nothing waits for their end.
func (w *World) Abandon(names []string) {
	spent := func(p *Pod) bool {
		_, grouped := engine.GroupOf(p.Pod)
		holds := grouped || mountsClaim(p.Pod) || ownsClaims(p.Pod) || w.engine.HasDevices() || w.chain.HasQuota(p.Namespace)
		return p.Terminating && !holds && p.Workload.Is(kinds.Replicated) && p.Workload.Custom == nil && !p.Outdated()
	}
	for _, name := range names {
		w.deleteBut(w.engine.Node(name), spent)
	}
}

// Twin adds a fresh node that is like the named one in all but name and state, and returns its name.
func (w *World) Twin(name string) string {
	old := w.engine.Node(name)
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name + "-new", Labels: maps.Clone(old.Labels)}}
	for w.engine.Node(node.Name) != nil {
		node.Name += "-new"
	}
	for key, value := range node.Labels {
		if key == v1.LabelHostname || value == name { // drivers of local volumes have such labels too
			node.Labels[key] = node.Name
		}
	}
	node.Spec.Taints = slices.DeleteFunc(slices.Clone(old.Spec.Taints), func(t v1.Taint) bool { return autoscale.IsTransient(&t) })
	node.Status = v1.NodeStatus{Capacity: old.Status.Capacity, Allocatable: old.Status.Allocatable, DeclaredFeatures: old.Status.DeclaredFeatures}
	w.putNode(node)
	w.addSlices(autoscale.CopySlices(w.engine, name, node.Name))
	if drivers := get[storagev1.CSINode](w, Ref{"", "CSINode", name}); drivers != nil {
		twin := &storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name, Annotations: drivers.Annotations}, Spec: drivers.Spec}
		w.write(RefOf(twin), twin)
	}
	return node.Name
}

// Bar keeps autoscalers, until undone, from adding nodes whose labels match.
func (w *World) Bar(selector labels.Selector) { set(w, &w.scaler.pools, w.Pools().Without(selector)) }
