package nodemap

import (
	"cmp"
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

// phrases word each reason so that it can follow a node's name. A %s stands for the cause's topology key, or else its name.
var phrases = map[engine.Reason]string{
	engine.NotNamed:               "not named by its node affinity",
	engine.Cordoned:               "cordoned",
	engine.OtherNodeName:          "not the node that it names",
	engine.AddedAffinityMismatch:  "fails the node affinity that the scheduler's profile adds",
	engine.NodeAffinityMismatch:   "fails its node selector or affinity",
	engine.PortTaken:              "host port %s is taken",
	engine.TooManyPods:            "at its limit of pods",
	engine.DiskTaken:              "another pod has disk %s",
	engine.ClaimInUse:             "another pod has the ReadWriteOncePod claim %s",
	engine.DriverMissing:          "no CSI driver %s",
	engine.TooManyVolumes:         "at its limit of volumes for %s",
	engine.VolumeAffinityMismatch: "out of reach of the volume of claim %s",
	engine.VolumeMissing:          "the volume of claim %s does not exist",
	engine.NoVolumeToBind:         "no volume for claim %s",
	engine.NoStorageCapacity:      "too little free storage for claim %s",
	engine.VolumeZoneMismatch:     "outside the zone of the volume of claim %s",
	engine.SpreadLabelMissing:     "no label %s to spread over",
	engine.SpreadSkew:             "would skew the spread over %s",
	engine.PodAffinityUnmet:       "pod affinity by %s",
	engine.PodAntiAffinity:        "pod anti-affinity by %s",
	engine.RepelledByRunningPod:   "a running pod's anti-affinity by %s",
	engine.NoDevices:              "too few free devices that suit its claims",
	engine.ClaimElsewhere:         "out of reach of the devices of claim %s",
	engine.FeatureUndeclared:      "does not declare the feature %s",
}

// describe falls back on kube-scheduler's own words.
func describe(c engine.Cause, pod *v1.Pod) string {
	switch c.Reason {
	case engine.UntoleratedTaint:
		return "untolerated taint " + c.Taint.ToString()
	case engine.Insufficient:
		return fmt.Sprintf("less than %s %s free", words.Amount(c.Resource, engine.Requests(pod)[c.Resource]), c.Resource)
	}
	return strings.Replace(cmp.Or(phrases[c.Reason], c.Text()), "%s", cmp.Or(c.TopologyKey, c.Name), 1)
}
