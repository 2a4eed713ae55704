package nodemap

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/words"
)

// A term is one part of a pod's node selector or required node affinity, and the nodes that fail it.
type term struct {
	text    string
	failing engine.NodeSet
}

// termsOf takes apart what the engine reports as one rule, so that a node is told only of the part that it fails.
func termsOf(c *engine.Cluster, pod *v1.Pod) (terms []term) {
	add := func(text string, passing engine.NodeSet) {
		if failing := c.Nodes().AndNot(passing); failing.Len() > 0 {
			terms = append(terms, term{text, failing})
		}
	}
	for _, key := range slices.Sorted(maps.Keys(pod.Spec.NodeSelector)) {
		value := pod.Spec.NodeSelector[key]
		add("fails node selector "+key+"="+value, c.Matching(map[string]string{key: value}, nil))
	}
	a := pod.Spec.Affinity
	if a == nil || a.NodeAffinity == nil || a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return terms
	}
	required := a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution
	if choices := required.NodeSelectorTerms; len(choices) == 1 && len(choices[0].MatchExpressions) > 0 && len(choices[0].MatchFields) == 0 {
		for _, e := range choices[0].MatchExpressions {
			alone := []v1.NodeSelectorTerm{{MatchExpressions: []v1.NodeSelectorRequirement{e}}}
			add("fails node affinity "+words.Requirement(e), c.Matching(nil, &v1.NodeSelector{NodeSelectorTerms: alone}))
		}
		return terms
	}
	// A node is excluded only if it fails every choice.
	var choices []string
	for _, choice := range required.NodeSelectorTerms {
		var parts []string
		for _, e := range slices.Concat(choice.MatchExpressions, choice.MatchFields) {
			parts = append(parts, words.Requirement(e))
		}
		choices = append(choices, "("+strings.Join(parts, " and ")+")")
	}
	add("fails node affinity "+words.Series(choices, "or", 4), c.Matching(nil, required))
	return terms
}

// describe words a rule so that it can follow a node's name.
func describe(c engine.Cause, pod *v1.Pod) string {
	switch c.Reason {
	case engine.Cordoned:
		return "cordoned"
	case engine.UntoleratedTaint:
		return "untolerated taint " + c.Taint.ToString()
	case engine.PortTaken:
		return "host port " + c.Name + " is taken"
	case engine.TooManyPods:
		return "at its limit of pods"
	case engine.Insufficient:
		return fmt.Sprintf("less than %s %s free", words.Amount(c.Resource, engine.Requests(pod)[c.Resource]), c.Resource)
	case engine.NoDevices:
		return "too few free devices that suit its claims"
	case engine.ClaimElsewhere:
		return "out of reach of the devices of claim " + c.Name
	case engine.SpreadLabelMissing:
		return "no label " + c.TopologyKey + " to spread over"
	case engine.SpreadSkew:
		return "would skew the spread over " + c.TopologyKey
	case engine.PodAffinityUnmet:
		return "pod affinity by " + c.TopologyKey
	case engine.PodAntiAffinity:
		return "pod anti-affinity by " + c.TopologyKey
	case engine.RepelledByRunningPod:
		return "a running pod's anti-affinity by " + c.TopologyKey
	}
	text := strings.TrimPrefix(c.Text(), "node(s) ")
	if c.Name != "" {
		text += " (" + c.Name + ")"
	}
	return text
}
