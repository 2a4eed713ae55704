package audit

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
)

const preferred = ".preferredDuringSchedulingIgnoredDuringExecution"

// checkPreferences finds the preferences that go unmet although some node open to the pod would meet them.
func (in *inspection) checkPreferences(c *cohort) {
	spec := &c.pods[0].Spec
	if a := spec.Affinity; a != nil && a.NodeAffinity != nil {
		in.checkNodePreferences(c, a.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	}
	terms := engine.TermsOf(spec)
	for i := range terms.PreferredAffinity {
		in.checkNearness(c, i, &terms.PreferredAffinity[i].PodAffinityTerm, true)
	}
	for i := range terms.PreferredAnti {
		in.checkNearness(c, i, &terms.PreferredAnti[i].PodAffinityTerm, false)
	}
}

func (in *inspection) blamePreference(p *sim.Pod, field, text string) {
	in.blame(p, flawKind{rule: unmetPreference, field: field}, func(f *flaw) {
		f.severity, f.text = answer.Note, text
		f.help = "a preference counts only when a pod is placed; require it if it must hold"
	})
}

func (in *inspection) checkNodePreferences(c *cohort, terms []v1.PreferredSchedulingTerm) {
	meeting := make([]engine.NodeSet, len(terms))
	for i, term := range terms {
		meeting[i] = in.engine.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{term.Preference}})
	}
	heaviestFirst := make([]int, len(terms))
	for i := range terms {
		heaviestFirst[i] = i
	}
	slices.SortFunc(heaviestFirst, func(i, j int) int { return cmp.Compare(terms[j].Weight, terms[i].Weight) })

	for _, p := range c.pods {
		// Terms often list alternatives. A second choice is not missed by a pod that has its first.
		asGood, keeping := c.eligible, map[int32]engine.NodeSet{} // by weight: the nodes that keep all that it has of that or more
		for _, i := range heaviestFirst {
			if meeting[i].Has(p.Node) {
				asGood = asGood.And(meeting[i])
			}
			keeping[terms[i].Weight] = asGood
		}
		for i, term := range terms {
			if !meeting[i].Has(p.Node) && meeting[i].Meets(keeping[term.Weight]) {
				in.blamePreference(p, fmt.Sprintf("affinity.nodeAffinity%s[%d]", preferred, i),
					fmt.Sprintf("outside the nodes that it prefers with weight %d", term.Weight))
			}
		}
	}
}

func (in *inspection) checkNearness(c *cohort, index int, term *v1.PodAffinityTerm, attracts bool) {
	selected := in.selectedBy(term)
	counts, near := selected.counts, selected.near
	field, text, better := "affinity.podAntiAffinity", "in a `%s` with a pod that it prefers to avoid", !c.eligible.Within(near)
	if attracts {
		field, text, better = "affinity.podAffinity", "in a `%s` with none of the pods that it prefers to be near", c.eligible.Meets(near)
	}
	if !better {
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

// A selection is where the pods are that a term selects.
type selection struct {
	counts map[string]int // by the value of its topology key
	near   engine.NodeSet // the nodes that have one of those values
}

func (in *inspection) selectedBy(term *v1.PodAffinityTerm) selection {
	key := term.String()
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		key += in.workload.Namespace // any other term means the same in every namespace
	}
	if s, known := in.selected[key]; known {
		return s
	}
	s := selection{counts: map[string]int{}}
	pods := in.engine.PodsMatching(in.workload.Namespace, term)
	for _, p := range pods {
		if value, labelled := in.engine.Node(p.Node()).Labels[term.TopologyKey]; labelled {
			s.counts[value]++
		}
	}
	s.near = in.engine.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{{
		MatchExpressions: []v1.NodeSelectorRequirement{{Key: term.TopologyKey, Operator: v1.NodeSelectorOpIn, Values: slices.Collect(maps.Keys(s.counts))}},
	}}})
	// Keeping every term's set would take memory in proportion to workloads times nodes.
	if in.selected != nil && len(pods) > len(in.running) {
		in.selected[key] = s
	}
	return s
}
