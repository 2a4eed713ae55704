package source

import (
	"maps"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
)

// A Change is one to what a snapshot would hold. Its objects are shared, and must not be written to.
type Change struct {
	// Listed is set if it was found by comparing lists, so that its time and its order are unknown.
	Listed bool

	kind     *kind
	key      types.NamespacedName
	old, now entry
}

// Resource is the changed object's.
func (c Change) Resource() *api.Resource { return c.kind.Resource }

// Pods returns a pod before and after. Either is nil if it does not exist, and both are for another resource.
func (c Change) Pods() (old, now *object.Pod) { return c.old.pod, c.now.pod }

// Objects is Pods for the other resources.
func (c Change) Objects() (old, now runtime.Object) {
	if c.old.other != nil {
		old = c.old.object
	}
	if c.now.other != nil {
		now = c.now.object
	}
	return old, now
}

// Version returns the API server's release, if the change tells of it. It is "" if the server will not say.
func (c Change) Version() (version string, told bool) {
	if c.kind != polled || c.key != factKey(0) {
		return "", false
	}
	return c.now.info.ServerVersion, true
}

// A State is a cluster as some changes have left it.
type State map[*kind]map[types.NamespacedName]entry

// Apply takes in a change.
func (s State) Apply(c Change) {
	held := memo.Get(s, c.kind, func() map[types.NamespacedName]entry { return map[types.NamespacedName]entry{} })
	if held[c.key] = c.now; c.now == (entry{}) {
		delete(held, c.key)
	}
}

// Unlisted reports whether a resource is a gap.
func (s State) Unlisted(r *api.Resource) bool {
	_, gap := s[kindsByName[r.GroupVersionKind().GroupKind()]][factKey(0)]
	return gap
}

// Freeze is quick. The function that it returns does the rest, and gives a snapshot of this moment that a simulation may take over.
func (s State) Freeze() func() *object.Snapshot {
	var entries []entry
	for _, k := range append(slices.Clip(kinds), polled) {
		entries = slices.AppendSeq(entries, maps.Values(s[k]))
	}
	return func() *object.Snapshot {
		snapshot, shapes := assemble(entries), map[*v1.Pod]*v1.Pod{}
		for i, o := range snapshot.Objects {
			snapshot.Objects[i] = o.DeepCopyObject()
		}
		pods := make([]object.Pod, len(snapshot.Pods))
		for i, pod := range snapshot.Pods {
			pods[i] = object.Pod{Shape: memo.Get(shapes, pod.Shape, func() *v1.Pod { return new(*pod.Shape) }), Identity: pod.Identity}
			snapshot.Pods[i] = &pods[i]
		}
		return snapshot
	}
}

// key takes the entry's place in its list, for a fact about the cluster has no name.
func (e entry) key(place int) types.NamespacedName {
	switch {
	case e.pod != nil:
		return types.NamespacedName{Namespace: e.pod.Shape.Namespace, Name: e.pod.Name}
	case e.info != nil:
		return factKey(place)
	}
	return types.NamespacedName{Namespace: e.namespace, Name: e.name}
}

func factKey(place int) types.NamespacedName {
	return types.NamespacedName{Name: "/" + strconv.Itoa(place)}
}
