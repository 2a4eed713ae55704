package object

import (
	"iter"
	"math"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// A Pod is a v1.Pod in two parts, of which replicas share the large one.
type Pod struct {
	// Shape is the pod with all that is in its Identity left blank.
	Shape *v1.Pod
	Identity
}

// An Identity is all that tells one pod from the replicas with which it shares a shape.
type Identity struct {
	Name              string
	NodeName          string
	CreationTimestamp Time
	Started           Time
	Terminating       bool // its shape has a deletion time
	Pinned            bool // its DaemonSet gave it an affinity for NodeName

	uidForm uint8
	uid     [16]byte
	changed Time     // its first condition; most pods keep only Ready
	history *history // nil for most
}

type history struct {
	changed                []Time // its other conditions
	restarts, initRestarts []int32
	uid                    types.UID
}

// SharedUID is the UID of a shape whose pods have been through an API server.
const SharedUID types.UID = "shared"

// A Time counts seconds, which is all that an API server keeps, from 1970 to 2106. Zero is no time.
type Time uint32

// Never comes after every time.
const Never Time = math.MaxUint32

// TimeOf converts a time, which may be the zero one. Any other that is out of range becomes the nearest that is not.
func TimeOf(t time.Time) Time {
	if t.IsZero() {
		return 0
	}
	return Time(min(max(t.Unix()+1, 1), int64(Never-1)))
}

// Meta converts it back.
func (t Time) Meta() metav1.Time {
	if t == 0 {
		return metav1.Time{}
	}
	return metav1.NewTime(time.Unix(int64(t)-1, 0).UTC())
}

// IdentityOf returns as much of a whole pod's identity as the scheduler reads.
func IdentityOf(pod *v1.Pod) Identity {
	id := Identity{Name: pod.Name, NodeName: pod.Spec.NodeName, Terminating: pod.DeletionTimestamp != nil}
	SetUID(&id, pod.UID)
	if pod.Status.StartTime != nil {
		id.Started = TimeOf(pod.Status.StartTime.Time)
	}
	return id
}

// On returns the identity of the same pod when it has just been given a node.
func (id *Identity) On(node string) *Identity {
	return &Identity{Name: id.Name, NodeName: node, uidForm: id.uidForm, uid: id.uid, history: id.history}
}

// Split takes over a pod, and makes it the shape. Below the top-level struct, it changes only the conditions.
func Split(pod *v1.Pod) Pod {
	p, status := Pod{pod, IdentityOf(pod)}, &pod.Status
	p.CreationTimestamp = TimeOf(pod.CreationTimestamp.Time)
	if p.HasUID() || p.CreationTimestamp != 0 {
		pod.UID = SharedUID
	}
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil && owner.Kind == "DaemonSet" && p.NodeName != "" {
		if pin := pinIn(pod.Spec.Affinity); pin != nil && *pin == p.NodeName {
			p.Pinned, pod.Spec.Affinity = true, repinned(pod.Spec.Affinity, "")
		}
	}
	pod.Name, pod.Spec.NodeName, pod.CreationTimestamp, status.StartTime = "", "", metav1.Time{}, nil

	for i := range status.Conditions {
		p.SetChanged(i, TimeOf(status.Conditions[i].LastTransitionTime.Time))
		status.Conditions[i].LastTransitionTime = metav1.Time{}
	}
	for i, c := range status.ContainerStatuses {
		p.SetRestarts(false, i, c.RestartCount)
	}
	for i, c := range status.InitContainerStatuses {
		p.SetRestarts(true, i, c.RestartCount)
	}
	if p.history != nil {
		status.ContainerStatuses = withRestarts(status.ContainerStatuses, nil)
		status.InitContainerStatuses = withRestarts(status.InitContainerStatuses, nil)
	}
	return p
}

// Whole builds the pod that [Split] was given.
func (p *Pod) Whole() *v1.Pod { return p.Onto(p.Shape) }

// Onto builds the pod that has this identity and a shape.
func (id *Identity) Onto(shape *v1.Pod) *v1.Pod {
	pod := new(*shape)
	status := &pod.Status
	id.Stamp(pod)
	if id.Started != 0 {
		status.StartTime = new(id.Started.Meta())
	}
	status.Conditions = slices.Clone(status.Conditions)
	for i := range status.Conditions {
		status.Conditions[i].LastTransitionTime = id.Changed(i).Meta()
	}
	if h := id.history; h != nil {
		status.ContainerStatuses = withRestarts(status.ContainerStatuses, h.restarts)
		status.InitContainerStatuses = withRestarts(status.InitContainerStatuses, h.initRestarts)
	}
	return pod
}

// Stamp fills in a copy of a shape, but for its status.
func (id *Identity) Stamp(pod *v1.Pod) {
	pod.Name, pod.UID, pod.Spec.NodeName, pod.CreationTimestamp = id.Name, id.UID(), id.NodeName, id.CreationTimestamp.Meta()
	if id.Pinned {
		pod.Spec.Affinity = repinned(pod.Spec.Affinity, id.NodeName)
	}
}

// ComparePods orders pods by namespace and name, as text.
func ComparePods(a, b *Pod) int {
	if a.Shape != b.Shape && a.Shape.Namespace != b.Shape.Namespace {
		return strings.Compare(a.Shape.Namespace, b.Shape.Namespace)
	}
	return strings.Compare(a.Name, b.Name)
}

// InNamespace counts the pods at the start of a list that are in one namespace.
func InNamespace(pods []*Pod) (n int) {
	for n < len(pods) && pods[n].Shape.Namespace == pods[0].Shape.Namespace {
		n++
	}
	return n
}

// OfShape counts the pods at the start of a list that have one shape.
func OfShape(pods []*Pod) (n int) {
	for n < len(pods) && pods[n].Shape == pods[0].Shape {
		n++
	}
	return n
}

// Shapes yields those of some pods, and each only once where its pods come together.
func Shapes(pods []*Pod) iter.Seq[*v1.Pod] {
	return func(yield func(*v1.Pod) bool) {
		for rest := pods; len(rest) > 0 && yield(rest[0].Shape); {
			rest = rest[OfShape(rest):]
		}
	}
}

// Changed is the lastTransitionTime of one of the shape's conditions.
func (id *Identity) Changed(condition int) Time {
	switch {
	case condition == 0:
		return id.changed
	case id.history == nil:
		return 0
	}
	return at(id.history.changed, condition-1)
}

// SetChanged sets, once, what Changed returns.
func (id *Identity) SetChanged(condition int, t Time) {
	if condition == 0 {
		id.changed = t
	} else if t != 0 {
		setAt(&id.ownHistory().changed, condition-1, t)
	}
}

// MostRestarts is the highest restartCount of its containers, init containers aside.
func (id *Identity) MostRestarts() int32 {
	if id.history == nil || id.history.restarts == nil {
		return 0
	}
	return max(0, slices.Max(id.history.restarts))
}

// SetRestarts sets, once, the restartCount in one of the shape's container statuses.
func (id *Identity) SetRestarts(init bool, container int, count int32) {
	switch {
	case count == 0:
	case init:
		setAt(&id.ownHistory().initRestarts, container, count)
	default:
		setAt(&id.ownHistory().restarts, container, count)
	}
}

func (id *Identity) ownHistory() *history {
	if id.history == nil {
		id.history = &history{}
	}
	return id.history
}

func at[T any](list []T, i int) (value T) {
	if i < len(list) {
		value = list[i]
	}
	return value
}

func setAt[T any](list *[]T, i int, value T) {
	*list = append(*list, make([]T, max(0, i+1-len(*list)))...)
	(*list)[i] = value
}

func withRestarts(statuses []v1.ContainerStatus, counts []int32) []v1.ContainerStatus {
	statuses = slices.Clone(statuses)
	for i := range statuses {
		statuses[i].RestartCount = at(counts, i)
	}
	return statuses
}

// pinIn returns where an affinity names its one node, or nil if it is not of the form that a DaemonSet writes.
func pinIn(a *v1.Affinity) *string {
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return nil
	}
	terms := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchFields) != 1 || len(terms[0].MatchFields[0].Values) != 1 {
		return nil
	}
	return &terms[0].MatchFields[0].Values[0]
}

func repinned(a *v1.Affinity, node string) *v1.Affinity {
	a = new(*a)
	a.NodeAffinity = a.NodeAffinity.DeepCopy()
	*pinIn(a) = node
	return a
}
