package adapter

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// A setSpec is one of an adapter's sets, filled in. docs/operators.md says what each field means.
type setSpec struct {
	Name     string                `json:"name"`
	Part     *string               `json:"part"`
	Style    style                 `json:"style"`
	Replicas *int32                `json:"replicas"`
	Scale    *int32                `json:"scale"`
	Selector *metav1.LabelSelector `json:"selector"`
	Match    map[string]string     `json:"match"`

	Pod                v1.PodTemplateSpec           `json:"pod"`
	NodeRequirements   []v1.NodeSelectorRequirement `json:"nodeRequirements"`
	AddedAffinity      *v1.Affinity                 `json:"addedAffinity"`
	AntiAffinitySwitch *bool                        `json:"antiAffinitySwitch"`
	Claims             []claimSpec                  `json:"claims"`

	PodName        string            `json:"podName"`
	PodLabels      map[string]string `json:"podLabels"`
	FirstOrdinal   int32             `json:"firstOrdinal"`
	PooledOrdinals bool              `json:"pooledOrdinals"`
	GroupSize      int32             `json:"groupSize"`
	Together       string            `json:"together"`
	InOrder        bool              `json:"inOrder"`
	Indexed        bool              `json:"indexed"`

	Rollout rolloutSpec `json:"rollout"`
}

type claimSpec struct {
	Metadata  metav1.ObjectMeta            `json:"metadata"`
	ClaimName string                       `json:"claimName"`
	Spec      v1.PersistentVolumeClaimSpec `json:"spec"`
}

type rolloutSpec struct {
	Type            string              `json:"type"`
	MaxSurge        *intstr.IntOrString `json:"maxSurge"`
	MaxUnavailable  *intstr.IntOrString `json:"maxUnavailable"`
	Partition       int32               `json:"partition"`
	Paused          bool                `json:"paused"`
	InWaves         bool                `json:"inWaves"`
	Serial          bool                `json:"serial"`
	Trigger         any                 `json:"trigger"`
	RecreateOn      string              `json:"recreateOn"`
	RevisionLabel   string              `json:"revisionLabel"`
	CurrentRevision string              `json:"currentRevision"`
	AddedAffinity   *v1.Affinity        `json:"addedAffinity"`
}

// A style is a [kinds.Style] by name.
type style string

var (
	styles       = map[style]kinds.Style{"Replicated": kinds.Replicated, "Ordinal": kinds.Ordinal, "PerNode": kinds.PerNode, "Batch": kinds.Batch}
	rolloutTypes = map[string]kinds.RolloutType{"RollingUpdate": kinds.RollingUpdate, "Recreate": kinds.Recreate, "None": kinds.NoRollout, "OnDelete": kinds.NoRollout}
)

// A Set is a [kinds.PodSet] of a custom resource. It is never changed once made.
type Set struct {
	kinds.PodSet
	// Object is the one that says how many pods it has: the resource, or a part of it such as a node pool.
	Object *unstructured.Unstructured
	// Part tells it from the object's other sets, or is "".
	Part string
	// GroupSize is how many of its pods one replica of the object stands for.
	GroupSize int
	// PooledOrdinals is set if pods keep what numbers they have, and a new one takes the lowest that is free in the whole resource.
	PooledOrdinals bool
	// Together, if set, is a label. When one of its pods goes, so do the resource's others with the same value.
	Together string

	// InWaves is set if old pods stay until all the new ones that the resource has asked for are ready.
	InWaves bool
	// Serial is set if the operator replaces one pod at a time over all its sets, and one that has no node at once.
	Serial bool
	// RevisionLabel, if set, is the label that tells its pods' templates apart, and CurrentRevision its newest value.
	RevisionLabel, CurrentRevision string

	spec     *setSpec
	rendered value
	selects  labels.Selector
	// The template as trees, without added affinity: as the adapter gives it, and as the cluster's pods correct that.
	described, actual any
	rolling           bool
}

