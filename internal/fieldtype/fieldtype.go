// Package fieldtype says, in a user's words, which field of a document holds a
// value of the wrong type. It never quotes the value.
package fieldtype

import (
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation/field"
)

// Fault finds the field that keeps a document from being decoded as a T, and blames root if none does.
func Fault[T any](document []byte, root *field.Path) *field.Error {
	wrong, ok := errors.AsType[*json.SemanticError](json.Unmarshal(document, new(T)))
	if !ok {
		return field.TypeInvalid(root, field.OmitValueType{}, "holds a value of the wrong type")
	}
	want, help := Wanted(wrong)
	return field.TypeInvalid(field.NewPath(Path(slices.Collect(wrong.JSONPointer.Tokens()))), field.OmitValueType{}, strings.TrimSuffix("must be "+want+"; "+help, "; "))
}

// Wanted describes the type that a field must have, and the usual way to give it that, if there is one.
func Wanted(wrong *json.SemanticError) (want, help string) {
	t := wrong.GoType
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	switch {
	case t == reflect.TypeFor[resource.Quantity]():
		return "a quantity", "write CPU as 500m or 2, and memory as 512Mi or 4Gi"
	case t == reflect.TypeFor[intstr.IntOrString]():
		return "a whole number or a string", ""
	case t == reflect.TypeFor[metav1.Time]():
		return "a time such as 2026-01-02T15:04:05Z", ""
	case t == reflect.TypeFor[[]byte]():
		return "base64 text", ""
	case t.Kind() == reflect.String && (wrong.JSONKind == '{' || wrong.JSONKind == '['):
		return "a string", "check the indentation, and put a value that holds ': ' or brackets in quotes"
	case t.Kind() == reflect.String:
		return "a string", `put the value in quotes: unquoted, YAML reads 1.30 as a number and true, yes or on as a boolean`
	case t.Kind() == reflect.Bool:
		return "true or false", "write it without quotes"
	case t.Kind() == reflect.Slice:
		return "a list", `start each entry with "- "`
	case t.Kind() == reflect.Map, t.Kind() == reflect.Struct:
		return "a mapping", `write each entry as "key: value", with a space after the colon and no dash`
	case wrong.JSONKind == '"':
		help = "write it without quotes"
	}
	return fmt.Sprintf("a whole number of at most %d bits", 8*t.Size()), help
}

// Path joins steps as the API server's messages do.
func Path(steps []string) string {
	var path string
	for _, step := range steps {
		if strings.Trim(step, "0123456789") == "" || strings.ContainsAny(step, "./") {
			path += "[" + step + "]"
		} else {
			path += "." + step
		}
	}
	return strings.TrimPrefix(path, ".")
}
