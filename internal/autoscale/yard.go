package autoscale

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
)

// A yard is one pool's part in a batch.
type yard struct {
	*launcher
	batch *batch
	pool  *Pool

	sites    []site
	models   []*model
	overhead map[*model]engine.Resources // of DaemonSets, for the models that have more than common
	common   engine.Resources
	left     engine.Resources // under its limits
	largest  engine.Resources // of any model, in what is limited
	claims   []*claim
	perZone  map[string]int // claims
	number   int            // in the name of its last node
}

// A site is a place together with a value for each topology key. It has an empty stand-in in the engine.
type site struct {
	labels labels.Set
	node   *v1.Node
}

// A siteSet has a bit for each of a yard's sites.
type siteSet uint64

const maxSites = 64

func (s siteSet) keep(passes func(int) bool) siteSet {
	for rest := s; rest != 0; rest &= rest - 1 {
		if i := rest.first(); !passes(i) {
			s &^= 1 << i
		}
	}
	return s
}

func (s siteSet) first() int { return bits.TrailingZeros64(uint64(s)) }

func (b *batch) yard(p *Pool) *yard {
	if y := b.yards[p]; y != nil {
		return y
	}
	y := &yard{launcher: p.launcher, batch: b, pool: p, left: p.left(b.engine), perZone: map[string]int{}, number: b.engine.CountLabelled(Label, p.Name)}
	b.yards[p] = y
	var places []labels.Set
	y.models, places = p.unbarred(b.keys)
	if len(y.models) == 0 {
		return y
	}
	y.countOverhead()
	y.largest = engine.Resources{}
	for name := range y.left {
		for _, m := range y.models {
			y.largest[name] = max(y.largest[name], m.counts(name))
		}
	}
	for _, place := range places {
		node := y.standIn(b.standInName(), y.shape(&model{}, place, y.requirements).Labels)
		p.seen.enter(b.engine, node)
		var listening []*v1.Pod
		for _, d := range b.daemonSets {
			if hasHostPorts(d.pod) && b.engine.IsEligible(d.pod, node.Name) {
				listening = append(listening, d.pod)
			}
		}
		reserveDaemons(b.engine, node, listening)
		y.sites = append(y.sites, site{place, node})
	}
	return y
}

func hasHostPorts(pod *v1.Pod) bool {
	return slices.ContainsFunc(pod.Spec.Containers, func(c v1.Container) bool {
		return slices.ContainsFunc(c.Ports, func(port v1.ContainerPort) bool { return port.HostPort > 0 })
	})
}

func (y *yard) standIn(name string, set labels.Set) *v1.Node {
	node := y.pool.instantiate(newShape(set, y.taints, nil, nil), name)
	node.Labels[standInLabel] = "true"
	return node
}

// countOverhead sums, for each model, the DaemonSets that could run on it in this pool.
func (y *yard) countOverhead() {
	y.common, y.overhead = engine.Resources{}, map[*model]engine.Resources{}
	for _, d := range y.batch.daemonSets {
		if (&stage{tolerations: d.pod.Spec.Tolerations, lenient: true}).untolerated(y.taints) != nil {
			continue
		}
		hosts := map[*model]bool{}
		for _, wanted := range d.rules {
			wanted = maps.Clone(wanted)
			delete(wanted, karpenterInitialized)
			delete(wanted, karpenterRegistered)
			gpus, byGPU := wanted[gpuPresent]
			delete(wanted, gpuPresent)
			if _, o := y.join(y.requirements, wanted, nil); o != nil && o.Kind != NotSelected ||
				!slices.ContainsFunc(y.places, func(place labels.Set) bool { return y.unmetAt(place, wanted) == "" }) {
				continue
			}
			models, _ := y.narrowModels(y.models, wanted)
			if len(models) == len(y.models) && !byGPU {
				add(y.common, d.need)
				clear(hosts)
				break
			}
			for _, m := range models {
				if !byGPU || m.GPUs() > 0 && gpus.has("true") || m.GPUs() == 0 && gpus.absent {
					hosts[m] = true
				}
			}
		}
		for m := range hosts {
			if y.overhead[m] == nil {
				y.overhead[m] = engine.Resources{}
			}
			add(y.overhead[m], d.need)
		}
	}
}

func add(sum, more engine.Resources) {
	for name, amount := range more {
		sum[name] += amount
	}
}

