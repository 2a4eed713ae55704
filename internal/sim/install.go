package sim

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// An Installation is what a set of manifests came to.
type Installation struct {
	Workloads []*Workload // in order; the targets of HorizontalPodAutoscalers too
	Refusals  []*Refusal  // in order
	Skipped   []Skipped   // in order
	Pruned    []Pruned    // in order
}

// Skipped is a manifest that is not applied, such as a Helm test.
type Skipped struct {
	Ref
	Why delivery.Skip
}

type entry struct {
	*object.Manifest
	delivery.Step
	ref Ref
}

// An installer is one call of Install.
type installer struct {
	*World
	Installation
	autoscaled []Ref
	stalled    []*Workload // those that were short of pods when their turn ended
}

// Install applies a set of manifests as [Options.Delivery] says, and settles. Hooks and
// waves take their turns, and hooks finish. An error leaves the work half done.
func (w *World) Install(manifests []*object.Manifest) (*Installation, error) {
	in := &installer{World: w}
	entries, err := in.order(manifests)
	if err != nil {
		return nil, err
	}
	for _, m := range manifests {
		w.resources.learn(m.Object)
	}
	w.assumeInert(manifests)
	defer func() { w.resources.deferred = false }()
	turns, removals := []delivery.Turn{delivery.Main}, map[delivery.Turn][]delivery.Removal{}
	for _, e := range entries {
		turns = append(turns, e.Turn)
	}
	if len(manifests) > 0 {
		for _, r := range w.Delivery.Removals {
			turns, removals[r.Turn] = append(turns, r.Turn), append(removals[r.Turn], r)
		}
	}
	slices.SortFunc(turns, delivery.Turn.Compare)
	for _, turn := range slices.Compact(turns) {
		first := len(in.Workloads)
		w.resources.deferred = true
		in.Pruned = append(in.Pruned, w.prune(removals[turn])...)
		for ; len(entries) > 0 && entries[0].Turn == turn; entries = entries[1:] {
			if err := in.apply(entries[0]); err != nil {
				return nil, err
			}
		}
		w.resources.deferred = false
		sets, err := w.resources.act()
		if err != nil {
			return nil, err
		}
		in.Workloads = append(in.Workloads, sets...)
		if turn.Waits() {
			in.endTurn(turn, first)
		}
	}
	w.Pools() // now, or each what-if that follows would load them again
	return in.finish(), nil
}

// order returns the steps that the manifests come to. Files come in any order, and of two with one name the later wins.
func (in *installer) order(manifests []*object.Manifest) ([]entry, error) {
	last, pods := make(map[Ref]*object.Manifest, len(manifests)), 0
	for _, m := range manifests {
		last[RefOf(m.Object)] = m
		if pods += min(kinds.Describe(m.Object).Replicas, MaxReplicas); pods > MaxPods {
			return nil, fmt.Errorf("%s: with %s the manifests ask for more than %d pods, which is berth's limit", m.Origin, nameOf(m), MaxPods)
		}
	}
	// What was applied before, and has not changed, also tells an upgrade from an install.
	run := in.Delivery.Start(in.pairs(slices.AppendSeq(slices.Clip(manifests), maps.Values(in.previous))))
	entries := make([]entry, 0, len(manifests))
	for _, m := range manifests {
		if ref := RefOf(m.Object); ref.Name != "" && last[ref] != m {
			continue
		}
		steps, skip := run.Steps(m.Object)
		if skip != "" {
			in.Skipped = append(in.Skipped, Skipped{nameOf(m), skip})
		}
		for _, step := range steps {
			entries = append(entries, entry{m, step, nameOf(m)})
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(a.Compare(b.Turn), cmp.Compare(a.Rank, b.Rank), a.ref.Compare(b.ref))
	})
	return entries, nil
}

func nameOf(m *object.Manifest) Ref {
	ref := RefOf(m.Object)
	ref.Name = cmp.Or(ref.Name, m.Object.(metav1.Object).GetGenerateName())
	return ref
}

