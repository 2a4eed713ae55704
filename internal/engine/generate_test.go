package engine_test

// The generator makes clusters, pods and changes that a real API server accepts. Names and labels come
// from small vocabularies, so that rules meet each other often.

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/release"
)

const (
	gpu       v1.ResourceName = "example.com/gpu"
	hugePages v1.ResourceName = "hugepages-2Mi"
)

var (
	namespaces   = []string{"shop", "shop", "shop", "lab", "ops"}
	apps         = []string{"web", "api", "db"}
	zones        = []string{"a", "b", "c"}
	topologyKeys = []string{v1.LabelHostname, v1.LabelTopologyZone, v1.LabelTopologyRegion, "rack"}
	images       = []v1.ContainerImage{
		{Names: []string{"registry.example:5000/small:latest"}, SizeBytes: 90 << 20},
		{Names: []string{"large:2", "mirror.example/large:2"}, SizeBytes: 1700 << 20},
		{Names: []string{"medium:latest"}, SizeBytes: 611 << 20},
	}
	epoch = time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC)
)

type dice struct{ *rand.Rand }

func newDice(seed uint64) dice { return dice{rand.New(rand.NewPCG(seed, 0))} }

func (d dice) chance(p float64) bool     { return d.Float64() < p }
func (d dice) between(low, high int) int { return low + d.IntN(high-low+1) }

func pick[T any](g *generator, choices ...T) T { return choices[g.IntN(len(choices))] }

// some returns each choice with the same probability.
func some[T any](g *generator, p float64, choices ...T) []T {
	return slices.DeleteFunc(slices.Clone(choices), func(T) bool { return !g.chance(p) })
}

// several returns from low to high different choices, in random order.
func several[T any](g *generator, low, high int, choices ...T) []T {
	shuffled := slices.Clone(choices)
	g.Shuffle(len(shuffled), func(i, j int) { shuffled[i], shuffled[j] = shuffled[j], shuffled[i] })
	return shuffled[:min(len(shuffled), g.between(low, high))]
}

func repeat[T any](g *generator, low, high int, make func() T) (items []T) {
	for range g.between(low, high) {
		items = append(items, make())
	}
	return items
}

type generator struct {
	dice
	world    *world // the cluster so far, which the caller keeps up to date
	profiles profiles

	// portable avoids what kube-scheduler answers by chance or by accident:
	// ties of age or size, images of two sizes, host ports held twice, and negative namespace selectors.
	portable bool

	// Each seed turns some features off and others up. With all on at once, few pods would fit anywhere.
	rates     map[string]float64
	nodeNames []string // including some that are not in use at first
	templates []*v1.Pod
	serial    int
}

func newGenerator(seed uint64, w *world, ps profiles, nodes int) *generator {
	g := &generator{dice: newDice(seed), world: w, profiles: ps, rates: map[string]float64{}}
	for i := range nodes + 2 + nodes/20 {
		g.nodeNames = append(g.nodeNames, fmt.Sprintf("n%04d", i))
	}
	return g
}

// uses reports whether to use a feature this time.
func (g *generator) uses(feature string) bool { return g.chance(g.rate(feature)) }

func (g *generator) rate(feature string) float64 {
	if _, ok := g.rates[feature]; !ok {
		g.rates[feature] = pick(g, 0, 0, 0.1, 0.25, 0.6)
	}
	return g.rates[feature]
}

// A change creates, updates or deletes an object.
type change struct {
	object
	deleted bool
}

// populate passes add the objects of a new cluster.
func (g *generator) populate(nodes, podsPerNode int, add func(object)) {
	for _, name := range slices.Compact(slices.Clone(namespaces)) {
		add(g.namespace(name))
	}
	for _, name := range several(g, nodes, nodes, g.nodeNames...) {
		add(g.node(name))
	}
	for range g.between(0, 12) {
		add(g.selectorHolder())
	}
	g.populateStorage(add)
	g.templates = repeat(g, 2, 10, g.template)
	for range nodes * podsPerNode {
		add(g.resident())
	}
}

func (g *generator) change() change {
	switch roll := g.IntN(20); {
	case roll < 4:
		return change{object: g.resident()}
	case roll < 11:
		if pods := list[*v1.Pod](g.world); len(pods) > 0 {
			return g.changePod(pick(g, pods...))
		}
	case roll < 14:
		return g.changeNode()
	case roll < 15:
		return change{object: g.namespace(pick(g, namespaces...))}
	case roll < 17:
		return g.putOrDelete(g.selectorHolder())
	}
	return g.changeStorage()
}

func (g *generator) putOrDelete(o object) change {
	if existing := g.world.like(o); existing != nil && g.chance(0.3) {
		return change{existing, true}
	}
	return change{object: o}
}

func (g *generator) namespace(name string) *v1.Namespace {
	labels := map[string]string{v1.LabelMetadataName: name}
	if g.chance(0.7) {
		labels["team"] = pick(g, "red", "blue")
	}
	return &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels}}
}

