package pools

import (
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/engine"
)

// nodePool is what berth reads of a Karpenter NodePool, v1 or v1beta1.
// Start-up taints are left out: they are gone by the time that pods arrive.
type nodePool struct {
	Metadata metav1.ObjectMeta `json:"metadata"`
	Spec     struct {
		Template struct {
			Metadata struct {
				Labels map[string]string `json:"labels"`
			} `json:"metadata"`
			Spec struct {
				Requirements []v1.NodeSelectorRequirement `json:"requirements"`
				Taints       []v1.Taint                   `json:"taints"`
			} `json:"spec"`
		} `json:"template"`
		Limits   v1.ResourceList `json:"limits"`
		Weight   int32           `json:"weight"`
		Replicas *int64          `json:"replicas"` // set for a pool of fixed size
	} `json:"spec"`
	Status struct {
		Resources  v1.ResourceList `json:"resources"`
		Conditions []struct {
			Type   string                 `json:"type"`
			Status metav1.ConditionStatus `json:"status"`
		} `json:"conditions"`
	} `json:"status"`

	rules     rules // its requirements and labels
	mentioned sets.Set[v1.ResourceName]
	limits    limits
	seen      *seen
}

// seen is what a cluster shows of its cloud.
type seen struct {
	zones, regions []string
	machines       map[string]*v1.Node // by instance type
}

func readNodePool(definition *unstructured.Unstructured) (*nodePool, field.ErrorList) {
	np := &nodePool{rules: rules{}}
	if _, errs := decode(definition, np, field.NewPath("spec")); len(errs) > 0 {
		return nil, errs
	}
	template, path := &np.Spec.Template, field.NewPath("spec", "template")
	errs := metavalidation.ValidateLabels(template.Metadata.Labels, path.Child("metadata", "labels"))
	errs = append(errs, validateTaints(template.Spec.Taints, path.Child("spec", "taints"))...)
	for i, requirement := range template.Spec.Requirements {
		if err := np.rules.add(requirement); err != nil {
			errs = append(errs, field.Invalid(path.Child("spec", "requirements").Index(i), field.OmitValueType{}, err.Error()))
		}
	}
	np.rules.addLabels(template.Metadata.Labels)
	np.rules.addLabels(map[string]string{karpenterPool: np.Metadata.Name})
	return np, errs
}

func (s *Set) adopt(nodePools []*nodePool, nodes []*v1.Node) {
	if len(nodePools) == 0 {
		return
	}
	zones, regions := sets.New[string](), sets.New[string]()
	cloud := &seen{machines: map[string]*v1.Node{}}
	for _, node := range nodes {
		zones.Insert(node.Labels[v1.LabelTopologyZone])
		regions.Insert(node.Labels[v1.LabelTopologyRegion])
		if name := node.Labels[v1.LabelInstanceTypeStable]; name != "" && (cloud.machines[name] == nil || troubled(cloud.machines[name])) {
			cloud.machines[name] = node
		}
	}
	for _, np := range nodePools {
		zones.Insert(np.rules.listed(v1.LabelTopologyZone)...)
		pool := s.pool(np.Metadata.Name)
		np.seen, np.mentioned, np.limits = cloud, np.resourcesMentioned(pool.Nodes), newLimits(np, pool.Nodes)
		pool.karpenter, pool.Scaler = np, ""
		if np.launches() {
			pool.Scaler = Karpenter
		}
	}
	cloud.zones, cloud.regions = sets.List(zones.Delete("")), sets.List(regions.Delete(""))
}

func (np *nodePool) launches() bool {
	for _, condition := range np.Status.Conditions {
		if condition.Type == "Ready" && condition.Status == metav1.ConditionFalse {
			return false
		}
	}
	return np.Spec.Replicas == nil && np.Metadata.DeletionTimestamp == nil
}

// resourcesMentioned returns those that the pool shows any sign of offering.
func (np *nodePool) resourcesMentioned(members []*v1.Node) sets.Set[v1.ResourceName] {
	names := sets.KeySet(np.Spec.Limits)
	for _, taint := range np.Spec.Template.Spec.Taints {
		names.Insert(v1.ResourceName(taint.Key))
	}
	for _, node := range members {
		for name, quantity := range node.Status.Allocatable {
			if quantity.Sign() > 0 {
				names.Insert(name)
			}
		}
	}
	return names
}

func capacity(node *v1.Node, name v1.ResourceName) int64 {
	if name == resourceNodes {
		return 1
	}
	return max(amount(node.Status.Capacity, name), amount(node.Status.Allocatable, name))
}

// amount reads a list in the units of [engine.Resources].
func amount(list v1.ResourceList, name v1.ResourceName) int64 {
	quantity := list[name]
	if name == v1.ResourceCPU {
		return quantity.MilliValue()
	}
	return quantity.Value()
}

