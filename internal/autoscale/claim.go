package autoscale

import (
	"cmp"
	"container/heap"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
)

// A claim is a node to come. Each pod that joins narrows what it may be, and its type is chosen last.
type claim struct {
	yard    *yard
	name    string // of its stand-in
	order   int
	founder *v1.Pod
	settled requirements
	sites   siteSet
	models  []*model         // cheapest first; some may have become too small
	need    engine.Resources // of its pods and the DaemonSets that every model runs
	pods    int
	last    *stage // to which it has been narrowed
	zone    string // once it has only one
	guessed []string
}

func (cl *claim) fits(m *model) bool { return m.holds(cl.need, cl.yard.overhead[m]) }

// narrow makes the claim hold one more pod of a stage. After an obstacle the claim is of no use.
func (cl *claim) narrow(st *stage, sites siteSet) (o *Obstacle) {
	y, before := cl.yard, cl.models
	if cl.last != st {
		if cl.settled, o = y.join(cl.settled, st.wanted, st.tolerations); o != nil {
			return o
		}
		var key string
		if cl.models, key = y.narrowModels(cl.models, st.wanted); key != "" {
			return &Obstacle{Kind: Requirement, Key: key, Values: valuesOf(before, key, func(m *model) labels.Set { return m.labels })}
		}
	}
	cl.last, cl.sites = st, sites
	for key := range y.sites[sites.first()].labels {
		if y.typeKey(key) {
			cl.models = keep(cl.models, func(m *model) bool {
				return sites.keep(func(i int) bool { return y.sites[i].labels[key] == m.labels[key] }) != 0
			})
		} else if !y.placeKey(key) {
			if cl.sites = cl.sites.keep(func(i int) bool { return cl.settled.of(key).allows(y.sites[i].labels, key) }); cl.sites == 0 {
				return &Obstacle{Kind: Requirement, Key: key}
			}
		}
	}
	cl.need = maps.Clone(cl.need)
	add(cl.need, st.need)
	// The dearest models are mostly the largest, so looking from there ends soon.
	for len(cl.models) > 0 && !cl.fits(cl.models[len(cl.models)-1]) {
		cl.models = cl.models[:len(cl.models)-1]
	}
	if len(cl.models) == 0 {
		return cl.shortfall(st, before)
	}
	if len(y.minValues) > 0 {
		cl.models = keep(cl.models, cl.fits)
		if key := y.tooFewValues(cl.models); key != "" {
			return &Obstacle{Kind: TooFewValues, Key: key, Need: int64(y.minValues[key])}
		}
	}
	return nil
}

// shortfall names the resource that rules out the last of the models. It takes the trouble only for a first pod.
func (cl *claim) shortfall(st *stage, models []*model) *Obstacle {
	o, y := &Obstacle{Kind: TooSmall}, cl.yard
	if cl.pods > 0 {
		return o
	}
	models, _ = y.narrowModels(models, st.wanted)
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(st.need))) {
		free := func(m *model) int64 { return max(0, m.room[name]-y.common[name]-y.overhead[m][name]) }
		o.Resource, o.Need, o.Most = name, st.need[name], 0
		for _, m := range models {
			o.Most = max(o.Most, free(m))
		}
		if models = keep(models, func(m *model) bool { return free(m) >= o.Need }); len(models) == 0 {
			break
		}
	}
	return o
}

// admit adds a pod to the claim if it fits, at one of some sites.
func (cl *claim) admit(st *stage, pod *v1.Pod, sites siteSet) bool {
	y, trial := cl.yard, *cl
	if trial.narrow(st, y.pin(st, pod, cl.sites&sites)) != nil {
		cl.models = keep(cl.models, cl.fits) // so that the next refusal is quicker
		return false
	}
	if slices.ContainsFunc(y.batch.engine.ObjectionsTo(pod, cl.name), func(cause engine.Cause) bool { return scopeOf(cause) == hostScope }) {
		return false
	}
	before := cl.sites
	*cl = trial
	cl.seat(st, pod, before)
	return true
}

