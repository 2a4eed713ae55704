package adapter

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/internal/fieldtype"
	"github.com/berth-scheduler/berth/internal/words"
)

// An Expansion is what an operator makes of one resource.
type Expansion struct {
	Sets    []*Set
	Budgets []*policyv1.PodDisruptionBudget
	// Queries are what it asked of other objects, and Related the answers.
	Queries []Query
	Related []*unstructured.Unstructured
	// Unchecked says why its pods cannot be told. If so, there are no sets.
	Unchecked string
	// Ends is set for work that finishes, so that a resource in the cluster may rightly have no pods.
	Ends bool
	// Via is a kind that owns each set's pods under the set's name, or "".
	Via string

	uncovered []string
}

// A Query asks for objects in the resource's namespace: the one of a name, or all that have some labels.
type Query struct {
	// Kind is as in kubectl: "Deployment" for a built-in one, "KafkaNodePool.kafka.strimzi.io" for others.
	Kind   string            `json:"kind"`
	Name   string            `json:"name"`
	Labels map[string]string `json:"labels"`
}

// A Fault is a field of a resource that its operator could not use.
type Fault struct {
	Field
	Detail string
}

func (f *Fault) Error() string { return f.Path.String() + ": " + f.Detail }

// fault blames the field behind a part of a value, or else the adapter.
func (v value) fault(at path, detail string) error {
	if o, ok := v.source(at); ok && o.field.in(o.object.Object) != nil {
		return &Fault{o.spelt(), detail}
	}
	if len(at) == 0 {
		return errors.New("a value " + detail)
	}
	return fmt.Errorf("%s %s", at.field(v.data), detail)
}

// Expand works out the pods of a resource whose adapter [Adapter.MakesPods].
// find answers queries, in order of name. The error is a [*Fault] if one field is to blame.
func (c Catalog) Expand(resource *unstructured.Unstructured, find func(Query) []*unstructured.Unstructured) (*Expansion, error) {
	a := c.For(resource.GroupVersionKind().GroupKind())
	e := &Expansion{Ends: a.spec.Ends, Via: a.spec.Via, uncovered: a.uncovered(resource)}
	err := e.fill(newScope(a, resource), find)
	if _, blamed := errors.AsType[*Fault](err); err != nil && !blamed {
		err = fmt.Errorf("the adapter for %s cannot read it: %w", a.GroupKind, err)
	}
	for _, object := range e.Related {
		if other := c.For(object.GroupVersionKind().GroupKind()); other != nil {
			for _, field := range other.uncovered(object) {
				e.uncovered = append(e.uncovered, object.GetKind()+"/"+object.GetName()+"'s "+field)
			}
		}
	}
	return e, err
}

func (e *Expansion) fill(s *scope, find func(Query) []*unstructured.Unstructured) error {
	spec := &s.adapter.spec
	for _, name := range slices.Sorted(maps.Keys(spec.Related)) {
		if err := e.relate(s, name, find); err != nil || e.Unchecked != "" {
			return err
		}
	}
	clear(s.worked) // some were worked out before the related objects were known
	reasons, err := renderAll[string](s, spec.Unchecked)
	if len(reasons) > 0 {
		e.Unchecked = *reasons[0]
	}
	if err != nil || e.Unchecked != "" {
		return err
	}
	if err := e.addSets(s); err != nil || e.Unchecked != "" {
		e.Sets = nil
		return err
	}
	e.Budgets, err = renderAll[policyv1.PodDisruptionBudget](s, spec.Budgets)
	for _, b := range e.Budgets {
		b.Namespace = s.resource.GetNamespace()
		b.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(s.resource, s.resource.GroupVersionKind())}
	}
	return err
}

func (e *Expansion) relate(s *scope, name string, find func(Query) []*unstructured.Unstructured) error {
	v, err := s.render(s.adapter.spec.Related[name], "")
	if s.bound[name] = (value{}); err != nil || v.data == nil {
		return err
	}
	q, err := read[Query](v)
	if err != nil {
		return err
	}
	found := find(*q)
	e.Queries, e.Related = append(e.Queries, *q), append(e.Related, found...)
	var items []value
	for _, object := range found {
		items = append(items, valueOf(object))
	}
	switch {
	case q.Name == "":
		s.bound[name] = listOf(items, "")
	case len(items) == 0:
		e.Unchecked = fmt.Sprintf("it refers to %s/%s, which is neither in the cluster nor among the manifests", q.Kind, q.Name)
	default:
		s.bound[name] = items[0]
	}
	return nil
}

