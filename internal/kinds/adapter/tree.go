package adapter

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// This file works on JSON trees, where nil is a field that is absent. No function changes a tree that it is given.

// A path leads into a tree. A step into a list is an item's name, or else its index after a #.
type path []string

func (p path) to(steps ...string) path { return slices.Concat(p, steps) }

func (p path) within(outer path) bool {
	return len(p) >= len(outer) && slices.Equal(p[:len(outer)], outer)
}

func indexStep(i int) string { return "#" + strconv.Itoa(i) }

// byName reports whether the items of the list under a key are told apart by their names.
func byName(key string) bool {
	return key == "containers" || key == "initContainers" || key == "volumes" || key == "claims"
}

func nameOf(item any) string {
	name, _ := child(item, "name").(string)
	if name == "" {
		name, _ = child(child(item, "metadata"), "name").(string)
	}
	return name
}

// indexIn returns where a step leads in a list, or -1.
func indexIn(list []any, step string) int {
	if digits, ok := strings.CutPrefix(step, "#"); ok {
		if i, err := strconv.Atoi(digits); err == nil && 0 <= i && i < len(list) {
			return i
		}
		return -1
	}
	return slices.IndexFunc(list, func(item any) bool { return nameOf(item) == step })
}

func child(tree any, step string) any {
	switch tree := tree.(type) {
	case map[string]any:
		return tree[step]
	case []any:
		if i := indexIn(tree, step); i >= 0 {
			return tree[i]
		}
	}
	return nil
}

func (p path) in(tree any) any {
	for _, step := range p {
		tree = child(tree, step)
	}
	return tree
}

// field spells a path as the API server would, given the tree that it leads into.
func (p path) field(tree any) (spelt *field.Path) {
	for _, step := range p {
		switch list, isList := tree.([]any); {
		case isList && indexIn(list, step) < 0:
			return spelt
		case isList:
			spelt = spelt.Index(indexIn(list, step))
		case strings.ContainsAny(step, "./"):
			spelt = spelt.Key(step)
		default:
			spelt = spelt.Child(step)
		}
		tree = child(tree, step)
	}
	return spelt
}

// replace returns a tree with a value at the path, or without the field if the value is nil. The tree lies under key.
func (p path) replace(tree any, key string, value any) any {
	if len(p) == 0 {
		return value
	}
	old := child(tree, p[0])
	if list, isList := tree.([]any); isList || tree == nil && byName(key) {
		list, i := slices.Clone(list), indexIn(list, p[0])
		if i < 0 {
			old = map[string]any{"name": p[0]}
			list, i = append(list, old), len(list)
		}
		if list[i] = p[1:].replace(old, "", value); list[i] == nil {
			return slices.Delete(list, i, i+1)
		}
		return list
	}
	object := map[string]any{}
	if tree, ok := tree.(map[string]any); ok {
		maps.Copy(object, tree)
	}
	if object[p[0]] = p[1:].replace(old, p[0], value); object[p[0]] == nil {
		delete(object, p[0])
	}
	if len(object) == 0 {
		return nil
	}
	return object
}

// merge lays one tree over another: objects by key, named items by name. Other lists are joined.
func merge(under, over any, key string) any {
	switch over := over.(type) {
	case nil:
		return under
	case map[string]any:
		merged := map[string]any{}
		if under, ok := under.(map[string]any); ok {
			maps.Copy(merged, under)
		}
		for key, value := range over {
			merged[key] = merge(merged[key], value, key)
		}
		return merged
	case []any:
		merged, _ := under.([]any)
		if !byName(key) || merged == nil {
			return append(slices.Clip(merged), over...)
		}
		merged = slices.Clone(merged)
		for _, item := range over {
			if i := indexIn(merged, nameOf(item)); i >= 0 {
				merged[i] = merge(merged[i], item, "")
			} else {
				merged = append(merged, item)
			}
		}
		return merged
	}
	return over
}

// steps lists where two trees under a key lead, or returns nil if they are to be taken whole.
func steps(a, b any, key string) []string {
	var all []string
	for _, tree := range []any{a, b} {
		switch tree := tree.(type) {
		case nil:
		case map[string]any:
			all = append(all, slices.Sorted(maps.Keys(tree))...)
		case []any:
			if !byName(key) {
				return nil
			}
			for _, item := range tree {
				all = append(all, nameOf(item))
			}
		default:
			return nil
		}
	}
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(step string) bool {
		repeated := seen[step]
		seen[step] = true
		return repeated
	})
}

// carry makes to target the change that turned from into to. The result is exact unless the change
// removes or alters something that target does not have, in which case that part of to is taken whole.
func carry(target, from, to any, key string) (result any, exact bool) {
	was, wasList := from.([]any)
	will, willBeList := to.([]any)
	switch {
	case reflect.DeepEqual(from, to):
		return target, true
	case (wasList || willBeList) && !byName(key):
		list, _ := target.([]any)
		return carryItems(list, was, will)
	case target == nil:
		return to, from == nil
	}
	if inner := steps(from, to, key); inner != nil {
		exact = true
		for _, step := range inner {
			if byName(key) && child(to, step) == nil && child(from, step) != nil {
				target = path{step}.replace(target, key, nil)
				continue
			}
			if was, will := child(from, step), child(to, step); !reflect.DeepEqual(was, will) {
				value, ok := carry(child(target, step), was, will, step)
				target, exact = path{step}.replace(target, key, value), exact && ok
			}
		}
		return target, exact
	}
	return to, true
}

func carryItems(target, from, to []any) (result any, exact bool) {
	find := func(list []any, item any) int {
		return slices.IndexFunc(list, func(other any) bool { return reflect.DeepEqual(other, item) })
	}
	among := func(list []any) func(any) bool { return func(item any) bool { return find(list, item) >= 0 } }
	removed, added := slices.DeleteFunc(slices.Clone(from), among(to)), slices.DeleteFunc(slices.Clone(to), among(from))
	list := slices.Clone(target)
	exact = len(slices.DeleteFunc(slices.Clone(removed), among(target))) == 0
	switch {
	case exact:
		for _, item := range removed {
			if i := find(list, item); i >= 0 && len(added) > 0 {
				list[i], added = added[0], added[1:]
			} else if i >= 0 {
				list = slices.Delete(list, i, i+1)
			}
		}
		list = append(list, slices.DeleteFunc(added, among(list))...)
	case len(from) == len(to) && len(from) == len(target): // the same items, written another way
		exact = true
		for i := range list {
			var ok bool
			list[i], ok = carry(list[i], from[i], to[i], "")
			exact = exact && ok
		}
	default:
		list = to
	}
	if len(list) == 0 {
		return nil, exact
	}
	return list, exact
}

// treeOf returns one of Kubernetes' values as a tree.
func treeOf[T any](value T) (tree any) {
	text, _ := json.Marshal(value)      // they all can be
	_ = utiljson.Unmarshal(text, &tree) // it was just written
	return tree
}

// typed is the reverse of treeOf.
func typed[T any](tree any) (*T, error) {
	text, err := json.Marshal(tree)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, utiljson.Unmarshal(text, value)
}
