package engine

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/object/api"
)

// GroupLabel names a pod's Coscheduling PodGroup.
const GroupLabel = "scheduling.x-k8s.io/pod-group"

// A GroupKey names a PodGroup.
type GroupKey struct {
	Resource        *api.Resource // api.PodGroups or api.CoschedulingGroups
	Namespace, Name string
}

// GroupOf returns the PodGroup that a pod names, which need not exist.
func GroupOf(pod *v1.Pod) (key GroupKey, grouped bool) {
	if group := pod.Spec.SchedulingGroup; group != nil && group.PodGroupName != nil {
		return GroupKey{api.PodGroups, pod.Namespace, *group.PodGroupName}, true
	}
	if name := pod.Labels[GroupLabel]; name != "" {
		return GroupKey{api.CoschedulingGroups, pod.Namespace, name}, true
	}
	return GroupKey{}, false
}

// Upstream reports whether it is Kubernetes' own kind of PodGroup, and not Coscheduling's.
func (k GroupKey) Upstream() bool { return k.Resource == api.PodGroups }

// MinField is what its kind calls the minimum.
func (k GroupKey) MinField() string {
	if k.Upstream() {
		return "minCount"
	}
	return "minMember"
}

// A Group is what scheduling reads of a PodGroup of either kind.
type Group struct {
	GroupKey
	Min int // members that must have room before any is bound
	// Unmodelled says why the engine cannot answer for its members, if it cannot.
	Unmodelled string

	// Of upstream's kind.
	Priority      *int32 // nil until admitted
	PriorityClass string
	Indivisible   bool // to preempt one member is to preempt all

	// MinResources is of Coscheduling's kind. The engine does not act on it.
	MinResources v1.ResourceList
}

// groupSpec has the fields of both kinds.
type groupSpec struct {
	MinMember    int32           `json:"minMember"`
	MinResources v1.ResourceList `json:"minResources"`

	SchedulingPolicy struct {
		Basic *struct{} `json:"basic"`
		Gang  *struct {
			MinCount int32 `json:"minCount"`
		} `json:"gang"`
	} `json:"schedulingPolicy"`
	DisruptionMode struct {
		All *struct{} `json:"all"`
	} `json:"disruptionMode"`
	Priority              *int32 `json:"priority"`
	PriorityClassName     string `json:"priorityClassName"`
	PreemptionPolicy      string `json:"preemptionPolicy"`
	SchedulingConstraints struct {
		Topology []struct{} `json:"topology"`
	} `json:"schedulingConstraints"`
	ResourceClaims []struct{} `json:"resourceClaims"`
	Parent         string     `json:"parentCompositePodGroupName"`
}

// KeyOfGroup names an object if it is a PodGroup of either kind.
func KeyOfGroup(object runtime.Object) (key GroupKey, isGroup bool) {
	kind := object.GetObjectKind().GroupVersionKind().GroupKind()
	for _, r := range api.Groups {
		if meta, ok := object.(metav1.Object); ok && kind == r.GroupVersionKind().GroupKind() {
			return GroupKey{r, meta.GetNamespace(), meta.GetName()}, true
		}
	}
	return GroupKey{}, false
}

func readGroup(key GroupKey, object *unstructured.Unstructured) *Group {
	var spec groupSpec
	fields, _ := object.Object["spec"].(map[string]any)
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec)
	g, policy := &Group{GroupKey: key, Min: 1}, spec.SchedulingPolicy
	switch {
	case err != nil:
		g.Unmodelled = "cannot be read: " + err.Error()
	case !key.Upstream():
		g.Min, g.MinResources = max(1, int(spec.MinMember)), spec.MinResources
	case (policy.Basic == nil) == (policy.Gang == nil) || policy.Gang != nil && policy.Gang.MinCount < 1:
		g.Unmodelled = "is not valid: its schedulingPolicy must be either basic, or a gang with a minCount of 1 or more"
	case len(spec.SchedulingConstraints.Topology) > 0:
		g.Unmodelled = "has a topology constraint, which is not modelled"
	case spec.Parent != "":
		g.Unmodelled = "is part of a composite group, which is not modelled"
	case len(spec.ResourceClaims) > 0:
		g.Unmodelled = "has resource claims of its own, which are not modelled"
	case spec.PreemptionPolicy == string(v1.PreemptNever):
		g.Unmodelled = "has a preemption policy of its own, which is not modelled"
	case policy.Gang != nil:
		g.Min = int(policy.Gang.MinCount)
	}
	if g.Unmodelled != "" {
		g.Unmodelled = "its PodGroup " + key.Name + " " + g.Unmodelled
	}
	if key.Upstream() {
		g.Priority, g.PriorityClass, g.Indivisible = spec.Priority, spec.PriorityClassName, spec.DisruptionMode.All != nil
	}
	return g
}

type groupIndex struct {
	specs   map[GroupKey]*Group
	members map[GroupKey]map[*Pod]bool // those that take room
	// deciding is set within a group's cycle, where a member does not preempt for itself.
	deciding bool
}

func (c *Cluster) changeGroup(object *unstructured.Unstructured, exists bool) {
	if key, ok := KeyOfGroup(object); ok {
		replace(c, readGroup(key, object), exists, func(c *Cluster, g *Group, exists bool) *Group {
			return store(&c.groups.specs, key, g, exists)
		})
	}
}

func (x *groupIndex) note(p *Pod, present bool) {
	key, _ := GroupOf(p.Pod)
	members := x.members[key]
	store(&members, p, true, present)
	store(&x.members, key, members, len(members) > 0)
}

// Group returns a PodGroup, or nil if there is none of that name.
func (c *Cluster) Group(key GroupKey) *Group { return c.groups.specs[key] }

// Members lists, by name, the pods of a group that take room.
func (c *Cluster) Members(key GroupKey) []*Pod {
	return slices.SortedFunc(maps.Keys(c.groups.members[key]), compareNames)
}

// Scheduled counts the members that are bound or reserved, and not on their way out.
func (c *Cluster) Scheduled(key GroupKey) (count int) {
	for p := range c.groups.members[key] {
		if !p.terminating {
			count++
		}
	}
	return count
}

// unitOf returns the pods that are preempted if one is, the most important first.
func (c *Cluster) unitOf(p *Pod) []*Pod {
	if key, _ := GroupOf(p.Pod); cmp.Or(c.Group(key), &Group{}).Indivisible {
		return slices.SortedFunc(maps.Keys(c.groups.members[key]), moreImportant)
	}
	return []*Pod{p}
}

// unitsOf parts some pods into units, and completes each from other nodes.
func (c *Cluster) unitsOf(pods []*Pod) (units [][]*Pod) {
	seen := map[*Pod]bool{}
	for _, p := range pods {
		if !seen[p] {
			units = append(units, c.unitOf(p))
			for _, member := range units[len(units)-1] {
				seen[member] = true
			}
		}
	}
	return units
}