func (e *Expansion) addSets(s *scope) error {
	items, err := s.renderItems(s.adapter.spec.Sets)
	if err != nil {
		return err
	}
	if len(items) > maxSets {
		return fmt.Errorf("it has more than %s sets of pods, which is berth's limit", words.Number(maxSets))
	}
	templates, _ := s.adapter.spec.Sets.([]any)
	alone := len(templates) == 1 && child(templates[0], keyEach) == nil
	names := map[string]bool{}
	for _, item := range items {
		spec, err := read[setSpec](item)
		if err != nil {
			return err
		}
		if spec.Replicas == nil || len(spec.Pod.Spec.Containers) == 0 {
			e.Unchecked = item.lacking(spec)
			return nil
		}
		set, err := newSet(s.resource, spec, item, alone)
		if err != nil {
			return err
		}
		if names[set.Name] {
			return fmt.Errorf("two of its sets are named %s", set.Name)
		}
		names[set.Name], e.Sets = true, append(e.Sets, set)
	}
	return nil
}

// lacking says what a set needs and does not have.
func (v value) lacking(spec *setSpec) string {
	at, what := path{"pod", "spec", "containers"}, "its pods' containers"
	if spec.Replicas == nil {
		at, what = path{"replicas"}, "its number of pods"
	}
	if o, ok := v.source(at); ok {
		return fmt.Sprintf("%s is not set, and its adapter has no default for %s", o.spelt().Path, what)
	}
	return "its adapter does not give " + what
}

func renderAll[T any](s *scope, template any) ([]*T, error) {
	items, err := s.renderItems(template)
	all := make([]*T, len(items))
	for i := 0; err == nil && i < len(items); i++ {
		all[i], err = read[T](items[i])
	}
	if err != nil {
		return nil, err
	}
	return all, nil
}

func read[T any](v value) (*T, error) {
	text, err := json.Marshal(v.data)
	if err != nil {
		return nil, err
	}
	result := new(T)
	if tokens, wanted := misfit(text, result); wanted != "" {
		return nil, v.fault(pathThrough(v.data, tokens), wanted)
	}
	return result, nil
}

// misfit decodes JSON, or says where and how it does not suit the type. It never quotes a value.
func misfit(text []byte, into any) (tokens []string, wanted string) {
	err := jsonv2.Unmarshal(text, into)
	if wrong, ok := errors.AsType[*jsonv2.SemanticError](err); ok {
		want, _ := fieldtype.Wanted(wrong)
		return slices.Collect(wrong.JSONPointer.Tokens()), "must be " + want
	} else if err != nil {
		return nil, "is not valid"
	}
	return nil, ""
}

// pathThrough turns keys and indexes into a path.
func pathThrough(tree any, tokens []string) (p path) {
	for i, step := range tokens {
		if _, isList := tree.([]any); isList {
			if step = "#" + step; i > 0 && byName(tokens[i-1]) && nameOf(child(tree, step)) != "" {
				step = nameOf(child(tree, step))
			}
		}
		p, tree = append(p, step), child(tree, step)
	}
	return p
}

// Uncovered says which fields may bear on placement in ways that the adapter does not tell, or returns "".
// It leaves out those that are the same in running, which may be nil: that one's pods show what they do.
func (e *Expansion) Uncovered(running *Expansion) string {
	var known, fields []string
	if running != nil {
		known = running.uncovered
	}
	for _, entry := range slices.Concat(e.uncovered, known) {
		if slices.Contains(e.uncovered, entry) != slices.Contains(known, entry) {
			field, _, _ := strings.Cut(entry, "=")
			fields = append(fields, field)
		}
	}
	if len(fields) == 0 {
		return ""
	}
	slices.Sort(fields)
	fields = slices.Compact(fields)
	return fmt.Sprintf("%s may bear on where its pods go, and its adapter does not cover %s", words.Series(fields, "and", 4), words.Plural(len(fields), "that", "them"))
}
