package adapter

import (
	"cmp"
	"embed"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"
)

// Each file is named for its API group, and is read when an object of that group first turns up.
//
//go:embed builtin/*.yaml
var builtinFiles embed.FS

var builtin = sync.OnceValue(func() map[string]func() []*Adapter {
	groups := map[string]func() []*Adapter{}
	files, _ := builtinFiles.ReadDir("builtin") // it is embedded
	for _, file := range files {
		groups[strings.TrimSuffix(file.Name(), ".yaml")] = sync.OnceValue(func() []*Adapter { return readBuiltin(file.Name()) })
	}
	return groups
})

// readBuiltin leaves the slow checks of Parse to a test.
func readBuiltin(name string) (adapters []*Adapter) {
	text, _ := builtinFiles.ReadFile("builtin/" + name) // it was just listed
	var list unstructured.UnstructuredList
	text, err := yaml.YAMLToJSON(text)
	if err == nil {
		err = list.UnmarshalJSON(text)
	}
	for i := 0; err == nil && i < len(list.Items); i++ {
		a, errs := decode(&list.Items[i])
		adapters, err = append(adapters, a), errs.ToAggregate()
	}
	if err != nil {
		panic(fmt.Sprintf("built-in adapter %s: %v", name, err))
	}
	return adapters
}

// A Catalog is the built-in adapters, and a user's own, which come first. The zero Catalog has only the former.
type Catalog struct{ own map[schema.GroupKind]*Adapter }

// With returns a catalog that has one more adapter.
func (c Catalog) With(a *Adapter) Catalog {
	own := map[schema.GroupKind]*Adapter{}
	maps.Copy(own, c.own)
	own[a.GroupKind] = a
	return Catalog{own}
}

// For returns the adapter of a kind, or nil.
func (c Catalog) For(kind schema.GroupKind) *Adapter {
	if a := c.own[kind]; a != nil {
		return a
	}
	if group := builtin()[kind.Group]; group != nil {
		for _, a := range group() {
			if a.Kind == kind.Kind {
				return a
			}
		}
	}
	return nil
}

// All lists the adapters by group and kind.
func (c Catalog) All() []*Adapter {
	all := slices.Collect(maps.Values(c.own))
	for _, group := range builtin() {
		for _, a := range group() {
			if c.own[a.GroupKind] == nil {
				all = append(all, a)
			}
		}
	}
	slices.SortFunc(all, func(a, b *Adapter) int { return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Kind, b.Kind)) })
	return all
}
