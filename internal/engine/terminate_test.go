package engine_test

import (
	"slices"
	"testing"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestTerminatingPodsRepelButDoNotSkew(t *testing.T) {
	pod := func(name, rules string) *v1.Pod {
		return fixture.Parse(t, fixture.App{Kind: "Pod", Name: name, Pod: rules}.String())[0].(*v1.Pod)
	}
	c := engine.New(nil)
	for _, object := range fixture.Parse(t, fixture.Nodes("a1", "b1")) {
		node := object.(*v1.Node)
		node.Status.Allocatable = node.Status.Capacity
		c.Apply(node)
	}
	web := pod("web", "nodeName: a1")
	c.Apply(web)
	apart, spread := pod("apart", fixture.Apart("web", fixture.Host)), pod("web", fixture.Spread("web", fixture.Host))
	spread.Name = "spread"
	check := func(p *v1.Pod, want ...string) {
		t.Helper()
		if got := c.Feasible(p).Names(); !slices.Equal(got, want) {
			t.Errorf("%s fits on %v, want %v", p.Name, got, want)
		}
	}

	check(spread, "b1")
	undo := c.Checkpoint()
	c.Terminate(web.Namespace, web.Name)
	c.Terminate(web.Namespace, web.Name)
	check(spread, "a1", "b1")
	check(apart, "b1")
	c.Delete(web)
	check(spread, "a1", "b1")
	undo()
	check(spread, "b1")
}
