package berth_test

import (
	"context"
	"fmt"
	"log"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth"
)

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// load reads the example cluster, and a file of manifests.
func load(ctx context.Context, path string) (*berth.Cluster, *berth.Manifests) {
	return must(berth.Load(ctx, berth.Files{Paths: []string{"examples/cluster.yaml"}}, berth.Settings{})),
		must(berth.ReadManifests(ctx, berth.Files{Paths: []string{path}}))
}

func Example() {
	ctx := context.Background()
	cluster, err := berth.Load(ctx, berth.Files{Paths: []string{"examples/cluster.yaml"}}, berth.Settings{})
	if err != nil {
		log.Fatal(err)
	}
	manifests, err := berth.ReadManifests(ctx, berth.Files{Paths: []string{"examples/four-on-three.yaml"}})
	if err != nil {
		log.Fatal(err)
	}
	plan, err := cluster.Plan(ctx, manifests, berth.PlanOptions{})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(plan.OK(), plan.Summary.Placed, plan.Summary.Pending)
	// Output: false 3 1
}

func ExampleObjects() {
	ctx := context.Background()
	node := func(name, cpu string) *v1.Node {
		return &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Status:     v1.NodeStatus{Allocatable: v1.ResourceList{"cpu": resource.MustParse(cpu), "pods": resource.MustParse("110")}},
		}
	}
	pod := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "solver"}, Spec: v1.PodSpec{Containers: []v1.Container{{
		Name: "main", Image: "solver", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{"cpu": resource.MustParse("3")}},
	}}}}
	cluster := must(berth.Load(ctx, berth.Objects{node("a-small", "2"), node("b-large", "4")}, berth.Settings{}))
	plan := must(cluster.Plan(ctx, must(berth.ReadManifests(ctx, berth.Objects{pod})), berth.PlanOptions{}))
	fmt.Println(plan.Pods[0].Name, plan.Pods[0].Status, plan.Pods[0].Node)
	// Output: solver placed b-large
}

func ExampleCluster_Why() {
	ctx := context.Background()
	cluster, manifests := load(ctx, "examples/four-on-three.yaml")
	pending := must(cluster.Why(ctx, manifests, berth.WhyOptions{})).Groups[0]
	fmt.Println(len(pending.Pods), pending.Status, pending.Causes[0].Rule, len(pending.Fixes) > 0)
	// Output: 1 pending pod-anti-affinity true
}

func ExampleCluster_Drill() {
	ctx := context.Background()
	cluster, manifests := load(ctx, "examples/gpu.yaml")
	drill := must(cluster.Drill(ctx, manifests, berth.DrillOptions{Action: berth.Lose{Deleted: true}, Targets: []string{"gpu-a"}}))
	fmt.Println(drill.Scenarios[0].Name, "strands", drill.Scenarios[0].Stranded)
	// Output: lose gpu-a --deleted strands 2
}

func ExampleCluster_Fit() {
	ctx := context.Background()
	cluster, manifests := load(ctx, "examples/four-on-three.yaml")
	fit := must(cluster.Fit(ctx, manifests, berth.FitOptions{Nodes: true}))
	add := fit.Nodes.Options[0].Add[0]
	fmt.Printf("%d of %d fit; add %d to %s\n", fit.Workloads[0].Replicas, fit.Workloads[0].Wanted, add.Nodes, add.Pool)
	// Output: 3 of 4 fit; add 1 to general
}

func ExampleCluster_Lint() {
	ctx := context.Background()
	cluster, manifests := load(ctx, "examples/four-on-three.yaml")
	finding := must(cluster.Lint(ctx, manifests, berth.LintOptions{})).Findings[0]
	fmt.Println(finding.Severity, finding.Rule, finding.File)
	// Output: error replicas-exceed-domains examples/four-on-three.yaml
}

func ExampleCluster_Audit() {
	ctx := context.Background()
	cluster, _ := load(ctx, "examples/ssd.yaml")
	for _, pool := range must(cluster.Audit(ctx, nil, berth.AuditOptions{})).Pools {
		fmt.Println(pool.Name, pool.Nodes)
	}
	// Output:
	// general 3
	// gpu 1
	// pci 2
	// spot 3
	// ssd 2
}
