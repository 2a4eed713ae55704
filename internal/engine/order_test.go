package engine_test

import (
	"fmt"
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
)

// An autoscaler's nodes all arrive between the same two names, which uses up the gap in their ranks again and again.
func TestTiesGoByNameHoweverNodesArrive(t *testing.T) {
	random, c, pod := newDice(1), engine.New(nil), &v1.Pod{}
	var names []string
	for i := range 3000 {
		node := &v1.Node{Status: v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourcePods: resource.MustParse("1")}}}
		node.Name = []string{fmt.Sprintf("a-%04d", 3000-i), fmt.Sprintf("b-%04d", i), fmt.Sprint("c-", i)}[random.IntN(3)]
		c.Apply(node)
		at, _ := slices.BinarySearch(names, node.Name)
		if names = slices.Insert(names, at, node.Name); len(names) > 1 && random.chance(0.3) {
			gone := random.IntN(len(names))
			c.Delete(&v1.Node{ObjectMeta: metav1.ObjectMeta{Name: names[gone]}})
			names = slices.Delete(names, gone, gone+1)
		}
		if got := c.Decide(pod).Node; got != names[0] {
			t.Fatalf("after %d nodes the tie went to %s, want %s", i+1, got, names[0])
		}
	}
	for _, want := range names {
		next := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: want}}
		if got := c.Decide(next).Node; got != want {
			t.Fatalf("the tie went to %s, want %s", got, want)
		}
		c.Reserve(next, want)
	}
}
