package sim

import (
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// Operated reports whether its pods belong to a kind that berth has no controller for.
// Each of them comes back as it was, under its name and with its claims, once it is gone.
func (wl *Workload) Operated() bool { return wl.Is(kinds.Operated) }

// KeepsNames reports whether a pod's replacement has its name, and so must wait until it is gone.
func (wl *Workload) KeepsNames() bool { return wl.Is(kinds.Ordinal) || wl.Operated() }

// Service reports whether its pods are replicas that are meant to keep running, and not work that ends or a node's agents.
func (wl *Workload) Service() bool {
	if !wl.Operated() {
		return wl.Scalable()
	}
	t := wl.Template()
	return t != nil && !wl.operatesDaemons() && t.Spec.RestartPolicy != v1.RestartPolicyNever && t.Spec.RestartPolicy != v1.RestartPolicyOnFailure
}

// operatesDaemons reports whether it is an operator's own take on a DaemonSet.
func (wl *Workload) operatesDaemons() bool {
	return wl.Operated() && strings.Contains(wl.Kind, kinds.DaemonSet)
}

// wanted reports whether its operator would replace a pod. One that the snapshot shows
// terminating may be surplus or replaced already, unless claims make it one of a kind.
func (p *Pod) wanted() bool {
	return p.DeletionTimestamp == nil || slices.ContainsFunc(p.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil })
}

func (wl *Workload) wantedPods() (n int) {
	for _, p := range wl.pods() {
		if p.wanted() {
			n++
		}
	}
	return n
}

// vacate notes the slot that an operator's pod leaves.
func (w *World) vacate(p *Pod) {
	if wl := p.Workload; wl.Operated() && p.wanted() {
		push(w, &wl.vacant, slot{name: p.Name, heirOf: p.Whole()})
	}
}

// operators stands in for every controller that is not simulated.
type operators struct{ replicaSets }

func (operators) missing(wl *Workload, yield func(slot, string)) {
	if wl.refusal != nil {
		for _, s := range wl.vacant {
			yield(s, "")
		}
	}
}

func (c operators) sync(wl *Workload, _ task) {
	if len(wl.vacant) == 0 {
		return
	}
	c.Assume(fmt.Sprintf("the operator of a %s is assumed to bring each pod back as it was, with its claims", wl.Kind))
	var refused []slot
	for _, s := range wl.vacant {
		if !c.create(wl, wl.current(), s) {
			refused = append(refused, s)
		}
	}
	set(c, &wl.vacant, refused)
}

// reborn is a pod as it was before it had a node. It has been through admission already.
func reborn(old *v1.Pod) *v1.Pod {
	pod := &v1.Pod{TypeMeta: old.TypeMeta, Spec: old.Spec, ObjectMeta: metav1.ObjectMeta{
		Namespace: old.Namespace, Name: old.Name, Labels: old.Labels, Annotations: old.Annotations, OwnerReferences: old.OwnerReferences,
	}}
	pod.Spec.NodeName = ""
	return pod
}

// CloudNativePG keeps a budget that never lets the pod with this role go, and moves the role instead.
const (
	roleLabel, oldRoleLabel  = "cnpg.io/instanceRole", "role"
	primaryRole, standbyRole = "primary", "replica"
)

// switchOver hands the role of a primary on a cordoned node to a standby elsewhere.
// The operator does so once every instance is ready and no other shares the primary's node.
func (w *World) switchOver(p *Pod) {
	wl := p.Workload
	cordoned := func(p *Pod) bool { return w.engine.Node(p.Node) == nil || w.engine.Node(p.Node).Spec.Unschedulable }
	if p.Labels[roleLabel] != primaryRole || !cordoned(p) || wl.Ready() < wl.Replicas {
		return
	}
	var heir *Pod
	for _, other := range wl.Pods() {
		switch {
		case other == p:
		case other.Node == p.Node:
			return
		case heir == nil && other.serves() && other.Labels[roleLabel] == standbyRole && !cordoned(other):
			heir = other
		}
	}
	if heir != nil {
		w.Assume(fmt.Sprintf("%s/%s is assumed to switch over to a standby once its primary's node is cordoned", wl.Namespace, wl))
		w.assignRole(p, standbyRole)
		w.assignRole(heir, primaryRole)
	}
}

// tellOperator has a pod's operator react to a change in it.
func (w *World) tellOperator(p *Pod, gain podCounts) {
	wl := p.Workload
	if wl.Custom != nil {
		w.noteInResource(p, gain)
	}
	if gain.ready < 0 && wl.KeepsNames() && p.Labels[roleLabel] == primaryRole {
		w.failOver(p)
	}
}

// failOver gives the role of a primary that has stopped serving to a standby, if one still does.
func (w *World) failOver(p *Pod) {
	wl := p.Workload
	for _, heir := range wl.Pods() {
		if heir.serves() && heir.Labels[roleLabel] == standbyRole && !w.Down(heir.Node) {
			w.Assume(fmt.Sprintf("%s/%s is assumed to fail over to a standby when it loses its primary", wl.Namespace, wl))
			w.assignRole(p, standbyRole)
			w.assignRole(heir, primaryRole)
			return
		}
	}
}

// assignRole moves a pod under the budgets of another role. The engine keeps the labels that it was placed with.
func (w *World) assignRole(p *Pod, role string) {
	recount := func(gain podCounts) {
		for _, b := range p.budgets {
			set(w, &b.reported, false)
			w.countInBudget(b, p.Workload, gain)
		}
	}
	recount(podCounts{}.minus(p.podCounts()))
	pod := *p.Pod
	pod.Labels = with(pod.Labels, roleLabel, role, oldRoleLabel, role)
	set(w, &p.Pod, &pod)
	set(w, &p.budgets, w.namespace(p.Namespace).budgets.matching(pod.Labels))
	recount(p.podCounts())
}
