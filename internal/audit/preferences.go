package audit

import (
	"fmt"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/workload"
)

const preferred = ".preferredDuringSchedulingIgnoredDuringExecution"

// checkPreferences finds the preferences that go unmet although some node open to the pod would meet them.
func (in *inspection) checkPreferences(c *cohort) {
	affinity := c.pods[0].Spec.Affinity
	if affinity == nil {
		return
	}
	if a := affinity.NodeAffinity; a != nil {
		in.checkNodePreferences(c, a.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	if a := affinity.PodAffinity; a != nil {
		for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			in.checkNearness(c, i, &a.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm, true)
		}
	}
	if a := affinity.PodAntiAffinity; a != nil {
		for i := range a.PreferredDuringSchedulingIgnoredDuringExecution {
			in.checkNearness(c, i, &a.PreferredDuringSchedulingIgnoredDuringExecution[i].PodAffinityTerm, false)
		}
	}
}

func (in *inspection) blamePreference(p *workload.Pod, field, text string) {
	in.blame(p, flawKind{rule: unmetPreference, field: field}, func(f *flaw) {
		f.severity, f.text = finding.Note, text
		f.help = "a preference counts only when a pod is placed; require it if it must hold"
	})
}

func (in *inspection) checkNodePreferences(c *cohort, terms []v1.PreferredSchedulingTerm) {
	meeting := make([]engine.NodeSet, len(terms))
	for i, term := range terms {
		meeting[i] = in.engine.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term.Preference}})
	}
	for _, p := range c.pods {
		for i, term := range terms {
			if meeting[i].Has(p.Node) {
				continue
			}
			// Terms often list alternatives. A second choice is not missed by a pod that has its first.
			better := meeting[i].And(c.eligible)
			for j, other := range terms {
				if other.Weight >= term.Weight && meeting[j].Has(p.Node) {
					better = better.And(meeting[j])
				}
			}
			if better.Len() > 0 {
				in.blamePreference(p, fmt.Sprintf("affinity.nodeAffinity%s[%d]", preferred, i),
					fmt.Sprintf("outside the nodes that it prefers with weight %d", term.Weight))
			}
		}
	}
}

func (in *inspection) checkNearness(c *cohort, index int, term *v1.PodAffinityTerm, attracts bool) {
	counts := in.podsByDomain(term)
	occupied := make([]string, 0, len(counts))
	for value := range counts {
		occupied = append(occupied, value)
	}
	near := in.engine.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
		MatchExpressions: []v1.NodeSelectorRequirement{{Key: term.TopologyKey, Operator: v1.NodeSelectorOpIn, Values: occupied}},
	}}})
	field, text, better := "affinity.podAntiAffinity", "in a `%s` with a pod that it prefers to avoid", c.eligible.AndNot(near)
	if attracts {
		field, text, better = "affinity.podAffinity", "in a `%s` with none of the pods that it prefers to be near", c.eligible.And(near)
	}
	if better.Len() == 0 {
		return
	}
	for _, p := range c.pods {
		others := 0
		if value, labelled := in.engine.Node(p.Node).Labels[term.TopologyKey]; labelled {
			if others = counts[value]; in.engine.TermMatches(p.Namespace, term, p.Pod) {
				others--
			}
		}
		// A pod that seeks its own kind has nowhere better to go if it is the only one.
		if attracts && others == 0 && (len(counts) > 1 || !near.Has(p.Node)) || !attracts && others > 0 {
			in.blamePreference(p, fmt.Sprintf("%s%s[%d]", field, preferred, index), fmt.Sprintf(text, term.TopologyKey))
		}
	}
}

// podsByDomain counts the pods that a term selects, by the value of its topology key.
func (in *inspection) podsByDomain(term *v1.PodAffinityTerm) map[string]int {
	key := in.workload.Namespace + "/" + term.String()
	if counts, known := in.selected[key]; known {
		return counts
	}
	counts := map[string]int{}
	for _, p := range in.engine.PodsMatching(in.workload.Namespace, term) {
		if value, labelled := in.engine.Node(p.Node()).Labels[term.TopologyKey]; labelled {
			counts[value]++
		}
	}
	if in.selected != nil {
		in.selected[key] = counts
	}
	return counts
}
