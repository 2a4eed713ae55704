package engine_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"

	"github.com/berth-scheduler/berth/internal/engine"
)

// These hold the indexes for very many taints and local volumes to a plain scan, while things change.

func roomyNode(name string) *v1.Node {
	node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name}}}
	node.Status.Allocatable = v1.ResourceList{v1.ResourcePods: resource.MustParse("1000")}
	return node
}

func TestManyTaintsBarWhatAScanSays(t *testing.T) {
	dice, c := rand.New(rand.NewPCG(1, 2)), engine.New(nil)
	effects := []v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectNoExecute, v1.TaintEffectPreferNoSchedule, ""}
	key := func() string { return []string{"tenant", "tenants", "gpu"}[dice.IntN(3)] }
	for range 2000 {
		node := roomyNode(fmt.Sprint("n", dice.IntN(80)))
		for _, effect := range effects[dice.IntN(4):3] {
			node.Spec.Taints = append(node.Spec.Taints, v1.Taint{Key: key(), Value: fmt.Sprint(dice.IntN(12)), Effect: effect})
		}
		c.Apply(node)
		pod := &v1.Pod{Spec: v1.PodSpec{SchedulerName: v1.DefaultSchedulerName}}
		for range dice.IntN(5) {
			toleration := v1.Toleration{Key: key(), Value: fmt.Sprint(dice.IntN(12)), Effect: effects[dice.IntN(4)]}
			if dice.IntN(4) == 0 {
				toleration.Operator, toleration.Value = v1.TolerationOpExists, ""
			}
			pod.Spec.Tolerations = append(pod.Spec.Tolerations, toleration)
		}
		feasible := c.Feasible(pod)
		for node := range c.Nodes().All() {
			barring := slices.DeleteFunc(slices.Clone(node.Spec.Taints), func(t v1.Taint) bool {
				return t.Effect == v1.TaintEffectPreferNoSchedule || engine.Tolerates(pod.Spec.Tolerations, &t)
			})
			if objections := c.ObjectionsTo(pod, node.Name); feasible.Has(node.Name) != (len(barring) == 0) || len(objections) != len(barring) {
				t.Fatalf("%v with %v: feasible is %v, and the objections are %v", node.Spec.Taints, pod.Spec.Tolerations, feasible.Has(node.Name), objections)
			}
		}
	}
}

func TestLocalVolumesServeWhatAScanSays(t *testing.T) {
	dice, c := rand.New(rand.NewPCG(1, 2)), engine.New(nil)
	c.Apply(&storagev1.StorageClass{ObjectMeta: metav1.ObjectMeta{Name: "local"}, Provisioner: volume.NotSupportedProvisioner,
		VolumeBindingMode: new(storagev1.VolumeBindingWaitForFirstConsumer)})
	host := func() string { return fmt.Sprint("n", dice.IntN(12)) }
	size := func() v1.ResourceList {
		return v1.ResourceList{v1.ResourceStorage: *resource.NewQuantity(1+dice.Int64N(3), resource.DecimalSI)}
	}
	modes := func() []v1.PersistentVolumeAccessMode {
		return []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce, v1.ReadOnlyMany}[:1+dice.IntN(2)]
	}
	volumes, reserved, pods := map[string]*v1.PersistentVolume{}, map[string]*v1.Pod{}, 0
	for i := range 3000 {
		pv := &v1.PersistentVolume{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("v", dice.IntN(30))}}
		pv.Status.Phase = []v1.PersistentVolumePhase{v1.VolumeAvailable, v1.VolumeAvailable, v1.VolumeReleased}[dice.IntN(3)]
		pv.Spec = v1.PersistentVolumeSpec{StorageClassName: "local", Capacity: size(), AccessModes: modes(), NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{
			NodeSelectorTerms: []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{{Key: v1.LabelHostname, Operator: v1.NodeSelectorOpIn, Values: []string{host()}}}}},
		}}}
		switch dice.IntN(8) {
		case 0:
			c.Delete(roomyNode(host()))
		case 1, 2:
			c.Apply(roomyNode(host()))
		case 3:
			c.Delete(pv)
			delete(volumes, pv.Name)
		case 4, 5:
			c.Apply(pv)
			volumes[pv.Name] = pv
		default:
			if pod := reserved[pv.Name]; pod != nil {
				c.Release(pod)
				delete(reserved, pv.Name)
			}
		}

		meta := metav1.ObjectMeta{Namespace: "a", Name: fmt.Sprint("p", i)}
		claim := &v1.PersistentVolumeClaim{ObjectMeta: meta, Spec: v1.PersistentVolumeClaimSpec{StorageClassName: new("local"), AccessModes: modes()}}
		claim.Spec.Resources.Requests = size()
		c.Apply(claim)
		pod := &v1.Pod{ObjectMeta: meta, Spec: v1.PodSpec{SchedulerName: v1.DefaultSchedulerName, Volumes: []v1.Volume{{Name: "v"}}}}
		pod.Spec.Volumes[0].PersistentVolumeClaim = &v1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		var free []*v1.PersistentVolume
		for name, pv := range volumes {
			if reserved[name] == nil {
				free = append(free, pv)
			}
		}
		feasible, reserves := c.Feasible(pod), dice.IntN(8) == 0
		for _, name := range c.Nodes().Names() {
			want, _ := volume.FindMatchingVolume(claim, free, c.Node(name), nil, true, true)
			if feasible.Has(name) != (want != nil) {
				t.Fatalf("step %d: %s is feasible: %v; a scan finds %v", i, name, feasible.Has(name), want)
			}
			if want != nil && reserves {
				got := c.Reserve(pod, name)[0].Volume
				if !got.Spec.Capacity.Storage().Equal(*want.Spec.Capacity.Storage()) || !slices.Contains(free, got) {
					t.Fatalf("step %d: got %v, want the like of %v", i, got, want)
				}
				reserved[got.Name], pods = pod, pods+1
				break
			}
		}
	}
	if pods < 50 {
		t.Errorf("only %d pods got a volume", pods)
	}
}
