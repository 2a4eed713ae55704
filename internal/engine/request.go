package engine

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelpers "k8s.io/component-helpers/resource"

	"github.com/berth-scheduler/berth/internal/release"
)

// A request is what a pod takes of a node. component-helpers computes the same
// sums, but with a dozen maps a call, and by only the latest release's rule for resizes.
type request struct {
	cpu, memory, storage int64
	// Scoring counts a container that requests no CPU or memory as a small one.
	scoredCPU, scoredMemory int64
	scalars                 []scalar // by name
}

type scalar struct {
	name   v1.ResourceName
	amount int64
}

// Sums are made in thousandths and rounded once, as sums of Quantities are.
const (
	unrequestedCPU    = 100
	unrequestedMemory = 200 << 20 * 1000

	// Larger amounts are cut to these, so that no sum or score overflows.
	maxThousandths = 1 << 61
	maxAmount      = 1 << 52
)

type statusUse bool

const (
	specOnly   statusUse = false
	withStatus statusUse = true // a running pod may have been resized
)

// Resources holds amounts by name: CPU in millicores, the rest in units.
type Resources map[v1.ResourceName]int64

// Requests returns what a pod takes of a node, leaving out what is zero. It counts a resize under way as the default release does.
func Requests(pod *v1.Pod) Resources {
	r, _ := compileRequest(pod, release.Default, withStatus)
	all := Resources{}
	for _, s := range append(r.scalars, scalar{v1.ResourceCPU, r.cpu}, scalar{v1.ResourceMemory, r.memory}, scalar{v1.ResourceEphemeralStorage, r.storage}) {
		if s.amount > 0 {
			all[s.name] = s.amount
		}
	}
	return all
}

// compileRequest returns the pod's request, and what it would be without
// pod-level resources, which is how NodeResourcesFit scores a newcomer.
func compileRequest(pod *v1.Pod, r release.Release, use statusUse) (whole, containers request) {
	var total, own sum
	switch {
	case use == specOnly || !r.Has(release.InPlacePodVerticalScaling):
		total.readContainers(pod, nil)
	case r.Has(release.ResizeByPodTotal):
		total.readResizedPod(pod)
	default:
		total.readContainers(pod, resizedContainer(pod))
	}

	hasOwn := r.Has(release.PodLevelResources) && resourcehelpers.IsPodLevelRequestsSet(pod)
	if len(pod.Spec.Overhead) == 0 && !hasOwn {
		whole = total.rounded()
		return whole, whole
	}
	var overhead sum
	overhead.read(pod.Spec.Overhead)
	if !hasOwn {
		total.add(&overhead)
		whole = total.rounded()
		return whole, whole
	}
	own.read(pod.Spec.Resources.Requests)
	if status := pod.Status.Resources; use == withStatus && status != nil && r.Has(release.InPlacePodLevelResourcesVerticalScaling) {
		own.resize(pod, status.Requests, pod.Status.AllocatedResources)
	}
	podLevel := total.replacedBy(&own)
	podLevel.add(&overhead)
	total.add(&overhead)
	if podLevel.hasCPU {
		podLevel.scoredCPU = podLevel.cpu
	}
	if podLevel.hasMemory {
		podLevel.scoredMemory = podLevel.memory
	}
	return podLevel.rounded(), total.rounded()
}

// readPlain is compileRequest for the usual pod, whose containers each request just CPU and memory. It reports false of any other.
func (r *request) readPlain(spec *v1.PodSpec) bool {
	if len(spec.InitContainers)+len(spec.Overhead) > 0 || spec.Resources != nil {
		return false
	}
	var cpu, memory int64
	for i := range spec.Containers {
		list := spec.Containers[i].Resources.Requests
		cores, hasCPU := list[v1.ResourceCPU]
		bytes, hasMemory := list[v1.ResourceMemory]
		if !hasCPU || !hasMemory || len(list) > 2 {
			return false
		}
		cpu, memory = min(cpu+thousandths(&cores), maxThousandths), min(memory+thousandths(&bytes), maxThousandths)
	}
	cpu, memory = min(cpu, maxAmount), units(memory)
	*r = request{}
	r.cpu, r.scoredCPU, r.memory, r.scoredMemory = cpu, cpu, memory, memory
	return true
}

// scoreWithoutSidecars sets what a placed pod adds to the scores of a node, for the releases that
// take the larger of its containers and of its init containers, although sidecars run beside both.
func (r *request) scoreWithoutSidecars(pod *v1.Pod) {
	var total, sidecars, own sum
	for i := range pod.Spec.Containers {
		own.readContainer(&pod.Spec.Containers[i], nil, nil, false)
		total.add(&own)
	}
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		own.read(container.Resources.Requests)
		if own.add(&sidecars); isSidecar(container) {
			sidecars.raise(&own)
		}
		own.standIn()
		total.raise(&own)
	}
	own.read(pod.Spec.Overhead)
	total.add(&own)
	scored := total.rounded()
	r.scoredCPU, r.scoredMemory = scored.scoredCPU, scored.scoredMemory
}

func isSidecar(container *v1.Container) bool {
	return container.RestartPolicy != nil && *container.RestartPolicy == v1.ContainerRestartPolicyAlways
}