func newSet(resource *unstructured.Unstructured, spec *setSpec, rendered value, alone bool) (*Set, error) {
	style, ok := styles[cmp.Or(spec.Style, "Replicated")]
	if !ok {
		return nil, rendered.fault(path{"style"}, "must be "+oneOf(styles))
	}
	rollout, ok := rolloutTypes[cmp.Or(spec.Rollout.Type, "RollingUpdate")]
	switch {
	case !ok:
		return nil, rendered.fault(path{"rollout", "type"}, "must be "+oneOf(rolloutTypes))
	case *spec.Replicas < 0 || spec.FirstOrdinal < 0:
		return nil, rendered.fault(path{"replicas"}, "must not be negative")
	case style != kinds.Ordinal && len(spec.Claims)+len(spec.PodLabels) > 0:
		return nil, rendered.fault(path{"style"}, "must be Ordinal, for its pods to have claims or labels of their own")
	case style == kinds.Batch:
		rollout = kinds.NoRollout
	}
	s := &Set{
		Object: resource, GroupSize: max(1, int(spec.GroupSize)), PooledOrdinals: spec.PooledOrdinals, Together: spec.Together,
		InWaves: spec.Rollout.InWaves, Serial: spec.Rollout.Serial, RevisionLabel: spec.Rollout.RevisionLabel, CurrentRevision: spec.Rollout.CurrentRevision,
		spec: spec, rendered: rendered,
	}
	s.PodSet = kinds.PodSet{
		Name: cmp.Or(spec.Name, resource.GetName()), Style: style, Replicas: int(*spec.Replicas), Selector: spec.Selector,
		InOrder: spec.InOrder, FirstOrdinal: int(spec.FirstOrdinal), Indexed: spec.Indexed,
		Rollout: kinds.Rollout{Type: rollout, MaxSurge: spec.Rollout.MaxSurge, MaxUnavailable: spec.Rollout.MaxUnavailable, Partition: int(spec.Rollout.Partition)},
	}
	if r := &s.Rollout; spec.Rollout.Paused {
		*r = kinds.Rollout{Paused: true}
	} else if style == kinds.Replicated && r.Type == kinds.RollingUpdate { // as for a Deployment
		quarter := new(intstr.FromString("25%"))
		r.MaxSurge, r.MaxUnavailable = cmp.Or(r.MaxSurge, quarter), cmp.Or(r.MaxUnavailable, quarter)
	}
	if spec.Part != nil {
		s.Part = *spec.Part
	} else if !alone {
		s.Part = strings.TrimPrefix(s.Name, resource.GetName()+"-")
	}
	if o, ok := s.scaleField(); ok {
		s.Object, s.ReplicasPath = o.object, o.spelt().Path
	}
	if i := slices.IndexFunc(rendered.origins, func(o origin) bool { return slices.Equal(o.at, path{"pod"}) && o.object == s.Object }); i >= 0 {
		s.TemplatePath = rendered.origins[i].spelt().Path
	}
	for _, c := range spec.Claims {
		if len(c.Spec.AccessModes) == 0 {
			c.Spec.AccessModes = []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
		}
		s.Claims = append(s.Claims, v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Name: c.Metadata.Name, Labels: c.Metadata.Labels, Annotations: c.Metadata.Annotations}, Spec: c.Spec})
	}
	if s.Selector == nil {
		s.Selector = &metav1.LabelSelector{MatchLabels: spec.Pod.Labels}
	}
	var err error
	if s.selects, err = metav1.LabelSelectorAsSelector(s.Selector); err != nil {
		return nil, rendered.fault(path{"selector"}, "must be a valid label selector")
	}
	if spec.Match != nil {
		s.selects = labels.SelectorFromSet(spec.Match)
	}
	s.described = treeOf(spec.template())
	s.use(s.described)
	return s, nil
}

func oneOf[K ~string, T any](choices map[K]T) string {
	var names []string
	for name := range choices {
		names = append(names, string(name))
	}
	slices.Sort(names)
	return "one of " + strings.Join(names, ", ")
}

func (s *Set) scaleField() (origin, bool) {
	if o, ok := s.rendered.source(path{"scale"}); ok {
		return o, true
	}
	return s.rendered.source(path{"replicas"})
}

// triggerAnnotation makes a template change whenever its set's rollout is triggered.
const triggerAnnotation = "berth.dev/trigger"

