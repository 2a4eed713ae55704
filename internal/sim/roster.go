package sim

import (
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/internal/object"
)

// Most questions touch few of a cluster's pods. So the snapshot's plain replicas are only counted
// until someone asks for a workload's pods, and a namespace's are not indexed by name until one is sought.
// Neither is a change, and neither is undone.

// A roster lists the pods of a workload.
type roster struct {
	listed   []*Pod            // read through pods
	targeted map[string][]*Pod // through byNode
	runs     []run
}

// A run is pods of the snapshot that have no records yet, and differ from one that has only in identity and target.
type run struct {
	like *Pod
	pods []*object.Pod
}

// pods lists them in no order.
func (r *roster) pods() []*Pod {
	if r.runs != nil {
		r.expand()
	}
	return r.listed
}

// byNode lists a DaemonSet's pods by the node that each is meant for.
func (r *roster) byNode() map[string][]*Pod {
	r.pods()
	return r.targeted
}

func (r *roster) podCount() int {
	n := len(r.listed)
	for _, run := range r.runs {
		n += len(run.pods)
	}
	return n
}

func (r *roster) expand() {
	records := make([]Pod, 0, r.podCount()-len(r.listed))
	r.listed = slices.Grow(r.listed, cap(records))
	for _, run := range r.runs {
		for _, pod := range run.pods {
			records = append(records, *run.like)
			p := &records[len(records)-1]
			p.Identity, p.Node, p.index = &pod.Identity, pod.NodeName, int32(len(r.listed))
			if r.listed = append(r.listed, p); p.target != "" {
				p.details = &details{budgets: p.budgets, target: p.Node}
				at, _ := slices.BinarySearchFunc(r.targeted[p.Node], p, func(a, b *Pod) int { return strings.Compare(a.Name, b.Name) })
				r.targeted[p.Node] = slices.Insert(r.targeted[p.Node], at, p)
			}
		}
	}
	r.runs = nil
}

// podNames finds the pods of a namespace.
type podNames struct {
	index map[string]*Pod // read through byName

	// Until there is an index, the pods are the snapshot's.
	found   []*object.Pod // in order
	rosters []*roster
}

func (n *podNames) byName() map[string]*Pod {
	if n.index == nil {
		n.index = make(map[string]*Pod, len(n.found))
		for _, r := range n.rosters {
			for _, p := range r.pods() {
				n.index[p.Name] = p
			}
		}
		n.found, n.rosters = nil, nil
	}
	return n.index
}

func (n *podNames) pod(name string) *Pod {
	if n.index == nil {
		if _, ok := slices.BinarySearchFunc(n.found, name, func(p *object.Pod, name string) int { return strings.Compare(p.Name, name) }); !ok {
			return nil
		}
	}
	return n.byName()[name]
}

// enrol enters a pod in every index but the engine's.
func (w *World) enrol(p *Pod) {
	ns := w.namespace(p.Namespace)
	put(w, ns.byName(), p.Name, p)
	ns.budgets.file(w, p)
	w.list(p)
}

// list enters a pod in its workload.
func (w *World) list(p *Pod) {
	wl := p.Workload
	p.index = int32(len(wl.listed))
	push(w, &wl.listed, p)
	if p.target != "" {
		put(w, wl.targeted, p.target, append(wl.targeted[p.target], p))
	}
	if p.Node == "" {
		put(w, w.unplaced, p, true)
	}
	w.count(p, p.podCounts())
}

// unlist takes a pod out of its namespace and its workload.
func (w *World) unlist(p *Pod) {
	drop(w, w.namespace(p.Namespace).byName(), p.Name)
	wl := p.Workload
	pods := wl.listed
	last := pods[len(pods)-1]
	set(w, &pods[p.index], last)
	set(w, &last.index, p.index)
	save(w, &pods[len(pods)-1]) // a later push overwrites it
	set(w, &wl.listed, pods[:len(pods)-1])
	if p.target != "" {
		put(w, wl.targeted, p.target, without(wl.targeted[p.target], p))
	}
}
