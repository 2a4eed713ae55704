package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// Place weighs the node that p has or is about to get, for a pod that is like p and has none.
func Place(w *sim.World, p *sim.Pod, pod *v1.Pod, node string) *answer.Placement {
	d := &Diagnosis{Survey: NewSurvey(w), pod: p.Workload.StandIn(pod), workload: p.Workload}
	placement := &answer.Placement{Node: node, Unmet: d.unmetPreferences(node)}
	if pod.Spec.NodeName != "" {
		placement.Text = "it names that node in nodeName, and so skips the scheduler"
		return placement
	}
	var own, rival engine.NodeResult
	tied := 0
	for _, v := range d.cluster.Trace(pod) {
		if len(v.Reasons) == 0 {
			placement.Feasible++
		}
		switch {
		case v.Node == node:
			own = v
		case len(v.Reasons) > 0:
		case rival.Node == "" || v.Total > rival.Total:
			rival, tied = v, 1
		case v.Total == rival.Total:
			tied++
		}
	}
	among := fmt.Sprintf("of the %s that can take it", words.Count(placement.Feasible, "node"))
	switch lead := own.Total - rival.Total; {
	case own.Node == "":
		placement.Text = "its node is no longer in the cluster"
	case len(own.Reasons) > 0 && p.NodeName == "":
		victims := d.cluster.Decide(pod).Victims
		placement.Text = fmt.Sprintf("no node has a place for it as things stand, so it evicts pods of lower priority there: %s", d.who(victims))
	case len(own.Reasons) > 0:
		placement.Text = fmt.Sprintf("it would not be placed there today (%s); rules are checked only when a pod is placed", strings.Join(own.Reasons, ", "))
	case rival.Node == "":
		placement.Text = fmt.Sprintf("that is the only node of %s that can take it", words.Number(d.all.Len()))
	default:
		placement.Rival, placement.Scores = rival.Node, scoresOf(own, rival)
		switch {
		case lead > 0:
			placement.Text = fmt.Sprintf("that node scores highest %s: %d, which is %d more than %s, mostly for %s", among, own.Total, lead, rival.Node, merit(placement.Scores[0].Plugin))
		case lead == 0:
			placement.Text = fmt.Sprintf("%d %s share the top score, %d, and kube-scheduler picks among those at random", tied+1, among, own.Total)
		default:
			placement.Text = fmt.Sprintf("today %s would win, by %d, mostly for %s; running pods are never moved", rival.Node, -lead, merit(placement.Scores[len(placement.Scores)-1].Plugin))
		}
	}
	return placement
}

// scoresOf orders the plugins by how much they favour the pod's own node.
func scoresOf(own, rival engine.NodeResult) []answer.Score {
	var scores []answer.Score
	for _, plugin := range slices.Sorted(maps.Keys(own.Scores)) {
		if s := (answer.Score{Plugin: plugin, Node: own.Scores[plugin], Rival: rival.Scores[plugin]}); s.Node+s.Rival != 0 {
			scores = append(scores, s)
		}
	}
	slices.SortStableFunc(scores, func(a, b answer.Score) int { return cmp.Compare(b.Node-b.Rival, a.Node-a.Rival) })
	return scores
}

func merit(plugin string) string {
	return cmp.Or(map[string]string{
		profile.TaintToleration.String():                 "having fewer PreferNoSchedule taints",
		profile.NodeAffinity.String():                    "the pod's preferred node affinity",
		profile.PodTopologySpread.String():               "spreading replicas",
		profile.InterPodAffinity.String():                "preferences about other pods",
		profile.NodeResourcesFit.String():                "its free CPU and memory",
		profile.NodeResourcesBalancedAllocation.String(): "its balance of CPU and memory",
		profile.DynamicResources.String():                "having the devices that it prefers",
		profile.ImageLocality.String():                   "having the image already",
	}[plugin], plugin)
}

// unmetPreferences asks the engine about each preference as if it were required.
func (d *Diagnosis) unmetPreferences(node string) []answer.Cause {
	const preferred = "preferredDuringSchedulingIgnoredDuringExecution"
	var unmet []answer.Cause
	check := func(name string, c answer.Cause, reasons []engine.Reason, require func(*v1.PodSpec)) {
		probe := *d.pod.Pod
		probe.Spec.Affinity, probe.Spec.TopologySpreadConstraints = &v1.Affinity{}, nil
		require(&probe.Spec)
		for _, step := range d.cluster.Objections(&probe) {
			if slices.Contains(reasons, step.Reason) && step.Nodes.Has(node) {
				if c.Rule = name; step.Nodes.Len() == d.all.Len() {
					c.Text += ", and no node offers that"
				}
				d.locate(&c)
				unmet = append(unmet, c)
				return
			}
		}
	}
	for i, p := range nodeAffinityOf(&d.pod.Spec).PreferredDuringSchedulingIgnoredDuringExecution {
		var wants []string
		for _, want := range slices.Concat(p.Preference.MatchExpressions, p.Preference.MatchFields) {
			wants = append(wants, words.Requirement(want))
		}
		check("node-affinity", causef(d.specField("affinity", "nodeAffinity", preferred).Index(i), "it prefers a node with %s (weight %d)", strings.Join(wants, " and "), p.Weight),
			[]engine.Reason{engine.NodeAffinityMismatch}, func(spec *v1.PodSpec) {
				spec.NodeSelector = nil
				filled(&spec.Affinity.NodeAffinity).RequiredDuringSchedulingIgnoredDuringExecution = &v1.NodeSelector{NodeSelectorTerms: []v1.NodeSelectorTerm{p.Preference}}
			})
	}
	for _, s := range []struct {
		side
		name, relation string
		reason         engine.Reason
	}{{together, "pod-affinity", "with", engine.PodAffinityUnmet}, {apart, "pod-anti-affinity", "without", engine.PodAntiAffinity}} {
		_, preferences := s.lists(&d.pod.Spec)
		for i, p := range *preferences {
			term := p.PodAffinityTerm
			check(s.name, causef(d.specField("affinity", s.field, preferred).Index(i), "it prefers a %s %s a pod labelled %s (weight %d)", domainWord(term.TopologyKey), s.relation, selectorText(term.LabelSelector), p.Weight),
				[]engine.Reason{s.reason}, func(spec *v1.PodSpec) {
					spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{}, PodAntiAffinity: &v1.PodAntiAffinity{}}
					terms, _ := s.lists(spec)
					*terms = []v1.PodAffinityTerm{term}
				})
		}
	}
	for i, c := range d.pod.Spec.TopologySpreadConstraints {
		if c.WhenUnsatisfiable == v1.ScheduleAnyway {
			check("spread", causef(d.specField("topologySpreadConstraints").Index(i), "it prefers a skew of at most %d over %s", c.MaxSkew, c.TopologyKey),
				[]engine.Reason{engine.SpreadSkew, engine.SpreadLabelMissing}, func(spec *v1.PodSpec) {
					c.WhenUnsatisfiable = v1.DoNotSchedule
					spec.Affinity, spec.TopologySpreadConstraints = d.pod.Spec.Affinity, []v1.TopologySpreadConstraint{c}
				})
		}
	}
	return unmet
}
