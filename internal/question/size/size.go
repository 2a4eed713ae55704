// Package size answers: what is the cheapest set of nodes that runs all this?
package size

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sizing"
	"github.com/berth-scheduler/berth/internal/words"
)

var tests = map[answer.Loss][]sizing.Test{
	answer.NoLoss:   {sizing.Rollout},
	answer.NodeLoss: {sizing.Rollout, sizing.NodeLoss},
	answer.ZoneLoss: {sizing.Rollout, sizing.ZoneLoss, sizing.NodeLoss},
}

// Options say what to find out.
type Options struct {
	Survive answer.Loss
	// Pools, if any, are the only ones to take nodes from.
	Pools []string
	// Map adds a map of the cluster today and as proposed.
	Map bool
	// Proposed, if set, is given the proposed cluster, with all that the manifests hold. See [sim.World.Snapshot].
	Proposed func(*object.Snapshot)
	// Namespace narrows the map. The demand is always the whole cluster's.
	Namespace string
	// Allow says which doubts pass.
	Allow finding.Allow
	// Progress, if set, hears how much of the work is done.
	Progress func(done, total int)
}

// Run sizes the cluster for its workloads and those of the manifests. It leaves the World for the caller to undo.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Size, error) {
	if tests[options.Survive] == nil {
		return nil, fmt.Errorf("cannot survive %q: give node or zone", options.Survive)
	}
	result := &answer.Size{Survive: options.Survive}
	var m *nodemap.Map
	if options.Map {
		m = nodemap.Of(w, options.Namespace)
	}
	var zones, workloads int
	inspect := func(a *sizing.Answer, installation *sim.Installation) {
		w.NeedAllWorkloads()
		workloads = len(w.Workloads("")) + len(installation.Refusals)
		take(result, a)
		doubt(result, w, a, installation, options.Allow)
		zones = w.Engine().CountDomains(v1.LabelTopologyZone, w.Engine().Nodes())
		if options.Map {
			m.Add("resizing", w)
		}
		if options.Proposed != nil {
			options.Proposed(w.Snapshot())
		}
	}
	goal := sizing.Goal{Pools: options.Pools, Tests: tests[options.Survive], Progress: options.Progress, Inspect: inspect}
	if _, err := sizing.Replace(w, manifests, goal); err != nil {
		return nil, err
	}
	if workloads == 0 {
		return nil, errors.New("there are no workloads to find nodes for\nhelp: name manifests with -f PATH or -k DIR")
	}
	if options.Survive == answer.ZoneLoss && zones == 0 && len(result.Nodes) > 0 {
		return nil, errors.New("there is no zone to lose: no node has the label " + v1.LabelTopologyZone)
	}
	result.Map = m.Finish()
	return result, nil
}

func take(r *answer.Size, a *sizing.Answer) {
	var shapes []autoscale.Shape
	var kept []bool
	for _, node := range a.Nodes {
		shapes, kept = append(shapes, node.Shape), append(kept, node.Kept)
	}
	r.Nodes, r.NodeTotals, r.InPlace = groups(shapes, kept), totalsOf(shapes), a.InPlace
	r.Now = answer.Fleet{Nodes: len(a.Today), NodeTotals: totalsOf(a.Today), Groups: groups(a.Today, make([]bool, len(a.Today)))}
	if r.Floor.Share = 1; a.Cost > 0 {
		r.Floor.Share = math.Floor(1000*a.Floor/a.Cost+1e-6) / 1000
	}
	if r.USDPerHour > 0 {
		r.Floor.USDPerHour = math.Floor(a.Floor*1e4+1e-6) / 1e4
	}
	for _, rule := range a.Binding {
		r.Floor.Rules = append(r.Floor.Rules, answer.FloorRule{
			Namespace: rule.Namespace, Workload: rule.String(), Field: rule.Field, Nodes: rule.Nodes, Pools: slices.Sorted(maps.Keys(rule.Pools)), Text: describe(rule),
		})
	}
	r.CostlyRules, r.RulesUntried, r.LeftOut = []answer.CostlyRule{}, a.RulesUntried, []answer.LeftOut{}
	for _, rule := range a.Rules {
		maps.DeleteFunc(rule.Pools, func(_ string, nodes int) bool { return nodes == 0 })
		costly := answer.CostlyRule{Namespace: rule.Namespace, Workload: rule.String(), Rule: string(rule.Kind), Field: rule.Field, Nodes: rule.Nodes, Pools: rule.Pools, Text: describe(rule)}
		if r.USDPerHour > 0 && a.Priced {
			costly.USDPerHour = dollars(rule.Cost)
		}
		r.CostlyRules = append(r.CostlyRules, costly)
	}
	for _, u := range a.Unmet {
		r.LeftOut = append(r.LeftOut, answer.LeftOut{
			Namespace: u.Namespace, Workload: u.String(), Test: u.Test, Pods: u.Pods, Scenario: u.Scenario, DependsOnLuck: u.Luck, Text: u.Text,
		})
	}
}

