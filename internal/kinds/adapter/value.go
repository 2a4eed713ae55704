package adapter

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// A value is a tree that knows which of its parts are copies of objects' fields.
// An absent value has an origin too: the field that would give it.
type value struct {
	data    any
	origins []origin // where two cover one part, the later was laid over the earlier
}

// An origin says that the part of a value at one path is an object's field at another.
type origin struct {
	at     path
	object *unstructured.Unstructured
	field  path
}

// A Field is a place in a custom resource, or in an object that it refers to.
type Field struct {
	Object *unstructured.Unstructured
	Path   *field.Path
}

func (o origin) spelt() Field { return Field{o.object, o.field.field(o.object.Object)} }

func valueOf(object *unstructured.Unstructured) value {
	return value{object.Object, []origin{{object: object}}}
}

func (v value) child(step string) value {
	inner := value{data: child(v.data, step)}
	for _, o := range v.origins {
		switch {
		case len(o.at) == 0:
			inner.origins = append(inner.origins, origin{nil, o.object, o.field.to(step)})
		case o.at[0] == step:
			inner.origins = append(inner.origins, origin{o.at[1:], o.object, o.field})
		}
	}
	return inner
}

// under returns its origins as those of a value that holds it.
func (v value) under(step string) []origin {
	origins := make([]origin, len(v.origins))
	for i, o := range v.origins {
		origins[i] = origin{path{step}.to(o.at...), o.object, o.field}
	}
	return origins
}

// source finds the field behind a part: the topmost that is set, or else the one that is there for just that part.
func (v value) source(at path) (found origin, ok bool) {
	set, depth := false, -1
	for _, o := range v.origins {
		if !at.within(o.at) {
			continue
		}
		candidate := origin{at, o.object, o.field.to(at[len(o.at):]...)}
		if isSet := candidate.field.in(o.object.Object) != nil; isSet || !set && len(o.at) > depth {
			found, set, depth, ok = candidate, isSet, len(o.at), true
		}
	}
	return found, ok
}

// holds is how a value counts as a condition.
func (v value) holds() bool { return v.data != nil && v.data != false }
