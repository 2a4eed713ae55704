package lint

import (
	"fmt"
	"maps"
	"slices"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/memo"
	"github.com/berth-scheduler/berth/internal/sim"
)

var losses = map[string]disruption.Scope{"node": disruption.EachNode, "zone": disruption.EachZone}

// survivalDemands gathers the policies that ask the same, so that each loss is played once for them all.
type survivalDemands map[string]*survivalDemand

type survivalDemand struct {
	disruption.Demand
	loss string
	held []heldTo
}

type heldTo struct {
	policyCheck
	subject *subject
}

func (all survivalDemands) add(t policyCheck, selected []*subject, allow finding.Allow) {
	for _, loss := range t.policy.Survives {
		d := memo.Get(all, loss+" "+t.policy.MinAvailable.String(), func() *survivalDemand {
			return &survivalDemand{Demand: disruption.Demand{Scope: losses[loss], Minimum: t.policy.MinAvailable, AllowLuck: allow.Luck}, loss: loss}
		})
		for _, s := range selected {
			if s.drained() {
				d.held = append(d.held, heldTo{t, s})
			}
		}
	}
}

func (all survivalDemands) check(w *sim.World) {
	for _, key := range slices.Sorted(maps.Keys(all)) {
		d := all[key]
		workloads := make([]*sim.Workload, len(d.held))
		for i, h := range d.held {
			workloads[i] = h.subject.Workload
		}
		casualties := disruption.Survival(w, d.Demand, workloads)
		for _, h := range d.held {
			h.judge("it must survive the loss of any "+d.loss, casualties)
		}
	}
}

func (h heldTo) judge(must string, casualties map[*sim.Workload]disruption.Casualty) {
	s := h.subject
	switch casualty, hurt := casualties[s.Workload]; {
	case s.Ready() == 0:
		h.fail(s, must+", but none of its pods would run in the first place", "for the cause, run berth why")
	case casualty.Unchecked:
		h.fail(s, must+", and berth cannot tell whether it would: "+casualty.Text, "list it under the policy's `except`")
	case hurt:
		if casualty.Minimum != nil {
			casualty.Text += "; " + casualty.Minimum.String()
		}
		if casualty.DependsOnLuck {
			casualty.Text += "; this depends on luck"
		}
		h.fail(s, fmt.Sprintf("%s, but fails `%s`: %s", must, casualty.Scenario, casualty.Text), "for the whole story, run berth drill "+casualty.Scenario)
	}
}
