package adapter

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"regexp"
	"slices"
	"strings"

	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/nearmiss"
)

// A checker finds an adapter's mistakes before any resource meets them.
type checker struct {
	*Adapter
	variables []string
	errs      field.ErrorList
}

// aliases says which of the resource's fields a variable stands for.
type aliases map[string]path

var variableName = regexp.MustCompile(`^[A-Za-z_]\w*$`)

func (a *Adapter) check() field.ErrorList {
	c, spec := &checker{Adapter: a, variables: a.variables()}, field.NewPath("spec")
	if a.spec.Fields == nil {
		return field.ErrorList{field.Required(spec.Child("fields"), "the resource's fields that its pods depend on")}
	}
	c.fields(a.spec.Fields, spec.Child("fields"))
	own := aliases{"metadata": {"metadata"}, "spec": {"spec"}, "status": {"status"}}
	for section, t := range map[string]struct {
		templates map[string]any
		of        reflect.Type
	}{"let": {a.spec.Let, nil}, "related": {a.spec.Related, reflect.TypeFor[Query]()}} {
		for name, template := range t.templates {
			if !variableName.MatchString(name) || slices.Contains(resourceVariables, name) {
				c.fail(spec.Child(section, name), "a variable cannot have this name")
			}
			c.template(template, t.of, spec.Child(section, name), own, false)
		}
	}
	c.template(a.spec.Sets, reflect.TypeFor[[]setSpec](), spec.Child("sets"), own, false)
	c.template(a.spec.Budgets, reflect.TypeFor[[]policyv1.PodDisruptionBudget](), spec.Child("budgets"), own, false)
	c.template(a.spec.Unchecked, reflect.TypeFor[[]string](), spec.Child("unchecked"), own, false)
	slices.SortStableFunc(c.errs, func(a, b *field.Error) int { return strings.Compare(a.Field, b.Field) })
	return c.errs
}

func (c *checker) fail(at *field.Path, format string, args ...any) {
	c.errs = append(c.errs, field.Invalid(at, field.OmitValueType{}, fmt.Sprintf(format, args...)))
}

func (c *checker) fields(fields map[string]any, at *field.Path) {
	for name, inner := range fields {
		if inner, ok := inner.(map[string]any); ok {
			c.fields(inner, at.Child(name))
			continue
		}
		if text, _ := inner.(string); !slices.Contains(treatments, Treatment(text)) {
			c.errs = append(c.errs, field.NotSupported(at.Child(name), inner, treatments))
		}
	}
}

// template checks one that must give a value of type t, or anything for nil.
func (c *checker) template(template any, t reflect.Type, at *field.Path, known aliases, inList bool) {
	for t != nil && t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	if t != nil && t.Kind() == reflect.Interface {
		t = nil
	}
	switch template := template.(type) {
	case nil:
	case map[string]any:
		c.object(template, t, at, known, inList)
	case []any:
		if t != nil && t.Kind() != reflect.Slice {
			c.fail(at, "cannot be a list")
			return
		}
		for i, item := range template {
			c.template(item, elementOf(t), at.Index(i), known, true)
		}
	default:
		text, _ := template.(string)
		parts, err := split(text)
		if err != nil {
			c.fail(at, "%v", err)
		}
		for i := 1; i < len(parts); i += 2 {
			c.expression(parts[i], at, known)
		}
		if len(parts) == 1 && t != nil {
			literal, _ := json.Marshal(template) // it was read from JSON
			if _, wanted := misfit(literal, reflect.New(t).Interface()); wanted != "" {
				c.fail(at, "%s", wanted)
			} else if _, ok := styles[style(text)]; !ok && t == reflect.TypeFor[style]() {
				c.fail(at, "must be %s", oneOf(styles))
			}
		}
	}
}

func elementOf(t reflect.Type) reflect.Type {
	if t == nil {
		return nil
	}
	return t.Elem()
}

func (c *checker) object(template map[string]any, t reflect.Type, at *field.Path, known aliases, inList bool) {
	loops, err := loopsOf(template)
	if err != nil {
		c.fail(at.Child(keyEach), "%v", err)
	} else if loops != nil && !inList {
		c.fail(at.Child(keyEach), "only an item of a list can be repeated")
	}
	for _, l := range loops {
		over := c.expression(l.over, at.Child(keyEach), known)
		known = maps.Clone(known)
		known[l.variable] = over
	}
	for name, inner := range template {
		here := at.Child(name)
		switch layers, isList := inner.([]any); {
		case name == keyEach:
		case name == keyWhen || name == keyUnless:
			text, _ := inner.(string)
			if text == "" || strings.HasPrefix(text, "${") {
				c.fail(here, "must be an expression, without ${ }")
				continue
			}
			c.expression(text, here, known)
		case name == keyValue:
			c.template(inner, t, here, known, false)
		case name == keyMerge && !isList:
			c.fail(here, "must be a list")
		case name == keyMerge:
			for i, layer := range layers {
				c.template(layer, t, here.Index(i), known, false)
			}
		case strings.HasPrefix(name, "$"):
			c.errs = append(c.errs, field.NotSupported(here, name, directives))
		case t == nil || t.Kind() == reflect.Map:
			c.template(inner, elementOf(t), here, known, false)
		case t.Kind() != reflect.Struct:
			c.fail(at, "cannot be an object")
			return
		case fieldsOf(t)[name] == nil:
			c.errs = append(c.errs, noSuchField(t, at, name))
		default:
			c.template(inner, fieldsOf(t)[name], here, known, false)
		}
	}
}

// expression returns the resource's field that it names, if it does.
func (c *checker) expression(text string, at *field.Path, known aliases) (named path) {
	e, err := c.compile(text)
	if err != nil {
		c.fail(at, "${%s}: %v", text, err)
	}
	for _, a := range e {
		if a.program == nil && !slices.Contains(c.variables, a.variable) {
			c.fail(at, "${%s}: there is no variable %s%s", text, a.variable, hint(a.variable, c.variables))
		}
		for _, read := range a.reads {
			if root := known[read[0]]; root != nil {
				if named = root.to(read[1:]...); !c.keeps(named) {
					c.fail(at, "${%s}: spec.fields does not keep %s", text, strings.Join(named, "."))
				}
			}
		}
	}
	if len(e) != 1 || e[0].program != nil {
		return nil
	}
	return named
}

// fieldsOf gives a struct's fields by their names in JSON.
func fieldsOf(t reflect.Type) map[string]reflect.Type {
	fields := map[string]reflect.Type{}
	for f := range t.Fields() {
		if name, _, _ := strings.Cut(f.Tag.Get("json"), ","); name != "" {
			fields[name] = f.Type
		} else if f.Anonymous {
			maps.Copy(fields, fieldsOf(f.Type))
		}
	}
	return fields
}

func noSuchField(t reflect.Type, at *field.Path, name string) *field.Error {
	return field.Invalid(at.Child(name), field.OmitValueType{}, "there is no such field"+hint(name, slices.Sorted(maps.Keys(fieldsOf(t)))))
}

func hint(written string, names []string) string {
	if meant, ok := nearmiss.Best(written, names); ok {
		return "; did you mean " + meant + "?"
	}
	return ""
}
