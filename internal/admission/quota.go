package admission

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/undo"

	"github.com/berth-scheduler/berth/internal/object"
)

// An entry is one line of a namespace's ledger of pods and claims. Most
// namespaces have no quota, so recording is only an append; a quota reads the
// ledger when it is asked to admit something.
type entry struct {
	object runtime.Object
	name   string // which a pod's shape lacks
	event  event
}

type event uint8

const (
	found   event = iota // it was there before, so a quota's status includes it
	created              // it is new
	deleted
)

type objectID struct {
	resource v1.ResourceName
	name     string
}

func identify(obj runtime.Object) objectID {
	switch o := obj.(type) {
	case *v1.Pod:
		return objectID{v1.ResourcePods, o.Name}
	case *resourcev1.ResourceClaim:
		return objectID{resourceClaims, o.Name}
	}
	return objectID{v1.ResourcePersistentVolumeClaims, obj.(metav1.Object).GetName()}
}

func (e entry) id() objectID { return objectID{identify(e.object).resource, e.name} }

func namespaceOf(obj runtime.Object) string { return obj.(metav1.Object).GetNamespace() }

// Charge counts a new, admitted pod or claim against its namespace's quotas,
// or returns a [*Refusal] and counts nothing.
func (c *Chain) Charge(obj runtime.Object) error { return c.ChargeAs(obj, identify(obj).name) }

// ChargeAs is Charge for an object that may be a pod's shape.
func (c *Chain) ChargeAs(obj runtime.Object, name string) error {
	e := entry{obj, name, created}
	refusal := c.room(obj)
	if refusal == nil {
		c.post(e)
		return nil
	}
	refusal.object, refusal.Namespace = e.id(), namespaceOf(obj)
	return refusal
}

// HasQuota reports whether any quota could refuse a charge in a namespace.
func (c *Chain) HasQuota(namespace string) bool { return len(c.namespace(namespace).quotas) > 0 }

func (c *Chain) room(obj runtime.Object) *Refusal {
	ns := c.namespace(namespaceOf(obj))
	quotas := slices.DeleteFunc(inOrder(ns.quotas), func(q *quota) bool { return !q.covers(obj) })
	if pod, ok := obj.(*v1.Pod); ok {
		for _, q := range quotas {
			if refusal := q.checkSpecified(pod); refusal != nil {
				return refusal
			}
		}
	}
	for _, q := range quotas {
		q.catchUp(ns)
		if refusal := q.checkRoom(c.wanted(obj)); refusal != nil {
			return refusal
		}
	}
	return nil
}

// wanted is [usage], remembered for pods' shapes: each quota asks, and a controller that is refused asks again whenever a pod goes.
func (c *Chain) wanted(obj runtime.Object) v1.ResourceList {
	const most = 1 << 14
	pod, ok := obj.(*v1.Pod)
	if !ok || pod.Name != "" {
		return usage(obj)
	}
	if c.usages == nil || len(c.usages) == most {
		c.usages = map[*v1.Pod]v1.ResourceList{}
	}
	return memo.Get(c.usages, pod, func() v1.ResourceList { return usage(pod) })
}

// Refund frees what a pod or claim holds, whether it was charged or applied.
// Refunding it again frees nothing.
func (c *Chain) Refund(obj runtime.Object) { c.record(obj, deleted) }

// RefundAs is Refund for an object that may be a pod's shape.
func (c *Chain) RefundAs(obj runtime.Object, name string) { c.post(entry{obj, name, deleted}) }

// Found counts a snapshot's pods as ones that the cluster had already. It comes before any is charged, and is not undone.
func (c *Chain) Found(pods []*object.Pod) {
	for len(pods) > 0 {
		ns, n := c.namespace(pods[0].Shape.Namespace), object.InNamespace(pods)
		if ns.found == nil {
			ns.found = pods[:n:n]
		} else {
			ns.found = append(ns.found, pods[:n]...)
		}
		pods = pods[n:]
	}
}

func (c *Chain) record(obj runtime.Object, what event) { c.post(entry{obj, identify(obj).name, what}) }

func (c *Chain) post(e entry) {
	ns := c.namespace(namespaceOf(e.object))
	ns.ledger.Push(e)
	undo.Push(&c.journal, posted{ns})
}

type posted struct{ *namespace }

func (ns posted) Undo() {
	e := ns.ledger.Pop()
	for _, q := range ns.quotas {
		if len(q.replaced) > ns.ledger.Len() {
			q.unread(e)
		}
	}
}

