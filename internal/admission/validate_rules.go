package admission

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

const (
	requiredField  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredField = "preferredDuringSchedulingIgnoredDuringExecution"
)

// nodeRules checks the rules that look at a node's labels and taints.
func (v *validator) nodeRules(spec *v1.PodSpec, path *field.Path) {
	v.labels(spec.NodeSelector, path.Child("nodeSelector"))
	v.tolerations(spec.Tolerations, path.Child("tolerations"))
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return
	}
	affinity, path := spec.Affinity.NodeAffinity, path.Child("affinity", "nodeAffinity")
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		v.nodeSelector(required, path.Child(requiredField))
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child(preferredField).Index(i)
		v.weight(term.Weight, at)
		v.nodeTerm(term.Preference, at.Child("preference"))
	}
}

func (v *validator) weight(weight int32, term *field.Path) {
	v.check(1 <= weight && weight <= 100, term.Child("weight"), weight, "must be in the range 1-100")
}

func (v *validator) nodeSelector(selector *v1.NodeSelector, path *field.Path) {
	path = path.Child("nodeSelectorTerms")
	v.require(len(selector.NodeSelectorTerms) > 0, path, "must have at least one node selector term")
	for i, term := range selector.NodeSelectorTerms {
		v.nodeTerm(term, path.Index(i))
		// The server looks at the values of required terms only.
		for j, expression := range term.MatchExpressions {
			for k, value := range expression.Values {
				v.form(value, path.Index(i).Child("matchExpressions").Index(j).Child("values").Index(k), content.IsLabelValue)
			}
		}
	}
}

func (v *validator) nodeTerm(term v1.NodeSelectorTerm, path *field.Path) {
	for i, e := range term.MatchExpressions {
		at := path.Child("matchExpressions").Index(i)
		v.form(e.Key, at.Child("key"), content.IsLabelKey)
		switch e.Operator {
		case v1.NodeSelectorOpIn, v1.NodeSelectorOpNotIn:
			v.require(len(e.Values) > 0, at.Child("values"), "must be specified when `operator` is 'In' or 'NotIn'")
		case v1.NodeSelectorOpExists, v1.NodeSelectorOpDoesNotExist:
			v.allow(len(e.Values) == 0, at.Child("values"), "may not be specified when `operator` is 'Exists' or 'DoesNotExist'")
		case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt:
			v.require(len(e.Values) == 1, at.Child("values"), "must be specified single value when `operator` is 'Lt' or 'Gt'")
		default:
			v.add(field.Invalid(at.Child("operator"), string(e.Operator), "not a valid selector operator"))
		}
	}
	for i, e := range term.MatchFields {
		at := path.Child("matchFields").Index(i)
		v.check(e.Key == metav1.ObjectNameField, at.Child("key"), e.Key, "not a valid field selector key")
		v.check(e.Operator == v1.NodeSelectorOpIn || e.Operator == v1.NodeSelectorOpNotIn, at.Child("operator"), string(e.Operator), "not a valid selector operator")
		if v.require(len(e.Values) == 1, at.Child("values"), "must be only one value when `operator` is 'In' or 'NotIn' for node field selector") {
			v.form(e.Values[0], at.Child("values").Index(0), content.IsDNS1123Subdomain)
		}
	}
}

func (v *validator) tolerations(tolerations []v1.Toleration, path *field.Path) {
	for i, t := range tolerations {
		at := path.Index(i)
		if t.Key != "" {
			v.form(t.Key, at.Child("key"), content.IsLabelKey)
		} else {
			v.check(t.Operator == v1.TolerationOpExists, at.Child("operator"), string(t.Operator),
				"operator must be Exists when `key` is empty, which means \"match all values and all keys\"")
		}
		switch t.Operator {
		case v1.TolerationOpEqual, "":
			v.form(t.Value, at.Child("value"), content.IsLabelValue)
		case v1.TolerationOpExists:
			v.check(t.Value == "", at.Child("operator"), t.Value, "value must be empty when `operator` is 'Exists'")
		case v1.TolerationOpGt, v1.TolerationOpLt:
			v.form(t.Value, at.Child("value"), content.IsDecimalInteger)
		default:
			oneOf(v, t.Operator, at.Child("operator"), v1.TolerationOpEqual, v1.TolerationOpExists)
		}
		if t.Effect != "" {
			v.effect(t.Effect, at.Child("effect"))
		}
		v.check(t.TolerationSeconds == nil || t.Effect == v1.TaintEffectNoExecute, at.Child("effect"), string(t.Effect),
			"effect must be 'NoExecute' when `tolerationSeconds` is set")
	}
}