// seat tells the engine of a pod on the claim. The stand-in has the labels on which all of its
// sites agree, so its pods count in a domain only once it is sure to be there.
func (cl *claim) seat(st *stage, pod *v1.Pod, before siteSet) {
	y := cl.yard
	if cl.sites != before {
		agreed := maps.Clone(y.sites[cl.sites.first()].node.Labels)
		maps.DeleteFunc(agreed, func(key, value string) bool {
			return cl.sites.keep(func(i int) bool { return y.sites[i].node.Labels[key] == value }) != cl.sites
		})
		y.batch.engine.Apply(y.standIn(cl.name, agreed))
		if zone := agreed[v1.LabelTopologyZone]; zone != cl.zone {
			cl.zone = zone
			y.perZone[zone]++
		}
	}
	y.batch.engine.Reserve(pod, cl.name)
	cl.pods++
	for key := range st.required {
		if y.typeKey(key) && y.traits[key] == nil && !slices.Contains(cl.guessed, key) {
			cl.guessed = append(cl.guessed, key)
		}
	}
}

// launch settles what is still open. The cluster must be as it was before the batch.
func (cl *claim) launch() Launch {
	y := cl.yard
	// Metal and accelerators come last, whatever their price.
	cheapest := slices.IndexFunc(cl.models, func(m *model) bool { return (len(y.minValues) > 0 || !m.Metal() && !m.Accelerated()) && cl.fits(m) })
	if cheapest < 0 {
		cheapest = slices.IndexFunc(cl.models, cl.fits)
	}
	m := cl.models[cheapest]
	sites := cl.sites.keep(func(i int) bool { return y.agrees(m, y.sites[i].labels) })
	// Zones take turns, so that a growing pool stays balanced.
	zone := func(i int) string { return y.sites[i].labels[v1.LabelTopologyZone] }
	var choices []int
	for rest := cmp.Or(sites, cl.sites); rest != 0; rest &= rest - 1 {
		if i := rest.first(); !slices.ContainsFunc(choices, func(other int) bool { return zone(other) == zone(i) }) {
			choices = append(choices, i)
		}
	}
	place := y.sites[choices[y.number%len(choices)]].labels
	var name string
	name, y.number = y.pool.freeName(y.batch.engine, y.number)
	guessed := slices.DeleteFunc(slices.Sorted(slices.Values(cl.guessed)), m.labels.Has)
	return Launch{y.pool, y.pool.newNode(y.shape(m, place, cl.settled), name), cl.founder, guessed}
}

// agrees reports whether a model has the values that a place gives to labels of types.
func (l *launcher) agrees(m *model, place labels.Set) bool {
	for key, value := range place {
		if l.typeKey(key) && m.labels[key] != value {
			return false
		}
	}
	return true
}

// lanes are the claims of a yard that have not yet refused a stage, by their sites.
type lanes struct {
	bySites map[siteSet]*lane
	taken   int // of the yard's claims
}

// A lane is a heap of claims, the one with the fewest pods first.
type lane []entry

// An entry is a claim as it was when it joined a lane.
type entry struct {
	claim *claim
	pods  int
}

func (e entry) before(other entry) bool {
	return cmp.Or(cmp.Compare(e.pods, other.pods), cmp.Compare(e.claim.order, other.claim.order)) < 0
}

func (l lane) Len() int           { return len(l) }
func (l lane) Less(i, j int) bool { return l[i].before(l[j]) }
func (l lane) Swap(i, j int)      { l[i], l[j] = l[j], l[i] }
func (l *lane) Push(e any)        { *l = append(*l, e.(entry)) }
func (l *lane) Pop() any {
	last := (*l)[len(*l)-1]
	*l = (*l)[:len(*l)-1]
	return last
}

func (l *lane) pop() *claim { return heap.Pop(l).(entry).claim }

func (ls *lanes) push(cl *claim) {
	if ls.bySites[cl.sites] == nil {
		ls.bySites[cl.sites] = &lane{}
	}
	heap.Push(ls.bySites[cl.sites], entry{cl, cl.pods})
}

// emptiest returns the lane whose first claim has the fewest pods, among those that could be at one of some sites, or nil.
func (y *yard) emptiest(st *stage, sites siteSet) (best *lane) {
	if st.lanes[y] == nil {
		st.lanes[y] = &lanes{bySites: map[siteSet]*lane{}}
	}
	ls := st.lanes[y]
	for ; ls.taken < len(y.claims); ls.taken++ {
		ls.push(y.claims[ls.taken])
	}
	for _, own := range slices.Sorted(maps.Keys(ls.bySites)) {
		l := ls.bySites[own]
		if own&sites == 0 || len(*l) == 0 {
			continue
		}
		if (*l)[0].pods != (*l)[0].claim.pods { // another stage has added to it
			ls.push(l.pop())
			return y.emptiest(st, sites)
		}
		if best == nil || (*l)[0].before((*best)[0]) {
			best = l
		}
	}
	return best
}
