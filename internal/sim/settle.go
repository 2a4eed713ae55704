package sim

import (
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// The agenda is the work that changes have left for Settle.
type agenda struct {
	controllers map[*Workload]task
	spare       map[*Workload]task // empty, to take its place
	turns       minHeap[turn]
	news        news
	claims      bool // some that wait might now bind
	starting    []*Pod
	stopping    []*Pod
	budgets     map[*Budget]bool // whose status the engine has not been told
}

// A task says where a DaemonSet must look. Other controllers look at everything.
type task struct {
	everywhere bool
	nodes      []string
}

func (a agenda) clone() agenda {
	a.controllers, a.budgets = maps.Clone(a.controllers), maps.Clone(a.budgets)
	a.turns, a.starting, a.stopping = slices.Clone(a.turns), slices.Clone(a.starting), slices.Clone(a.stopping)
	a.spare = nil
	return a
}

// call has a workload's controller run, and look at a node if one is named.
func (a *agenda) call(wl *Workload, node string) {
	t := a.controllers[wl]
	if node != "" && !t.everywhere {
		t.nodes = append(t.nodes, node)
	}
	a.controllers[wl] = t
}

func (a *agenda) callEverywhere(wl *Workload) { a.controllers[wl] = task{everywhere: true} }

// busy reports whether anything can move while the terminating pods stay.
func (a *agenda) busy() bool {
	return len(a.controllers)+len(a.turns)+len(a.starting) > 0 || a.claims || !a.news.empty()
}

// Settle runs the controllers, the scheduler and the kubelets until nothing moves.
//
// They take turns in that order, as their speeds suggest: a controller's new
// pods are scheduled while the pods that it deleted still take room.
func (w *World) Settle() {
	w.stopIfCancelled()
	w.counters.settles++
	unhelped := map[*cohort]bool{}
	for w.agenda.busy() || len(w.agenda.stopping) > 0 || w.Autoscale && w.scaler.grow(unhelped) {
		w.runControllers()
		w.volumes.bindClaims()
		if w.counters.stopping == atOnce || w.interrupted() {
			w.kubelets.stopPods()
		}
		w.queue.wake()
		for len(w.agenda.turns) > 0 && !w.interrupted() {
			w.queue.scheduleNext()
		}
		w.kubelets.stopPods()
		w.kubelets.startPods()
	}
	w.reportBudgets()
	w.tellProspects()
	if len(w.progress) > 0 {
		w.progress = map[*Workload]*progress{}
	}
}

func (w *World) runControllers() {
	if len(w.agenda.controllers) == 0 {
		return
	}
	tasks := w.agenda.controllers
	if w.agenda.controllers, w.agenda.spare = w.agenda.spare, nil; w.agenda.controllers == nil {
		w.agenda.controllers = map[*Workload]task{}
	}
	order := slices.SortedFunc(maps.Keys(tasks), compareWorkloads)
	Scramble(w, order)
	for _, wl := range order {
		if !wl.deleted {
			w.sync(wl, tasks[wl])
		}
	}
	if len(tasks) <= 64 { // a larger map would be slow to walk when it next holds one
		clear(tasks)
		w.agenda.spare = tasks
	}
}

func (w *World) sync(wl *Workload, t task) {
	if wl.refusal != nil && (!wl.Is(kinds.PerNode) || t.everywhere) {
		set(w, &wl.refusal, nil)
		drop(w, w.refused, wl)
	}
	w.controller(wl).sync(wl, t)
	if wl.Action == Rollout && !wl.Operated() {
		w.noteStep(wl)
	}
}

func (w *World) noteStep(wl *Workload) {
	step := Step{Old: wl.outdated(), New: wl.current().active, Ready: wl.Ready()}
	if n := len(wl.Steps); n > 0 && wl.Steps[n-1].Old == step.Old && wl.Steps[n-1].New == step.New {
		if step.Ready != wl.Steps[n-1].Ready {
			set(w, &wl.Steps[n-1].Ready, step.Ready)
		}
		return
	}
	push(w, &wl.Steps, step)
}

// progress is a controller's working memory within one Settle. It spares each
// step of a rollout from looking at every pod.
type progress struct {
	ranking  *ranking
	ordinals *ordinals
	daemons  *daemonRollout
}

func (w *World) progressOf(wl *Workload) *progress {
	if w.progress[wl] == nil {
		w.progress[wl] = &progress{}
	}
	return w.progress[wl]
}

// note takes in a change to one of the workload's pods.
func (pr *progress) note(p *Pod) {
	switch {
	case pr == nil:
	case pr.ranking != nil:
		pr.ranking.note(p)
	case pr.ordinals != nil:
		pr.ordinals.note(p)
	}
}
