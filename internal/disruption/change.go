package disruption

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// Cordon marks nodes unschedulable. Their pods stay.
type Cordon struct{}

func (Cordon) name(target string) string { return "cordon " + target }

func (Cordon) play(r *run, nodes target) {
	for _, name := range nodes.nodes {
		r.world.Cordon(name)
	}
	r.settle()
	r.findAtRisk(nodes.nodes)
}

// Taint gives nodes a taint. One with the effect NoExecute evicts.
type Taint v1.Taint

// ParseTaint reads KEY=VALUE:EFFECT or KEY:EFFECT.
func ParseTaint(text string) (Taint, error) {
	pair, effect, _ := strings.Cut(text, ":")
	key, value, _ := strings.Cut(pair, "=")
	taint := Taint{Key: key, Value: value, Effect: v1.TaintEffect(effect)}
	if !slices.Contains([]v1.TaintEffect{v1.TaintEffectNoSchedule, v1.TaintEffectPreferNoSchedule, v1.TaintEffectNoExecute}, taint.Effect) {
		return Taint{}, fmt.Errorf("taint %q: give KEY=VALUE:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute", text)
	}
	return taint, checkPair("taint", text, key, value)
}

func (taint Taint) name(target string) string {
	return "taint " + target + " " + new(v1.Taint(taint)).ToString()
}

func (taint Taint) play(r *run, nodes target) {
	w := r.world
	stuck := slices.DeleteFunc(r.podsOn(nodes.nodes), func(p *sim.Pod) bool {
		return !r.dead[p.Node] || p.Terminating && !p.Workload.KeepsNames() // that one has been replaced
	})
	for _, name := range nodes.nodes {
		w.Taint(name, v1.Taint(taint))
	}
	if taint.Effect == v1.TaintEffectNoExecute {
		r.evictTainted(r.podsOn(nodes.nodes), false)
		// To the scheduler a toleration with a time limit is as good as any.
		for _, again := range w.TaintEvictions(r.podsOn(nodes.nodes)) {
			if a := r.account(again.Pod); a != nil {
				a.Repeats = true
			}
		}
	} else {
		r.settle()
	}
	r.freed(stuck)
	r.findAtRisk(nodes.nodes)
}

// freed answers for the pods that the out-of-service taint has got off nodes that were down already.
func (r *run) freed(stuck []*sim.Pod) {
	for _, p := range stuck {
		if a := r.account(p); a != nil && p.Gone {
			r.loses, a.freed, a.departures = true, a.freed+1, append(a.departures, &departure{pod: p})
		}
	}
}

// Label sets or removes a label of nodes. Their pods stay.
type Label struct {
	Key, Value string
	Remove     bool
}

// ParseLabel reads KEY=VALUE, or KEY- to remove the label.
func ParseLabel(text string) (Label, error) {
	key, value, set := strings.Cut(text, "=")
	label := Label{Key: key, Value: value}
	if !set {
		if label.Key, label.Remove = strings.CutSuffix(text, "-"); !label.Remove {
			return Label{}, fmt.Errorf("label %q: give KEY=VALUE to set a label, or KEY- to remove one", text)
		}
	}
	return label, checkPair("label", text, label.Key, value)
}

func checkPair(what, text, key, value string) error {
	if faults := append(content.IsLabelKey(key), content.IsLabelValue(value)...); len(faults) > 0 {
		return fmt.Errorf("%s %q: %s", what, text, faults[0])
	}
	return nil
}

func (l Label) name(target string) string {
	if l.Remove {
		return "label " + target + " " + l.Key + "-"
	}
	return "label " + target + " " + l.Key + "=" + l.Value
}

func (l Label) play(r *run, nodes target) {
	if l.Key == "zone" {
		l.Key = zoneKey(r.world.Engine())
	}
	for _, name := range nodes.nodes {
		r.world.EditNode(name, func(node *v1.Node) {
			labels := map[string]string{}
			maps.Copy(labels, node.Labels)
			if labels[l.Key] = l.Value; l.Remove {
				delete(labels, l.Key)
			}
			node.Labels = labels
		})
	}
	r.settle()
	r.findAtRisk(nodes.nodes)
}

// findAtRisk deletes each pod that stays on the nodes, alone and in a what-if, to see whether it would come back.
func (r *run) findAtRisk(nodes []string) {
	for i, node := range nodes {
		for _, p := range r.world.PodsOn(node) {
			// A bare pod never comes back, whatever is done to its node.
			if _, moved := r.seen[p]; !moved && live(p) && !p.Workload.Is(kinds.Bare) {
				if a := r.account(p); a != nil {
					r.restart(a, p)
				}
			}
		}
		r.progress(i+1, len(nodes))
	}
}

func (r *run) restart(a *account, p *sim.Pod) {
	w := r.world
	defer func(autoscale bool) { w.Autoscale = autoscale }(w.Autoscale)
	defer w.Checkpoint()()
	mark := w.Mark()
	w.DeletePod(p)
	var created []*sim.Pod
	comesBack := func(autoscale bool) bool {
		w.Autoscale = autoscale
		w.Settle()
		for _, e := range w.Since(mark) {
			switch {
			case e.Pod == nil || e.Pod.Workload != a.workload:
			case e.Kind == sim.Scheduled:
				return true
			case e.Kind == sim.Created:
				created = append(created, e.Pod)
			}
		}
		return false
	}
	if comesBack(false) {
		return
	}

	stay := answer.Move{Namespace: p.Namespace, Workload: a.workload.String(), Pod: p.Name, From: p.Node, Fate: answer.FateAtRisk}
	doubt := r.Unknown(created)
	if doubt == "" && a.Cause == nil && !r.silent {
		a.Cause = r.explain(a.workload, created)
	}
	switch {
	case doubt != "":
		stay.Fate, a.Cause = answer.FateUnchecked, &answer.ImpactCause{Rule: "unchecked", Text: doubt}
		a.Unchecked++
	case w.Pools().Grows() && comesBack(true):
		stay.Fate = answer.FateNeedsNode
		a.NeedsNode++
	default:
		a.AtRisk++
	}
	a.stays = append(a.stays, stay)
}
