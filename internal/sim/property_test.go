package sim_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/kinds"
	. "github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func eachStory(t *testing.T, test func(*testing.T, uint64, wt.Story, *World)) {
	for seed := range uint64(fixture.Count(t, "BERTH_STORIES", 100)) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			story := wt.RandomStory(seed)
			w := wt.World(t, story.Cluster...)
			w.Autoscale = true
			if seed%2 == 1 {
				w.Shuffle(seed)
			}
			test(t, seed, story, w)
		})
	}
}

// dump writes out all that a caller can see.
func dump(w *World) string {
	var b strings.Builder
	for _, wl := range w.Workloads("") {
		fmt.Fprintln(&b, wl.Ref, wl.Action, wl.Replicas, wl.Active(), wl.Ready(), wl.Steps, wl.Stuck(), wl.Refusal())
		for _, p := range append(wl.Pods(), w.Uncreated(wl)...) {
			fmt.Fprintln(&b, " ", p.Name, p.Status, p.Node, p.Ready, p.Terminating, p.Outdated(), len(p.Victims), len(p.Budgets()))
		}
	}
	for node := range w.Engine().Nodes().All() {
		used, _ := w.Engine().Usage(node.Name)
		fmt.Fprintln(&b, node.Name, node.Spec.Unschedulable, used, len(w.PodsOn(node.Name)))
	}
	for _, budget := range w.BudgetsIn("") {
		fmt.Fprintln(&b, budget.Ref, budget.Status())
	}
	fmt.Fprintln(&b, len(w.Unplaced()), w.Mark(), w.Assumptions())
	return b.String()
}

// disturb does a few things that a drill might, and calls settled after each.
func disturb(w *World, seed uint64, settled func()) {
	dice := rand.New(rand.NewPCG(seed, 1))
	for range 6 {
		names := w.Engine().Nodes().Names()
		if len(names) == 0 {
			return
		}
		node := w.Engine().Node(names[dice.IntN(len(names))]).DeepCopy()
		pods := w.PodsOn(node.Name)
		switch action := dice.IntN(7); {
		case action == 0:
			w.Delete(node)
		case action == 1:
			node.Spec.Unschedulable = !node.Spec.Unschedulable
			_, _ = w.Put(node)
		case action == 2:
			node.Labels[v1.LabelTopologyZone] = "d"
			_, _ = w.Put(node)
		case len(pods) == 0:
		case action == 3:
			w.DeletePod(pods[0])
		case action == 4:
			w.Fail([]string{node.Name})
			w.Expel(pods[0])
		case action == 5:
			w.MarkNotReady(pods[0])
		default:
			for _, p := range pods {
				_ = w.Evict(p)
			}
		}
		w.Settle()
		settled()
	}
}

func TestUndoLeavesNoTrace(t *testing.T) {
	eachStory(t, func(t *testing.T, seed uint64, story wt.Story, w *World) {
		twice := func(change func()) {
			before, undo := dump(w), w.Checkpoint()
			change()
			first := dump(w)
			undo()
			if diff := cmp.Diff(before, dump(w)); diff != "" {
				t.Fatalf("undo changed the world:\n%s", diff)
			}
			change()
			if diff := cmp.Diff(first, dump(w)); diff != "" {
				t.Fatalf("the same change went differently after undo:\n%s", diff)
			}
		}
		twice(func() {
			wt.Install(t, w, story.First...)
			twice(func() { wt.Install(t, w, story.Second...) })
		})
		twice(func() { disturb(w, seed, func() {}) })
	})
}

func TestSettledMeansNothingCouldMove(t *testing.T) {
	eachStory(t, func(t *testing.T, seed uint64, story wt.Story, w *World) {
		check := func() {
			t.Helper()
			for _, p := range w.Unplaced() {
				if node := w.Engine().Decide(p.Pod).Node; node != "" {
					t.Fatalf("%s is Pending, and %s would take it\n%s", p.Name, node, dump(w))
				}
			}
			for _, wl := range w.Workloads("") {
				ready := 0
				for _, p := range wl.Pods() {
					held := w.Engine().Pod(p.Namespace, p.Name)
					if (held == nil) != (p.Node == "") || held != nil && held.Node() != p.Node {
						t.Fatalf("the engine does not have %s on %q", p.Name, p.Node)
					}
					if p.Ready && !p.Terminating {
						ready++
					}
				}
				if ready != wl.Ready() {
					t.Fatalf("%s counts %d ready pods and has %d", wl, wl.Ready(), ready)
				}
				if got := wl.Active() + len(w.Uncreated(wl)); wl.Kind == kinds.Deployment && !wl.Stuck() && got != wl.Replicas {
					t.Fatalf("%s accounts for %d of %d replicas\n%s", wl, got, wl.Replicas, dump(w))
				}
			}
		}
		wt.Install(t, w, story.First...)
		check()
		wt.Install(t, w, story.Second...)
		check()
		disturb(w, seed, check)
	})
}

func TestRolloutsKeepToTheirLimits(t *testing.T) {
	for _, app := range []fixture.App{
		{Kind: kinds.Deployment},
		{Kind: kinds.Deployment, Spec: "strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 2}}"},
		{Kind: kinds.Deployment, Spec: "strategy: {rollingUpdate: {maxSurge: 3, maxUnavailable: 0}}"},
		{Kind: kinds.StatefulSet},
		{Kind: kinds.StatefulSet, Spec: "podManagementPolicy: Parallel"},
		{Kind: kinds.DaemonSet, Spec: "updateStrategy: {rollingUpdate: {maxUnavailable: 25%}}"},
		{Kind: kinds.DaemonSet, Spec: "updateStrategy: {rollingUpdate: {maxSurge: 2, maxUnavailable: 0}}"},
	} {
		app.Name, app.Replicas = "web", 10
		w := wt.World(t, nodes(10)...)
		wl := wt.Install(t, w, app.String())[0]
		app.Version++
		for seed := range uint64(10) {
			undo := w.Checkpoint()
			w.Shuffle(seed)
			most, least := 0, 10
			w.BeforePlacing = func(*Pod) { most, least = max(most, wl.Active()), min(least, wl.Ready()) }
			wt.Install(t, w, app.String())
			s := wl.Strategy()
			if most != 10+s.MaxSurge || least != 10-s.MaxUnavailable {
				t.Errorf("%s %s: up to %d pods and down to %d ready, with %+v", app.Kind, app.Spec, most, least, s)
			}
			if last := wl.Steps[len(wl.Steps)-1]; last != (Step{New: 10, Ready: 10}) || wl.Stuck() {
				t.Errorf("%s %s: ended at %+v", app.Kind, app.Spec, last)
			}
			undo()
		}
	}
}
