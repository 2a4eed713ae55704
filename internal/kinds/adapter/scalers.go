package adapter

import (
	"cmp"
	"math/big"
	"slices"
	"strconv"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
)

// These kinds make no pods, but change another workload's, which data cannot state.
var (
	ScaledObjectKind = schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}
	VPAKind          = schema.GroupKind{Group: "autoscaling.k8s.io", Kind: "VerticalPodAutoscaler"}
)

// A ScaledObject is KEDA's range of replicas for a workload.
type ScaledObject struct {
	Target   autoscalingv1.CrossVersionObjectReference
	Min, Max int
	// Frozen is set if it is paused at whatever number the workload has.
	Frozen bool
}

// ReadScaledObject reads an object of [ScaledObjectKind].
func ReadScaledObject(object *unstructured.Unstructured) (*ScaledObject, error) {
	spec, err := read[struct {
		Target autoscalingv1.CrossVersionObjectReference `json:"scaleTargetRef"`
		Min    int32                                     `json:"minReplicaCount"`
		Max    *int32                                    `json:"maxReplicaCount"`
	}](valueOf(object).child("spec"))
	if err != nil {
		return nil, err
	}
	s := &ScaledObject{Target: spec.Target, Min: int(spec.Min), Max: int(ptr.Deref(spec.Max, 100))}
	s.Target.Kind, s.Target.APIVersion = cmp.Or(s.Target.Kind, "Deployment"), cmp.Or(s.Target.APIVersion, "apps/v1")
	annotations := object.GetAnnotations()
	if pinned, err := strconv.ParseUint(annotations["autoscaling.keda.sh/paused-replicas"], 10, 31); err == nil {
		s.Min, s.Max = int(pinned), int(pinned)
	} else {
		s.Frozen, _ = strconv.ParseBool(annotations["autoscaling.keda.sh/paused"]) // false if it is absent
	}
	return s, nil
}

// A VPA is a VerticalPodAutoscaler, whose webhook writes its recommendation into each new pod.
type VPA struct {
	Spec struct {
		Target       autoscalingv1.CrossVersionObjectReference `json:"targetRef"`
		UpdatePolicy struct {
			Mode string `json:"updateMode"`
		} `json:"updatePolicy"`
		ResourcePolicy struct {
			Containers []ContainerPolicy `json:"containerPolicies"`
		} `json:"resourcePolicy"`
	} `json:"spec"`
	Status struct {
		Recommendation struct {
			Containers []struct {
				Name   string          `json:"containerName"`
				Target v1.ResourceList `json:"target"`
			} `json:"containerRecommendations"`
		} `json:"recommendation"`
	} `json:"status"`
}

// A ContainerPolicy bounds what a VPA sets in one container, or in "*".
type ContainerPolicy struct {
	Name                string            `json:"containerName"`
	Mode                string            `json:"mode"`
	MinAllowed          v1.ResourceList   `json:"minAllowed"`
	MaxAllowed          v1.ResourceList   `json:"maxAllowed"`
	ControlledResources []v1.ResourceName `json:"controlledResources"`
	ControlledValues    string            `json:"controlledValues"`
}

const off = "Off"

// ReadVPA reads an object of [VPAKind].
func ReadVPA(object *unstructured.Unstructured) (*VPA, error) { return read[VPA](valueOf(object)) }

// Acts reports whether it changes pods at all.
func (v *VPA) Acts() bool { return v.Spec.UpdatePolicy.Mode != off }

// Policy returns the index of the policy that holds for a container, or -1.
func (v *VPA) Policy(container string) int {
	find := func(name string) int {
		return slices.IndexFunc(v.Spec.ResourcePolicy.Containers, func(p ContainerPolicy) bool { return p.Name == name })
	}
	if i := find(container); i >= 0 {
		return i
	}
	return find("*")
}

func (v *VPA) policy(container string) ContainerPolicy {
	if i := v.Policy(container); i >= 0 {
		return v.Spec.ResourcePolicy.Containers[i]
	}
	return ContainerPolicy{}
}

// Recommended returns the requests that it sets in a container, before any bounds.
func (v *VPA) Recommended(container string) v1.ResourceList {
	policy, list := v.policy(container), v1.ResourceList{}
	for _, r := range v.Status.Recommendation.Containers {
		for name, amount := range r.Target {
			if r.Name == container && policy.Mode != off && (policy.ControlledResources == nil || slices.Contains(policy.ControlledResources, name)) {
				list[name] = amount
			}
		}
	}
	return list
}

// Resize returns containers as its webhook leaves them. limits are the namespace's LimitRanges for containers.
func (v *VPA) Resize(containers []v1.Container, limits []v1.LimitRangeItem) []v1.Container {
	containers = slices.Clone(containers)
	for i := range containers {
		c := &containers[i]
		policy := v.policy(c.Name)
		c.Resources = *c.Resources.DeepCopy()
		for name, request := range v.Recommended(c.Name) {
			for _, l := range limits {
				request = bounded(request, name, l.Min, l.Max)
			}
			request = bounded(request, name, policy.MinAllowed, policy.MaxAllowed)
			if limit, limited := c.Resources.Limits[name]; policy.ControlledValues == "RequestsOnly" {
				request = bounded(request, name, nil, c.Resources.Limits)
			} else if limited {
				c.Resources.Limits[name] = inProportion(name, limit, c.Resources.Requests[name], request)
			}
			if c.Resources.Requests == nil {
				c.Resources.Requests = v1.ResourceList{}
			}
			c.Resources.Requests[name] = request
		}
	}
	return containers
}

func bounded(amount resource.Quantity, name v1.ResourceName, least, most v1.ResourceList) resource.Quantity {
	if bound, ok := least[name]; ok && amount.Cmp(bound) < 0 {
		amount = bound
	}
	if bound, ok := most[name]; ok && amount.Cmp(bound) > 0 {
		amount = bound
	}
	return amount
}

// inProportion returns the limit that is to a new request as the old limit was to the old request.
func inProportion(name v1.ResourceName, limit, was, is resource.Quantity) resource.Quantity {
	scale := resource.Scale(0)
	if name == v1.ResourceCPU {
		scale = resource.Milli
	}
	if was.ScaledValue(scale) <= 0 {
		return is
	}
	n := big.NewInt(limit.ScaledValue(scale))
	n.Mul(n, big.NewInt(is.ScaledValue(scale))).Quo(n, big.NewInt(was.ScaledValue(scale)))
	if !n.IsInt64() {
		return limit
	}
	scaled := resource.NewScaledQuantity(n.Int64(), scale)
	scaled.Format = limit.Format
	return *scaled
}

// CapVPA sets maxAllowed for one container. A policy of its own starts as a copy of the one for "*", which it displaces.
func CapVPA(object *unstructured.Unstructured, container string, name v1.ResourceName, most string) {
	at := path{"spec", "resourcePolicy", "containerPolicies"}
	policies, _ := at.in(object.Object).([]any)
	find := func(name string) int {
		return slices.IndexFunc(policies, func(policy any) bool { return child(policy, "containerName") == name })
	}
	i := find(container)
	if i < 0 {
		i, policies = len(policies), append(slices.Clip(policies), path{"containerName"}.replace(child(policies, indexStep(find("*"))), "", container))
	}
	capped := path{indexStep(i), "maxAllowed", string(name)}.replace(policies, "", most)
	object.Object, _ = at.replace(object.Object, "", capped).(map[string]any)
}
