package sim

import (
	"cmp"
	"container/heap"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
)

// A ranking orders a workload's pods as a ReplicaSet does when it has too many.
// When a pod's rank changes it is entered again, and its old entry goes stale.
type ranking struct {
	world  *World
	heaps  map[*revision]*minHeap[rank]
	onNode map[string][]*Pod // the active ones
	latest map[*Pod]rank
	stale  []string // nodes whose pods must be ranked again
}

// A rank's fields are the controller's rules, in order. Lower goes first.
type rank struct {
	rules [6]int64
	draw  uint64
	name  string // the pod's, which is far to fetch
	pod   *Pod
}

func (a rank) Before(b rank) bool {
	if order := cmp.Or(slices.Compare(a.rules[:], b.rules[:]), cmp.Compare(a.draw, b.draw)); order != 0 {
		return order < 0
	}
	return CompareNames(a.name, b.name) > 0
}

func (c replicaSets) rankingOf(wl *Workload) *ranking {
	pr := c.progressOf(wl)
	if pr.ranking == nil {
		pr.ranking = &ranking{world: c.World, heaps: map[*revision]*minHeap[rank]{}, onNode: map[string][]*Pod{}, latest: map[*Pod]rank{}}
		for _, p := range wl.Pods() {
			pr.ranking.add(p)
		}
	}
	return pr.ranking
}

func (k *ranking) note(p *Pod) {
	if p.Node != "" {
		k.onNode[p.Node] = slices.DeleteFunc(k.onNode[p.Node], func(other *Pod) bool { return other == p })
	}
	k.add(p)
}

func (k *ranking) add(p *Pod) {
	if p.Node == "" {
		k.enter(p)
		return
	}
	if p.active() {
		k.onNode[p.Node] = append(k.onNode[p.Node], p)
	}
	k.stale = append(k.stale, p.Node)
}

func (k *ranking) enter(p *Pod) {
	if !p.active() {
		return
	}
	r, known := k.latest[p]
	rules := k.rules(p)
	if known && rules == r.rules {
		return
	}
	if !known && k.world.counters.shuffled {
		r.draw = k.world.nextTurn()
	}
	r.rules, r.name, r.pod = rules, p.Name, p
	k.latest[p] = r
	if k.heaps[p.revision] == nil {
		k.heaps[p.revision] = &minHeap[rank]{}
	}
	heap.Push(k.heaps[p.revision], r)
}

func (k *ranking) rules(p *Pod) [6]int64 {
	var stage, readySince, restarts int64 // unassigned, Pending, Running, ready
	switch {
	case p.Ready:
		stage = 3
	case p.Pod.Status.Phase == v1.PodRunning:
		stage = 2
	case p.Node != "":
		stage = 1
	}
	cost, _ := strconv.ParseInt(p.Annotations[v1.PodDeletionCost], 10, 32) // the controller too reads a bad one as 0
	age := int64(1)
	if p.New {
		age = 0
	}
	// The controller compares ages only roughly, and then goes by UID: as good as chance.
	if ready := readiness(p.Pod); ready >= 0 && !k.world.counters.shuffled {
		readySince, restarts = p.Changed(ready).Meta().Unix(), int64(p.MostRestarts())
	}
	return [6]int64{stage, cost, -int64(len(k.onNode[p.Node])), age, -readySince, -restarts}
}

// firstToGo picks n pods of a revision, all by their ranks before any of them goes.
func (k *ranking) firstToGo(r *revision, n int) []*Pod {
	pods := make([]*Pod, 0, n)
	for len(pods) < n {
		// Pods that have no node go first, and often there is then no need to rank the others.
		if h := k.heaps[r]; len(k.stale) > 0 && (h == nil || len(*h) == 0 || (*h)[0].rules[0] > 0 || (*h)[0].pod.Node != "") {
			k.rankStale()
		}
		if top := heap.Pop(k.heaps[r]).(rank); top.pod.active() && k.latest[top.pod] == top {
			delete(k.latest, top.pod)
			pods = append(pods, top.pod)
		}
	}
	return pods
}

func (k *ranking) rankStale() {
	slices.Sort(k.stale)
	for _, node := range slices.Compact(k.stale) {
		for _, p := range k.onNode[node] {
			k.enter(p)
		}
	}
	k.stale = k.stale[:0]
}

// readiness is the place of Ready among a pod's conditions, or -1.
func readiness(pod *v1.Pod) int {
	return slices.IndexFunc(pod.Status.Conditions, func(c v1.PodCondition) bool { return c.Type == v1.PodReady })
}
