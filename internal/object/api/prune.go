package api

import (
	"reflect"
	"strings"
)

// Pruner returns a function that clears, in an object of r's Type, all but the metadata and the
// fields that scheduling reads.
func (r *Resource) Pruner() func(object reflect.Value) {
	words := strings.Fields(strings.NewReplacer("{", " { ", "}", " } ").Replace("metadata " + r.Fields + "}"))
	return parse(&words).pruner(reflect.TypeOf(r.Type))
}

// A selection is the members to keep, by their names in JSON. The nil selection keeps all.
type selection map[string]selection

// parse takes words up to the closing brace.
func parse(words *[]string) selection {
	next := func() (word string) {
		word, *words = (*words)[0], (*words)[1:]
		return word
	}
	s := selection{}
	for name := next(); name != "}"; name = next() {
		if s[name] = nil; (*words)[0] == "{" {
			next()
			s[name] = parse(words)
		}
		if name[0] == '~' {
			delete(s, name)
		}
	}
	return s
}

func (s selection) pruner(t reflect.Type) func(reflect.Value) {
	for t.Kind() == reflect.Pointer || t.Kind() == reflect.Slice {
		t = t.Elem()
	}
	if s == nil || t.Kind() != reflect.Struct {
		return func(reflect.Value) {}
	}
	fields := make([]func(reflect.Value), t.NumField())
	for i := range fields {
		name, _, _ := strings.Cut(t.Field(i).Tag.Get("json"), ",")
		switch inner, kept := s[name]; {
		case name == "": // its members are inline
			fields[i] = s.pruner(t.Field(i).Type)
		case kept:
			fields[i] = inner.pruner(t.Field(i).Type)
		default:
			fields[i] = reflect.Value.SetZero
		}
	}
	var prune func(reflect.Value)
	prune = func(v reflect.Value) {
		switch v.Kind() {
		case reflect.Pointer:
			prune(v.Elem())
		case reflect.Slice:
			for i := range v.Len() {
				prune(v.Index(i))
			}
		case reflect.Struct:
			for i, field := range fields {
				field(v.Field(i))
			}
		}
	}
	return prune
}
