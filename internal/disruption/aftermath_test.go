package disruption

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
	upgrade := Drain{Upgrade: true, Surge: 1}
	for _, action := range []Action{Lose{}, Lose{Deleted: true}, Drain{}, upgrade} {
		player := NewPlayer(w, Options{Action: action})
		scenarios, _ := player.Sweep()
		if action == upgrade {
			undo := w.Checkpoint()
			s, err := player.Play([]string{"zone=b"})
			undo()
			if err != nil {
				t.Fatal(err)
			}
			scenarios = []Played{s}
		}
		ready := map[[2]string]int{}
		Aftermath(w, action, scenarios, func(s *Played) {
			for _, wl := range w.Workloads("") {
				ready[[2]string{s.Name, wl.String()}] = wl.Ready()
			}
		})
		for _, s := range scenarios {
			if len(s.impacts) == 0 {
				t.Errorf("%s moves nothing", s.Name)
			}
			for _, impact := range s.impacts {
				if got, seen := ready[[2]string{s.Name, impact.Workload}]; !seen || got != impact.After {
					t.Errorf("%s: %s has %d ready (seen: %t), and the verdict says %d", s.Name, impact.Workload, got, seen, impact.After)
				}
			}
		}
	}
}
