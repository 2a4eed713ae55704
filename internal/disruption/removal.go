package disruption

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// removal drains nodes and then deletes them, with whatever is left on them.
type removal struct{}

func (removal) name(target string) string { return "drain " + target }

func (removal) play(r *run, nodes target) {
	for _, selector := range nodes.selectors {
		r.world.Bar(selector) // they are not to come back under other names
	}
	Drain{}.play(r, nodes)
	pods := r.podsOn(nodes.nodes)
	r.remove(nodes.nodes)
	r.struck(pods)
	r.settle()
}

// Remove drains and deletes the nodes that some names and selectors name, until the caller undoes it.
// What goes wrong on the way, in any replay, is noted with [sim.World.Harm].
func Remove(w *sim.World, targets []string) error {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	w.Autoscale = false
	w.Settle()
	d := NewPlayer(w, Options{Action: removal{}, Allow: finding.Allow{Unchecked: true}})
	t, err := parseTarget(w.Engine(), targets)
	if err != nil {
		return err
	}
	s := d.tryLuck(t, d.scenario(t, true), true)
	if stuck := s.Drain.Stuck; len(stuck) > 0 {
		harm := fmt.Sprintf("the drain sticks at %s, such as %s/%s on %s", words.Count(len(stuck), "pod"), stuck[0].Namespace, stuck[0].Pod, stuck[0].Node)
		if len(s.BlockedBy) > 0 {
			harm += ", for " + words.Plural(len(s.BlockedBy), "budget ", "budgets ") + words.List(s.BlockedBy, 5)
		}
		w.Harm(harm + "; the answer is for the nodes removed by force")
	}
	for _, impact := range s.impacts {
		if lost := impact.Stranded + impact.Unchecked; lost > 0 && !impact.Ignored {
			fate := "stranded"
			if impact.Stranded == 0 {
				fate = "unchecked"
			}
			harm := fmt.Sprintf("%s/%s has %s %s", impact.workload.Namespace, impact.workload, words.Count(lost, "pod"), fate)
			if s.DependsOnLuck {
				harm += " in some orders"
			}
			if impact.Cause != nil {
				harm += ": " + impact.Cause.Text
			}
			w.Harm(harm)
		}
	}

	if w.Autoscale = s.WithoutAutoscaler != nil; w.Autoscale {
		w.Assume(fmt.Sprintf("an autoscaler is assumed to add %s for the pods of the nodes that are removed", words.Count(len(s.NewNodes), "node")))
	}
	w.Assume(fmt.Sprintf("%s (%s) %s assumed to have been drained and removed",
		words.Count(len(t.nodes), "node"), strings.Join(targets, " "), words.Plural(len(t.nodes), "is", "are")))
	d.judges = func(*sim.Workload) bool { return false }
	removal{}.play(newRun(d, false), t)
	return nil
}
