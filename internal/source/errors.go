package source

import (
	"errors"
	"fmt"
	"iter"
	"reflect"
	"slices"
	"strings"
	"unicode"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/berth-scheduler/berth/internal/fieldtype"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/object"
)

// An Error is a fault in the user's input. It never quotes a value that could be a secret.
type Error struct {
	object.Origin
	Cause string
	Help  string // may be empty

	foreign bool // the document is sound, but is no Kubernetes object
	clutter bool // it is unsound, but nothing in it suggests an object that a cluster needs
}

func (e *Error) Error() string {
	// Each part may quote the user's text, which must not start a line of its own.
	oneLine := strings.NewReplacer("\n", `\n`).Replace
	text := oneLine(fmt.Sprintf("%s: %s", e.Origin, e.Cause))
	if e.Template != "" {
		text += "\nnote: rendered from " + oneLine(e.Template)
	}
	if e.Help != "" {
		text += "\nhelp: " + oneLine(e.Help)
	}
	return text
}

// explain words the failure to decode o into target.
func explain(o *item, target any, err error) *Error {
	semantic, ok := errors.AsType[*json.SemanticError](err)
	switch {
	case !ok && jsontext.Value(o.json).IsValid(lenient):
		return o.fault("", "holds a number that is too large, or is nested too deeply", "")
	case !ok:
		return o.fault("", "invalid JSON", "")
	}
	steps := slices.Collect(semantic.JSONPointer.Tokens())
	path := fieldtype.Path(steps)
	shown := make([]string, len(steps))
	for i, step := range steps {
		shown[i] = withoutValue(step)
	}
	switch last := len(steps) - 1; {
	case errors.Is(err, errOutsize):
		return o.fault(path, fieldtype.Path(shown)+": "+errOutsize.Error(), "")
	case errors.Is(err, json.ErrUnknownName):
		// Where secrets are written, a comma or a line break can make a field of part of one.
		if o.kind == "Secret" || slices.Contains(steps[:last], "env") {
			shown[last] = elided
		}
		if steps[last] = withoutValue(steps[last]); shown[last] == elided && !isASCII(steps[last]) {
			steps[last] = elided
		}
		return o.fault(path, fieldtype.Path(shown)+": unknown field", whereFieldBelongs(reflect.TypeOf(target), semantic.GoType, steps))
	}
	want, help := fieldtype.Wanted(semantic)
	return o.fault(path, fieldtype.Path(shown)+": must be "+want, help)
}

// elided stands for text that may be secret.
const elided = "<hidden>"

// withoutValue shortens a key that has run into its value, as in {value:secret} or PASSWORD=secret.
func withoutValue(key string) string {
	if i := strings.IndexAny(key, ":= "); i >= 0 && i+1 < len(key) {
		return key[:i+1] + elided
	}
	return key
}

func isASCII(s string) bool {
	return !strings.ContainsFunc(s, func(r rune) bool { return r > unicode.MaxASCII })
}

// whereFieldBelongs guesses what was meant by the last of steps, which its parent type does not have.
func whereFieldBelongs(root, parent reflect.Type, steps []string) string {
	name := steps[len(steps)-1]
	if !isASCII(name) {
		return fmt.Sprintf("the name is spelled %+q: type it again", name)
	}
	var siblings []string
	for sibling := range jsonFields(parent) {
		siblings = append(siblings, sibling)
	}
	misspelled, _ := nearmiss.Best(name, siblings)

	// Look below each ancestor in turn, from the closest: indentation slips by a level or two.
	ancestors := []reflect.Type{root}
	for _, step := range steps[:len(steps)-1] {
		ancestors = append(ancestors, stepInto(ancestors[len(ancestors)-1], step))
	}
	for i := len(ancestors) - 1; i >= 0 && !strings.EqualFold(misspelled, name); i-- {
		if misspelled != "" && i < len(ancestors)-3 {
			break
		}
		if below, found := findField(ancestors[i], name); found {
			place := strings.Trim(fieldtype.Path(steps[:i])+below, ".")
			if place == "" {
				return name + " belongs at the top level: check the indentation"
			}
			return fmt.Sprintf("%s belongs under %s: check the indentation", name, place)
		}
	}
	if misspelled != "" {
		return fmt.Sprintf("did you mean %s?", misspelled)
	}
	return "the fields here are " + strings.Join(siblings, ", ")
}

// findField returns the shortest path from t to a struct with the named field.
func findField(t reflect.Type, name string) (path string, found bool) {
	type place struct {
		t    reflect.Type
		path string
	}
	for queue := []place{{t, ""}}; len(queue) > 0; queue = queue[1:] {
		here := queue[0]
		for field, inner := range jsonFields(here.t) {
			if field == name {
				return here.path, true
			}
			next := place{inner, here.path + "." + field}
			if inner.Kind() == reflect.Slice {
				next = place{inner.Elem(), next.path + "[]"}
			}
			if field != "status" && strings.Count(next.path, ".") <= 3 {
				queue = append(queue, next)
			}
		}
	}
	return "", false
}

func stepInto(t reflect.Type, step string) reflect.Type {
	for name, inner := range jsonFields(t) {
		if name == step {
			return inner
		}
	}
	return indirect(t).Elem() // of a slice or map
}

// jsonFields yields the names and types of a struct's fields, and nothing for other types.
func jsonFields(t reflect.Type) iter.Seq2[string, reflect.Type] {
	return func(yield func(string, reflect.Type) bool) {
		if indirect(t).Kind() != reflect.Struct {
			return
		}
		for field := range indirect(t).Fields() {
			name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
			if name == "" && field.Anonymous {
				for name, inner := range jsonFields(field.Type) {
					if !yield(name, inner) {
						return
					}
				}
			} else if name != "" && name != "-" && !yield(name, field.Type) {
				return
			}
		}
	}
}

func indirect(t reflect.Type) reflect.Type {
	if t.Kind() == reflect.Pointer {
		return t.Elem()
	}
	return t
}

// Faults are the first few errors in an input.
type Faults []error

func (f Faults) Error() string   { return errors.Join(f...).Error() }
func (f Faults) Unwrap() []error { return f }

func joinFaults(faults []*Error) error {
	if len(faults) == 0 {
		return nil
	}
	var first Faults
	for _, fault := range faults[:min(len(faults), maxFaults)] {
		first = append(first, fault)
	}
	return first
}