func (g *generator) node(name string) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
		v1.LabelHostname: name, v1.LabelTopologyZone: pick(g, zones...), v1.LabelTopologyRegion: pick(g, "east", "east", "west"),
		"rack": g.rack(), "disk": pick(g, "ssd", "hdd", ""), "cores": pick(g, "2", "8", "16", "many"),
	}}}
	if g.hasStorage() && g.chance(0.7) {
		node.Labels["topology.ebs.csi.aws.com/zone"] = node.Labels[v1.LabelTopologyZone]
	}
	if g.uses("missing node labels") {
		for _, key := range several(g, 1, 3, slices.Sorted(maps.Keys(node.Labels))...) {
			delete(node.Labels, key)
		}
	}
	if g.uses("odd node labels") && g.chance(0.4) {
		maps.Copy(node.Labels, pick(g, map[string]string{v1.LabelHostname: pick(g, g.nodeNames...)},
			map[string]string{v1.LabelTopologyZone: ""}, map[string]string{v1.LabelFailureDomainBetaZone: pick(g, zones...)}))
	}
	node.Spec.Unschedulable = g.uses("cordons") && g.chance(0.3)
	for _, effect := range []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute, v1.TaintEffectPreferNoSchedule} {
		if g.uses(string(effect)) && (effect == v1.TaintEffectPreferNoSchedule || g.chance(0.4)) {
			for _, key := range several(g, 1, 3, taintKeys...) {
				node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key, Value: pick(g, "", "yes"), Effect: effect})
			}
		}
	}

	size := v1.ResourceList{v1.ResourceCPU: g.quantity("4"), v1.ResourceMemory: g.quantity("8Gi"), v1.ResourcePods: g.quantity("110")}
	if g.uses("node sizes") || g.rate("node sizes") > 0.2 {
		size[v1.ResourceCPU], size[v1.ResourceMemory] = g.quantity("1", "1930m", "8", "96"), g.quantity("2Gi", "3977123Ki", "16G", "1536Gi")
	}
	if g.uses("pod limits") {
		size[v1.ResourcePods] = g.quantity("1", "3", "5")
	}
	for _, name := range some(g, 0.7, gpu, hugePages, v1.ResourceEphemeralStorage) {
		size[name] = g.amount(name)
		size[name] = *resource.NewQuantity(size.Name(name, resource.BinarySI).Value()*int64(g.between(1, 4)), resource.BinarySI)
	}
	if g.uses("missing sizes") && g.chance(0.1) {
		delete(size, pick(g, v1.ResourceCPU, v1.ResourceMemory, v1.ResourcePods))
	}
	node.Status = v1.NodeStatus{Capacity: size, Allocatable: size, Images: some(g, g.rate("images"), images...)}
	if g.world.has(release.NodeDeclaredFeatures) {
		node.Status.DeclaredFeatures = some(g, 0.6, "Other", restartsAll)
	}
	for i := range node.Status.Images {
		if !g.portable && g.uses("image sizes") {
			node.Status.Images[i].SizeBytes += pick[int64](g, 50, 200) << 20
		}
	}
	return node
}

var taintKeys = []string{"dedicated", "spot", v1.TaintNodeUnschedulable}

// rack makes domains that are many and small in a large cluster.
func (g *generator) rack() string { return fmt.Sprint("r", g.IntN(3+len(g.nodeNames)/12)) }

func (g *generator) quantity(choices ...string) resource.Quantity {
	return resource.MustParse(pick(g, choices...))
}

// changeNode adds or deletes a node, or changes a part of one.
func (g *generator) changeNode() change {
	fresh := g.node(pick(g, g.nodeNames...))
	old := get[*v1.Node](g.world, "", fresh.Name)
	if old == nil {
		return change{object: fresh}
	}
	node := *old
	switch g.IntN(5) {
	case 0:
		return change{old, true}
	case 1:
		node.Labels = fresh.Labels
	case 2:
		node.Spec = fresh.Spec
	case 3:
		node.Status = fresh.Status
	default:
		node = *fresh
	}
	return change{object: &node}
}

// selectorHolder returns a service, a controller or a budget.
func (g *generator) selectorHolder() object {
	app := pick(g, apps...)
	meta := metav1.ObjectMeta{Namespace: pick(g, namespaces...), Name: app}
	labels := map[string]string{"app": app}
	if g.chance(0.3) {
		labels["version"] = pick(g, "v1", "v2")
	}
	selector := &metav1.LabelSelector{MatchLabels: labels}
	if g.chance(0.3) {
		selector = new(metav1.LabelSelector)
		require(selector, map[string]string{"app": app})
	}
	template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: labels}, Spec: v1.PodSpec{Containers: []v1.Container{{Name: "c", Image: "c"}}}}

	switch g.IntN(6) {
	case 0:
		return &v1.Service{ObjectMeta: meta, Spec: v1.ServiceSpec{ClusterIP: v1.ClusterIPNone, Selector: pick(g, labels, labels, map[string]string{"version": "v1"}, nil)}}
	case 1:
		return &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Selector: selector, Template: template}}
	case 2:
		return &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template}}
	case 3:
		if g.portable {
			delete(labels, "version") // a controller would disown a pod that it does not select
		}
		return &v1.ReplicationController{ObjectMeta: meta, Spec: v1.ReplicationControllerSpec{Selector: labels, Template: &template}}
	}
	budget := &policyv1.PodDisruptionBudget{
		ObjectMeta: meta,
		Spec:       policyv1.PodDisruptionBudgetSpec{Selector: g.podSelector(), MinAvailable: new(intstr.FromInt(1))},
		Status:     policyv1.PodDisruptionBudgetStatus{DisruptionsAllowed: g.Int32N(3), DisruptedPods: map[string]metav1.Time{}},
	}
	for range g.IntN(4) {
		budget.Status.DisruptedPods[podName(g.between(1, g.serial+20))] = metav1.NewTime(epoch)
	}
	return budget
}
