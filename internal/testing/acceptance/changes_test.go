package acceptance

import (
	"fmt"
	"math/rand/v2"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// An author writes a seeded history of changes to workloads, on nodes that are small enough to fill.
type author struct {
	*rand.Rand
	apps []*app
}

// An app is a workload as its author last wrote it.
type app struct {
	kind, name         string
	replicas           int32
	version            int
	spec               v1.PodSpec
	recreate, parallel bool
	surge, unavailable intstr.IntOrString
	mostDown           *intstr.IntOrString // of a StatefulSet
}

func (a *app) String() string { return a.kind + "/" + a.name }

func (a *app) image() string { return fmt.Sprint(a.name, ":", a.version) }

func pick[T any](au *author, choices ...T) T { return choices[au.IntN(len(choices))] }

func (au *author) nodes() (nodes []runtime.Object) {
	for i := range 3 + au.IntN(2) {
		name := fmt.Sprint("n", i)
		nodes = append(nodes, &v1.Node{
			ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{
				v1.LabelHostname: name, v1.LabelTopologyZone: fmt.Sprint("zone-", i%3), "pool": []string{"main", "main", "spare", "main"}[i],
			}},
			Status: v1.NodeStatus{Allocatable: v1.ResourceList{
				v1.ResourceCPU:    resource.MustParse(pick(au, "2", "3", "4")),
				v1.ResourceMemory: resource.MustParse(pick(au, "4Gi", "8Gi")),
				v1.ResourcePods:   resource.MustParse("20"),
			}},
		})
	}
	return nodes
}

// next creates, scales or updates a workload, and says which.
func (au *author) next() (*app, string) {
	if len(au.apps) == 0 || au.IntN(3+2*len(au.apps)) == 0 {
		a := &app{
			kind: pick(au, "Deployment", "Deployment", "Deployment", "StatefulSet", "DaemonSet"), name: fmt.Sprint("app", len(au.apps)),
			replicas: 1 + au.Int32N(4), recreate: au.IntN(6) == 0, parallel: au.IntN(2) == 0,
		}
		pace := pick(au, [2]string{"25%", "25%"}, [2]string{"1", "0"}, [2]string{"0", "1"}, [2]string{"50%", "50%"}, [2]string{"100%", "0"})
		a.surge, a.unavailable = intstr.Parse(pace[0]), intstr.Parse(pace[1])
		a.spec = au.podSpec(a)
		au.apps = append(au.apps, a)
		return a, "create"
	}
	a := pick(au, au.apps...)
	if a.kind != "DaemonSet" && au.IntN(5) < 2 {
		a.replicas = (a.replicas+au.Int32N(5))%6 + 1 // any count from 1 to 6 but the present one
		return a, "scale"
	}
	if a.version++; au.IntN(2) == 0 {
		a.spec = au.podSpec(a)
	}
	return a, "rollout"
}

func (au *author) podSpec(a *app) v1.PodSpec {
	spec := v1.PodSpec{Containers: []v1.Container{{Name: "main", Resources: v1.ResourceRequirements{Requests: v1.ResourceList{
		v1.ResourceCPU:    resource.MustParse(pick(au, "100m", "300m", "600m", "1100m")),
		v1.ResourceMemory: resource.MustParse(pick(au, "128Mi", "1Gi")),
	}}}}}
	siblings := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
	apart := v1.PodAffinityTerm{LabelSelector: siblings, TopologyKey: v1.LabelHostname}
	switch au.IntN(7) {
	case 0:
		spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{apart}}}
	case 1:
		spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{
			PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: apart}},
		}}
	case 2:
		spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{
			LabelSelector: siblings, TopologyKey: v1.LabelTopologyZone, MaxSkew: 1, WhenUnsatisfiable: v1.DoNotSchedule,
			MatchLabelKeys: pick(au, nil, []string{appsv1.DefaultDeploymentUniqueLabelKey}),
		}}
	case 3:
		spec.NodeSelector = map[string]string{"pool": "main"}
	case 4:
		spec.Containers[0].Ports = []v1.ContainerPort{{ContainerPort: 80, HostPort: 80}}
	}
	return spec
}

func (a *app) manifest() runtime.Object {
	kind, meta := metav1.TypeMeta{APIVersion: "apps/v1", Kind: a.kind}, metav1.ObjectMeta{Name: a.name, Namespace: metav1.NamespaceDefault}
	selector := &metav1.LabelSelector{MatchLabels: map[string]string{"app": a.name}}
	template := v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: selector.MatchLabels}, Spec: *a.spec.DeepCopy()}
	template.Spec.Containers[0].Image = a.image()

	switch a.kind {
	case "DaemonSet":
		return &appsv1.DaemonSet{TypeMeta: kind, ObjectMeta: meta, Spec: appsv1.DaemonSetSpec{Selector: selector, Template: template}}
	case "StatefulSet":
		policy := appsv1.OrderedReadyPodManagement
		if a.parallel {
			policy = appsv1.ParallelPodManagement
		}
		return &appsv1.StatefulSet{TypeMeta: kind, ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{
			Replicas: &a.replicas, Selector: selector, Template: template, PodManagementPolicy: policy,
			UpdateStrategy: appsv1.StatefulSetUpdateStrategy{RollingUpdate: &appsv1.RollingUpdateStatefulSetStrategy{MaxUnavailable: a.mostDown}},
		}}
	}
	strategy := appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: &a.surge, MaxUnavailable: &a.unavailable}}
	if a.recreate {
		strategy = appsv1.DeploymentStrategy{Type: appsv1.RecreateDeploymentStrategyType}
	}
	return &appsv1.Deployment{TypeMeta: kind, ObjectMeta: meta, Spec: appsv1.DeploymentSpec{
		Replicas: &a.replicas, Selector: selector, Template: template, Strategy: strategy,
	}}
}
