package sizing

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strconv"

	"github.com/kelindar/bitmap"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A class is some pods of one workload that are alike to a packer.
type class struct {
	workload sim.Ref
	count    int
	need     amounts
	perNode  int // the most that may share a node
	*reach
	mounts bool // it has claims
}

// A reach is the offers that some pods may use, and that are large enough. Classes share them.
type reach struct {
	offers   []*offer
	ids      bitmap.Bitmap // of those
	existing bool          // they may also use a node that the cluster has
}

func (r *reach) has(o *offer) bool { return r.ids.Contains(uint32(o.id)) }

func (c *class) slots(o *offer) int {
	if !c.has(o) {
		return 0
	}
	return min(c.perNode, o.free.holds(c.need))
}

// classify groups pods that have no node by what they need and which of some offers they could use.
// Given now, it prefers the offers that would take a pod as the cluster stands, by every rule.
func (m *market) classify(pods []*sim.Pod, offers []*offer, now bool) (classes []*class) {
	c := m.world.Engine()
	existing := c.Nodes()
	reaches := map[string]*reach{}
	among := map[string][]*offer{} // by set of nodes
	reachOf := func(all probes, nodes engine.NodeSet, need amounts) *reach {
		r := &reach{existing: nodes.Meets(existing)}
		key := strconv.AppendBool(nil, r.existing)
		for _, o := range memo.Get(among, nodes.Key(), func() []*offer { return all.among(nodes) }) {
			if o.free.holds(need) > 0 {
				r.offers, key = append(r.offers, o), binary.AppendUvarint(key, uint64(o.id))
			}
		}
		return memo.Get(reaches, string(key), func() *reach {
			for _, o := range r.offers {
				r.ids.Set(uint32(o.id))
			}
			return r
		})
	}
	shapes := make([]*v1.Pod, len(pods))
	for i, p := range pods {
		shapes[i] = p.Pod
	}
	m.probing(offers, slices.Compact(shapes), now && slices.ContainsFunc(pods, attaches), func(all probes) {
		var previous *sim.Pod
		var last *class
		known := map[string]*class{}
		for _, p := range pods {
			if previous != nil && p.Alike(previous) {
				last.count++
				continue
			}
			next := &class{workload: p.Workload.Ref, need: m.needOf(p.Pod), perNode: sim.MaxPods}
			if now {
				next.reach = reachOf(all, c.Feasible(p.Pod).AndNot(existing), next.need)
			}
			if !now || len(next.offers) == 0 {
				next.reach = reachOf(all, m.usable(p.Pod), next.need)
			}
			if keepsApart(c, p.Pod) {
				next.perNode = 1
			}
			next.mounts = slices.ContainsFunc(p.Spec.Volumes, func(v v1.Volume) bool { return v.PersistentVolumeClaim != nil })
			key := fmt.Sprintf("%v %p %v %d", [...]string{p.Namespace, p.Workload.String()}, next.reach, next.need, next.perNode)
			if known[key] == nil {
				known[key], classes = next, append(classes, next)
			}
			previous, last = p, known[key]
			last.count++
		}
	})
	return classes
}

// attaches reports whether a pod has volumes or devices, of which each machine may take its own number.
func attaches(p *sim.Pod) bool {
	return len(p.Spec.ResourceClaims) > 0 || engine.RequestsExtended(&p.Spec) || slices.ContainsFunc(p.Spec.Volumes, func(v v1.Volume) bool {
		return v.Projected == nil && v.ConfigMap == nil && v.Secret == nil && v.EmptyDir == nil && v.DownwardAPI == nil && v.HostPath == nil
	})
}

// usable returns the nodes that a pod's own rules and its volumes allow, cordoned or not.
func (m *market) usable(pod *v1.Pod) engine.NodeSet {
	c := m.world.Engine()
	probe := &v1.Pod{Spec: pod.Spec}
	probe.Spec.Tolerations = append(slices.Clip(pod.Spec.Tolerations), v1.Toleration{Key: v1.TaintNodeUnschedulable, Operator: v1.TolerationOpExists})
	nodes := c.Eligible(probe)

	probe = &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace}, Spec: v1.PodSpec{SchedulerName: pod.Spec.SchedulerName}}
	for _, volume := range pod.Spec.Volumes {
		if volumeOf(m.world, pod.Namespace, &volume) != nil {
			probe.Spec.Volumes = append(probe.Spec.Volumes, volume)
		}
	}
	if probe.Spec.Volumes != nil {
		for _, step := range c.Objections(probe) {
			if step.Reason == engine.VolumeAffinityMismatch || step.Reason == engine.VolumeZoneMismatch {
				nodes = nodes.AndNot(step.Nodes)
			}
		}
	}
	return nodes
}

// volumeOf returns what a pod's claim is bound to, or nil.
func volumeOf(w *sim.World, namespace string, volume *v1.Volume) *v1.PersistentVolume {
	if volume.PersistentVolumeClaim == nil {
		return nil
	}
	claim, ok := w.Object(sim.Ref{Namespace: namespace, Kind: "PersistentVolumeClaim", Name: volume.PersistentVolumeClaim.ClaimName}).(*v1.PersistentVolumeClaim)
	if !ok {
		return nil
	}
	pv, _ := w.Object(sim.Ref{Kind: "PersistentVolume", Name: claim.Spec.VolumeName}).(*v1.PersistentVolume)
	return pv
}

// keepsApart reports whether no two such pods can share a node.
func keepsApart(c *engine.Cluster, pod *v1.Pod) bool {
	repels := func(term v1.PodAffinityTerm) bool {
		return term.TopologyKey == v1.LabelHostname && c.TermMatches(pod.Namespace, &term, pod)
	}
	return slices.ContainsFunc(engine.TermsOf(&pod.Spec).Anti, repels) || slices.ContainsFunc(pod.Spec.Containers, hasHostPort)
}

func hasHostPort(container v1.Container) bool {
	return slices.ContainsFunc(container.Ports, func(port v1.ContainerPort) bool { return port.HostPort != 0 })
}

// waiting lists a workload's pods that a node could help: those that are Pending, and those that wait their turn behind them.
func waiting(w *sim.World, wl *sim.Workload) (pods []*sim.Pod) {
	for p := range wl.EachPod() {
		if p.Status == sim.Pending && !p.Terminating && !p.BelongsToNode() {
			pods = append(pods, p)
		}
	}
	if len(pods) == 0 {
		return nil
	}
	slices.SortFunc(pods, sim.ComparePods)
	return append(pods, slices.DeleteFunc(w.Uncreated(wl), func(p *sim.Pod) bool { return p.Status != sim.Held })...)
}
