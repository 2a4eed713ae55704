package diagnose

import (
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// An affinityRule is a term that asks to be near other pods.
type affinityRule struct{ termRule }

func (d *Diagnosis) newAffinityRule(step engine.Step) rule {
	// The scheduler counts only pods that match every term, so one term that matches none fails them all. That one is to blame.
	terms := engine.TermsOf(&d.pod.Spec).Affinity
	if len(terms) > 1 && step.Nodes.Len() == d.all.Len() {
		if i := slices.IndexFunc(terms, func(t v1.PodAffinityTerm) bool {
			return !d.cluster.TermMatches(d.pod.Namespace, &t, d.pod.Pod) && len(d.cluster.PodsMatching(d.pod.Namespace, &t)) == 0
		}); i >= 0 {
			step.Index, step.TopologyKey = i, terms[i].TopologyKey
		}
	}
	return &affinityRule{d.newTermRule(step, tied, together)}
}

func (r *affinityRule) companions() []*engine.Pod {
	return r.cluster.PodsMatching(r.pod.Namespace, r.term)
}

// awaited returns a pod of another workload that the term selects, and that has no node itself.
func (r *affinityRule) awaited() *sim.Pod {
	for _, p := range r.unplacedAround(r.term.LabelSelector) {
		if p.Workload != r.workload && r.cluster.TermMatches(r.pod.Namespace, r.term, p.Pod) {
			return p
		}
	}
	return nil
}

// circle follows who waits for whom, and returns the workloads on the way if that leads back to the pod.
func (r *affinityRule) circle() []string {
	var names []string
	for at := r; len(names) < 8; {
		next := at.awaited()
		if next == nil {
			return nil
		}
		if next.Workload == r.workload {
			return names
		}
		cover := r.Diagnose(next).cover
		if at, _ = cover[0].(*affinityRule); at == nil {
			return nil
		}
		names = append(names, Qualified(next.Workload.Ref))
	}
	return nil
}

// elsewhere lists the namespaces, not the term's, that have pods with the labels.
func (r *affinityRule) elsewhere() (namespaces []string, pods []*engine.Pod) {
	anywhere := *r.term
	anywhere.NamespaceSelector = &metav1.LabelSelector{}
	pods = r.cluster.PodsMatching(r.pod.Namespace, &anywhere)
	for _, p := range pods {
		namespaces = append(namespaces, p.Namespace)
	}
	return slices.Compact(namespaces), pods
}

func (r *affinityRule) scope() string {
	switch {
	case r.term.NamespaceSelector != nil:
		return "the namespaces that its namespaceSelector picks"
	case len(r.term.Namespaces) > 0:
		return "namespace " + words.Series(r.term.Namespaces, "and", named)
	}
	return "its own namespace, " + r.pod.Namespace
}

// meantLabels returns the labels of a running workload that the selector narrowly misses.
func (r *affinityRule) meantLabels() (map[string]string, sim.Ref) {
	wanted, err := metav1.LabelSelectorAsMap(r.writtenSelector())
	if err != nil || len(wanted) == 0 {
		return nil, sim.Ref{}
	}
	namespaces := r.term.Namespaces
	if len(namespaces) == 0 {
		namespaces = []string{r.pod.Namespace}
	}
	for _, namespace := range namespaces {
		for _, wl := range r.runningAround(namespace, wanted) {
			if wl.Ref == r.workload.Ref {
				continue
			}
			if meant := nearLabels(wanted, wl.labels); meant != nil {
				return meant, wl.Ref
			}
		}
	}
	return nil, sim.Ref{}
}

// nearLabels finds for each wanted label one that is there and is the same, or nearly. It returns nil if one has none.
func nearLabels(wanted, there map[string]string) map[string]string {
	meant, keys := map[string]string{}, slices.Sorted(maps.Keys(there))
	for key, value := range wanted {
		had, sameKey := there[key]
		_, nearValue := nearmiss.Best(value, []string{had})
		otherKey := slices.IndexFunc(keys, func(k string) bool { return there[k] == value })
		switch {
		case sameKey && (had == value || nearValue):
			meant[key] = had
		case !sameKey && otherKey >= 0:
			meant[keys[otherKey]] = value
		default:
			return nil
		}
	}
	return meant
}

func (r *affinityRule) keyless() bool { return r.labelled(r.TopologyKey).Len() == 0 }

func (r *affinityRule) explain(engine.NodeSet) answer.Cause {
	domain, companions := domainWord(r.TopologyKey), r.companions()
	demand := fmt.Sprintf("its pod affinity requires the same %s as a pod labelled %s", domain, r.sought())
	passing := r.all.AndNot(r.Nodes)
	switch {
	case r.keyless():
		return causef(r.field().Child("topologyKey"), "its pod affinity groups nodes by the label %s, %s", r.TopologyKey, r.missingKey(r.TopologyKey))
	case len(companions) == 0 && r.selectsItself():
		return causef(r.field().Child("topologyKey"), "its pod affinity needs a node with the label %s, which leaves only %s", r.TopologyKey, r.where(passing))
	case len(companions) == 0:
		return r.explainAbsence(demand)
	case passing.Len() > 0 && r.selectsItself() && slices.Contains(r.owners(companions), r.workload):
		return against(companions, causef(r.field(), "its pod affinity to its own label (%s) ties every replica to the %s of the first, which leaves only %s",
			r.sought(), domain, r.where(passing)))
	case passing.Len() > 0:
		return against(companions, causef(r.field(), "%s, that is %s, which leaves only %s", demand, r.who(companions), r.where(passing)))
	case len(engine.TermsOf(&r.pod.Spec).Affinity) > 1:
		return causef(r.field(), "%s, and the scheduler counts only a pod that matches all its affinity terms at once: none does", demand)
	}
	return against(companions, causef(r.field().Child("topologyKey"), "%s, but %s runs on %s, which has no label %s", demand, r.who(companions), companions[0].Node(), r.TopologyKey))
}

func (r *affinityRule) explainAbsence(demand string) answer.Cause {
	if circle := r.circle(); len(circle) == 1 {
		return causef(r.field(), "%s, that is %s, which requires this one in turn: each waits for the other, so neither can be first", demand, circle[0])
	} else if len(circle) > 1 {
		return causef(r.field(), "%s, and waits in a circle with %s, so none can be first", demand, words.Series(circle, "and", named))
	}
	if p := r.awaited(); p != nil {
		c := causef(r.field(), "%s, that is %s, which has no node itself", demand, p.Key())
		c.Parties = []string{"Pod " + p.Key()}
		return c
	}
	if namespaces, pods := r.elsewhere(); len(pods) > 0 {
		return against(pods, causef(r.field(), "%s, but looks only in %s; such a pod runs in namespace %s: %s",
			demand, r.scope(), words.Series(namespaces, "and", named), r.who(pods)))
	}
	if meant, ref := r.meantLabels(); meant != nil {
		return causef(r.field().Child("labelSelector"), "%s, and no pod is; did you mean %s (%s)?", demand, labelsText(meant), Qualified(ref))
	}
	return causef(r.field().Child("labelSelector"), "%s, and no such pod is running anywhere", demand)
}

// missingKey ends a sentence about a topology key that no node has.
func (d *Diagnosis) missingKey(key string) string {
	similar := d.similarKeys(key)
	switch {
	case len(similar) == 0:
		return "which no node has"
	case similar[0].remark == "":
		return fmt.Sprintf("which no node has; did you mean %s?", similar[0].key)
	}
	return fmt.Sprintf("which no node has, because %s; did you mean %s?", similar[0].remark, similar[0].key)
}

func (r *affinityRule) remedies() []Remedy {
	var remedies []Remedy
	for _, k := range r.similarKeys(r.TopologyKey) {
		remedies = append(remedies, r.rekey(slip, k.key))
	}
	if len(r.companions()) == 0 && !r.selectsItself() {
		remedies = append(remedies, r.remediesForAbsence()...)
	} else if r.TopologyKey == v1.LabelHostname && r.labelled(v1.LabelTopologyZone).Len() > 0 {
		remedies = append(remedies, r.rekey(soften, v1.LabelTopologyZone).costing("the pods share a zone, and no longer a node"))
	} else if r.keyless() {
		remedies = append(remedies, r.rekey(soften, v1.LabelHostname).costing("the pods must share one node"))
	}
	return append(remedies, r.relaxed(fmt.Sprintf("it may run apart from the pods labelled %s", r.sought()), false)...)
}

func (r *affinityRule) remediesForAbsence() []Remedy {
	var remedies []Remedy
	if p := r.awaited(); p != nil {
		// What places the other pod places this one. In a circle, that is this pod's own to mend.
		other := r.Diagnose(p)
		if slices.ContainsFunc(other.cover, func(r rule) bool { _, waits := r.(*affinityRule); return waits }) {
			return nil
		}
		for _, m := range other.Remedies() {
			if !m.AddsNodes {
				m.Subject.Pod, m.Text = p.Key(), fmt.Sprintf("for %s, %s", Qualified(p.Workload.Ref), m.Text)
				remedies = append(remedies, m)
			}
		}
		return remedies
	}
	namespaces, _ := r.elsewhere()
	for _, written := range r.term.Namespaces {
		if meant, ok := nearmiss.Best(written, namespaces); ok {
			namespaces = []string{meant}
		}
	}
	for _, namespace := range namespaces[:min(len(namespaces), 2)] {
		remedies = append(remedies, propose(slip, r.edit(func(t *v1.PodAffinityTerm) { t.Namespaces = []string{namespace} }),
			"have its pod affinity look in namespace %s (namespaces: [%s])", namespace, namespace))
	}
	if meant, _ := r.meantLabels(); meant != nil {
		remedies = append(remedies, propose(slip, r.edit(func(t *v1.PodAffinityTerm) { t.LabelSelector = &metav1.LabelSelector{MatchLabels: meant} }),
			"change its pod affinity from %s to %s", r.sought(), labelsText(meant)))
	}
	return remedies
}
