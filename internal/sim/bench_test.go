package sim_test

import (
	"fmt"
	"testing"

	"github.com/berth-scheduler/berth/internal/kinds"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

const fleetNodes = 5000

func BenchmarkLoad(b *testing.B) {
	snapshot := wt.Fleet(fleetNodes)
	for b.Loop() {
		wt.Load(b, snapshot)
	}
}

func BenchmarkLoseANodeAndUndo(b *testing.B) {
	w := wt.Load(b, wt.Fleet(fleetNodes))
	for i := 0; b.Loop(); i++ {
		undo := w.Checkpoint()
		w.Delete(w.Engine().Node(fmt.Sprint("node-", i%fleetNodes)))
		w.Settle()
		undo()
	}
}

// Each rollout replaces 5,000 pods, one at a time.
func BenchmarkRollout(b *testing.B) {
	for _, app := range []fixture.App{
		{Kind: kinds.Deployment, Spec: "strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}"},
		{Kind: kinds.StatefulSet},
		{Kind: kinds.DaemonSet},
	} {
		b.Run(app.Kind, func(b *testing.B) {
			app.Name, app.Replicas, app.Millicores = "web", fleetNodes, 100
			w := wt.Load(b, wt.Fleet(fleetNodes))
			wt.Install(b, w, app.String())
			app.Version++
			for b.Loop() {
				undo := w.Checkpoint()
				wt.Install(b, w, app.String())
				undo()
			}
		})
	}
}

// The pool grows by 2,000 nodes, for pods of which no two are alike.
func BenchmarkGrow(b *testing.B) {
	w := wt.World(b, "apiVersion: berth.dev/v1\nkind: NodePools\npools: [{name: all, count: 5000, max: 9000, size: {cpu: 4, memory: 16Gi}}]")
	w.Autoscale = true
	for b.Loop() {
		undo := w.Checkpoint()
		wt.Install(b, w, fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: 7000, Millicores: 3000, Spec: "podManagementPolicy: Parallel"}.String())
		undo()
	}
}