// shapes yields the nodes that Karpenter might launch for a pod.
func (np *nodePool) shapes(pod *v1.Pod, varied []string, turn int) iter.Seq[*v1.Node] {
	return func(yield func(*v1.Node) bool) {
		requests := engine.Requests(pod)
		for _, wanted := range alternatives(&pod.Spec) {
			joint := np.rules.and(wanted)
			placings := np.placings(joint, varied, turn)
			if len(placings) == 0 {
				continue
			}
			for _, m := range np.machines(joint) {
				capacity, allocatable := np.equip(m, requests)
				if allocatable == nil {
					continue
				}
				own, ok := m.labels(joint)
				if !ok {
					continue
				}
				for _, placing := range placings {
					if !yield(newShape(withAliases(labels.Merge(own, placing)), np.Spec.Template.Spec.Taints, capacity, allocatable)) {
						return
					}
				}
			}
		}
	}
}

// equip returns a machine's resources, or nil if it is plainly too small. Disks
// and devices other than NVIDIA's are set outside the NodePool: a disk is taken
// to suffice, and a device to be there if the pool mentions it.
func (np *nodePool) equip(m machine, requests engine.Resources) (capacity, allocatable v1.ResourceList) {
	capacity, allocatable = m.resources()
	for name, request := range requests {
		switch {
		case request <= amount(allocatable, name):
		case m.model == nil && name == v1.ResourceEphemeralStorage,
			m.model == nil && name != nvidiaGPU && strings.Contains(string(name), "/") && np.mentioned.Has(name):
			allocatable[name] = *resource.NewQuantity(request, resource.DecimalSI)
			capacity[name] = allocatable[name]
		default:
			return nil, nil
		}
	}
	return capacity, allocatable
}

var universalLabels = []string{v1.LabelTopologyZone, v1.LabelTopologyRegion, v1.LabelOSStable, v1.LabelArchStable, capacityType}

// maxPlacings bounds the product of a pod's topology keys.
const maxPlacings = 256

// placings returns the choices for the labels that do not depend on the
// machine. Zones and the varied keys are tried with every value, since
// volumes and other pods decide between those; any value does for the rest.
func (np *nodePool) placings(joint rules, varied []string, turn int) []labels.Set {
	keys := sets.KeySet(joint).Insert(universalLabels...)
	placings := []labels.Set{{}}
	for _, key := range sets.List(keys) {
		if key == v1.LabelHostname || traitOf(key) != "" {
			continue
		}
		offered := np.offered(key, joint)
		values := joint.allowed(key, offered)
		if len(values) == 0 {
			// A label that the pool's nodes always have cannot be left off to suit a pod.
			if !joint.allowAbsent(key) || len(offered) > 0 && slices.Contains(universalLabels, key) {
				return nil
			}
			continue
		}
		if key != v1.LabelTopologyZone && !slices.Contains(varied, key) {
			values = values[:1]
		}
		var product []labels.Set
		for _, value := range rotated(values, turn) {
			for _, placing := range placings {
				product = append(product, labels.Merge(placing, labels.Set{key: value}))
			}
		}
		placings = product[:min(len(product), maxPlacings)]
	}
	return placings
}

// offered lists the values that the pool's nodes can have for a label. A label
// that neither the pool nor the cloud defines is never set, whatever a pod asks.
func (np *nodePool) offered(key string, joint rules) []string {
	if listed := np.rules.listed(key); len(listed) > 0 {
		return listed
	}
	switch key {
	case v1.LabelOSStable:
		return []string{"linux"}
	case v1.LabelArchStable:
		return []string{"amd64", "arm64"}
	case capacityType:
		return []string{"on-demand", "spot"}
	case v1.LabelTopologyZone:
		return firstFilled(np.seen.zones, joint.listed(key))
	case v1.LabelTopologyRegion:
		return firstFilled(np.seen.regions, joint.listed(key))
	}
	if _, defined := np.rules[key]; defined || isCloudLabel(key) {
		return joint.guesses(key)
	}
	return nil
}

func firstFilled(list, fallback []string) []string {
	if len(list) > 0 {
		return list
	}
	return fallback
}

func isCloudLabel(key string) bool {
	domain, _, _ := strings.Cut(key, "/")
	return key == "eks.amazonaws.com/compute-type" || key == "karpenter.sh/initialized" || key == "karpenter.sh/registered" ||
		slices.Contains([]string{"karpenter.k8s.aws", "topology.k8s.aws", "karpenter.azure.com"}, domain)
}

func topologyKeys(spec *v1.PodSpec) []string {
	var keys []string
	for _, constraint := range spec.TopologySpreadConstraints {
		keys = append(keys, canonical(constraint.TopologyKey))
	}
	terms := engine.TermsOf(spec)
	for _, term := range slices.Concat(terms.Affinity, terms.Anti) {
		keys = append(keys, canonical(term.TopologyKey))
	}
	return keys
}
