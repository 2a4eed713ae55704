package engine

import (
	"iter"
	"maps"
	"reflect"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
)

// An Event is a set of changes to a cluster, any of which might help a pod that fits nowhere.
type Event uint32

// The changes that some filter waits for.
const (
	NodeAdded Event = 1 << iota // could help any pod
	NodeLabelsChanged
	NodeTaintsChanged
	NodeUncordoned
	NodeResized
	NodeFeaturesChanged
	NamespaceLabelsChanged
	StorageChanged     // a claim, volume, class or capacity, or who uses one
	AttachmentsChanged // what counts toward a node's limit on volumes
	DevicesChanged     // a slice, a taint rule, or who holds a device
	DeviceClassChanged
	SiblingsChanged // a Service or controller, from which default spread constraints take their selector
	PodLeft
	PodShrank
	RepellerLeft // a pod with required anti-affinity

	// These concern a pod that one of the waiting pod's CountedSelectors matches.
	MatchArrived
	MatchTerminating
	MatchLeft
	MatchMoved = MatchArrived | MatchTerminating | MatchLeft
)

// Cures returns the plugins that might relent. A node can come to take a pod only if the one that turned it down there does.
func (e Event) Cures() (cured profile.PluginSet) {
	for plugin := range profile.PluginCount {
		if f := &filters[plugin]; f.filter != nil && (f.curedBy|NodeAdded)&e != 0 {
			cured |= profile.Plugins(plugin)
		}
	}
	return cured
}

// NodeEvents says what an update to a node amounts to.
func NodeEvents(old, now *v1.Node) Event {
	return NodeLabelsChanged.when(!maps.Equal(old.Labels, now.Labels)) |
		NodeTaintsChanged.when(!equality.Semantic.DeepEqual(old.Spec.Taints, now.Spec.Taints)) |
		NodeFeaturesChanged.when(!slices.Equal(old.Status.DeclaredFeatures, now.Status.DeclaredFeatures)) |
		NodeUncordoned.when(old.Spec.Unschedulable && !now.Spec.Unschedulable) |
		NodeResized.when(!equality.Semantic.DeepEqual(old.Status.Allocatable, now.Status.Allocatable))
}

// DepartureEvents says what the end of a pod's stay on a node, or of its nomination, amounts to.
func DepartureEvents(spec *v1.PodSpec) Event {
	return PodLeft | (StorageChanged | AttachmentsChanged).when(len(spec.Volumes) > 0) | RepellerLeft.when(len(TermsOf(spec).Anti) > 0) |
		DevicesChanged.when(len(spec.ResourceClaims) > 0 || RequestsExtended(spec))
}

func (e Event) when(happened bool) Event {
	if happened {
		return e
	}
	return 0
}

// A CountedSelector is one by which a required rule of a pod counts others.
type CountedSelector struct {
	*metav1.LabelSelector // nil matches no pod
	Plugin                profile.Plugin
	CuredBy               Event // what a match must do to help
	OwnNamespace          bool  // it is known to match no pod elsewhere
}

// CountedSelectors yields those of a pod's own rules.
func CountedSelectors(spec *v1.PodSpec) iter.Seq[CountedSelector] {
	return func(yield func(CountedSelector) bool) {
		terms, more := TermsOf(spec), true
		for i := range terms.Affinity {
			// When the last match goes, a pod that matches itself may start anywhere.
			more = more && yield(CountedSelector{terms.Affinity[i].LabelSelector, profile.InterPodAffinity, MatchArrived | MatchLeft, false})
		}
		for i := range terms.Anti {
			more = more && yield(CountedSelector{terms.Anti[i].LabelSelector, profile.InterPodAffinity, MatchLeft, false})
		}
		for i := range spec.TopologySpreadConstraints {
			if c := &spec.TopologySpreadConstraints[i]; c.WhenUnsatisfiable == v1.DoNotSchedule {
				more = more && yield(CountedSelector{c.LabelSelector, profile.PodTopologySpread, MatchMoved, true})
			}
		}
	}
}

// Alike reports whether two versions of a pod, or two replicas that are not Singular, get the same answer.
func Alike(a, b *v1.Pod) bool {
	return maps.Equal(a.Labels, b.Labels) && reflect.DeepEqual(&a.Spec, &b.Spec) &&
		(len(a.Spec.ResourceClaims) == 0 || reflect.DeepEqual(a.Status.ResourceClaimStatuses, b.Status.ResourceClaimStatuses))
}

// Singular reports whether a pod's answer depends on more than its labels and spec: it is nominated, or has claims made for it.
func Singular(pod *v1.Pod) bool {
	return pod.Status.NominatedNodeName != "" || len(pod.Status.ResourceClaimStatuses) > 0 || pod.Status.ExtendedResourceClaimStatus != nil ||
		slices.ContainsFunc(pod.Spec.Volumes, func(v v1.Volume) bool { return v.Ephemeral != nil })
}

// DefaultSpread stands for the profile's default constraints, which count pods by a selector that is not the pod's own.
var DefaultSpread = CountedSelector{&metav1.LabelSelector{}, profile.PodTopologySpread, MatchMoved | SiblingsChanged, true}

// MightMatch is a quick test that reads only matchLabels, and so errs toward yes.
func (s CountedSelector) MightMatch(labels map[string]string) bool {
	if s.LabelSelector == nil {
		return false
	}
	for key, value := range s.MatchLabels {
		if labels[key] != value {
			return false
		}
	}
	return true
}
