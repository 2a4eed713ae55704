package audit

import (
	"fmt"
	"iter"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// byPool groups nodes, and yields the groups by name.
func byPool(nodes iter.Seq[*v1.Node]) iter.Seq2[string, []string] {
	members := map[string][]string{}
	for node := range nodes {
		pool := autoscale.NameOf(node)
		members[pool] = append(members[pool], node.Name)
	}
	return func(yield func(string, []string) bool) {
		for _, pool := range slices.Sorted(maps.Keys(members)) {
			if !yield(pool, members[pool]) {
				return
			}
		}
	}
}

func (a *auditor) pools() []answer.PoolUsage {
	var list []answer.PoolUsage
	for name, nodes := range byPool(a.engine.Nodes().All()) {
		list = append(list, a.sum(name, nodes))
	}
	return list
}

func (a *auditor) sum(name string, nodes []string) answer.PoolUsage {
	pool := answer.PoolUsage{Name: name, Nodes: len(nodes), Allocatable: engine.Resources{}, Requested: engine.Resources{}, Used: engine.Resources{}}
	add := func(total, more engine.Resources) {
		for name, amount := range more {
			total[name] += amount
		}
	}
	for _, node := range nodes {
		requested, allocatable := a.world.Usage(node)
		add(pool.Requested, requested)
		add(pool.Allocatable, allocatable)
		if used := a.measured(node); used == nil {
			pool.Used = nil
		} else if pool.Used != nil {
			add(pool.Used, used)
		}
	}
	gpus := slices.DeleteFunc(slices.Sorted(maps.Keys(pool.Allocatable)), func(name v1.ResourceName) bool { return !autoscale.IsGPUResource(name) && !autoscale.IsDevices(name) })
	pool.Resources = append([]v1.ResourceName{v1.ResourceCPU, v1.ResourceMemory}, gpus...)
	return pool
}

// measured returns a node's actual use, or nil.
func (a *auditor) measured(node string) engine.Resources {
	metrics, ok := a.world.Object(sim.Ref{Kind: "NodeMetrics.metrics.k8s.io", Name: node}).(*unstructured.Unstructured)
	if !ok {
		return nil
	}
	usage, _, _ := unstructured.NestedStringMap(metrics.Object, "usage")
	cpu, cpuErr := resource.ParseQuantity(usage[string(v1.ResourceCPU)])
	memory, memoryErr := resource.ParseQuantity(usage[string(v1.ResourceMemory)])
	if cpuErr != nil || memoryErr != nil {
		return nil
	}
	return engine.Resources{v1.ResourceCPU: cpu.MilliValue(), v1.ResourceMemory: memory.Value()}
}

// unreachable finds the nodes that no workload's selectors, affinity and tolerations lead to.
func (a *auditor) unreachable() []answer.Finding {
	idle, anyWorkload := a.engine.Nodes().AndNot(a.nodes.controlPlane).AndNot(a.nodes.unavailable), false
	for _, wl := range a.world.Workloads("") {
		if wl.Is(kinds.PerNode) || idle.Len() == 0 {
			continue
		}
		if pod, err := a.world.NextPod(wl); err == nil && pod.Annotations[v1.MirrorPodAnnotationKey] == "" {
			idle, anyWorkload = idle.AndNot(a.engine.Eligible(pod)), true
		}
	}
	if !anyWorkload {
		return nil
	}
	var findings []answer.Finding
	for name, nodes := range byPool(idle.All()) {
		nodes = slices.DeleteFunc(nodes, func(node string) bool { return a.ignores(node, unreachableRoom) })
		if len(nodes) == 0 {
			continue
		}
		pool, help := a.sum(name, nodes), "no workload selects their labels: remove the nodes, or point a workload at them"
		if taints := a.engine.Node(nodes[0]).Spec.Taints; len(taints) > 0 {
			help = fmt.Sprintf("remove the nodes, or have a workload select them and tolerate `%s`", taints[0].ToString())
		}
		findings = append(findings, answer.Finding{
			Rule: unreachableRoom, Severity: answer.Warning, Object: "Pool/" + name, Help: help,
			Text: fmt.Sprintf("no workload's rules reach %s (%s), which leaves %s idle", words.Count(len(nodes), "node"), words.List(nodes, 3), unrequested(pool)),
		})
	}
	return findings
}

func (a *auditor) ignores(node, rule string) bool {
	return sim.Ignored(a.engine.Node(node).Annotations, ignoreName, rule)
}

func unrequested(p answer.PoolUsage) string {
	var amounts []string
	for _, name := range p.Resources {
		amounts = append(amounts, fmt.Sprint(words.Quantity(name, max(0, p.Allocatable[name]-p.Requested[name])), " ", name))
	}
	return words.Series(amounts, "and", len(amounts))
}
