// Package api is the one table of the resources that berth reads, and of the fields that matter in each.
// Snapshots, the watches of serve and the RBAC files in deploy all follow it.
package api

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/release"
)

// A Resource is a type of object that a snapshot holds.
type Resource struct {
	APIVersion, Kind string
	Name             string // in URLs and RBAC rules
	Namespaced       bool
	AddOn            bool           // most clusters do not serve it
	Type             runtime.Object // empty; nil for a kind with no Go type
	Watch            Watch
	Needs            []release.Feature // without which the scheduler has no use for it, and its role may lack it
	Fields           string            // besides metadata
	Template         string            // the path of its pod template
	Without          string            // what goes unchecked if it cannot be listed; "" if berth cannot answer at all
}

// Watch says what serve keeps of a resource.
type Watch int

// The ways to watch.
const (
	Unwatched Watch = iota
	Whole
	Trimmed // to its Fields, less those marked ~
)

// All are the rows of the table, in order.
var All []*Resource

func add(r Resource) *Resource {
	All = append(All, &r)
	return &r
}

// Watched returns the resources that serve follows in a release.
func Watched(in release.Release) []*Resource {
	lacks := func(f release.Feature) bool { return !in.Has(f) }
	return slices.DeleteFunc(slices.Clone(All), func(r *Resource) bool { return r.Watch == Unwatched || slices.ContainsFunc(r.Needs, lacks) })
}

// Named returns the resource whose String is name, or nil.
func Named(name string) *Resource {
	return find(func(r *Resource) bool { return r.String() == name })
}

// OfKind returns the first resource whose objects are of a kind, or nil.
func OfKind(kind string) *Resource {
	return find(func(r *Resource) bool { return r.Kind == kind })
}

func find(matches func(*Resource) bool) *Resource {
	for _, r := range append(slices.Clip(All), AutoscalerStatus) {
		if matches(r) {
			return r
		}
	}
	return nil
}

// New returns an empty object to decode into.
func (r *Resource) New() runtime.Object {
	if r.Type == nil {
		return &unstructured.Unstructured{}
	}
	return r.Type.DeepCopyObject()
}

// GroupVersionKind is the type of its objects.
func (r *Resource) GroupVersionKind() schema.GroupVersionKind {
	return schema.FromAPIVersionAndKind(r.APIVersion, r.Kind)
}

// String names it as kubectl and an [object.Gap] do: "poddisruptionbudgets.policy".
func (r *Resource) String() string {
	return strings.TrimSuffix(r.Name+"."+r.GroupVersionKind().Group, ".")
}

// Path is where a server has its group and version.
func (r *Resource) Path() string {
	if r.APIVersion == "v1" {
		return "/api/v1"
	}
	return "/apis/" + r.APIVersion
}
