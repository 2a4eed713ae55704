package autoscale

import (
	"strings"

	v1 "k8s.io/api/core/v1"
	resourcev1 "k8s.io/api/resource/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

const devicesSuffix = "/devices"

// DevicesOf is the name under which reports count a driver's devices among a node's resources.
func DevicesOf(driver string) v1.ResourceName { return v1.ResourceName(driver + devicesSuffix) }

// IsDevices reports whether a name is one that DevicesOf gives.
func IsDevices(name v1.ResourceName) bool { return strings.HasSuffix(string(name), devicesSuffix) }

// Slices returns those that a new node would publish: copies of those of an existing node of its pool, type and size.
func (s *Set) Slices(c *engine.Cluster, node *v1.Node) []*resourcev1.ResourceSlice {
	if !c.HasDevices() {
		return nil
	}
	pool := s.Named(NameOf(node))
	for i := 0; pool != nil && i < len(pool.Nodes); i++ {
		model := pool.Nodes[i]
		if model.Labels[v1.LabelInstanceTypeStable] != node.Labels[v1.LabelInstanceTypeStable] || !model.Status.Capacity.Cpu().Equal(*node.Status.Capacity.Cpu()) {
			continue
		}
		if copies := CopySlices(c, model.Name, node.Name); len(copies) > 0 {
			return copies
		}
	}
	return nil
}

// CopySlices returns, for another node, slices like those that a node has to itself.
func CopySlices(c *engine.Cluster, from, to string) (copies []*resourcev1.ResourceSlice) {
	if !c.HasDevices() {
		return nil
	}
	renamed := func(name string) string {
		return strings.TrimSuffix(to+"-"+strings.TrimLeft(strings.TrimPrefix(name, from), "-."), "-")
	}
	for _, model := range c.Devices().SlicesOn(from) {
		slice := &resourcev1.ResourceSlice{
			TypeMeta:   metav1.TypeMeta{APIVersion: resourcev1.SchemeGroupVersion.String(), Kind: "ResourceSlice"},
			ObjectMeta: metav1.ObjectMeta{Name: renamed(model.Name)},
			Spec:       model.Spec,
		}
		slice.Spec.NodeName, slice.Spec.Pool.Name = &to, renamed(model.Spec.Pool.Name)
		copies = append(copies, slice)
	}
	return copies
}
