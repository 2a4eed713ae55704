package adapter

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
)

// A Treatment is what an adapter's fields say of one field. Those that they do not name are dropped.
type Treatment string

// Of the last five, a snapshot keeps as much as it does in a built-in kind.
const (
	keep      Treatment = "keep"
	presence  Treatment = "presence"  // only that it is set
	ignored   Treatment = "ignore"    // it looks like a pod's field, and moves no pod
	unchecked Treatment = "unchecked" // it may move pods, in ways that the adapter does not tell

	Metadata      Treatment = "metadata"
	PodTemplate   Treatment = "podTemplate"
	Containers    Treatment = "containers"
	Volumes       Treatment = "volumes"
	ClaimTemplate Treatment = "claimTemplate"
)

var treatments = []Treatment{keep, presence, ignored, unchecked, Metadata, PodTemplate, Containers, Volumes, ClaimTemplate}

// uncoveredAnnotation, in a reduced resource, lists as path=digest the dropped fields that may bear on placement.
const uncoveredAnnotation = "berth.dev/uncovered"

// neverKept are dropped even from within a field that an adapter keeps whole.
var neverKept = []string{"env", "envFrom", "command", "args"}

// Reduce returns as much of a resource as a snapshot holds. Reducing twice changes nothing more.
func (a *Adapter) Reduce(resource *unstructured.Unstructured, trim object.Trim) (*unstructured.Unstructured, error) {
	r := reducer{trim: trim}
	kept := r.reduce(resource.Object, map[string]any{"apiVersion": string(keep), "kind": string(keep), "metadata": string(Metadata)})
	kept = merge(kept, r.reduce(resource.Object, a.spec.Fields), "")
	if uncovered := a.uncovered(resource); len(uncovered) > 0 {
		kept = path{"metadata", "annotations", uncoveredAnnotation}.replace(kept, "", strings.Join(uncovered, " "))
	}
	return &unstructured.Unstructured{Object: kept.(map[string]any)}, r.err
}

type reducer struct {
	trim object.Trim
	err  error
}

// reduce applies part of an adapter's fields, alike to each item of a list.
func (r *reducer) reduce(tree, fields any) any {
	text, _ := fields.(string)
	treatment := Treatment(text)
	if fields == nil || treatment == ignored || treatment == unchecked {
		return nil
	}
	switch tree := tree.(type) {
	case []any:
		list := make([]any, len(tree))
		for i, item := range tree {
			list[i] = r.reduce(item, fields)
		}
		return list
	case map[string]any:
		object := map[string]any{}
		if treatment != "" && treatment != keep && treatment != presence {
			var err error
			if object, err = r.trim(text, tree); err != nil {
				r.err = err
			}
			return object
		}
		for name, inner := range tree {
			how := child(fields, name)
			if _, isText := inner.(string); treatment == keep && (isText && name == "env" || !slices.Contains(neverKept, name)) { // env is also a common label
				how = fields
			}
			if kept := r.reduce(inner, how); kept != nil {
				object[name] = kept
			}
		}
		return object
	case string:
		if treatment != keep {
			return ""
		}
	}
	return tree
}

// keeps reports whether a snapshot holds anything of a field.
func (a *Adapter) keeps(p path) bool {
	var fields any = a.spec.Fields
	if p[0] == "metadata" && (len(p) < 3 || p[1] != "annotations") {
		return true
	}
	for i, step := range p {
		fields = child(fields, step)
		if text, ok := fields.(string); ok {
			t := Treatment(text)
			return t != ignored && t != unchecked && (t != presence || i == len(p)-1)
		}
	}
	return fields != nil
}

// uncovered lists, as path=digest, the fields that may bear on placement and that the adapter does not read.
func (a *Adapter) uncovered(resource *unstructured.Unstructured) []string {
	recorded, _ := path{"metadata", "annotations", uncoveredAnnotation}.in(resource.Object).(string)
	found := strings.Fields(recorded)
	var visit func(tree, fields any, at path)
	visit = func(tree, fields any, at path) {
		switch tree := tree.(type) {
		case []any:
			for i, item := range tree {
				visit(item, fields, at.to(indexStep(i)))
			}
		case map[string]any:
			for _, name := range slices.Sorted(maps.Keys(tree)) {
				here, inner, how := at.to(name), tree[name], child(fields, name)
				switch _, treated := how.(string); {
				case how == string(unchecked) && isSet(inner), how == nil && here[0] != "metadata" && here[0] != "status" && kinds.Places(name, inner):
					found = append(found, here.field(resource.Object).String()+"="+digest(inner))
				case !treated:
					visit(inner, how, here)
				}
			}
		}
	}
	visit(resource.Object, a.spec.Fields, nil)
	slices.Sort(found)
	return slices.Compact(found)
}

func isSet(tree any) bool {
	list, isList := tree.([]any)
	return tree != nil && tree != false && tree != "" && (!isList || len(list) > 0)
}

// digest has 32 bits: enough to notice a change, and too few to confirm a guess at a secret.
func digest(tree any) string {
	text, _ := json.Marshal(tree) // it was read from JSON
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:4])
}
