package sizing

import (
	"cmp"
	"fmt"
	"maps"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// An offer is a kind of node that a proposal may have.
type offer struct {
	autoscale.Shape
	id     int
	family int // offers of one family differ only in their zone
	cost   float64
	free   amounts // once its DaemonSet pods have their share
}

// amounts has an entry for each of a market's resources.
type amounts []int64

// A market is all that is on offer.
type market struct {
	world *sim.World
	// resources start with those that every pod takes some of.
	resources []v1.ResourceName
	keys      []string // the node labels that rules read
	offers    []*offer
	families  [][]*offer
	// perBulk stands in for a price that is unknown, so that such a machine does not seem free.
	perBulk float64
	// limits are what each pool may still gain. A pool that is missing has none.
	limits map[*autoscale.Pool]engine.Resources
}

const (
	cpu = iota
	memory
	podSlots
)

// newMarket gathers the shapes of some pools that the World's workloads can tell apart.
// static is what each node of a pool spends on its static pods.
func newMarket(w *sim.World, pools []*autoscale.Pool, static map[*autoscale.Pool]engine.Resources) *market {
	m := &market{world: w, resources: []v1.ResourceName{cpu: v1.ResourceCPU, memory: v1.ResourceMemory, podSlots: v1.ResourcePods}}
	read := map[string]bool{}
	var pods []*v1.Pod
	for _, wl := range w.Workloads("") {
		if pod, err := w.NextPod(wl); err == nil {
			pods = append(pods, pod)
			noteKeys(read, &pod.Spec)
			for _, name := range slices.Sorted(maps.Keys(engine.Requests(pod))) {
				if !slices.Contains(m.resources, name) {
					m.resources = append(m.resources, name)
				}
			}
		}
	}
	for _, pv := range sim.List[*v1.PersistentVolume](w) {
		if pv.Spec.NodeAffinity != nil {
			noteTerms(read, pv.Spec.NodeAffinity.Required)
		}
	}
	delete(read, v1.LabelHostname)
	m.keys = slices.Sorted(maps.Keys(read))

	choices := inParallel(pools, func(pool *autoscale.Pool) []autoscale.Shape { return pool.Choices(m.keys, m.resources) })
	for i, pool := range pools {
		for _, shape := range append(choices[i], madeToOrder(w, pool, pods)...) {
			m.offers = append(m.offers, &offer{Shape: less(shape, static[pool])})
		}
	}
	m.stock()
	return m
}

// inParallel applies a function to each of a list, on every core. It must not touch the World.
func inParallel[T, R any](list []T, f func(T) R) []R {
	results := make([]R, len(list))
	var group errgroup.Group
	group.SetLimit(runtime.GOMAXPROCS(0))
	for i := range list {
		group.Go(func() error {
			results[i] = f(list[i])
			return nil
		})
	}
	_ = group.Wait() // none fails
	return results
}

// madeToOrder returns the shapes that GKE would make up for pods that choose a label and tolerate its key.
func madeToOrder(w *sim.World, pool *autoscale.Pool, pods []*v1.Pod) (shapes []autoscale.Shape) {
	if pool.Scaler != autoscale.AutoProvisioning && pool.Scaler != autoscale.Autopilot {
		return nil
	}
	seen := map[string]bool{}
	for _, pod := range pods {
		for node := range pool.Candidates(w.Engine(), pod) {
			if len(node.Spec.Taints) == 0 {
				break
			}
			if kind := fmt.Sprint(node.Labels); !seen[kind] {
				seen[kind], shapes = true, append(shapes, w.Pools().ShapeOf(node))
			}
		}
	}
	return shapes
}

func less(shape autoscale.Shape, taken engine.Resources) autoscale.Shape {
	if len(taken) > 0 {
		shape.Allocatable = shape.Allocatable.DeepCopy()
		for name, amount := range taken {
			left := shape.Allocatable[name]
			left.Sub(*words.Quantity(name, amount))
			shape.Allocatable[name] = left
		}
	}
	return shape
}

// noteKeys notes the node labels that can keep a pod off a node.
func noteKeys(read map[string]bool, spec *v1.PodSpec) {
	for key := range spec.NodeSelector {
		read[key] = true
	}
	noteTerms(read, requiredNodes(spec))
	for _, constraint := range spec.TopologySpreadConstraints {
		read[constraint.TopologyKey] = true
	}
	terms := engine.TermsOf(spec)
	for _, term := range slices.Concat(terms.Affinity, terms.Anti) {
		read[term.TopologyKey] = true
	}
}

func noteTerms(read map[string]bool, selector *v1.NodeSelector) {
	for _, r := range requirements(selector) {
		read[r.Key] = true
	}
}

func requiredNodes(spec *v1.PodSpec) *v1.NodeSelector {
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return nil
	}
	return spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
}

func requirements(selector *v1.NodeSelector) (list []v1.NodeSelectorRequirement) {
	if selector != nil {
		for _, term := range selector.NodeSelectorTerms {
			list = append(append(list, term.MatchExpressions...), term.MatchFields...)
		}
	}
	return list
}

