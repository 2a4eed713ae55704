package shape

import (
	"fmt"
	"maps"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/storage/volume"
)

// The shapes in this file each put one kind of rule to like nodes.

func withRule(s *Scenario, add func(pod *v1.Pod)) {
	s.addLikeNodes()
	pattern := newPod("web", 100, 500)
	add(pattern)
	s.runAndQueue(pattern)
}

func basic(s *Scenario) { withRule(s, func(*v1.Pod) {}) }

func nodeAffinity(s *Scenario) {
	withRule(s, func(pod *v1.Pod) {
		requireNodes(pod, nodesWith(v1.LabelTopologyZone, v1.NodeSelectorOpIn, zones[:2]...), nodesWith("disk", v1.NodeSelectorOpIn, "ssd"))
	})
}

// manyPreferences has ten preferred terms, each on a label that tells nothing of the others.
func manyPreferences(s *Scenario) {
	var terms []v1.PreferredSchedulingTerm
	for i := range 10 {
		terms = append(terms, v1.PreferredSchedulingTerm{
			Weight: 1 + s.random.Int32N(100), Preference: nodesWith(fmt.Sprint("feature-", i), v1.NodeSelectorOpIn, "a"),
		})
	}
	withRule(s, func(pod *v1.Pod) {
		affinityOf(pod).NodeAffinity = &v1.NodeAffinity{PreferredDuringSchedulingIgnoredDuringExecution: terms}
	})
	for _, node := range s.nodes {
		for _, term := range terms {
			node.Labels[term.Preference.MatchExpressions[0].Key] = pick(s.random, "a", "b", "c")
		}
	}
}

// manySpreads has six soft spread constraints: by zone, by hostname, and by four labels that tell nothing of each other.
func manySpreads(s *Scenario) {
	keys := []string{v1.LabelTopologyZone, v1.LabelHostname, "rack", "power-feed", "switch", "generation"}
	withRule(s, func(pod *v1.Pod) {
		for _, key := range keys {
			pod.Spec.TopologySpreadConstraints = append(pod.Spec.TopologySpreadConstraints, v1.TopologySpreadConstraint{
				MaxSkew: 1, TopologyKey: key, WhenUnsatisfiable: v1.ScheduleAnyway, LabelSelector: selecting("app", "web"),
			})
		}
	})
	for _, node := range s.nodes {
		for i, values := range []int{50, 4, 12, 5} {
			node.Labels[keys[2+i]] = strconv.Itoa(s.random.IntN(values))
		}
	}
}

func antiAffinity(s *Scenario) {
	withRule(s, func(pod *v1.Pod) { requireApart(pod, appTerm("web", v1.LabelHostname)) })
}

func preferredAntiAffinity(topologyKey string) func(*Scenario) {
	return func(s *Scenario) { withRule(s, func(pod *v1.Pod) { preferApart(pod, appTerm("web", topologyKey)) }) }
}

func podAffinity(s *Scenario) {
	withRule(s, func(pod *v1.Pod) {
		affinityOf(pod).PodAffinity = &v1.PodAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{appTerm("web", v1.LabelTopologyRegion)},
		}
	})
}

func preferredAffinity(s *Scenario) {
	withRule(s, func(pod *v1.Pod) { preferNear(pod, appTerm("web", v1.LabelHostname)) })
}

func spread(s *Scenario) { withRule(s, spreadOut) }

// indexed is StatefulSets and indexed Jobs, whose every pod has a label of its own.
func indexed(s *Scenario) {
	s.addLikeNodes()
	var patterns []*v1.Pod
	for i := range 20 {
		pattern := newPod(fmt.Sprint("set-", i), 250, 1024)
		if i%2 == 0 {
			requireApart(pattern, appTerm(pattern.Name, v1.LabelHostname))
			s.addStatefulSet(pattern)
		}
		patterns = append(patterns, pattern)
	}
	running := len(s.nodes) / 5
	for i := range running + s.waiting() {
		pod, index := replica(patterns[i%len(patterns)], i), strconv.Itoa(i/len(patterns))
		if pod.Labels = maps.Clone(pod.Labels); pod.OwnerReferences != nil {
			pod.Labels[appsv1.StatefulSetPodNameLabel], pod.Labels[appsv1.PodIndexLabel] = pod.Name, index
		} else {
			pod.Labels[batchv1.JobCompletionIndexAnnotation] = index
		}
		if i < running {
			s.run(pod, s.nodes[i*5].Name)
		} else {
			s.Backlog = append(s.Backlog, pod)
		}
	}
}

