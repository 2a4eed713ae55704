package simtest

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// A Story is a small, crowded cluster and two releases of the same apps, all as YAML documents.
type Story struct{ Cluster, First, Second []string }

// RandomStory makes one up.
func RandomStory(seed uint64) Story {
	dice := rand.New(rand.NewPCG(seed, 0))
	oneOf := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	s := Story{Cluster: []string{fixture.Classes}}
	nodes := 2 + dice.IntN(5)
	for i := range nodes {
		s.Cluster = append(s.Cluster, fixture.Node{Name: fmt.Sprint("n", i), Zone: oneOf("a", "b", "c"), CPU: 2 + dice.IntN(4)}.String())
	}
	for i := range dice.IntN(6) {
		s.Cluster = append(s.Cluster, fmt.Sprintf(`apiVersion: v1
kind: Pod
metadata: {name: old-%d, labels: {app: old}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: old, uid: old, controller: true}]}
spec: {containers: [{name: main, image: old, resources: {requests: {cpu: 500m}}}], nodeName: %q}`, i, oneOf("", "n0", "n1")))
	}
	if dice.IntN(4) == 0 {
		s.Cluster = append(s.Cluster, fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: pods}\nspec: {hard: {pods: \"%d\"}}", 5+dice.IntN(12)))
	}
	if dice.IntN(4) == 0 {
		s.Cluster = append(s.Cluster, "apiVersion: berth.dev/v1\nkind: NodePools\npools: [{name: extra, max: 3, zones: [a, b], size: {cpu: 3, memory: 8Gi}}]")
	}

	apps := 2 + dice.IntN(4)
	for i := range apps {
		name := fmt.Sprint("app", i)
		app := fixture.App{Name: name, Kind: oneOf(kinds.Deployment, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet)}
		switch app.Kind {
		case kinds.Deployment:
			app.Spec = oneOf("", "strategy: {type: Recreate}", "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}", "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}")
		case kinds.StatefulSet:
			app.Spec = oneOf("", fixture.Claims, "podManagementPolicy: Parallel", "updateStrategy: {rollingUpdate: {partition: 1}}")
		default:
			app.Spec = oneOf("", "updateStrategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}")
		}
		redraw := func() {
			other := fmt.Sprint("app", dice.IntN(apps))
			app.Millicores = 100 + 300*dice.IntN(4)
			app.Pod = oneOf("", "priorityClassName: high, ") + oneOf("", "", fixture.Apart(name, fixture.Host), fixture.Apart(other, fixture.Host), fixture.Beside(other, fixture.Zone), fixture.Spread(name, fixture.Zone))
		}
		redraw()
		app.Replicas = dice.IntN(7)
		s.First = append(s.First, app.String())
		if dice.IntN(3) == 0 {
			s.First = append(s.First, fixture.Budget("default", name, name, oneOf("maxUnavailable: 1", "minAvailable: 2", "minAvailable: 50%")))
		}
		if dice.IntN(2) == 0 {
			app.Replicas = dice.IntN(7)
		}
		if app.Version = dice.IntN(3); app.Version == 2 {
			redraw()
		}
		s.Second = append(s.Second, app.String())
	}
	return s
}

// Fleet is a large cluster: 30 running pods a node, in Deployments of 100 that each have a budget.
// The nodes are node-0 and up, in three zones, and half full. The Deployments are
// service-0 and up, each in the namespace team-N, where N is its number modulo 50.
func Fleet(nodes int) *object.Snapshot {
	s := &object.Snapshot{}
	for i := range nodes {
		name := fmt.Sprint("node-", i)
		node := &v1.Node{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name, v1.LabelTopologyZone: fmt.Sprint("zone-", i%3)}}}
		node.Status.Allocatable = v1.ResourceList{v1.ResourceCPU: resource.MustParse("30"), v1.ResourceMemory: resource.MustParse("120Gi"), v1.ResourcePods: resource.MustParse("110")}
		s.Objects = append(s.Objects, node)
	}
	const replicas = 100
	requests := v1.ResourceList{v1.ResourceCPU: resource.MustParse("500m"), v1.ResourceMemory: resource.MustParse("1Gi")}
	ownedBy := func(kind, name string) []metav1.OwnerReference {
		return []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: kind, Name: name, Controller: new(true)}}
	}
	for i := range nodes * 30 / replicas {
		meta := metav1.ObjectMeta{Namespace: fmt.Sprint("team-", i%50), Name: fmt.Sprint("service-", i)}
		selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": meta.Name}}
		template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels}}
		template.Spec.Containers = []v1.Container{{Name: "main", Image: "app", Resources: v1.ResourceRequirements{Requests: requests}}}
		s.Objects = append(s.Objects,
			&appsv1.Deployment{ObjectMeta: meta, Spec: appsv1.DeploymentSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template}},
			&policyv1.PodDisruptionBudget{ObjectMeta: meta, Spec: policyv1.PodDisruptionBudgetSpec{Selector: selector, MaxUnavailable: new(intstr.FromInt32(1))}})

		template.Labels = map[string]string{"app": meta.Name, appsv1.DefaultDeploymentUniqueLabelKey: "5d9"}
		meta.Name, meta.OwnerReferences = meta.Name+"-5d9", ownedBy(kinds.Deployment, meta.Name)
		s.Objects = append(s.Objects, &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{
			Replicas: new(int32(replicas)), Selector: &metav1.LabelSelector{MatchLabels: template.Labels}, Template: template,
		}})
		model := v1.Pod{ObjectMeta: meta, Spec: template.Spec}
		model.Labels, model.OwnerReferences, model.UID, model.Spec.Priority = template.Labels, ownedBy(kinds.ReplicaSet, meta.Name), "stored", new(int32(0))
		shape := object.Split(&model).Shape
		for j := range replicas {
			id := object.Identity{Name: fmt.Sprint(meta.Name, "-", j), NodeName: fmt.Sprint("node-", (i*replicas+j)%nodes)}
			object.SetUID(&id, "stored")
			s.Pods = append(s.Pods, &object.Pod{Shape: shape, Identity: id})
		}
	}
	return s
}
