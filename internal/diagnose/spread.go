package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/words"
)

// A spreadRule is a DoNotSchedule spread constraint: its skew, or its need for a label.
type spreadRule struct{ *objection }

func (r *spreadRule) constraint() *v1.TopologySpreadConstraint {
	return at(r.pod.Spec.TopologySpreadConstraints, r.Index)
}

// field is nil for a constraint that comes from the scheduler's profile.
func (r *spreadRule) field(name string) *field.Path {
	if r.Index < 0 {
		return nil
	}
	return r.specField("topologySpreadConstraints").Index(r.Index).Child(name)
}

// domains are ordered by their pods, fewest first.
func (r *spreadRule) domains() []engine.SpreadDomain {
	domains := r.cluster.SpreadDomains(r.pod.Pod, r.Index)
	slices.SortStableFunc(domains, func(a, b engine.SpreadDomain) int { return cmp.Compare(a.Pods, b.Pods) })
	return domains
}

func (r *spreadRule) shortOfDomains(domains []engine.SpreadDomain) bool {
	return len(domains) < int(*orBlank(r.constraint().MinDomains))
}

func (r *spreadRule) explain(refused engine.NodeSet) answer.Cause {
	domain := domainWord(r.TopologyKey)
	if r.Reason == engine.SpreadLabelMissing {
		demand := "its spread constraint needs the node label " + r.TopologyKey
		if r.labelled(r.TopologyKey).Len() == 0 {
			return causef(r.field("topologyKey"), "%s, %s", demand, r.missingKey(r.TopologyKey))
		}
		return causef(r.field("topologyKey"), "%s, which is missing on %s", demand, r.where(refused))
	}
	c, domains := r.constraint(), r.domains()
	if r.shortOfDomains(domains) {
		return causef(r.field("minDomains"), "its spread constraint expects %s (minDomains) and finds %d; the missing ones count as empty, so no %s may hold more than %s (maxSkew)",
			words.Count(int(*c.MinDomains), domain), len(domains), domain, words.Count(int(c.MaxSkew), "pod"))
	}
	var ahead, behind []string
	open := r.cluster.Domains(r.TopologyKey, refused)
	for _, d := range domains {
		if _, isOpen := slices.BinarySearch(open, d.Value); isOpen {
			ahead = append(ahead, fmt.Sprintf("%s (%s)", words.Value(d.Value), words.Count(d.Pods, "pod")))
		} else if d.Pods == domains[0].Pods {
			behind = append(behind, d.Value)
		}
	}
	if len(behind) == 0 {
		return causef(r.field("maxSkew"), "its spread constraint over %s rules out %s", r.TopologyKey, r.where(refused))
	}
	limit := "only so far"
	if r.Index >= 0 {
		limit = "at most " + words.Count(int(c.MaxSkew), "pod")
	}
	return causef(r.field("maxSkew"), "its spread constraint lets a %s get %s ahead of the emptiest, so %s must wait for %s (%s), which it cannot enter",
		domain, limit, words.Series(ahead, "and", named), words.Values(behind, "and"), words.Count(domains[0].Pods, "pod"))
}

func (r *spreadRule) edit(apply func(*v1.TopologySpreadConstraint)) Edit {
	return r.editSpec(func(spec *v1.PodSpec) { apply(at(spec.TopologySpreadConstraints, r.Index)) })
}

func (r *spreadRule) remedies() []Remedy {
	if r.Index < 0 {
		return nil
	}
	remedies, domain := r.keyRemedies(), domainWord(r.TopologyKey)
	if r.Reason == engine.SpreadSkew {
		remedies = r.skewRemedies()
	}
	return append(remedies,
		propose(soften, r.edit(func(c *v1.TopologySpreadConstraint) { c.WhenUnsatisfiable, c.MinDomains = v1.ScheduleAnyway, nil }),
			"make the spread over %s a preference (whenUnsatisfiable: ScheduleAnyway)", r.TopologyKey).costing("replicas may bunch up in one %s", domain),
		propose(drop, r.editSpec(func(spec *v1.PodSpec) { cut(&spec.TopologySpreadConstraints, r.Index) }),
			"remove the spread constraint over %s", r.TopologyKey).costing("nothing keeps replicas even across each %s", domain))
}

