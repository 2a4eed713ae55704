package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// An imposedRule is an entry of the pod's nodeSelector that its namespace puts there, so that no template can remove it.
type imposedRule struct {
	*labelRule
	imposed admission.NamespaceSelector
}

// selectorRule tells the namespace's entries from the pod's own.
func (d *Diagnosis) selectorRule(r *labelRule) rule {
	imposed := d.world.NamespaceSelector(d.pod.Namespace)
	if value, ok := imposed.Labels[r.want.Key]; !ok || value != r.want.Values[0] {
		return r
	}
	r.key.Rule, r.title = "namespace", "its namespace's node selector "+words.Requirement(r.want)
	return &imposedRule{r, imposed}
}

func (r *imposedRule) explain(engine.NodeSet) answer.Cause {
	effect := "which leaves only " + r.where(r.passing())
	if r.passing().Len() == 0 {
		effect = "and " + r.absence()
	}
	c := causef(nil, "Namespace %s adds %s to the nodeSelector of each pod, by its annotation %s, %s", r.pod.Namespace, words.Requirement(r.want), r.imposed.Annotation, effect)
	c.Parties = []string{"Namespace " + r.pod.Namespace}
	return c
}

func (r *imposedRule) remedies() []Remedy {
	var remedies []Remedy
	key, value := r.want.Key, r.want.Values[0]
	if r.workload.Is(kinds.PerNode) && r.cluster.Matching(r.imposed.Labels, nil).Len() > 0 {
		remedies = append(remedies, propose(policy, r.editSpec(func(spec *v1.PodSpec) {
			selector := maps.Clone(r.imposed.Labels)
			maps.Copy(selector, spec.NodeSelector)
			spec.NodeSelector = selector
		}), "add the nodeSelector %s to its template, so that the DaemonSet makes pods only for those nodes", labels.Set(r.imposed.Labels)).
			costing("the other nodes go without it, as they do today"))
	}
	rest := maps.Clone(r.imposed.Labels)
	delete(rest, key)
	return append(remedies, propose(drop, r.annotateNamespace(r.imposed.Annotation, labels.Set(rest).String()),
		"remove %s=%s from the annotation %s of Namespace %s", key, value, r.imposed.Annotation, r.pod.Namespace).
		costing("every pod of the namespace may run on other nodes").breaking(true))
}

func (d *Diagnosis) annotateNamespace(annotation, value string) Edit {
	return editOf(sim.Ref{Kind: "Namespace", Name: d.pod.Namespace}, func(ns *v1.Namespace) {
		metav1.SetMetaDataAnnotation(&ns.ObjectMeta, annotation, value)
	})
}

func (d *Diagnosis) namespaceObstacle(c answer.Cause, cures ...Remedy) rule {
	c.Parties = []string{"Namespace " + d.pod.Namespace}
	return d.newObstacle("namespace", c, cures...)
}

func (d *Diagnosis) selectorConflict(r *admission.Refusal) rule {
	return d.namespaceObstacle(causef(d.specField("nodeSelector").Key(r.Key), "%s: its nodeSelector has %s=%s, and Namespace %s demands %[2]s=%[5]s by its annotation %s",
		neverCreated, r.Key, r.Own, r.Namespace, r.Imposed, r.Annotation),
		propose(policy, d.editSpec(func(spec *v1.PodSpec) {
			if _, ok := spec.NodeSelector[r.Key]; ok {
				spec.NodeSelector[r.Key] = r.Imposed
			}
		}), "change its nodeSelector to the namespace's %s=%s", r.Key, r.Imposed).costing("it does not run on nodes with %s=%s", r.Key, r.Own))
}

func (d *Diagnosis) forbiddenTolerations(r *admission.Refusal) rule {
	forbidden := func(own v1.Toleration) bool {
		return slices.ContainsFunc(r.Tolerations, func(t v1.Toleration) bool { return t.MatchToleration(&own) })
	}
	var keys, ownKeys []string
	for _, t := range r.Tolerations {
		key := cmp.Or(t.Key, "every taint")
		if keys = append(keys, key); slices.ContainsFunc(d.written().Tolerations, func(own v1.Toleration) bool { return t.MatchToleration(&own) }) {
			ownKeys = append(ownKeys, key)
		}
	}
	var cures []Remedy
	if list := words.Series(ownKeys, "and", named); len(ownKeys) == len(keys) {
		cures = append(cures, propose(drop, d.editSpec(func(spec *v1.PodSpec) { spec.Tolerations = slices.DeleteFunc(spec.Tolerations, forbidden) }),
			"remove its toleration of %s", list).costing("it keeps off the nodes that are tainted so"))
	}
	// What Kubernetes itself adds to pods is no boundary: a whitelist that lacks it admits none.
	allow := propose(capacity, editOf(sim.Ref{Kind: "Namespace", Name: r.Namespace}, func(ns *v1.Namespace) { admission.Whitelist(ns, r.Tolerations) }),
		"add %s to the whitelist of Namespace %s", words.Series(keys, "and", named), r.Namespace).
		costing("every pod of the namespace may tolerate that; ask whoever set the whitelist").breaking(len(ownKeys) > 0)
	return d.namespaceObstacle(causef(d.specField("tolerations"), "%s: it tolerates %s, which Namespace %s does not allow in its annotation %s",
		neverCreated, words.Series(keys, "and", named), r.Namespace, r.Annotation), append(cures, allow)...)
}

func (d *Diagnosis) criticalQuota(r *admission.Refusal) rule {
	quota := &v1.ResourceQuota{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ResourceQuota"}}
	quota.Namespace, quota.Name = r.Namespace, r.Class+"-pods"
	quota.Spec.ScopeSelector = &v1.ScopeSelector{MatchExpressions: []v1.ScopedResourceSelectorRequirement{
		{ScopeName: v1.ResourceQuotaScopePriorityClass, Operator: v1.ScopeSelectorOpIn, Values: []string{r.Class}},
	}}
	return d.newObstacle("quota",
		causef(d.specField("priorityClassName"), "%s: %s admits pods of the class %s only where a ResourceQuota is scoped to it, and Namespace %s has none",
			neverCreated, d.world.Platform().Name, r.Class, r.Namespace),
		Remedy{Rank: capacity, Text: fmt.Sprintf("create a ResourceQuota for %s in namespace %s", r.Class, r.Namespace),
			GivesUp: "any pod of the namespace may take that priority", Creates: []runtime.Object{quota}},
		propose(drop, d.setPriorityClass(""), "remove priorityClassName").costing("it may be preempted, or find a node full"))
}