// readContainers adds up a pod's containers.
func (s *sum) readContainers(pod *v1.Pod, resize resizer) {
	var peak, own sum
	for i := range pod.Spec.InitContainers {
		container := &pod.Spec.InitContainers[i]
		if own.readContainer(container, pod.Status.InitContainerStatuses, resize, !isSidecar(container)); isSidecar(container) {
			s.add(&own)
			continue
		}
		own.add(s) // the sidecars so far
		peak.raise(&own)
	}
	for i := range pod.Spec.Containers {
		own.readContainer(&pod.Spec.Containers[i], pod.Status.ContainerStatuses, resize, false)
		s.add(&own)
	}
	if len(pod.Spec.InitContainers) > 0 {
		s.raise(&peak)
	}
}

func (s *sum) readContainer(container *v1.Container, statuses []v1.ContainerStatus, resize resizer, endsEarly bool) {
	s.read(container.Resources.Requests)
	if resize != nil {
		status := &noStatus
		for i := range statuses {
			if statuses[i].Name == container.Name {
				status = &statuses[i]
			}
		}
		*s = resize(*s, status, endsEarly)
	}
	s.standIn()
}

// standIn gives the scores their amounts for what is not requested.
func (s *sum) standIn() {
	if !s.hasCPU {
		s.scoredCPU = unrequestedCPU
	}
	if !s.hasMemory {
		s.scoredMemory = unrequestedMemory
	}
}

// A sum is a request in thousandths.
type sum struct {
	request
	hasCPU, hasMemory bool // named, if only as zero
}

// read sets the sum to what a list holds.
func (s *sum) read(list v1.ResourceList) {
	*s = sum{}
	// Looking up the two usual names is much quicker than walking the map.
	others := len(list)
	if others == 0 {
		return
	}
	if q, ok := list[v1.ResourceCPU]; ok {
		s.cpu, s.hasCPU = thousandths(&q), true
		others--
	}
	if q, ok := list[v1.ResourceMemory]; ok {
		s.memory, s.hasMemory = thousandths(&q), true
		others--
	}
	s.scoredCPU, s.scoredMemory = s.cpu, s.memory
	if others == 0 {
		return
	}
	for name, q := range list {
		if name == v1.ResourceEphemeralStorage {
			s.storage = thousandths(&q)
		} else if isScalar(name) {
			*s.scalar(name) = thousandths(&q)
		}
	}
}

func thousandths(q *resource.Quantity) int64 {
	if whole, ok := q.AsInt64(); ok && 0 <= whole && whole < maxThousandths/1024 {
		return whole * 1000
	}
	if q.AsApproximateFloat64() >= maxThousandths/1000 {
		return maxThousandths
	}
	return max(q.MilliValue(), 0)
}

func units(thousandths int64) int64 { return (thousandths + 999) / 1000 }

func isScalar(name v1.ResourceName) bool {
	return strings.Contains(string(name), "/") ||
		strings.HasPrefix(string(name), v1.ResourceHugePagesPrefix) ||
		strings.HasPrefix(string(name), v1.ResourceAttachableVolumesPrefix)
}

func (r *request) findScalar(name v1.ResourceName) (int, bool) {
	return slices.BinarySearchFunc(r.scalars, name, func(s scalar, name v1.ResourceName) int {
		return strings.Compare(string(s.name), string(name))
	})
}

// amount is how much of one resource is requested.
func (r *request) amount(name v1.ResourceName) int64 {
	switch name {
	case v1.ResourceCPU:
		return r.cpu
	case v1.ResourceMemory:
		return r.memory
	case v1.ResourceEphemeralStorage:
		return r.storage
	case v1.ResourcePods:
		return 1
	}
	if i, found := r.findScalar(name); found {
		return r.scalars[i].amount
	}
	return 0
}

func (s *sum) scalar(name v1.ResourceName) *int64 {
	i, found := s.findScalar(name)
	if !found {
		s.scalars = slices.Insert(s.scalars, i, scalar{name: name})
	}
	return &s.scalars[i].amount
}

func (s *sum) add(other *sum)   { s.merge(other, true) }
func (s *sum) raise(other *sum) { s.merge(other, false) }

func (s *sum) merge(other *sum, adding bool) {
	combine := func(a, b int64) int64 {
		if adding {
			return min(a+b, maxThousandths)
		}
		return max(a, b)
	}
	s.cpu, s.scoredCPU = combine(s.cpu, other.cpu), combine(s.scoredCPU, other.scoredCPU)
	s.memory, s.scoredMemory = combine(s.memory, other.memory), combine(s.scoredMemory, other.scoredMemory)
	s.storage = combine(s.storage, other.storage)
	s.hasCPU, s.hasMemory = s.hasCPU || other.hasCPU, s.hasMemory || other.hasMemory
	for _, theirs := range other.scalars {
		ours := s.scalar(theirs.name)
		*ours = combine(*ours, theirs.amount)
	}
}

// replacedBy returns a copy in which pod-level requests stand for the containers' sum.
func (s sum) replacedBy(podLevel *sum) sum {
	s.scalars = slices.Clone(s.scalars)
	if podLevel.hasCPU {
		s.cpu, s.hasCPU = podLevel.cpu, true
	}
	if podLevel.hasMemory {
		s.memory, s.hasMemory = podLevel.memory, true
	}
	for _, pages := range podLevel.scalars {
		if resourcehelpers.IsSupportedPodLevelResource(pages.name) {
			*s.scalar(pages.name) = pages.amount
		}
	}
	return s
}

// rounded uses the sum up.
func (s *sum) rounded() request {
	for i := range s.scalars {
		s.scalars[i].amount = units(s.scalars[i].amount)
	}
	return request{
		cpu: min(s.cpu, maxAmount), memory: units(s.memory), storage: units(s.storage),
		scoredCPU: min(s.scoredCPU, maxAmount), scoredMemory: units(s.scoredMemory),
		scalars: s.scalars,
	}
}