func (in *installer) apply(e entry) error {
	if e.Fresh {
		if earlier := in.Workload(e.ref); earlier != nil && earlier.Manifest == e.Manifest && slices.Contains(in.stalled, earlier) {
			return nil // a hook of two phases, which did not get through the first
		}
		in.Delete(e.Object)
	}
	wl, err := in.Apply(e.Manifest)
	if refusal, ok := errors.AsType[*Refusal](err); ok {
		in.Refusals = append(in.Refusals, refusal)
	} else if err != nil {
		return err
	}
	if wl != nil && wl.Is(kinds.PerNode) || autoscale.Defines(e.Object) {
		if err := in.checkDaemons(); err != nil {
			return fmt.Errorf("%s: %w", e.Origin, err)
		}
	}
	if target, a := autoscalerOf(e.Object); a != nil {
		in.autoscaled = append(in.autoscaled, target)
	}
	if wl != nil {
		in.Workloads = append(in.Workloads, wl)
		if e.Finishes {
			in.obeyAutoscalers(in.Workloads)
			in.runToEnd(wl)
		}
	}
	return nil
}

// endTurn settles. The turn's workloads start at first.
func (in *installer) endTurn(turn delivery.Turn, first int) {
	workloads := &in.Workloads
	applied := len(*workloads)
	if turn.Compare(delivery.Main) >= 0 {
		for _, ref := range in.autoscaled {
			for _, wl := range in.Named(ref) {
				set(in.World, &wl.Action, cmp.Or(wl.Action, None))
				*workloads = append(*workloads, wl)
			}
		}
		in.autoscaled = nil
	}
	in.obeyAutoscalers((*workloads)[first:])
	in.Settle()
	for _, wl := range (*workloads)[first:applied] {
		if wl.waits() {
			in.stalled = append(in.stalled, wl)
		}
	}
}

// waits reports whether a tool that waits for the workload would do so for ever.
func (wl *Workload) waits() bool {
	return wl.refusal != nil || slices.ContainsFunc(wl.pods(), func(p *Pod) bool { return p.Status == Pending && !p.Terminating })
}

func (in *installer) finish() *Installation {
	// Later turns are played whatever became of the earlier, so as to find all faults at once. They must not hide one.
	for _, wl := range in.stalled {
		if !wl.waits() && wl.Manifest != nil {
			in.Refusals = append(in.Refusals, &Refusal{
				Ref: wl.Ref, Manifest: wl.Manifest, Waits: true, Reason: "its pods cannot start without a later wave or phase, which does not begin until they have",
			})
		}
	}
	result := &in.Installation
	result.Workloads = slices.DeleteFunc(result.Workloads, func(wl *Workload) bool { return in.Workload(wl.Ref) != wl })
	slices.SortFunc(result.Workloads, compareWorkloads)
	result.Workloads = slices.Compact(result.Workloads)
	slices.SortFunc(result.Skipped, func(a, b Skipped) int { return a.Compare(b.Ref) })
	slices.SortFunc(result.Pruned, func(a, b Pruned) int { return a.Compare(b.Ref) })
	return result
}

// obeyAutoscalers brings replicas into their HorizontalPodAutoscaler's range. Only KEDA wakes one from 0.
func (w *World) obeyAutoscalers(workloads []*Workload) {
	for _, wl := range workloads {
		if a := w.Autoscaler(wl); a != nil && wl.Scalable() && (wl.Replicas > 0 || a.wakes) {
			w.Scale(wl, min(max(wl.Replicas, a.Min), a.Max, MaxReplicas))
		}
	}
}

// runToEnd finishes a workload's pods as they are placed, which may make room for the rest.
func (w *World) runToEnd(wl *Workload) {
	for finished := true; finished; {
		w.Settle()
		finished = false
		for _, p := range wl.Pods() {
			if p.Node != "" && !p.Stalled() {
				finished = true
				w.record(Finished, p)
				set(w, &p.revision.replicas, p.revision.replicas-1)
				w.remove(p)
			}
		}
	}
}