// podRules checks the rules that look at other pods.
func (v *validator) podRules(spec *v1.PodSpec, path *field.Path) {
	if affinity := spec.Affinity; affinity != nil {
		v.podAffinity(affinity.PodAffinity, path.Child("affinity", "podAffinity"))
		v.podAffinity((*v1.PodAffinity)(affinity.PodAntiAffinity), path.Child("affinity", "podAntiAffinity"))
	}
	seen := map[string]bool{}
	for i, c := range spec.TopologySpreadConstraints {
		at := path.Child("topologySpreadConstraints").Index(i)
		v.check(c.MaxSkew > 0, at.Child("maxSkew"), c.MaxSkew, "must be greater than zero")
		v.require(c.TopologyKey != "", at.Child("topologyKey"), "can not be empty")
		oneOf(v, c.WhenUnsatisfiable, at.Child("whenUnsatisfiable"), v1.DoNotSchedule, v1.ScheduleAnyway)
		v.unique(seen, fmt.Sprintf("{%s, %s}", c.TopologyKey, c.WhenUnsatisfiable), at)
		if c.MinDomains != nil {
			v.check(*c.MinDomains > 0, at.Child("minDomains"), *c.MinDomains, "must be greater than zero")
			v.check(c.WhenUnsatisfiable == v1.DoNotSchedule, at.Child("minDomains"), *c.MinDomains,
				fmt.Sprintf("can only use minDomains if whenUnsatisfiable=DoNotSchedule, not %s", c.WhenUnsatisfiable))
		}
		oneOfIfSet(v, c.NodeAffinityPolicy, at.Child("nodeAffinityPolicy"), v1.NodeInclusionPolicyHonor, v1.NodeInclusionPolicyIgnore)
		oneOfIfSet(v, c.NodeTaintsPolicy, at.Child("nodeTaintsPolicy"), v1.NodeInclusionPolicyHonor, v1.NodeInclusionPolicyIgnore)
		v.selector(c.LabelSelector, at.Child("labelSelector"))
		v.matchLabelKeys(c.MatchLabelKeys, c.LabelSelector, at.Child("matchLabelKeys"))
	}
}

func (v *validator) podAffinity(rules *v1.PodAffinity, path *field.Path) {
	if rules == nil {
		return
	}
	for i, term := range rules.RequiredDuringSchedulingIgnoredDuringExecution {
		v.podTerm(&term, path.Child(requiredField).Index(i))
	}
	for i, term := range rules.PreferredDuringSchedulingIgnoredDuringExecution {
		at := path.Child(preferredField).Index(i)
		v.weight(term.Weight, at)
		v.podTerm(&term.PodAffinityTerm, at.Child("podAffinityTerm"))
	}
}

func (v *validator) podTerm(term *v1.PodAffinityTerm, path *field.Path) {
	v.selector(term.LabelSelector, path.Child("labelSelector"))
	v.selector(term.NamespaceSelector, path.Child("namespaceSelector"))
	for i, name := range term.Namespaces {
		v.form(name, path.Child("namespaces").Index(i), content.IsDNS1123Label)
	}
	if v.require(term.TopologyKey != "", path.Child("topologyKey"), "can not be empty") {
		v.form(term.TopologyKey, path.Child("topologyKey"), content.IsLabelKey)
	}
	v.matchLabelKeys(term.MatchLabelKeys, term.LabelSelector, path.Child("matchLabelKeys"))
	v.labelKeys(term.MismatchLabelKeys, term.LabelSelector, path.Child("mismatchLabelKeys"))
	for i, key := range term.MatchLabelKeys {
		v.check(!slices.Contains(term.MismatchLabelKeys, key), path.Child("matchLabelKeys").Index(i), key, "exists in both matchLabelKeys and mismatchLabelKeys")
	}
}

func (v *validator) labelKeys(keys []string, selector *metav1.LabelSelector, path *field.Path) {
	v.allow(len(keys) == 0 || selector != nil, path, "must not be specified when labelSelector is not set")
	for i, key := range keys {
		v.form(key, path.Index(i), content.IsLabelKey)
	}
}

// matchLabelKeys allows a selector to name each key once, since the server
// validates a pod after merging the key in. So a template with a clash is
// accepted, and its pods are refused.
func (v *validator) matchLabelKeys(keys []string, selector *metav1.LabelSelector, path *field.Path) {
	v.labelKeys(keys, selector, path)
	for i, key := range keys {
		v.check(usesOf(key, selector) <= 1, path.Index(i), key, inSelectorToo)
	}
}

const inSelectorToo = "exists in both matchLabelKeys and labelSelector"

func usesOf(key string, selector *metav1.LabelSelector) (uses int) {
	if selector == nil {
		return 0
	}
	if _, ok := selector.MatchLabels[key]; ok {
		uses++
	}
	for _, e := range selector.MatchExpressions {
		if e.Key == key {
			uses++
		}
	}
	return uses
}