// sitesFor returns the sites where a pod could go, as far as its rules and the engine are concerned.
// With fresh set, the node must also be able to be the pod's alone.
func (y *yard) sitesFor(st *stage, pod *v1.Pod, fresh bool) (siteSet, *Obstacle) {
	switch taint := st.untolerated(y.taints); {
	case len(y.own()) == 0 || len(y.places) == 0:
		named := y.requirements.of(v1.LabelInstanceTypeStable)
		return 0, &Obstacle{Kind: NoMachines, Values: keep(named.values, named.has)}
	case taint != nil:
		return 0, &Obstacle{Kind: Tainted, Taint: taint}
	case len(y.sites) == 0:
		return 0, &Obstacle{Kind: Barred}
	}
	if _, o := y.join(y.requirements, st.wanted, st.tolerations); o != nil {
		return 0, o
	}
	var obstacle *Obstacle
	sites := siteSet(1<<len(y.sites) - 1).keep(func(i int) bool {
		key := y.unmetAt(y.sites[i].labels, st.wanted)
		if key != "" {
			obstacle = &Obstacle{Kind: Requirement, Key: key}
		}
		return key == ""
	})
	if sites == 0 {
		obstacle.Values = valuesOf(y.sites, obstacle.Key, func(s site) labels.Set { return s.labels })
		return 0, obstacle
	}
	sites = sites.keep(func(i int) bool {
		for _, cause := range y.batch.engine.ObjectionsTo(pod, y.sites[i].node.Name) {
			if scope := scopeOf(cause); scope == domainScope || scope == hostScope && fresh {
				obstacle = y.pool.refusal(y.sites[i].node, cause)
				return false
			} else if scope == unseenScope {
				if obstacle = y.pool.refusal(y.sites[i].node, cause); y.pool.Scaler == Karpenter {
					obstacle.Kind = InVain
				}
				return false
			}
		}
		return true
	})
	if sites == 0 {
		return 0, obstacle
	}
	return sites, nil
}

func valuesOf[T any](list []T, key string, labelsOf func(T) labels.Set) (values []string) {
	for _, element := range list {
		if value, ok := labelsOf(element)[key]; ok {
			values = append(values, value)
		}
	}
	return oneOf(values...).values
}

// A scope is what one of the engine's objections to a stand-in says.
type scope uint8

const (
	noScope     scope = iota // nothing, as a stand-in has no size and not all of its labels
	hostScope                // this node will not do
	domainScope              // no node of this site will do
	unseenScope              // nor will it, but Karpenter does not check
)

func scopeOf(cause engine.Cause) scope {
	switch cause.Reason {
	case engine.TooManyPods, engine.Insufficient, engine.NodeAffinityMismatch, engine.AddedAffinityMismatch, engine.UntoleratedTaint:
		return noScope
	case engine.TooManyVolumes, engine.DriverMissing, engine.NoStorageCapacity, engine.FeatureUndeclared:
		return unseenScope
	case engine.PortTaken, engine.DiskTaken:
		return hostScope
	}
	if cause.TopologyKey == v1.LabelHostname {
		return hostScope
	}
	return domainScope
}

// draft returns a claim for one pod of a stage, which is not yet in the yard or the engine.
func (y *yard) draft(st *stage, sites siteSet) (*claim, *Obstacle) {
	cl := &claim{yard: y, settled: y.requirements, models: y.models, sites: sites, need: y.common}
	if o := cl.narrow(st, sites); o != nil {
		return nil, o
	}
	for _, name := range slices.Sorted(maps.Keys(y.left)) {
		rest := y.left[name]
		if rest >= y.largest[name] {
			continue
		}
		cl.models = keep(cl.models, func(m *model) bool { return m.counts(name) <= rest && cl.fits(m) })
		if len(cl.models) == 0 || y.tooFewValues(cl.models) != "" {
			return nil, &Obstacle{Kind: AtLimit, Resource: name, Most: y.pool.Limits()[name]}
		}
	}
	return cl, nil
}

// open starts a claim for a pod, if the pool can.
func (y *yard) open(st *stage, pod *v1.Pod) bool {
	sites, o := y.sitesFor(st, pod, true)
	if o != nil || !y.roomiest().holds(st.need, nil) {
		return false
	}
	cl, _ := y.draft(st, y.pin(st, pod, sites))
	if cl == nil {
		return false
	}
	// Karpenter counts on the largest type that the claim could become, until the next batch.
	for name := range y.left {
		var most int64
		for _, m := range slices.Backward(cl.models) {
			if has := m.counts(name); has > most && cl.fits(m) {
				if most = has; most == y.largest[name] {
					break
				}
			}
		}
		y.left[name] -= most
	}
	cl.name, cl.order, cl.founder = y.batch.standInName(), len(y.batch.claims), pod
	if len(y.claims) == 0 {
		y.batch.claiming = append(y.batch.claiming, y)
	}
	y.claims, y.batch.claims = append(y.claims, cl), append(y.batch.claims, cl)
	cl.seat(st, pod, 0)
	return true
}

// pin narrows some sites to one value of each of a pod's topology keys: the one with the fewest pods, then claims.
func (y *yard) pin(st *stage, pod *v1.Pod, sites siteSet) siteSet {
	for _, key := range st.keys {
		value := func(i int) string { return y.sites[i].node.Labels[key] }
		best := sites.first()
		if sites.keep(func(i int) bool { return value(i) == value(best) }) == sites {
			continue
		}
		pods := map[string]int{}
		if index := slices.IndexFunc(st.spreads, func(c v1.TopologySpreadConstraint) bool { return c.TopologyKey == key }); index >= 0 {
			for _, domain := range y.batch.engine.SpreadDomains(pod, index) {
				pods[domain.Value] = domain.Pods
			}
		}
		for rest := sites; rest != 0; rest &= rest - 1 {
			if i := rest.first(); cmp.Or(cmp.Compare(pods[value(i)], pods[value(best)]), cmp.Compare(y.perZone[value(i)], y.perZone[value(best)])) < 0 {
				best = i
			}
		}
		sites = sites.keep(func(i int) bool { return value(i) == value(best) })
	}
	return sites
}
