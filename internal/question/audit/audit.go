// Package audit looks at a cluster as it runs: pods that have drifted from their
// rules, room that is wasted, and evictions that would put either right.
package audit

import (
	"errors"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// The names of the findings.
const (
	ruleDrift       = "rule-drift"
	unmetPreference = "unmet-preference"
	bunchedReplicas = "bunched-replicas"
	ordinaryOnGPU   = "ordinary-on-gpu"
	strayOnReserved = "stray-on-dedicated"
	criticalOnSpot  = "critical-on-spot"
	unreachableRoom = "unreachable-room"
	emptiableNodes  = "emptiable-nodes"
)

// ignoreName stands for all of them in the ignore annotation.
const ignoreName = "audit"

// Options narrow an audit.
type Options struct {
	Namespace string // of the workloads to report on; "" for all
	Allow     finding.Allow
	Progress  func(done, total int)
	Map       bool // adds a map of the cluster
}

type auditor struct {
	world  *sim.World
	engine *engine.Cluster
	nodes  nodeClasses
	// selected spares workloads that share a term from each listing its pods. It is nil while pods are moving.
	selected map[string]selection
	notes    []string
	probe    v1.Pod // room for the pod that the engine is being asked about
}

// Run audits the cluster with the manifests applied, and leaves it as it was.
func Run(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Audit, error) {
	defer w.Checkpoint()()
	w.Settle()
	installation, err := w.Install(manifests)
	if err != nil {
		return nil, err
	}
	if w.Engine().Size() == 0 {
		return nil, errors.New("the cluster has no nodes to audit")
	}
	if options.Progress == nil {
		options.Progress = func(int, int) {}
	}
	a := &auditor{world: w, engine: w.Engine(), selected: map[string]selection{}}
	a.nodes = classify(a.engine)
	result := &answer.Audit{Pools: a.pools(), Findings: a.unreachable(), Assumptions: w.Assumptions()}
	if options.Map {
		result.Map = nodemap.Of(w, options.Namespace).Finish()
	}

	workloads := slices.DeleteFunc(w.Workloads(""), func(wl *sim.Workload) bool {
		return options.Namespace != "" && wl.Namespace != options.Namespace && wl.Manifest == nil
	})
	var flawed []*inspection
	for i, wl := range workloads {
		if in := a.inspect(wl); len(in.flaws) > 0 {
			flawed = append(flawed, in)
			result.Findings = append(result.Findings, in.findings()...)
		}
		options.Progress(i, 2*len(workloads))
	}
	a.selected = nil
	result.Moves = a.moves(flawed)
	result.Emptiable = a.emptiable(a.refuges(flawed), func(done, total int) { options.Progress(total+done, 2*total) })
	result.Findings = append(result.Findings, a.emptiableFindings(result.Emptiable)...)

	result.Doubts = slices.Concat(options.Allow.UncheckedIn(w, installation), options.Allow.LeftOut(installation.Refusals...), options.Allow.GapsOf(w))
	finding.Sort(result.Findings)
	result.Summary, result.Assumptions = finding.Count(result.Findings), append(result.Assumptions, a.notes...)
	return result, nil
}
