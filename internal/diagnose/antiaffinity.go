package diagnose

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// An antiAffinityRule is a term that keeps the pod away from others.
type antiAffinityRule struct{ termRule }

func (d *Diagnosis) newAntiAffinityRule(step engine.Step) rule {
	return &antiAffinityRule{d.newTermRule(step, crowded, apart)}
}

// strangers leaves out the workload's own pods.
func (d *Diagnosis) strangers(pods []*engine.Pod) []*engine.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p *engine.Pod) bool { return d.ownerOf(p) == d.workload })
}

func (r *antiAffinityRule) explain(refused engine.NodeSet) answer.Cause {
	opponents := r.cluster.Opponents(r.pod.Pod, r.Cause)
	domain, strangers := domainWord(r.TopologyKey), r.strangers(opponents)
	if r.selectsItself() {
		_, strangers = r.splitKin(r.workload, opponents)
	}
	taken, n := r.where(refused), refused.Len()
	if r.TopologyKey != v1.LabelHostname {
		domains := r.cluster.Domains(r.TopologyKey, refused)
		taken, n = words.Values(domains, "and"), len(domains)
	}
	has := words.Plural(n, "has", "have")
	switch {
	case len(strangers) == 0:
		c := against(opponents, causef(r.field(), "its anti-affinity allows one replica per %s, and %s already %s one", domain, taken, has))
		if n == r.cluster.CountDomains(r.TopologyKey, r.Nodes) { // or else other rules were credited with some
			c.Text += fmt.Sprintf(": it has %s for %s", words.Count(n, "usable "+domain), r.demanded())
		}
		return c
	case r.selectsItself():
		return against(strangers, causef(r.field().Child("labelSelector"), "its anti-affinity to %s matches not only its own replicas but also %s, which rules out %s",
			r.sought(), r.who(strangers), taken))
	}
	return against(podsOn(strangers, refused), causef(r.field(), "its anti-affinity keeps it from any %s with a pod labelled %s, and %s %s one: %s",
		domain, r.sought(), taken, has, r.who(podsOn(strangers, refused))))
}

// demanded counts the pods that want a place at once.
func (d *Diagnosis) demanded() string {
	if extra := d.workload.Active() - d.workload.Replicas; extra > 0 {
		return fmt.Sprintf("%s and the rollout's %d extra", words.Count(d.workload.Replicas, "replica"), extra)
	}
	return words.Count(d.workload.Replicas, "replica")
}

func (r *antiAffinityRule) remedies() []Remedy {
	var remedies []Remedy
	domain, own := domainWord(r.TopologyKey), r.selectsItself()
	if n, ok := r.narrowingFor(r.workload, r.cluster.Opponents(r.pod.Pod, r.Cause)); ok && own {
		remedies = append(remedies, propose(policy, r.edit(func(t *v1.PodAffinityTerm) {
			if n.apply(&t.LabelSelector); n.others[0].Namespace != r.pod.Namespace {
				t.Namespaces, t.NamespaceSelector = nil, nil
			}
		}), "narrow its anti-affinity to %s", n.text).costing("it may share a %s with %s", domain, r.who(n.others)))
	}
	cost := fmt.Sprintf("it may share a %s with pods labelled %s", domain, r.sought())
	if own {
		cost = fmt.Sprintf("replicas may share a %s, and so its failure", domain)
	}
	relaxed := r.relaxed(cost, !own && marksBoundary(r.sought()))
	if r.TopologyKey != v1.LabelHostname {
		relaxed = slices.Insert(relaxed, 1, r.rekey(soften, v1.LabelHostname).costing("the pods keep to separate nodes, but may share a %s", domain).breaking(relaxed[0].BreaksIsolation))
	}
	return append(remedies, relaxed...)
}

// A repelledRule is the anti-affinity of running pods against this one.
type repelledRule struct{ *objection }

// A repulsion is one running pod's term.
type repulsion struct {
	holders []*engine.Pod
	owner   *sim.Workload
	index   int
	term    *v1.PodAffinityTerm
}

