package shape

import (
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	namespace = "bench"
	gpu       = v1.ResourceName("nvidia.com/gpu")
)

var zones = []string{"zone-a", "zone-b", "zone-c"}

type labels = map[string]string

func (s *Scenario) add(objects ...runtime.Object) { s.Cluster = append(s.Cluster, objects...) }

func (s *Scenario) addNamespace(name string, extra labels) {
	all := labels{v1.LabelMetadataName: name}
	maps.Copy(all, extra)
	s.add(&v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: all}})
}

func cpuAndMemory(millicores, mebibytes int) v1.ResourceList {
	return v1.ResourceList{
		v1.ResourceCPU:    *resource.NewMilliQuantity(int64(millicores), resource.DecimalSI),
		v1.ResourceMemory: *resource.NewQuantity(int64(mebibytes)<<20, resource.BinarySI),
	}
}

func newNode(i, millicores, mebibytes int) *v1.Node {
	name, size := fmt.Sprintf("node-%06d", i), cpuAndMemory(millicores, mebibytes)
	size[v1.ResourcePods] = resource.MustParse("110")
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels{
			v1.LabelHostname: name, v1.LabelOSStable: "linux", v1.LabelArchStable: "amd64",
			v1.LabelTopologyZone: zones[i%len(zones)], v1.LabelTopologyRegion: "region-1",
		}},
		Status: v1.NodeStatus{Capacity: size, Allocatable: size},
	}
}

func (s *Scenario) addNode(node *v1.Node) {
	s.nodes = append(s.nodes, node)
	s.add(node)
}

// addLikeNodes adds the namespace and nodes that the simple shapes share.
func (s *Scenario) addLikeNodes() {
	s.addNamespace(namespace, nil)
	for i := range s.size.Nodes {
		node := newNode(i, 8000, 32<<10)
		node.Labels["disk"] = []string{"ssd", "hdd"}[i%2]
		s.addNode(node)
	}
}

// newPod returns a pod that is a pattern for its replicas.
func newPod(app string, millicores, mebibytes int) *v1.Pod {
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: app, Namespace: namespace, Labels: labels{"app": app}},
		Spec: v1.PodSpec{
			SchedulerName: v1.DefaultSchedulerName,
			// With no kubelet, only a pod with no grace period ever leaves.
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers: []v1.Container{{
				Name: "main", Image: "example.com/" + app + ":1",
				Resources: v1.ResourceRequirements{Requests: cpuAndMemory(millicores, mebibytes)},
			}},
		},
	}
}

// replica copies a pattern under a name of its own. All below the top level stays shared.
func replica(pattern *v1.Pod, i int) *v1.Pod {
	pod := *pattern
	pod.Name = fmt.Sprintf("%s-%06d", pattern.Name, i)
	return &pod
}

func (s *Scenario) run(pod *v1.Pod, node string) {
	pod.Spec.NodeName = node
	s.add(pod)
}

// runAndQueue runs one replica on every fifth node, and puts more in the backlog.
func (s *Scenario) runAndQueue(pattern *v1.Pod) {
	running := len(s.nodes) / 5
	for i := range running {
		s.run(replica(pattern, i), s.nodes[i*5].Name)
	}
	for i := range s.waiting() {
		s.Backlog = append(s.Backlog, replica(pattern, running+i))
	}
}

func selecting(key, value string) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: labels{key: value}}
}

func appTerm(app, topologyKey string) v1.PodAffinityTerm {
	return v1.PodAffinityTerm{LabelSelector: selecting("app", app), TopologyKey: topologyKey}
}

func affinityOf(pod *v1.Pod) *v1.Affinity {
	if pod.Spec.Affinity == nil {
		pod.Spec.Affinity = &v1.Affinity{}
	}
	return pod.Spec.Affinity
}

func requireApart(pod *v1.Pod, term v1.PodAffinityTerm) {
	affinityOf(pod).PodAntiAffinity = &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{term}}
}

func preferApart(pod *v1.Pod, term v1.PodAffinityTerm) {
	affinityOf(pod).PodAntiAffinity = &v1.PodAntiAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{Weight: 100, PodAffinityTerm: term}},
	}
}

func preferNear(pod *v1.Pod, term v1.PodAffinityTerm) {
	affinityOf(pod).PodAffinity = &v1.PodAffinity{
		PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{Weight: 50, PodAffinityTerm: term}},
	}
}

func nodesWith(key string, operator v1.NodeSelectorOperator, values ...string) v1.NodeSelectorTerm {
	return v1.NodeSelectorTerm{MatchExpressions: []v1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}}}
}

func requireNodes(pod *v1.Pod, required v1.NodeSelectorTerm, preferred ...v1.NodeSelectorTerm) {
	a := &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{required}}}
	for i, term := range preferred {
		a.PreferredDuringSchedulingIgnoredDuringExecution = append(a.PreferredDuringSchedulingIgnoredDuringExecution,
			v1.PreferredSchedulingTerm{Weight: int32(60 / (i + 1)), Preference: term})
	}
	affinityOf(pod).NodeAffinity = a
}

// spreadOut is hard by zone and soft by hostname.
func spreadOut(pod *v1.Pod) {
	own := selecting("app", pod.Labels["app"])
	pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{
		{MaxSkew: 1, TopologyKey: v1.LabelTopologyZone, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: own},
		{MaxSkew: 1, TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: own},
	}
}

func (s *Scenario) addService(pattern *v1.Pod) {
	s.add(&v1.Service{
		ObjectMeta: metav1.ObjectMeta{Name: pattern.Name, Namespace: pattern.Namespace},
		Spec:       v1.ServiceSpec{ClusterIP: v1.ClusterIPNone, Selector: labels{"app": pattern.Labels["app"]}},
	})
}

func templateOf(pattern *v1.Pod) (metav1.ObjectMeta, *metav1.LabelSelector, v1.PodTemplateSpec) {
	meta := metav1.ObjectMeta{Name: pattern.Name, Namespace: pattern.Namespace, UID: types.UID("uid-" + pattern.Name)}
	return meta, &metav1.LabelSelector{MatchLabels: pattern.Labels},
		v1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: pattern.Labels}, Spec: pattern.Spec}
}

func (s *Scenario) addReplicaSet(pattern *v1.Pod, replicas int) {
	meta, selector, template := templateOf(pattern)
	set := &appsv1.ReplicaSet{ObjectMeta: meta, Spec: appsv1.ReplicaSetSpec{Replicas: new(int32(replicas)), Selector: selector, Template: template}}
	s.add(set)
	ownedBy(pattern, set, appsv1.SchemeGroupVersion.WithKind("ReplicaSet"))
}

func (s *Scenario) addStatefulSet(pattern *v1.Pod) {
	meta, selector, template := templateOf(pattern)
	set := &appsv1.StatefulSet{ObjectMeta: meta, Spec: appsv1.StatefulSetSpec{Selector: selector, Template: template}}
	s.add(set)
	ownedBy(pattern, set, appsv1.SchemeGroupVersion.WithKind("StatefulSet"))
}

func ownedBy(pod *v1.Pod, owner metav1.Object, kind schema.GroupVersionKind) {
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)}
}

// interleave queues the groups' pods one from each in turn.
func (s *Scenario) interleave(patterns []*v1.Pod, firstIndex int) {
	for i := range s.waiting() {
		s.Backlog = append(s.Backlog, replica(patterns[i%len(patterns)], firstIndex+i))
	}
}
