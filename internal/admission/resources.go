package admission

import (
	"iter"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
)

// containers yields a pod's containers and then its init containers.
func containers(spec *v1.PodSpec) iter.Seq[*v1.Container] {
	return func(yield func(*v1.Container) bool) {
		for _, list := range [...][]v1.Container{spec.Containers, spec.InitContainers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}

// byName yields a list's entries in a fixed order.
func byName(list v1.ResourceList) iter.Seq2[v1.ResourceName, resource.Quantity] {
	return func(yield func(v1.ResourceName, resource.Quantity) bool) {
		for _, name := range slices.Sorted(maps.Keys(list)) {
			if !yield(name, list[name]) {
				return
			}
		}
	}
}

func only(list v1.ResourceList, names ...v1.ResourceName) v1.ResourceList {
	kept := v1.ResourceList{}
	for _, name := range names {
		if quantity, ok := list[name]; ok {
			kept[name] = quantity
		}
	}
	return kept
}

func needsRounding(list v1.ResourceList) bool {
	for _, quantity := range list {
		if quantity = quantity.DeepCopy(); !quantity.RoundUp(resource.Milli) {
			return true
		}
	}
	return false
}

// rounded rounds up to thousandths, the finest amount that the server stores.
func rounded(list v1.ResourceList) v1.ResourceList {
	if !needsRounding(list) {
		return list
	}
	list = list.DeepCopy()
	for name, quantity := range list {
		quantity.RoundUp(resource.Milli)
		list[name] = quantity
	}
	return list
}

func roundRequirements(r *v1.ResourceRequirements) {
	r.Requests, r.Limits = rounded(r.Requests), rounded(r.Limits)
}

func isHugePages(name v1.ResourceName) bool {
	return strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix)
}

// isCompute reports whether name is one of the resources that every node has.
func isCompute(name v1.ResourceName) bool {
	return name == v1.ResourceCPU || name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage
}

// isExtended reports whether name is a vendor's resource, such as nvidia.com/gpu.
func isExtended(name v1.ResourceName) bool {
	return strings.Contains(string(name), "/") && !strings.Contains(string(name), v1.ResourceDefaultNamespacePrefix)
}
