package autoscale

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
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
				Requirements []struct {
					v1.NodeSelectorRequirement `json:",inline"`
					MinValues                  int `json:"minValues"`
				} `json:"requirements"`
				Taints       []v1.Taint       `json:"taints"`
				NodeClassRef classRef         `json:"nodeClassRef"`
				Kubelet      *kubeletSettings `json:"kubelet"` // where v1beta1 has them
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

	requirements requirements // and its labels
	minValues    map[string]int
}

type classRef struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
}

func readNodePool(definition *unstructured.Unstructured) (*nodePool, field.ErrorList) {
	np := &nodePool{requirements: requirements{}, minValues: map[string]int{}}
	if _, errs := decode(definition, np, field.NewPath("spec")); len(errs) > 0 {
		return nil, errs
	}
	template, path := &np.Spec.Template, field.NewPath("spec", "template")
	errs := metavalidation.ValidateLabels(template.Metadata.Labels, path.Child("metadata", "labels"))
	errs = append(errs, validateTaints(template.Spec.Taints, path.Child("spec", "taints"))...)
	for i, requirement := range template.Spec.Requirements {
		if err := np.requirements.add(requirement.NodeSelectorRequirement); err != nil {
			errs = append(errs, field.Invalid(path.Child("spec", "requirements").Index(i), field.OmitValueType{}, err.Error()))
		}
		if key := canonical(requirement.Key); requirement.MinValues > np.minValues[key] {
			np.minValues[key] = requirement.MinValues
		}
	}
	np.requirements.addLabels(template.Metadata.Labels)
	np.requirements.addLabels(map[string]string{karpenterPool: np.Metadata.Name})
	return np, errs
}

func (np *nodePool) launches() bool {
	for _, condition := range np.Status.Conditions {
		if condition.Type == "Ready" && condition.Status != metav1.ConditionTrue {
			return false
		}
	}
	return np.Spec.Replicas == nil && np.Metadata.DeletionTimestamp == nil
}

// provider goes by the node class or, for a draft that has none, by the labels that the pool names.
func (np *nodePool) provider(azure bool) *provider {
	kind := np.Spec.Template.Spec.NodeClassRef.Kind
	for _, p := range karpenterProviders {
		named := func(key string) bool { return strings.HasPrefix(key, p.class.Group+"/") }
		if kind == p.class.Kind || kind == "" && slices.ContainsFunc(np.requirements.keys(), named) {
			return p
		}
	}
	switch {
	case kind != "":
		return otherProvider
	case azure || slices.ContainsFunc(np.requirements.of(v1.LabelInstanceTypeStable).values, func(name string) bool { return machine.Named(name).Cloud == machine.Azure }):
		return azureProvider
	}
	return awsProvider
}

// adopt gives each NodePool's pool its launcher.
func (s *Set) adopt(nodePools []*nodePool, classes map[classRef]*nodeClass) {
	fleets := map[classRef]*fleet{}
	for _, np := range nodePools {
		s.seen.addZones(np.requirements.of(v1.LabelTopologyZone))
	}
	for _, np := range nodePools {
		template, p := &np.Spec.Template.Spec, np.provider(s.azure)
		class := *cmp.Or(classes[template.NodeClassRef], &nodeClass{})
		ref := classRef{cmp.Or(template.NodeClassRef.Kind, p.class.Kind), template.NodeClassRef.Name}
		if template.Kubelet != nil {
			class.Spec.Kubelet, ref.Name = *template.Kubelet, "of pool "+np.Metadata.Name
		}
		kubelet, complete := class.kubelet(p)
		if fleets[ref] == nil {
			fleets[ref] = newFleet(p, kubelet, s.Machines)
		}
		pool := s.pool(np.Metadata.Name)
		fleets[ref].learn(pool.Nodes, s.seen.claims[pool.Name])

		l := &launcher{
			fleet: fleets[ref], requirements: np.requirements, minValues: np.minValues, taints: template.Taints,
			weight: np.Spec.Weight, limits: newLimits(np.Spec.Limits, np.Status.Resources, pool.Nodes),
		}
		// Without its node class, a pool that rules out Linux is taken at its word.
		if class.windows() || classes[template.NodeClassRef] == nil && p == awsProvider && !l.requirements.of(v1.LabelOSStable).has("linux") {
			l.requirements.addLabels(map[string]string{v1.LabelOSStable: "windows", v1.LabelArchStable: "amd64"})
		} else {
			l.requirements.narrow(v1.LabelOSStable, oneOf("linux"))
		}
		l.prepare(s.seen, s.seen.zonesOf(&class), spot, onDemand)
		pool.launcher, pool.Scaler = l, Scaler(when(np.launches(), string(Karpenter)))
		if !complete {
			pool.doubt = fmt.Sprintf("the node class of NodePool %s has kubelet settings that are expressions, so the size of its new nodes is unknown", pool.Name)
		}
	}
}
