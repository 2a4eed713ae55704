package autoscale

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation/field"
	strictjson "sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/fieldtype"
)

const (
	maxDescribedNodes = 100_000
	maxPoolName       = content.LabelValueMaxLength - len("-new-100000") // a node's name is also a label
	defaultMaxPods    = 110
)

// file is a document of apiVersion berth.dev/v1 and kind NodePools.
type file struct {
	metav1.TypeMeta `json:",inline"`
	Metadata        metav1.ObjectMeta `json:"metadata"`
	Pools           []description     `json:"pools"`
}

type description struct {
	Name   string            `json:"name"`
	Count  int               `json:"count"`
	Max    *int              `json:"max"`
	Size   v1.ResourceList   `json:"size"`
	Zones  []string          `json:"zones"`
	Labels map[string]string `json:"labels"`
	Taints []string          `json:"taints"`
}

// decode fills in target, and returns the fields that it has no place for.
func decode[T any](definition *unstructured.Unstructured, target *T, root *field.Path) (unknown []error, errs field.ErrorList) {
	data, err := json.Marshal(definition.Object)
	if err == nil {
		unknown, err = strictjson.UnmarshalStrict(data, target)
	}
	if err != nil {
		errs = append(errs, fieldtype.Fault[T](data, root))
	}
	return unknown, errs
}

func readFile(definition *unstructured.Unstructured) ([]description, field.ErrorList) {
	if version := fileKind.WithVersion("v1").GroupVersion().String(); definition.GetAPIVersion() != version {
		return nil, field.ErrorList{field.NotSupported(field.NewPath("apiVersion"), definition.GetAPIVersion(), []string{version})}
	}
	var f file
	path := field.NewPath("pools")
	unknown, errs := decode(definition, &f, path)
	for _, err := range unknown {
		var at strictjson.FieldError
		if errors.As(err, &at) {
			errs = append(errs, field.Forbidden(field.NewPath(at.FieldPath()), "unknown field; under pools, each has name, count, max, size, zones, labels and taints"))
		}
	}
	if len(errs) > 0 {
		return nil, errs
	}
	if len(f.Pools) == 0 {
		errs = append(errs, field.Required(path, ""))
	}
	for i := range f.Pools {
		errs = append(errs, f.Pools[i].validate(path.Index(i))...)
	}
	slices.SortFunc(errs, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	return f.Pools, errs
}

func (d *description) validate(path *field.Path) field.ErrorList {
	errs := metavalidation.ValidateLabels(d.Labels, path.Child("labels"))
	invalid := func(at *field.Path, value any, problems ...string) {
		for _, problem := range problems {
			errs = append(errs, field.Invalid(at, value, problem))
		}
	}
	invalid(path.Child("name"), d.Name, content.IsDNS1123Subdomain(nodePrefix(d.Name))...)
	if len(d.Name) > maxPoolName {
		invalid(path.Child("name"), d.Name, content.MaxLenError(maxPoolName))
	}
	if d.Count < 0 || d.Count > maxDescribedNodes {
		invalid(path.Child("count"), d.Count, fmt.Sprintf("must be between 0 and %d", maxDescribedNodes))
	}
	if d.Max != nil && *d.Max < d.Count {
		invalid(path.Child("max"), *d.Max, "must not be less than count")
	}
	for i, zone := range d.Zones {
		invalid(path.Child("zones").Index(i), zone, content.IsLabelValue(zone)...)
	}
	for name, amount := range d.Size {
		known := slices.Contains([]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, v1.ResourcePods}, name)
		if !known && !strings.Contains(string(name), "/") && !strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix) {
			invalid(path.Child("size").Key(string(name)), string(name), "must be cpu, memory, pods, ephemeral-storage, hugepages-SIZE or a full name such as nvidia.com/gpu")
		}
		if amount.Sign() < 0 {
			invalid(path.Child("size").Key(string(name)), amount.String(), "must not be negative")
		}
	}
	if d.Size != nil && (d.Size.Cpu().IsZero() || d.Size.Memory().CmpInt64(1<<20) < 0) {
		errs = append(errs, field.Required(path.Child("size"), "needs cpu, and memory with a unit, as in {cpu: 8, memory: 32Gi}"))
	}
	return append(errs, validateTaints(d.taints(), path.Child("taints"))...)
}

// validateTaints holds taints to the API server's rules for a node's.
func validateTaints(taints []v1.Taint, path *field.Path) field.ErrorList {
	errs := admission.Validate(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: "node"}, Spec: v1.NodeSpec{Taints: taints}})
	for _, err := range errs {
		err.Field = path.String() + strings.TrimPrefix(err.Field, "spec.taints")
	}
	return errs
}