// A quota is a ResourceQuota and its usage. Usage starts from status.used, as
// the server's does. What the status lacks, because the quota is new or was
// written by hand, is added up from the ledger, as the controller would.
type quota struct {
	*v1.ResourceQuota
	usage    func(runtime.Object) v1.ResourceList // [Chain.wanted], which all quotas share
	used     v1.ResourceList
	present  map[objectID]runtime.Object
	replaced []runtime.Object // for each entry read so far, the version that it replaced
}

func (c *Chain) newQuota(o *v1.ResourceQuota) *quota {
	q := &quota{ResourceQuota: o, usage: c.wanted, used: v1.ResourceList{}}
	for name := range o.Spec.Hard {
		q.used[name] = o.Status.Used[name].DeepCopy()
	}
	return q
}

func (q *quota) catchUp(ns *namespace) {
	if q.present == nil {
		q.present = make(map[objectID]runtime.Object, len(ns.found))
		for _, pod := range ns.found {
			q.adjust(pod.Shape, (*resource.Quantity).Add, q.Status.Used)
			q.present[objectID{v1.ResourcePods, pod.Name}] = pod.Shape
		}
	}
	for len(q.replaced) < ns.ledger.Len() {
		e := ns.ledger.At(len(q.replaced))
		id := e.id()
		before := q.present[id]
		q.replaced = append(q.replaced, before)
		q.post(e, before, (*resource.Quantity).Add, (*resource.Quantity).Sub)
		q.present[id] = e.object
		if e.event == deleted {
			delete(q.present, id)
		}
	}
}

func (q *quota) unread(e entry) {
	last := len(q.replaced) - 1
	before := q.replaced[last]
	q.replaced = q.replaced[:last]
	q.post(e, before, (*resource.Quantity).Sub, (*resource.Quantity).Add)
	q.present[e.id()] = before
}

// post credits the entry's object and debits the version that it replaces.
func (q *quota) post(e entry, before runtime.Object, credit, debit func(*resource.Quantity, resource.Quantity)) {
	if before != nil {
		q.adjust(before, debit, nil)
	}
	switch {
	case e.event == found && before == nil:
		q.adjust(e.object, credit, q.Status.Used)
	case e.event != deleted:
		q.adjust(e.object, credit, nil)
	}
}

func (q *quota) adjust(obj runtime.Object, change func(*resource.Quantity, resource.Quantity), counted v1.ResourceList) {
	if hasKeysOf(counted, q.used) || !q.covers(obj) {
		return
	}
	for name, amount := range q.usage(obj) {
		_, done := counted[name]
		if total, limited := q.used[name]; limited && !done {
			change(&total, amount)
			q.used[name] = total
		}
	}
}

func (q *quota) checkRoom(wanted v1.ResourceList) (r *Refusal) {
	for name, hard := range q.Spec.Hard {
		amount, after := wanted[name], q.used[name].DeepCopy()
		if after.Add(amount); amount.IsZero() || after.Cmp(hard) <= 0 {
			continue
		}
		if r == nil {
			r = &Refusal{Reason: OverQuota, Quota: q.Name, Requested: v1.ResourceList{}, Used: v1.ResourceList{}, Limited: v1.ResourceList{}}
		}
		r.Requested[name], r.Used[name], r.Limited[name] = amount, q.used[name].DeepCopy(), hard
	}
	return r
}

func (q *quota) scopedByPriority() bool {
	return slices.Contains(q.Spec.Scopes, v1.ResourceQuotaScopePriorityClass) || q.Spec.ScopeSelector != nil &&
		slices.ContainsFunc(q.Spec.ScopeSelector.MatchExpressions, func(scope v1.ScopedResourceSelectorRequirement) bool {
			return scope.ScopeName == v1.ResourceQuotaScopePriorityClass
		})
}

// checkSpecified enforces that a quota on cpu or memory needs every container
// to state its share.
func (q *quota) checkSpecified(pod *v1.Pod) *Refusal {
	if resourcehelper.IsPodLevelResourcesSet(pod) {
		return nil
	}
	unstated := map[v1.ResourceName][]string{}
	for name := range q.Spec.Hard {
		plain, isLimit := strings.CutPrefix(strings.TrimPrefix(string(name), v1.DefaultResourceRequestsPrefix), limitsPrefix)
		if plain != string(v1.ResourceCPU) && plain != string(v1.ResourceMemory) {
			continue
		}
		var silent []string
		for c := range containers(&pod.Spec) {
			stated := c.Resources.Requests
			if isLimit {
				stated = c.Resources.Limits
			}
			if _, ok := stated[v1.ResourceName(plain)]; !ok {
				silent = append(silent, c.Name)
			}
		}
		if silent != nil {
			slices.Sort(silent)
			unstated[name] = silent
		}
	}
	if len(unstated) == 0 {
		return nil
	}
	return &Refusal{Reason: UnstatedResources, Quota: q.Name, Unstated: unstated}
}