func describe(rule sizing.Rule) string {
	replicas := words.Count(rule.Replicas, "replica")
	switch rule.Kind {
	case sizing.AntiAffinity:
		return fmt.Sprintf("the required anti-affinity of its %s, over %s", replicas, rule.TopologyKey)
	case sizing.PodAffinity:
		return fmt.Sprintf("the required pod affinity of its %s, over %s", replicas, rule.TopologyKey)
	case sizing.Spread:
		return fmt.Sprintf("the spread constraint of its %s, over %s", replicas, rule.TopologyKey)
	case sizing.HostPort:
		return "the host port that gives each of its " + replicas + " a node of its own"
	case sizing.NodeAffinity:
		return "the required node affinity of its " + replicas
	}
	return "the node selector of its " + replicas
}

// doubt notes what the answer takes for granted, and what keeps berth from vouching for it.
func doubt(r *answer.Size, w *sim.World, a *sizing.Answer, installation *sim.Installation, allow finding.Allow) {
	for _, refusal := range installation.Refusals {
		if refusal.HidesDemand() {
			r.LeftOut = append(r.LeftOut, answer.LeftOut{Namespace: refusal.Namespace, Workload: refusal.String(), Test: sizing.Placement, Text: refusal.Reason})
		} else {
			r.Doubts = append(r.Doubts, allow.LeftOut(refusal)...)
		}
	}
	// Every workload is part of the demand, so one that is unchecked counts wherever it came from.
	workloads := w.Workloads("")
	r.Doubts = append(r.Doubts, allow.UncheckedIn(w, &sim.Installation{Workloads: workloads})...)
	for _, wl := range workloads {
		if hpa := w.Autoscaler(wl); hpa != nil && hpa.Max > wl.Replicas {
			w.Assume("workloads with a HorizontalPodAutoscaler are assumed to keep the replicas that they have")
		}
		for p := range wl.EachPod() {
			if p.Status == sim.Held {
				r.Doubts = append(r.Doubts, allow.Doubt(answer.DoubtUnchecked, wl, "its pods wait at a scheduling gate, so they have no room in the answer"))
				break
			}
		}
	}
	nodes := map[*autoscale.Pool]int{}
	for _, node := range a.Nodes {
		nodes[node.Pool]++
	}
	for pool, count := range nodes {
		if pool == nil || !pool.Grows() {
			continue
		}
		if text := pool.Assumption(); text != "" {
			w.Assume(text)
		}
		if text := pool.Gap(); text != "" && count > len(pool.Nodes) {
			w.RestOn(nil, object.Gap{Resource: "pools/" + pool.Name, Text: text})
		}
	}
	r.Assumptions, r.Doubts = w.Assumptions(), append(r.Doubts, allow.GapsOf(w)...)
}

func groups(shapes []autoscale.Shape, kept []bool) []answer.NodeGroup {
	counts := map[answer.NodeGroup]int{}
	for i, shape := range shapes {
		g := answer.NodeGroup{Pool: shape.PoolName(), Type: shape.Type.Name, Zone: shape.Zone, CapacityType: "on-demand", Kept: kept[i], USDPerHour: shape.Price}
		if g.CPUs, g.MemoryGiB = sizeOf(shape); shape.Spot {
			g.CapacityType = "spot"
		}
		counts[g]++
	}
	list := make([]answer.NodeGroup, 0, len(counts))
	for g, count := range counts {
		g.Count, g.USDPerHour = count, dollars(g.USDPerHour*float64(count))
		list = append(list, g)
	}
	slices.SortFunc(list, func(a, b answer.NodeGroup) int {
		return cmp.Or(cmp.Compare(a.Pool, b.Pool), cmp.Compare(a.Type, b.Type), cmp.Compare(a.CPUs, b.CPUs), cmp.Compare(a.MemoryGiB, b.MemoryGiB),
			cmp.Compare(a.CapacityType, b.CapacityType), cmp.Compare(a.Zone, b.Zone), cmp.Compare(fmt.Sprint(a.Kept), fmt.Sprint(b.Kept)))
	})
	return list
}

func sizeOf(shape autoscale.Shape) (cpus, memoryGiB int64) {
	return shape.Type.CPUs, (shape.Type.MemoryMiB + 512) >> 10
}

func totalsOf(shapes []autoscale.Shape) (t answer.NodeTotals) {
	for _, shape := range shapes {
		cpus, memory := sizeOf(shape)
		t.CPUs, t.MemoryGiB, t.USDPerHour = t.CPUs+cpus, t.MemoryGiB+memory, t.USDPerHour+shape.Price
	}
	if t.USDPerHour = dollars(t.USDPerHour); slices.ContainsFunc(shapes, func(s autoscale.Shape) bool { return s.Price == 0 }) {
		t.USDPerHour = 0
	}
	return t
}

// dollars drops the noise of adding floats.
func dollars(sum float64) float64 { return math.Round(sum*1e6) / 1e6 }
