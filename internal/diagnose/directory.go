package diagnose

import (
	"maps"
	"slices"
	"sync"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A Directory lists what a cluster has that an author may have meant, or that a pod may be waiting for. It takes a
// look at every object, and holds nothing that an undo takes back, so the surveys of many what-ifs can share one.
type Directory struct {
	world *sim.World

	priorityClasses func() []*schedulingv1.PriorityClass
	runtimeClasses  func() []*nodev1.RuntimeClass
	storageClasses  func() []*storagev1.StorageClass
	freeVolumes     func() []*v1.PersistentVolume
	claims          func() claimNames
	waiting         func() map[label][]sim.Ref // by the labels of their pods that have no node; the blank label has all
	running         func() map[string]*roster  // by namespace

	deviceClaims, deviceTemplates, deviceClasses func() map[string][]string // names, by namespace

	nearClaims map[string]*nearmiss.Index
	sorts      nodeSorts

	parts []func() // one for each of the functions above
}

// NewDirectory lists the World as it is now.
func NewDirectory(w *sim.World) *Directory {
	d := lazyDirectory(w)
	for _, read := range d.parts {
		read()
	}
	return d
}

// lazyDirectory costs little until it is asked, and so is good only until the World changes.
func lazyDirectory(w *sim.World) *Directory {
	d := &Directory{world: w, nearClaims: map[string]*nearmiss.Index{}, sorts: nodeSorts{map[nodeSort]int{}, map[*v1.Node]sortOfNode{}}}
	d.priorityClasses = part(d, sim.List[*schedulingv1.PriorityClass])
	d.runtimeClasses = part(d, sim.List[*nodev1.RuntimeClass])
	d.storageClasses = part(d, sim.List[*storagev1.StorageClass])
	d.freeVolumes, d.claims = part(d, listFreeVolumes), part(d, fileClaims)
	d.waiting, d.running = part(d, fileWaiting), part(d, fileRunning)
	d.deviceClaims = part(d, namesByNamespace[*resourcev1.ResourceClaim])
	d.deviceTemplates = part(d, namesByNamespace[*resourcev1.ResourceClaimTemplate])
	d.deviceClasses = part(d, namesByNamespace[*resourcev1.DeviceClass])
	return d
}

func part[T any](d *Directory, read func(*sim.World) T) func() T {
	once := sync.OnceValue(func() T { return read(d.world) })
	d.parts = append(d.parts, func() { once() })
	return once
}

func listFreeVolumes(w *sim.World) []*v1.PersistentVolume {
	return slices.DeleteFunc(sim.List[*v1.PersistentVolume](w), func(pv *v1.PersistentVolume) bool { return pv.Status.Phase == v1.VolumeBound })
}

func namesByNamespace[T runtime.Object](w *sim.World) map[string][]string {
	names := map[string][]string{}
	for _, object := range sim.List[T](w) {
		ref := sim.RefOf(object)
		names[ref.Namespace] = append(names[ref.Namespace], ref.Name)
	}
	return names
}

type claimNames struct{ byNamespace, namespacesOf map[string][]string }

func fileClaims(w *sim.World) claimNames {
	names := claimNames{map[string][]string{}, map[string][]string{}}
	for _, claim := range sim.List[*v1.PersistentVolumeClaim](w) {
		names.byNamespace[claim.Namespace] = append(names.byNamespace[claim.Namespace], claim.Name)
		names.namespacesOf[claim.Name] = append(names.namespacesOf[claim.Name], claim.Namespace)
	}
	return names
}

func (d *Directory) indexOfClaims(namespace string) *nearmiss.Index {
	return memo.Get(d.nearClaims, namespace, func() *nearmiss.Index { return nearmiss.NewIndex(d.claims().byNamespace[namespace]) })
}

type label struct{ key, value string }

func fileWaiting(w *sim.World) map[label][]sim.Ref {
	refs := map[label][]sim.Ref{}
	file := func(l label, ref sim.Ref) {
		if n := len(refs[l]); n == 0 || refs[l][n-1] != ref {
			refs[l] = append(refs[l], ref)
		}
	}
	for _, p := range slices.SortedFunc(w.EachUnplaced(), func(a, b *sim.Pod) int { return a.Workload.Compare(b.Workload.Ref) }) {
		file(label{}, p.Workload.Ref)
		for key, value := range p.Labels {
			file(label{key, value}, p.Workload.Ref)
		}
	}
	return refs
}

// A roster files the running workloads of a namespace by the values of their pods' labels.
type roster struct {
	byValue map[string][]runner
	values  *nearmiss.Index // nil until it is needed
}

// A runner is a workload that has a pod which serves.
type runner struct {
	sim.Ref
	labels map[string]string
}

func fileRunning(w *sim.World) map[string]*roster {
	rosters := map[string]*roster{}
	for _, wl := range w.Workloads("") {
		if wl.Ready() == 0 {
			continue
		}
		r := memo.Get(rosters, wl.Namespace, func() *roster { return &roster{byValue: map[string][]runner{}} })
		labels := orBlank(wl.Template()).Labels
		for _, value := range labels {
			r.byValue[value] = append(r.byValue[value], runner{wl.Ref, labels})
		}
	}
	return rosters
}

// runningAround returns in order some running workloads, among them all whose labels have each of some values, or nearly.
func (d *Directory) runningAround(namespace string, labels map[string]string) (fewest []runner) {
	r := d.running()[namespace]
	if r == nil {
		return nil
	} else if r.values == nil {
		r.values = nearmiss.NewIndex(slices.Collect(maps.Keys(r.byValue)))
	}
	for _, wanted := range labels {
		var found []runner
		for _, value := range r.values.Near(wanted) {
			found = append(found, r.byValue[value]...)
		}
		if len(found) == 0 {
			return nil
		}
		if fewest == nil || len(found) < len(fewest) {
			fewest = found
		}
	}
	slices.SortFunc(fewest, func(a, b runner) int { return a.Compare(b.Ref) })
	return slices.CompactFunc(fewest, func(a, b runner) bool { return a.Ref == b.Ref })
}
