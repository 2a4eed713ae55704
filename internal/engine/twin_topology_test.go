package engine_test

import (
	"cmp"
	"maps"
	"math"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// constraints returns the pod's own or default spread constraints of one kind, with their selectors complete.
func (c *cycle) constraints(action v1.UnsatisfiableConstraintAction) (found []v1.TopologySpreadConstraint) {
	all := c.pod.Spec.TopologySpreadConstraints
	var siblings *metav1.LabelSelector
	if len(all) == 0 {
		if siblings = c.siblingSelector(); selectsAll(siblings) {
			return nil
		}
		all = c.profile.defaultConstraints
		if !c.profile.listsConstraints {
			all = []v1.TopologySpreadConstraint{
				{TopologyKey: v1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: v1.ScheduleAnyway},
				{TopologyKey: v1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: v1.ScheduleAnyway},
			}
		}
	}
	for _, constraint := range all {
		constraint.LabelSelector = cmp.Or(siblings, constraint.LabelSelector).DeepCopy()
		for _, key := range constraint.MatchLabelKeys {
			if value, ok := c.pod.Labels[key]; ok && constraint.LabelSelector != nil {
				require(constraint.LabelSelector, map[string]string{key: value})
			}
		}
		if constraint.WhenUnsatisfiable == action {
			found = append(found, constraint)
		}
	}
	return found
}

func require(selector *metav1.LabelSelector, labels map[string]string) {
	for key, value := range labels {
		selector.MatchExpressions = append(selector.MatchExpressions,
			metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
}

// siblingSelector selects the pods that share this one's services and controller.
func (c *cycle) siblingSelector() *metav1.LabelSelector {
	labels := map[string]string{}
	for _, service := range list[*v1.Service](c.world) {
		if service.Namespace == c.pod.Namespace && hasLabels(c.pod.Labels, service.Spec.Selector) {
			maps.Copy(labels, service.Spec.Selector)
		}
	}
	selector := new(metav1.LabelSelector)
	if owner := metav1.GetControllerOf(c.pod); owner != nil {
		if rc := get[*v1.ReplicationController](c.world, c.pod.Namespace, owner.Name); rc != nil && owner.Kind == "ReplicationController" {
			require(selector, rc.Spec.Selector)
		}
		if rs := get[*appsv1.ReplicaSet](c.world, c.pod.Namespace, owner.Name); rs != nil && owner.Kind == "ReplicaSet" {
			selector = rs.Spec.Selector.DeepCopy()
		}
		if set := get[*appsv1.StatefulSet](c.world, c.pod.Namespace, owner.Name); set != nil && owner.Kind == "StatefulSet" {
			selector = set.Spec.Selector.DeepCopy()
		}
	}
	require(selector, labels)
	return selector
}

func hasKeys(h *host, constraints []v1.TopologySpreadConstraint) bool {
	return every(constraints, func(constraint v1.TopologySpreadConstraint) bool {
		_, ok := h.Labels[constraint.TopologyKey]
		return ok
	})
}

func (c *cycle) includes(constraint v1.TopologySpreadConstraint, h *host) bool {
	const honor, ignore = v1.NodeInclusionPolicyHonor, v1.NodeInclusionPolicyIgnore
	return (valueOr(constraint.NodeAffinityPolicy, honor) == ignore || wantsNode(c.pod, h.Node)) &&
		(valueOr(constraint.NodeTaintsPolicy, ignore) == ignore || toleratesNode(c.pod, h.Node))
}

func (c *cycle) spreadCount(constraint v1.TopologySpreadConstraint, h *host) int {
	return sumOver(h.pods, func(pod *v1.Pod) int {
		return one(pod.Namespace == c.pod.Namespace && pod.DeletionTimestamp == nil &&
			!selectsAll(constraint.LabelSelector) && selects(constraint.LabelSelector, pod.Labels))
	})
}

type spreadTable struct {
	v1.TopologySpreadConstraint
	eligible  map[*host]bool
	counts    map[string]int
	ascending []string // domains by count
}

func (c *cycle) countSpread() {
	hard := c.constraints(v1.DoNotSchedule)
	for _, constraint := range hard {
		table := spreadTable{constraint, map[*host]bool{}, map[string]int{}, nil}
		for _, h := range c.hosts {
			if hasKeys(h, hard) && c.includes(constraint, h) {
				table.eligible[h] = true
				table.counts[h.Labels[constraint.TopologyKey]] += c.spreadCount(constraint, h)
			}
		}
		table.ascending = slices.SortedFunc(maps.Keys(table.counts), func(a, b string) int { return table.counts[a] - table.counts[b] })
		c.spread = append(c.spread, table)
	}
}

func (c *cycle) checkSpread(t trial) status {
	for _, table := range c.spread {
		domain, ok := t.Labels[table.TopologyKey]
		if !ok {
			return incurable("node(s) didn't match pod topology spread constraints (missing required label)")
		}
		count := table.counts[domain]
		if table.eligible[t.host] {
			// Unlike spreadCount, kube-scheduler's adjustment counts terminating pods and heeds an empty selector.
			count += t.change(func(pod *v1.Pod) int {
				return one(pod.Namespace == c.pod.Namespace && selects(table.LabelSelector, pod.Labels))
			})
		}
		least := 0
		if len(table.counts) >= int(valueOr(table.MinDomains, 1)) {
			least = math.MaxInt32
			if _, known := table.counts[domain]; known {
				least = count
			}
			if i := slices.IndexFunc(table.ascending, func(other string) bool { return other != domain }); i >= 0 {
				least = min(least, table.counts[table.ascending[i]])
			}
		}
		if count+one(selects(table.LabelSelector, c.pod.Labels))-least > int(table.MaxSkew) {
			return curable("node(s) didn't match pod topology spread constraints")
		}
	}
	return status{}
}

func (c *cycle) scoreSpread(feasible []*host) []int64 {
	soft := c.constraints(v1.ScheduleAnyway)
	if len(soft) == 0 {
		return nil
	}
	strict := len(c.pod.Spec.TopologySpreadConstraints) > 0 || c.profile.listsConstraints
	ignored := func(h *host) bool { return strict && !hasKeys(h, soft) }
	scored := slices.DeleteFunc(slices.Clone(feasible), ignored)

	sums := map[*host]float64{}
	for _, constraint := range soft {
		key, domains, counts := constraint.TopologyKey, map[string]bool{}, map[string]int{}
		for _, h := range scored {
			domains[h.Labels[key]] = true
		}
		for _, h := range c.hosts {
			if !ignored(h) && c.includes(constraint, h) {
				counts[h.Labels[key]] += c.spreadCount(constraint, h)
			}
		}
		for _, h := range scored {
			if domain, ok := h.Labels[key]; ok {
				count, size := counts[domain], len(domains)
				if key == v1.LabelHostname {
					count, size = c.spreadCount(constraint, h), len(scored)
				}
				sums[h] += float64(float64(count)*math.Log(float64(size+2))) + float64(constraint.MaxSkew-1)
			}
		}
	}

	raw := func(h *host) int64 { return int64(math.Round(sums[h])) }
	least, most := int64(math.MaxInt64), int64(0)
	for _, h := range scored {
		least, most = min(least, raw(h)), max(most, raw(h))
	}
	return perHost(feasible, func(h *host) int64 {
		switch {
		case ignored(h):
			return 0
		case most == 0:
			return 100
		}
		return 100 * (most + least - raw(h)) / most
	})
}

type podTerms struct {
	near, far             []v1.PodAffinityTerm
	ratherNear, ratherFar []v1.WeightedPodAffinityTerm
}

func termsOf(pod *v1.Pod) podTerms {
	affinity := valueOr(pod.Spec.Affinity, v1.Affinity{})
	near, far := valueOr(affinity.PodAffinity, v1.PodAffinity{}), valueOr(affinity.PodAntiAffinity, v1.PodAntiAffinity{})
	return podTerms{
		near.RequiredDuringSchedulingIgnoredDuringExecution, far.RequiredDuringSchedulingIgnoredDuringExecution,
		near.PreferredDuringSchedulingIgnoredDuringExecution, far.PreferredDuringSchedulingIgnoredDuringExecution,
	}
}

// hits reports whether a term of owner's matches target.
func (c *cycle) hits(owner *v1.Pod, term v1.PodAffinityTerm, target *v1.Pod) bool {
	if !selects(term.LabelSelector, target.Labels) {
		return false
	}
	if len(term.Namespaces) == 0 && term.NamespaceSelector == nil {
		return owner.Namespace == target.Namespace
	}
	return slices.Contains(term.Namespaces, target.Namespace) ||
		selects(term.NamespaceSelector, get[*v1.Namespace](c.world, "", target.Namespace).Labels)
}

type domain struct{ key, value string }

// A tally has an entry for each domain that something was added to.
type tally map[domain]int

func (t tally) add(h *host, key string, amount int) {
	if value, ok := h.Labels[key]; ok {
		t[domain{key, value}] += amount
	}
}

func (t tally) at(h *host, key string) int {
	if value, ok := h.Labels[key]; ok {
		return t[domain{key, value}]
	}
	return 0
}

// affinityTables count the pods that this one needs, those that it shuns, and those that shun it.
type affinityTables struct{ needed, shunned, shunning tally }

func newAffinityTables() affinityTables { return affinityTables{tally{}, tally{}, tally{}} }

func (c *cycle) meetsNeeds(pod *v1.Pod) bool {
	return every(termsOf(c.pod).near, func(term v1.PodAffinityTerm) bool { return c.hits(c.pod, term, pod) })
}

func (c *cycle) enter(tables affinityTables, h *host, pods []*v1.Pod, sign int) {
	own := termsOf(c.pod)
	for _, pod := range pods {
		for _, term := range own.near {
			if c.meetsNeeds(pod) {
				tables.needed.add(h, term.TopologyKey, sign)
			}
		}
		for _, term := range own.far {
			if c.hits(c.pod, term, pod) {
				tables.shunned.add(h, term.TopologyKey, sign)
			}
		}
		for _, term := range termsOf(pod).far {
			if c.hits(pod, term, c.pod) {
				tables.shunning.add(h, term.TopologyKey, sign)
			}
		}
	}
}

func (c *cycle) countAffinity() {
	c.affinity = newAffinityTables()
	for _, h := range c.hosts {
		c.enter(c.affinity, h, h.pods, 1)
	}
}

func (c *cycle) checkPodAffinity(t trial) status {
	own, base := termsOf(c.pod), c.affinity
	if len(own.near)+len(own.far)+len(base.shunning) == 0 {
		return status{} // even if a nominated pod objects
	}
	delta := newAffinityTables()
	c.enter(delta, t.host, t.added, 1)
	c.enter(delta, t.host, t.removed, -1)

	domainsWithMatches := len(base.needed)
	for d, change := range delta.needed {
		domainsWithMatches += one(base.needed[d]+change > 0) - one(base.needed[d] > 0)
	}
	first := domainsWithMatches == 0 && c.meetsNeeds(c.pod)
	for _, term := range own.near {
		key := term.TopologyKey
		if _, ok := t.Labels[key]; !ok || !first && base.needed.at(t.host, key)+delta.needed.at(t.host, key) == 0 {
			return incurable("node(s) didn't match pod affinity rules")
		}
	}
	for _, term := range own.far {
		if base.shunned.at(t.host, term.TopologyKey)+delta.shunned.at(t.host, term.TopologyKey) > 0 {
			return curable("node(s) didn't match pod anti-affinity rules")
		}
	}
	for key := range t.Labels {
		if base.shunning.at(t.host, key)+delta.shunning.at(t.host, key) > 0 {
			return curable("node(s) didn't satisfy existing pods anti-affinity rules")
		}
	}
	return status{}
}

func (c *cycle) scorePodAffinity(feasible []*host) []int64 {
	if own := termsOf(c.pod); c.profile.ignorePreferredOfExisting && len(own.ratherNear)+len(own.ratherFar) == 0 {
		return nil
	}
	weights := tally{}
	weigh := func(h *host, owner *v1.Pod, term v1.PodAffinityTerm, target *v1.Pod, weight int32) {
		if c.hits(owner, term, target) {
			weights.add(h, term.TopologyKey, int(weight))
		}
	}
	prefer := func(h *host, owner, target *v1.Pod) {
		for _, term := range termsOf(owner).ratherNear {
			weigh(h, owner, term.PodAffinityTerm, target, term.Weight)
		}
		for _, term := range termsOf(owner).ratherFar {
			weigh(h, owner, term.PodAffinityTerm, target, -term.Weight)
		}
	}
	for _, h := range c.hosts {
		for _, pod := range h.pods {
			prefer(h, c.pod, pod)
			prefer(h, pod, c.pod)
			for _, term := range termsOf(pod).near {
				weigh(h, pod, term, c.pod, c.profile.hardAffinityWeight)
			}
		}
	}

	scores := perHost(feasible, func(h *host) (sum int64) {
		for key := range h.Labels {
			sum += int64(weights.at(h, key))
		}
		return sum
	})
	least, most := slices.Min(scores), slices.Max(scores)
	if least == most {
		return nil
	}
	for i, raw := range scores {
		scores[i] = int64(100 * (float64(raw-least) / float64(most-least)))
	}
	return scores
}