// taints reads kubectl's notation, key[=value]:effect.
func (d *description) taints() []v1.Taint {
	var taints []v1.Taint
	for _, text := range d.Taints {
		pair, effect, _ := strings.Cut(text, ":")
		key, value, _ := strings.Cut(pair, "=")
		taints = append(taints, v1.Taint{Key: key, Value: value, Effect: v1.TaintEffect(effect)})
	}
	return taints
}

// shapes returns a node for each zone. What the description leaves out comes
// from the pool's existing nodes, if it has any.
func (d *description) shapes(existing []*v1.Node) []*v1.Node {
	if len(existing) == 0 {
		existing = []*v1.Node{newShape(map[string]string{v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64"}, nil, nil, nil)}
	}
	models := existing
	if len(d.Zones) > 0 {
		models = make([]*v1.Node, len(d.Zones))
		for i, zone := range d.Zones {
			models[i] = inZone(existing, zone)
		}
	}
	var shapes []*v1.Node
	for _, model := range models {
		shape := model.DeepCopy()
		shape.Labels = labels.Merge(shape.Labels, d.Labels)
		if d.Taints != nil {
			shape.Spec.Taints = d.taints()
		}
		if d.Size != nil {
			size := v1.ResourceList{v1.ResourcePods: *resource.NewQuantity(defaultMaxPods, resource.DecimalSI), v1.ResourceEphemeralStorage: defaultDisk()}
			maps.Copy(size, d.Size)
			shape.Status.Capacity, shape.Status.Allocatable = size, size
		}
		shapes = append(shapes, shape)
	}
	return shapes
}

func defaultDisk() resource.Quantity { return *resource.NewQuantity(100<<30, resource.BinarySI) }

// inZone returns the shape in a zone, or the first one moved there.
func inZone(shapes []*v1.Node, zone string) *v1.Node {
	if i := slices.IndexFunc(shapes, func(shape *v1.Node) bool { return shape.Labels[v1.LabelTopologyZone] == zone }); i >= 0 {
		return shapes[i]
	}
	moved := new(*shapes[0])
	moved.Labels = labels.Merge(moved.Labels, labels.Set{v1.LabelTopologyZone: zone})
	for key := range moved.Labels {
		if canonical(key) == v1.LabelTopologyZone {
			moved.Labels[key] = zone
		}
	}
	return moved
}

// describe sets up the described pools and makes their nodes.
func (s *Set) describe(descriptions []description, nodes []*v1.Node) error {
	if len(descriptions) == 0 {
		return nil
	}
	taken := make(map[string]bool, len(nodes))
	for _, node := range nodes {
		taken[node.Name] = true
	}
	slices.SortFunc(descriptions, func(a, b description) int { return cmp.Compare(a.Name, b.Name) })
	for i, d := range descriptions {
		pool := s.pool(d.Name)
		switch {
		case i > 0 && descriptions[i-1].Name == d.Name:
			return fmt.Errorf("NodePools: pool %q is described twice", d.Name)
		case d.Size == nil && len(pool.Nodes) == 0 && pool.launcher == nil:
			return fmt.Errorf("NodePools: pool %q needs a size, since the cluster has no node of that pool to copy", d.Name)
		case d.Size == nil && len(pool.Nodes) == 0 && d.Count > 0:
			return fmt.Errorf("NodePools: pool %q needs a size for its count, since it has no node to copy", d.Name)
		case len(s.Described)+d.Count > maxDescribedNodes:
			return fmt.Errorf("NodePools: more than %d nodes in all", maxDescribedNodes)
		}
		pool.shapes = d.shapes(pool.shapes)
		for number := 1; len(pool.Nodes) < d.Count; number++ {
			if name := fmt.Sprintf("%s-%d", nodePrefix(d.Name), number); !taken[name] {
				taken[name] = true
				node := pool.instantiate(pool.shapes[len(pool.Nodes)%len(pool.shapes)], name)
				pool.Nodes, s.Described = append(pool.Nodes, node), append(s.Described, node)
			}
		}
		slices.SortFunc(pool.Nodes, compareNames)
		if d.Max != nil {
			pool.Max, pool.stated, pool.unbounded = *d.Max, true, false
			if pool.Max == 0 {
				pool.Scaler = ""
			} else if pool.launcher == nil {
				pool.Scaler = Described
			}
		}
	}
	slices.SortFunc(s.Described, compareNames)
	return nil
}

// nodePrefix fits a pool's name for a node's. Providers allow more in the former.
func nodePrefix(pool string) string { return strings.ToLower(strings.ReplaceAll(pool, "_", "-")) }
