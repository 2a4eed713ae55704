package adapter

import (
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// The keys that steer a template.
const (
	keyEach   = "$each"
	keyWhen   = "$when"
	keyUnless = "$unless"
	keyMerge  = "$merge"
	keyValue  = "$value"
)

var directives = []string{keyEach, keyWhen, keyUnless, keyMerge, keyValue}

// A run is one adapter at work on one resource.
type run struct {
	adapter  *Adapter
	resource *unstructured.Unstructured
	work     int
	open     map[string]bool // the lets being worked out
}

// A scope holds variables. A let is worked out where it is used, and so may read the variables of loops.
type scope struct {
	*run
	outer  *scope
	bound  map[string]value
	worked map[string]value
}

func newScope(a *Adapter, resource *unstructured.Unstructured) *scope {
	whole := valueOf(resource)
	return &scope{run: &run{adapter: a, resource: resource, open: map[string]bool{}}, worked: map[string]value{}, bound: map[string]value{
		"name": {data: resource.GetName()}, "metadata": whole.child("metadata"), "spec": whole.child("spec"), "status": whole.child("status"),
	}}
}

func (s *scope) with(name string, v value) *scope {
	return &scope{run: s.run, outer: s, bound: map[string]value{name: v}, worked: map[string]value{}}
}

func (s *scope) lookUp(name string) (value, error) {
	for in := s; in != nil; in = in.outer {
		if v, ok := in.bound[name]; ok {
			return v, nil
		}
	}
	if v, ok := s.worked[name]; ok {
		return v, nil
	}
	template, ok := s.adapter.spec.Let[name]
	switch {
	case !ok:
		return value{}, fmt.Errorf("%s is not defined here", name)
	case s.open[name]:
		return value{}, fmt.Errorf("%s is defined by itself", name)
	}
	s.open[name] = true
	defer delete(s.open, name)
	v, err := s.render(template, "")
	s.worked[name] = v
	return v, err
}

// render fills in a template that lies under a key. What gives nothing is left out, as is an object or list left empty by that.
func (s *scope) render(template any, key string) (value, error) {
	if err := s.charge(nil); err != nil {
		return value{}, err
	}
	switch t := template.(type) {
	case string:
		return s.renderText(t)
	case []any:
		return s.renderList(t, key)
	case map[string]any:
		return s.renderObject(t, key)
	}
	return value{data: template}, nil
}

func (s *scope) renderText(template string) (value, error) {
	parts, err := split(template)
	if err != nil {
		return value{}, err
	}
	if len(parts) == 3 && parts[0]+parts[2] == "" {
		return s.evaluate(parts[1])
	}
	for i := 1; i < len(parts); i += 2 {
		v, err := s.evaluate(parts[i])
		if err != nil || v.data == nil {
			return value{}, err
		}
		switch v.data.(type) {
		case []any, map[string]any:
			return value{}, &expressionError{parts[i], errors.New("a list or object cannot be part of a text")}
		}
		parts[i] = fmt.Sprint(v.data)
	}
	return value{data: strings.Join(parts, "")}, nil
}

// split cuts a text into plain parts and, at the odd places between them, expressions.
func split(text string) (parts []string, _ error) {
	for {
		plain, rest, found := strings.Cut(text, "${")
		if parts = append(parts, plain); !found {
			return parts, nil
		}
		end := closingBrace(rest)
		if end < 0 {
			return nil, errors.New("a ${ has no }")
		}
		parts, text = append(parts, rest[:end]), rest[end+1:]
	}
}

func closingBrace(text string) int {
	depth, quote := 0, byte(0)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\\':
			i++
		case c == quote:
			quote = 0
		case quote != 0:
		case c == '\'' || c == '"':
			quote = c
		case c == '{':
			depth++
		case c == '}' && depth == 0:
			return i
		case c == '}':
			depth--
		}
	}
	return -1
}

func (s *scope) renderObject(template map[string]any, key string) (value, error) {
	for _, directive := range []string{keyWhen, keyUnless} {
		if condition, ok := template[directive].(string); ok {
			if v, err := s.evaluate(condition); err != nil || v.holds() != (directive == keyWhen) {
				return value{}, err
			}
		}
	}
	if inner, ok := template[keyValue]; ok {
		return s.render(inner, key)
	}
	var result value
	layers, _ := template[keyMerge].([]any)
	for _, layer := range layers {
		v, err := s.render(layer, key)
		if err != nil {
			return value{}, err
		}
		result = value{merge(result.data, v.data, key), append(result.origins, v.origins...)}
	}
	object := map[string]any{}
	for _, name := range slices.Sorted(maps.Keys(template)) {
		if slices.Contains(directives, name) {
			continue
		}
		v, err := s.render(template[name], name)
		if err != nil {
			return value{}, err
		}
		if result.origins = append(result.origins, v.under(name)...); v.data != nil {
			object[name] = v.data
		}
	}
	if len(object) > 0 || len(template) == 0 {
		result.data = merge(result.data, object, key)
	}
	return result, nil
}

func (s *scope) renderList(template []any, key string) (value, error) {
	items, err := s.renderItems(template)
	if err != nil || len(items) == 0 && len(template) > 0 {
		return value{}, err
	}
	return listOf(items, key), nil
}

func listOf(items []value, key string) value {
	list, origins := make([]any, len(items)), []origin(nil)
	for i, item := range items {
		step := indexStep(i)
		if byName(key) {
			step = nameOf(item.data)
		}
		list[i], origins = item.data, append(origins, item.under(step)...)
	}
	return value{list, origins}
}

// renderItems fills in the template of a list, and keeps its items apart.
func (s *scope) renderItems(template any) (items []value, _ error) {
	list, isList := template.([]any)
	if !isList {
		v, err := s.render(template, "")
		if err != nil {
			return nil, err
		}
		return v.items()
	}
	for _, item := range list {
		object, _ := item.(map[string]any)
		loops, err := loopsOf(object)
		if err == nil {
			err = s.repeat(loops, func(s *scope) error {
				v, err := s.render(item, "")
				if v.data != nil {
					items = append(items, v)
				}
				return err
			})
		}
		if err != nil {
			return nil, err
		}
	}
	return items, nil
}

func (v value) items() ([]value, error) {
	list, isList := v.data.([]any)
	if !isList && v.data != nil {
		return nil, v.fault(nil, "must be a list")
	}
	items := make([]value, len(list))
	for i := range list {
		items[i] = v.child(indexStep(i))
	}
	return items, nil
}

// A loop is "variable in expression".
type loop struct{ variable, over string }

var loopText = regexp.MustCompile(`(?s)^([A-Za-z_]\w*) in (.+)$`)

// loopsOf reads $each, which is one loop or a list of them, outermost first.
func loopsOf(template map[string]any) (loops []loop, _ error) {
	each, ok := template[keyEach]
	texts, isList := each.([]any)
	if ok && !isList {
		texts = []any{each}
	}
	for _, text := range texts {
		text, _ := text.(string)
		match := loopText.FindStringSubmatch(text)
		if match == nil {
			return nil, errors.New(`must be like "pool in spec.pools"`)
		}
		loops = append(loops, loop{match[1], match[2]})
	}
	return loops, nil
}

func (s *scope) repeat(loops []loop, body func(*scope) error) error {
	if len(loops) == 0 {
		return body(s)
	}
	over, err := s.evaluate(loops[0].over)
	if err != nil {
		return err
	}
	items, err := over.items()
	for i := 0; err == nil && i < len(items); i++ {
		err = s.with(loops[0].variable, items[i]).repeat(loops[1:], body)
	}
	return err
}