func (r *spreadRule) keyRemedies() []Remedy {
	rekey := func(k Rank, key string) Remedy {
		return propose(k, r.edit(func(c *v1.TopologySpreadConstraint) { c.TopologyKey = key }), "spread over %s instead of %s", key, r.TopologyKey)
	}
	var remedies []Remedy
	for _, k := range r.similarKeys(r.TopologyKey) {
		remedies = append(remedies, rekey(slip, k.key))
	}
	return append(remedies, rekey(soften, v1.LabelHostname).costing("replicas are spread over nodes, whatever their %s", domainWord(r.TopologyKey)))
}

func (r *spreadRule) skewRemedies() []Remedy {
	c, domains, domain := r.constraint(), r.domains(), domainWord(r.TopologyKey)
	if len(domains) == 0 {
		return nil
	}
	var remedies []Remedy
	adjust := func(k Rank, cost, text string, apply func(*v1.TopologySpreadConstraint)) {
		remedies = append(remedies, propose(k, r.edit(apply), "%s", text).costing("%s", cost))
	}
	if r.shortOfDomains(domains) {
		adjust(number, fmt.Sprintf("nothing waits any longer for another %s to appear", domain), fmt.Sprintf("lower minDomains from %d to %d", *c.MinDomains, len(domains)),
			func(c *v1.TopologySpreadConstraint) { c.MinDomains = new(int32(len(domains))) })
	}
	honour := v1.NodeInclusionPolicyHonor
	if *orBlank(c.NodeTaintsPolicy) != honour && slices.ContainsFunc(r.rules, func(r rule) bool { return r.base().stage == barred }) {
		adjust(policy, fmt.Sprintf("a %s that is tainted for a while is not waited for", domain), "set nodeTaintsPolicy: Honor, so that the spread does not count nodes that it cannot enter",
			func(c *v1.TopologySpreadConstraint) { c.NodeTaintsPolicy = &honour })
	}
	if *orBlank(c.NodeAffinityPolicy) == v1.NodeInclusionPolicyIgnore {
		adjust(policy, "", "set nodeAffinityPolicy: Honor, so that the spread counts only the nodes that it selects",
			func(c *v1.TopologySpreadConstraint) { c.NodeAffinityPolicy = &honour })
	}
	if r.workload.Adapter.Deploys() && len(r.oldPods()) > 0 && !slices.Contains(c.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey) {
		adjust(policy, "", "add matchLabelKeys: [pod-template-hash], so that the spread does not count the old pods",
			func(c *v1.TopologySpreadConstraint) {
				c.MatchLabelKeys = append(c.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey)
			})
	}
	if n, ok := r.narrowingFor(r.workload, r.cluster.PodsMatching(r.pod.Namespace, &v1.PodAffinityTerm{LabelSelector: c.LabelSelector})); ok {
		adjust(policy, "it is no longer spread together with "+r.who(n.others), "have the spread count only "+n.text,
			func(c *v1.TopologySpreadConstraint) { n.apply(&c.LabelSelector) })
	}

	// The skew at which the domains that are open could share out the rest.
	open, pods := r.cluster.Domains(r.TopologyKey, r.nearest(r.Nodes)), len(Blocked(r.world, r.workload))
	for _, d := range domains {
		if _, isOpen := slices.BinarySearch(open, d.Value); isOpen {
			pods += d.Pods
		}
	}
	if len(open) > 0 && !r.shortOfDomains(domains) {
		skew := max(c.MaxSkew+1, int32((pods+len(open)-1)/len(open)-domains[0].Pods))
		remedies = append(remedies, Dial(int(c.MaxSkew)+1, int(skew), func(skew int) Remedy {
			return propose(soften, r.edit(func(c *v1.TopologySpreadConstraint) { c.MaxSkew = int32(skew) }), "raise maxSkew from %d to %d", c.MaxSkew, skew).
				costing("one %s may have %d pods more than another", domain, skew)
		}))
	}
	return remedies
}
