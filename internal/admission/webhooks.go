package admission

import (
	"slices"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// Webhooks names the mutating webhooks that the server would call on creating
// this pod, in the order of the calls. Match conditions are not evaluated, so
// a webhook that has some is named whenever its rules and selectors match.
func (c *Chain) Webhooks(pod *v1.Pod) []string {
	var names []string
	namespaceLabels := c.namespace(pod.Namespace).labels
	for _, configuration := range inOrder(c.webhooks) {
		for _, hook := range configuration.Webhooks {
			if slices.ContainsFunc(hook.Rules, coversPodCreation) &&
				selected(hook.NamespaceSelector, namespaceLabels) && selected(hook.ObjectSelector, pod.Labels) &&
				!slices.Contains(names, hook.Name) {
				names = append(names, hook.Name)
			}
		}
	}
	return names
}

func coversPodCreation(rule registrationv1.RuleWithOperations) bool {
	return listsAny(rule.Operations, registrationv1.Create, registrationv1.OperationAll) &&
		listsAny(rule.APIGroups, v1.GroupName, "*") &&
		listsAny(rule.APIVersions, "v1", "*") &&
		listsAny(rule.Resources, "pods", "pods/*", "*", "*/*") &&
		(rule.Scope == nil || *rule.Scope != registrationv1.ClusterScope)
}

func listsAny[T comparable](list []T, wanted ...T) bool {
	return slices.ContainsFunc(list, func(item T) bool { return slices.Contains(wanted, item) })
}

// selected follows a webhook's default: no selector selects everything.
func selected(selector *metav1.LabelSelector, set map[string]string) bool {
	if selector == nil {
		return true
	}
	parsed, err := metav1.LabelSelectorAsSelector(selector)
	return err == nil && parsed.Matches(labels.Set(set))
}
