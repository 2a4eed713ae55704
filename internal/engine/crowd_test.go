package engine_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

func cpuAndMemory(millicores, mebibytes int) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(int64(millicores), resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

// The crowd goes, pod by pod, to the first node that still takes the last pod, so as to close one after another.
func TestASparedPodOutlastsTheWorstCrowd(t *testing.T) {
	spared, shutOut := 0, 0
	for seed := range uint64(1500) {
		dice, c := rand.New(rand.NewPCG(seed, 0)), engine.New(nil)
		for i := range 3 + dice.IntN(20) {
			node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("n", i), Labels: map[string]string{"pool": fmt.Sprint(i % 2)}}}
			node.Status.Allocatable = cpuAndMemory(2000+1000*dice.IntN(6), 4096+2048*dice.IntN(6))
			node.Status.Allocatable[v1.ResourcePods] = *resource.NewQuantity(int64(8+dice.IntN(30)), resource.DecimalSI)
			c.Apply(node)
		}
		pods := make([]*v1.Pod, 2+dice.IntN(120))
		crowd := c.EmptyCrowd()
		for i := range pods {
			requests := cpuAndMemory(100*dice.IntN(9), 200*dice.IntN(9))
			pods[i] = &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("p", i)}, Spec: v1.PodSpec{Containers: []v1.Container{{Resources: v1.ResourceRequirements{Requests: requests}}}}}
			crowd.Add(pods[i])
		}
		last := pods[0]
		if seed%2 == 0 {
			last.Spec.NodeSelector = map[string]string{"pool": "0"}
		}
		sure := crowd.Spares(last, c.NodesNamed(), 0)
		for _, pod := range pods[1:] {
			if both := c.Feasible(last).And(c.Feasible(pod)).Names(); len(both) > 0 {
				c.Reserve(pod, both[0])
			}
		}
		switch fits := c.Feasible(last).Len() > 0; {
		case sure && !fits:
			t.Errorf("seed %d: the crowd was to spare the pod, and shut it out", seed)
		case sure:
			spared++
		case !fits:
			shutOut++
		}
	}
	if spared < 300 || shutOut < 300 {
		t.Errorf("%d were spared and %d shut out: too few to tell", spared, shutOut)
	}
}