func (r *repelledRule) repulsion(refused engine.NodeSet) (repulsion, bool) {
	holders := podsOn(r.cluster.Opponents(r.pod.Pod, r.Cause), refused)
	if len(holders) == 0 {
		return repulsion{}, false
	}
	terms := engine.TermsOf(&holders[0].Spec).Anti
	i := slices.IndexFunc(terms, func(t v1.PodAffinityTerm) bool {
		return t.TopologyKey == r.TopologyKey && r.cluster.TermMatches(holders[0].Namespace, &t, r.pod.Pod)
	})
	return repulsion{holders, r.ownerOf(holders[0]), i, at(terms, i)}, true
}

func (r *repelledRule) explain(refused engine.NodeSet) answer.Cause {
	by, ok := r.repulsion(refused)
	if !ok {
		return causef(nil, "a pod that is waiting for preemption to make room has an anti-affinity against it, which rules out %s", r.where(refused))
	}
	if by.owner == r.workload {
		return against(by.holders, causef(nil, "its own running pods (%s) still carry an anti-affinity against %s, which keeps it off %s",
			words.List(podNames(by.holders), 1), selectorText(by.term.LabelSelector), r.where(refused)))
	}
	return against(by.holders, causef(r.workload.LabelsPath(), "the anti-affinity of %s forbids any pod labelled %s on the same %s; this pod is labelled so, which rules out %s",
		r.who(by.holders), selectorText(by.term.LabelSelector), domainWord(r.TopologyKey), r.where(refused)))
}

func (r *repelledRule) remedies() []Remedy {
	by, ok := r.repulsion(r.nearest(r.Nodes))
	if !ok || by.owner == r.workload {
		return nil
	}
	// A term that selects its own pod was written to spread replicas. Any other was aimed at pods like this one.
	accidental := r.cluster.TermMatches(by.holders[0].Namespace, by.term, by.holders[0].Pod)
	other := Qualified(by.owner.Ref)
	restarts := fmt.Sprintf("the pods of %s are replaced, and may then share a %s with it", other, domainWord(r.TopologyKey))
	var remedies []Remedy
	if accidental {
		remedies = r.relabel(by.term)
		kin, _ := r.splitKin(by.owner, by.holders)
		labels := sharedLabels(by.owner, kin)
		remedies = append(remedies, propose(policy, apart.editTerm(by.owner.Ref, by.index, func(t *v1.PodAffinityTerm) { narrow(&t.LabelSelector, labels) }),
			"narrow the anti-affinity of %s to its own replicas (%s)", other, labelsText(labels)).costing("%s", restarts))
	}
	return append(remedies, propose(soften, apart.relax(by.owner.Ref, by.index, true), "make the anti-affinity of %s preferred instead of required", other).
		costing("%s", restarts).breaking(!accidental))
}

// relabel gives the pod another value for a label that the term looks for.
func (r *repelledRule) relabel(term *v1.PodAffinityTerm) []Remedy {
	labels, probe := StableLabels(orBlank(r.workload.Template()).Labels), *r.pod.Pod
	for _, key := range slices.Sorted(maps.Keys(labels)) {
		was, value := labels[key], r.workload.Name
		if value == was {
			value += "-2"
		}
		probe.Labels = maps.Clone(r.pod.Labels)
		if probe.Labels[key] = value; r.cluster.TermMatches(r.pod.Namespace, term, &probe) {
			continue
		}
		k := policy
		if r.workload.Ready() > 0 {
			k = soften // a new selector means deleting what runs
		}
		return []Remedy{propose(k, Edit{r.workload.Ref, func(object runtime.Object) {
			meta, _ := podIn(object)
			for _, labels := range []map[string]string{meta.Labels, orBlank(kinds.Describe(object).Selector).MatchLabels} {
				if _, ok := labels[key]; ok {
					labels[key] = value
				}
			}
		}}, "change its label %s from %s to %s", key, words.Value(was), value).costing("Services and policies that select %s=%s no longer include it", key, was)}
	}
	return nil
}
