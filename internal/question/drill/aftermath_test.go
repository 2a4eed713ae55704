package drill

import (
	"testing"

	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func TestAftermathAgreesWithTheVerdict(t *testing.T) {
	w := simtest.World(t, fixture.Node{Name: "n1", Zone: "a"}.String(), fixture.Node{Name: "n2", Zone: "b"}.String(), fixture.Node{Name: "n3", Zone: "b"}.String())
	simtest.Install(t, w,
		fixture.App{Kind: "Deployment", Name: "web", Replicas: 3, Pod: fixture.Apart("web", fixture.Host)}.String(),
		fixture.App{Kind: "Deployment", Name: "api", Replicas: 4, Millicores: 1000}.String(),
		fixture.App{Kind: "StatefulSet", Name: "db", Replicas: 2}.String())
	for _, options := range []Options{{Action: Lose{}}, {Action: Lose{Deleted: true}}, {Action: Drain{}}, {Action: Drain{Upgrade: true, Surge: 1}, Target: []string{"zone=b"}}} {
		ready := map[[2]string]int{}
		options.Inspect = func(r *Result) {
			Aftermath(w, options, r, func(scenario string) {
				for _, wl := range w.Workloads("") {
					ready[[2]string{scenario, wl.String()}] = wl.Ready()
				}
			})
		}
		r, err := Run(w, nil, options)
		if err != nil {
			t.Fatal(err)
		}
		for _, s := range r.Scenarios {
			if len(s.Workloads) == 0 {
				t.Errorf("%s moves nothing", s.Name)
			}
			for _, impact := range s.Workloads {
				if got, seen := ready[[2]string{s.Name, impact.Workload}]; !seen || got != impact.After {
					t.Errorf("%s: %s has %d ready (seen: %t), and the verdict says %d", s.Name, impact.Workload, got, seen, impact.After)
				}
			}
		}
	}
}