func namespaceSelector(s *Scenario) {
	s.addLikeNodes()
	var patterns []*v1.Pod
	for i := range 100 {
		pattern, term := newPod("web", 100, 500), appTerm("web", v1.LabelHostname)
		pattern.Namespace = fmt.Sprint("tenant-", i)
		s.addNamespace(pattern.Namespace, labels{"plan": []string{"paid", "free"}[i%2]})
		term.NamespaceSelector = selecting("plan", "paid")
		requireApart(pattern, term)
		patterns = append(patterns, pattern)
	}
	s.runAndInterleave(patterns)
}

// services has no rules of its own, so the default spreading applies.
func services(s *Scenario) {
	s.addLikeNodes()
	var patterns []*v1.Pod
	for i := range 50 {
		patterns = append(patterns, newPod(fmt.Sprint("service-", i), 100, 500))
		s.addService(patterns[i])
	}
	s.runAndInterleave(patterns)
}

func (s *Scenario) runAndInterleave(patterns []*v1.Pod) {
	running := len(s.nodes) / 5
	for i := range running {
		s.run(replica(patterns[i%len(patterns)], i), s.nodes[i*5].Name)
	}
	s.interleave(patterns, running)
}

func daemonSet(s *Scenario) {
	basic(s)
	s.Backlog = nil
	for i, node := range s.nodes {
		pod := replica(newPod("agent", 50, 64), i)
		requireNodes(pod, v1.NodeSelectorTerm{MatchFields: []v1.NodeSelectorRequirement{
			{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{node.Name}},
		}})
		s.Backlog = append(s.Backlog, pod)
	}
}

// zonalVolumes gives each waiting pod a bound volume in one zone, and each node an attach limit.
func zonalVolumes(s *Scenario) {
	const driver = "disk.example.com"
	basic(s)
	for _, node := range s.nodes {
		s.add(&storagev1.CSINode{ObjectMeta: metav1.ObjectMeta{Name: node.Name}, Spec: storagev1.CSINodeSpec{Drivers: []storagev1.CSINodeDriver{
			{Name: driver, NodeID: node.Name, Allocatable: &storagev1.VolumeNodeResources{Count: new(int32(25))}},
		}}})
	}
	size := v1.ResourceList{v1.ResourceStorage: resource.MustParse("10Gi")}
	modes := []v1.PersistentVolumeAccessMode{v1.ReadWriteOnce}
	for _, pod := range s.Backlog {
		name := "data-" + pod.Name
		pod.Spec.Volumes = []v1.Volume{{Name: "data", VolumeSource: v1.VolumeSource{
			PersistentVolumeClaim: &v1.PersistentVolumeClaimVolumeSource{ClaimName: name},
		}}}
		s.add(&v1.PersistentVolumeClaim{
			ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: namespace, Annotations: labels{volume.AnnBindCompleted: "yes"}},
			Spec:       v1.PersistentVolumeClaimSpec{AccessModes: modes, VolumeName: name, Resources: v1.VolumeResourceRequirements{Requests: size}},
		}, &v1.PersistentVolume{
			ObjectMeta: metav1.ObjectMeta{Name: name},
			Spec: v1.PersistentVolumeSpec{
				AccessModes: modes, Capacity: size, ClaimRef: &v1.ObjectReference{Namespace: namespace, Name: name},
				PersistentVolumeSource: v1.PersistentVolumeSource{CSI: &v1.CSIPersistentVolumeSource{Driver: driver, VolumeHandle: name}},
				NodeAffinity: &v1.VolumeNodeAffinity{Required: &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{
					nodesWith(v1.LabelTopologyZone, v1.NodeSelectorOpIn, pick(s.random, zones...)),
				}}},
			},
		})
	}
}
