package engine

import (
	"slices"

	v1 "k8s.io/api/core/v1"
)

// Leeway returns a number of nodes that would take a pod however other pods come and go, less one for each that
// arrives. It is 0 where one pod could close many nodes, by a rule that reaches across them or by taking a shared device.
// Other pods' anti-affinity across nodes, and volumes that are yet to be bound, are for the caller to rule out.
func (c *Cluster) Leeway(pod *v1.Pod) int {
	hard := func(s v1.TopologySpreadConstraint) bool { return s.WhenUnsatisfiable == v1.DoNotSchedule }
	terms := TermsOf(&pod.Spec)
	if len(terms.Affinity) > 0 || slices.ContainsFunc(terms.Anti, func(t v1.PodAffinityTerm) bool { return !c.byNode(t.TopologyKey) }) ||
		len(pod.Spec.ResourceClaims) > 0 || c.HasDevices() && RequestsExtended(&pod.Spec) ||
		slices.ContainsFunc(c.bareCycle(pod).profile.DefaultConstraints, hard) {
		return 0
	}
	if !slices.ContainsFunc(pod.Spec.TopologySpreadConstraints, hard) {
		return c.begin(pod).filter(nothing).Count()
	}

	// A spread constraint never closes its emptiest domain. So one by node leaves open each node
	// without a match, and one by a wider key leaves at least one domain, though it could be any.
	wide, apart := -1, slices.Clone(terms.Anti)
	for i, s := range pod.Spec.TopologySpreadConstraints {
		switch {
		case !hard(s):
		case c.byNode(s.TopologyKey):
			apart = append(apart, v1.PodAffinityTerm{LabelSelector: s.LabelSelector, TopologyKey: s.TopologyKey})
		case wide >= 0:
			return 0
		default:
			wide = i
		}
	}
	probe := &v1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec}
	probe.Spec.TopologySpreadConstraints = nil
	probe.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: apart}}
	if pod.Spec.Affinity != nil {
		probe.Spec.Affinity.NodeAffinity = pod.Spec.Affinity.NodeAffinity
	}
	open := c.Feasible(probe)
	if wide < 0 {
		return open.Len()
	}
	s, domains := &pod.Spec.TopologySpreadConstraints[wide], c.SpreadDomains(pod, wide)
	if len(domains) == 0 || s.MinDomains != nil && len(domains) < int(*s.MinDomains) {
		return 0
	}
	least := open.Len()
	for _, d := range domains {
		if least = min(least, open.And(c.Matching(map[string]string{s.TopologyKey: d.Value}, nil)).Len()); least == 0 {
			break
		}
	}
	return least
}

// byNode reports whether each node is a domain of its own under a topology key.
func (c *Cluster) byNode(key string) bool {
	k := c.labels[key]
	return k != nil && len(k.domains) == c.size
}
