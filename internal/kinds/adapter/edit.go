package adapter

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// document gives the parts of a pod set that a resource's fields can be behind, laid out as an adapter's set is.
func document(set *kinds.PodSet) any {
	return map[string]any{"pod": treeOf(set.Template), "claims": treeOf(set.Claims), "rollout": map[string]any{
		"maxSurge": treeOf(set.Rollout.MaxSurge), "maxUnavailable": treeOf(set.Rollout.MaxUnavailable),
	}}
}

var fieldToken = regexp.MustCompile(`\[[^\]]*\]|[^.\[]+`)

// standInParts says where the parts of a stand-in are in an adapter's set.
var standInParts = [][2]string{{"spec.template", "pod"}, {"spec.volumeClaimTemplates", "claims"}, {"spec.strategy.rollingUpdate", "rollout"}}

// Locate finds the field behind one of its stand-in's, such as spec.template.spec.tolerations[0].key.
// There is none for what the operator adds by itself.
func (s *Set) Locate(inStandIn string) (Field, bool) {
	if inStandIn == "spec.replicas" || inStandIn == "spec.parallelism" {
		return Field{s.Object, s.ReplicasPath}, s.ReplicasPath != nil
	}
	for _, part := range standInParts {
		if rest, ok := strings.CutPrefix(inStandIn, part[0]); ok {
			inStandIn = part[1] + rest
		}
	}
	tokens := fieldToken.FindAllString(inStandIn, -1)
	for i, token := range tokens {
		tokens[i] = strings.Trim(token, "[]")
	}
	whole := document(&s.PodSet)
	at := pathThrough(whole, tokens)
	// An item's index in the pod says nothing of its index in the resource.
	cut := slices.IndexFunc(at, func(step string) bool { return strings.HasPrefix(step, "#") })
	if cut < 0 {
		o, ok := s.rendered.source(at)
		if !ok {
			return Field{}, false
		}
		return o.spelt(), true
	}
	o, ok := s.rendered.source(at[:cut])
	if !ok {
		return Field{}, false
	}
	list, _ := o.field.in(o.object.Object).([]any)
	item := at[:cut+1].in(whole)
	i := slices.IndexFunc(list, func(given any) bool { return contains(item, given) })
	if i < 0 {
		return Field{}, false
	}
	o.field = o.field.to(indexStep(i)).to(at[cut+1:]...)
	return o.spelt(), true
}

// contains reports whether a tree has all that another has, and perhaps more at the ends of its lists.
func contains(tree, part any) bool {
	switch part := part.(type) {
	case map[string]any:
		for key, inner := range part {
			if !contains(child(tree, key), inner) {
				return false
			}
		}
		return true
	case []any:
		for i, inner := range part {
			if !contains(child(tree, indexStep(i)), inner) {
				return false
			}
		}
		return true
	}
	return tree == part || tree == nil && !isSet(part)
}

// A Change is a new value for one field of an object.
type Change struct {
	Object *unstructured.Unstructured
	field  path
	from   any
	to     any
	whole  bool
}

// Apply makes the change to a copy of Object, or to the manifest that Object came of.
func (c Change) Apply(object *unstructured.Unstructured) {
	value := c.to
	if !c.whole {
		value, _ = carry(c.field.in(object.Object), c.from, c.to, "")
	}
	object.Object, _ = c.field.replace(object.Object, "", value).(map[string]any)
}

// Edit works out how to change the resource so that its set goes from one state to another.
// It reports false if the change is to something that the resource has no say in.
func (s *Set) Edit(before, after *kinds.PodSet) (changes []Change, ok bool) {
	if before.Rollout.Type != after.Rollout.Type || before.InOrder != after.InOrder {
		return nil, false
	}
	if before.Replicas != after.Replicas {
		o, ok := s.scaleField()
		if !ok {
			return nil, false
		}
		changes = append(changes, Change{Object: o.object, field: o.field, to: int64(after.Replicas / s.GroupSize), whole: true})
	}
	var visit func(at path, from, to any) bool
	visit = func(at path, from, to any) bool {
		if reflect.DeepEqual(from, to) {
			return true
		}
		if inner := steps(from, to, at[len(at)-1]); inner != nil {
			return !slices.ContainsFunc(inner, func(step string) bool { return !visit(at.to(step), child(from, step), child(to, step)) })
		}
		o, ok := s.rendered.source(at)
		if !ok {
			return false
		}
		_, isList := from.([]any)
		if _, exact := carry(o.field.in(o.object.Object), from, to, ""); exact || !isList && to != nil {
			changes = append(changes, Change{Object: o.object, field: o.field, from: from, to: to})
			return true
		}
		// The operator's own term can be changed only by turning it off and writing another.
		off, ok := s.rendered.source(path{"antiAffinitySwitch"})
		if ok = ok && at.within(path{"pod", "spec", "affinity", "podAntiAffinity"}); ok {
			changes = append(changes, Change{Object: off.object, field: off.field, to: false, whole: true}, Change{Object: o.object, field: o.field, to: to, whole: true})
		}
		return ok
	}
	from, to := document(before), document(after)
	for _, part := range []string{"pod", "claims", "rollout"} {
		if !visit(path{part}, child(from, part), child(to, part)) {
			return nil, false
		}
	}
	return changes, true
}