// stock prices the offers and charges them for their DaemonSet pods. It leaves out those too small for these.
func (m *market) stock() {
	var rates []float64
	for _, o := range m.offers {
		if o.Price > 0 {
			rates = append(rates, o.Price/o.Type.Bulk())
		}
	}
	if m.perBulk = 1; len(rates) > 0 {
		slices.Sort(rates)
		m.perBulk = rates[len(rates)/2]
	}
	for _, o := range m.offers {
		o.cost, o.free = m.costOf(o.Shape), make(amounts, len(m.resources))
		for i, name := range m.resources {
			o.free[i] = o.Offers(name)
		}
	}

	c, daemons := m.world.Engine(), m.world.DaemonSetPods()
	m.probing(m.offers, daemons, false, func(all probes) {
		for _, pod := range daemons {
			hosts, need := all.among(c.Eligible(pod)), m.needOf(pod)
			// One that fits nowhere is reported, and must not rule out every machine.
			if slices.ContainsFunc(hosts, func(o *offer) bool { return o.free.holds(need) > 0 }) {
				for _, o := range hosts {
					o.free.take(need, 1)
				}
			}
		}
	})
	m.offers = slices.DeleteFunc(m.offers, func(o *offer) bool { return slices.Min(o.free) < 0 })
	slices.SortStableFunc(m.offers, func(a, b *offer) int { return cmp.Compare(a.cost, b.cost) })

	type trade struct {
		pool, machine, labels string
		spot                  bool
		bulk                  float64
		taints                int
	}
	families := map[trade]int{}
	for i, o := range m.offers {
		name := trade{pool: o.Pool.Name, machine: o.Type.Name, spot: o.Spot, bulk: o.Type.Bulk(), taints: len(o.Taints)}
		for _, key := range m.keys {
			if value, _ := o.Label(key); value != o.Zone {
				name.labels += " " + value
			}
		}
		family, known := families[name]
		if !known {
			family, families[name], m.families = len(m.families), len(m.families), append(m.families, nil)
		}
		o.id, o.family, m.families[family] = i, family, append(m.families[family], o)
	}
}

func (m *market) costOf(shape autoscale.Shape) float64 {
	return cmp.Or(shape.Price, max(1, shape.Type.Bulk())*m.perBulk)
}

func (m *market) needOf(pod *v1.Pod) amounts {
	need, requests := make(amounts, len(m.resources)), engine.Requests(pod)
	for i, name := range m.resources {
		need[i] = requests[name]
	}
	need[podSlots] = 1
	return need
}

// holds counts the pods of one size that there is room for.
func (a amounts) holds(need amounts) int {
	most := a[podSlots]
	for i, amount := range need {
		if amount > 0 {
			most = min(most, a[i]/amount)
		}
	}
	return int(max(0, most))
}

func (a amounts) take(need amounts, times int) {
	for i, amount := range need {
		a[i] -= amount * int64(times)
	}
}

// room counts the nodes of an offer that its pool's limits allow beside a proposal. It is negative if they are broken.
func (m *market) room(p proposal, o *offer) int {
	most := int64(sim.MaxPods)
	for name, left := range m.limits[o.Pool] {
		for _, l := range p {
			if l.Pool == o.Pool {
				left -= int64(l.count) * l.Counts(name)
			}
		}
		if left < 0 {
			return -1
		} else if each := o.Counts(name); each > 0 {
			most = min(most, left/each)
		}
	}
	return int(most)
}

// A proposal is some new nodes, in order of offer. It is never changed.
type proposal []lot

type lot struct {
	*offer
	count int
}

// with returns a proposal that has more nodes of an offer, or fewer.
func (p proposal) with(o *offer, more int) proposal {
	i, found := slices.BinarySearchFunc(p, o.id, func(l lot, id int) int { return l.id - id })
	p = append(make(proposal, 0, len(p)+1), p...)
	if !found {
		p = slices.Insert(p, i, lot{offer: o})
	}
	if p[i].count += more; p[i].count <= 0 {
		return slices.Delete(p, i, i+1)
	}
	return p
}

// extend adds as many of some nodes as the limits allow.
func (m *market) extend(p, more proposal, times int) proposal {
	for _, l := range more {
		p = p.with(l.offer, max(0, min(l.count*times, m.room(p, l.offer))))
	}
	return p
}

func (p proposal) cost() (sum float64) {
	for _, l := range p {
		sum += l.cost * float64(l.count)
	}
	return sum
}

func (p proposal) size() (nodes int) {
	for _, l := range p {
		nodes += l.count
	}
	return nodes
}

// beside counts the nodes that are in an offer's pool and zone.
func (p proposal) beside(o *offer) (nodes int) {
	for _, l := range p {
		if l.Pool == o.Pool && l.Zone == o.Zone {
			nodes += l.count
		}
	}
	return nodes
}

func (p proposal) key() string {
	var key []byte
	for _, l := range p {
		key = fmt.Append(key, l.id, "x", l.count, ",")
	}
	return string(key)
}

// cheaper is a comparison of sums that rounding cannot sway.
func cheaper(a, b float64) bool { return a < b*(1-1e-9) }