func (spec *setSpec) template() *v1.PodTemplateSpec {
	t := spec.Pod.DeepCopy()
	for _, containers := range [][]v1.Container{t.Spec.InitContainers, t.Spec.Containers} {
		for i := range containers {
			containers[i].Image = cmp.Or(containers[i].Image, "unknown") // the operator picks one
		}
	}
	if spec.Rollout.Trigger != nil {
		metav1.SetMetaDataAnnotation(&t.ObjectMeta, triggerAnnotation, digest(spec.Rollout.Trigger))
	}
	if len(spec.NodeRequirements) > 0 {
		t.Spec.Affinity = cmp.Or(t.Spec.Affinity, &v1.Affinity{})
		nodes := cmp.Or(t.Spec.Affinity.NodeAffinity, &v1.NodeAffinity{})
		required := nodes.RequiredDuringSchedulingIgnoredDuringExecution
		if required == nil || len(required.NodeSelectorTerms) == 0 {
			required = &v1.NodeSelector{NodeSelectorTerms: make([]v1.NodeSelectorTerm, 1)}
		}
		for i := range required.NodeSelectorTerms {
			term := &required.NodeSelectorTerms[i]
			term.MatchExpressions = append(term.MatchExpressions, spec.NodeRequirements...)
		}
		t.Spec.Affinity.NodeAffinity, nodes.RequiredDuringSchedulingIgnoredDuringExecution = nodes, required
	}
	return t
}

// Selects reports whether a pod of the resource belongs to this set, by its labels.
func (s *Set) Selects(podLabels map[string]string) bool {
	return !s.selects.Empty() && s.selects.Matches(labels.Set(podLabels))
}

// A Member is what sets one pod of an Ordinal set apart.
type Member struct {
	Name   string
	Labels map[string]string
	Claims map[string]string // their names, by the volumes that they fill
}

// The placeholders of an adapter's podName, podLabels and claimName.
const (
	podPlaceholder     = "$(POD)"
	ordinalPlaceholder = "$(ORDINAL)"
	groupPlaceholder   = "$(GROUP)"
)

// Member returns the pod at a place, counting from 0.
func (s *Set) Member(place int) Member {
	group, ordinal := place, place
	if s.spec.GroupSize > 0 {
		group, ordinal = place/s.GroupSize, place%s.GroupSize
	}
	var m Member
	fill := func(text string) string {
		text = strings.ReplaceAll(text, ordinalPlaceholder, strconv.Itoa(s.FirstOrdinal+ordinal))
		return strings.ReplaceAll(strings.ReplaceAll(text, groupPlaceholder, strconv.Itoa(group)), podPlaceholder, m.Name)
	}
	m.Name = fill(cmp.Or(s.spec.PodName, s.Name+"-"+ordinalPlaceholder))
	m.Labels, m.Claims = map[string]string{}, map[string]string{}
	for key, text := range s.spec.PodLabels {
		m.Labels[key] = fill(text)
	}
	for _, c := range s.spec.Claims {
		m.Claims[c.Metadata.Name] = fill(cmp.Or(c.ClaimName, c.Metadata.Name+"-"+podPlaceholder))
	}
	return m
}

// MemberName returns the name of the member that a pod is, or stands in for, as a Job's does that prepares its volume.
func (s *Set) MemberName(pod *v1.Pod) string {
	for _, key := range slices.Sorted(maps.Keys(s.spec.PodLabels)) {
		if name := pod.Labels[key]; name != "" && s.spec.PodLabels[key] == podPlaceholder && strings.HasPrefix(pod.Name, name+"-") {
			return name
		}
	}
	return pod.Name
}

// Places gives each of a resource's sets that has [Set.PooledOrdinals] the places of its members, in order.
// held lists the places that their pods have now. A set that shrinks gives up its highest.
func Places(sets []*Set, held map[*Set][]int) map[*Set][]int {
	taken := map[int]bool{}
	for _, places := range held {
		for _, place := range places {
			taken[place] = true
		}
	}
	all, next := map[*Set][]int{}, 0
	for _, s := range sets {
		if !s.PooledOrdinals {
			continue
		}
		places := slices.Compact(slices.Sorted(slices.Values(held[s])))
		for ; len(places) < s.Replicas; next++ {
			if !taken[next] {
				places = append(places, next)
			}
		}
		all[s] = slices.Sorted(slices.Values(places[:s.Replicas]))
	}
	return all
}
