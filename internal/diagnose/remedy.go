package diagnose

import (
	"fmt"
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// A Rank says how far a remedy strays from what the author meant.
type Rank int

const (
	slip     Rank = iota // writes what was meant
	policy               // changes how a rule is applied, and keeps its purpose
	number               // moves a number a little
	capacity             // adds nodes
	displace             // makes room at other pods' cost
	soften               // turns a requirement into a preference
	shrink               // asks for much less
	drop                 // gives a rule up
)

// A Remedy is a change that might help. It refers to nothing in the World, so it outlives its diagnosis.
type Remedy struct {
	Subject         Key // one fix holds at most one remedy for a subject
	Becomes         Key // the subject of a rule that it rewrites, which is then not to be undone
	Rank            Rank
	Text, GivesUp   string
	BreaksIsolation bool

	Edits     []Edit
	Creates   []runtime.Object
	AddsNodes bool // as many, and of such a kind, as trying it finds to be needed

	Nodes []answer.NodeCount // those among Creates

	// Milder gives the same remedy with a number that asks less, for each notch below Notches. Notch 0 asks least.
	Milder  func(notch int) Remedy
	Notches int
}

// Dial returns the remedy for the most of some number, which a search can turn down as far as the least.
// The function outlives the diagnosis, so it must not look at the World.
func Dial(least, most int, remedy func(n int) Remedy) Remedy {
	m := remedy(most)
	m.Notches, m.Milder = most-least, func(notch int) Remedy { return remedy(least + notch) }
	return m
}

// These are the subjects of remedies that answer no one rule.
var (
	AboutPriority = Key{Rule: "priority"}
	aboutStrategy = Key{Rule: "strategy"}
	aboutOrder    = Key{Rule: "order"}
	aboutReplicas = Key{Rule: "replicas"}
	aboutNodes    = Key{Rule: "nodes"}
)

// An Edit changes a copy of an object as the user gave it. That may lack what admission
// or an earlier apply added, so an edit reaches into it through at, which forgives.
type Edit struct {
	Ref   sim.Ref
	Apply func(runtime.Object)
}

func propose(r Rank, e Edit, format string, args ...any) Remedy {
	return Remedy{Rank: r, Edits: []Edit{e}, Text: fmt.Sprintf(format, args...)}
}

func isSlip(m Remedy) bool { return m.Rank == slip }

func (m Remedy) costing(format string, args ...any) Remedy {
	m.GivesUp = fmt.Sprintf(format, args...)
	return m
}

func (m Remedy) breaking(isolation bool) Remedy {
	m.BreaksIsolation = isolation
	return m
}

// editOf edits an object of one type, and leaves any other alone.
func editOf[T runtime.Object](ref sim.Ref, apply func(T)) Edit {
	return Edit{ref, func(object runtime.Object) {
		if typed, ok := object.(T); ok {
			apply(typed)
		}
	}}
}

func editSpecOf(ref sim.Ref, apply func(*v1.PodSpec)) Edit {
	return Edit{ref, func(object runtime.Object) {
		_, spec := podIn(object)
		apply(spec)
	}}
}

func (d *Diagnosis) editSpec(apply func(*v1.PodSpec)) Edit { return editSpecOf(d.workload.Ref, apply) }

// podIn returns the parts of a pod, or of a workload's template.
func podIn(object runtime.Object) (*metav1.ObjectMeta, *v1.PodSpec) {
	if pod, ok := object.(*v1.Pod); ok {
		return &pod.ObjectMeta, &pod.Spec
	}
	template, _ := admission.Template(object)
	template = orBlank(template)
	return &template.ObjectMeta, &template.Spec
}

// at returns an element of a list, or a blank that belongs to nothing if there is none.
func at[T any](list []T, i int) *T {
	if i < 0 || i >= len(list) {
		return new(T)
	}
	return &list[i]
}

func orBlank[T any](p *T) *T {
	if p == nil {
		return new(T)
	}
	return p
}

// filled returns what a field points at, having made it if need be.
func filled[T any](p **T) *T {
	*p = orBlank(*p)
	return *p
}

// cut removes an element from a list, and reports whether there was one.
func cut[T any](list *[]T, i int) (removed T, ok bool) {
	if i < 0 || i >= len(*list) {
		return removed, false
	}
	removed = (*list)[i]
	if *list = slices.Delete(*list, i, i+1); len(*list) == 0 {
		*list = nil
	}
	return removed, true
}

func nilIfBlank[T any](p **T) {
	if *p != nil && reflect.ValueOf(*p).Elem().IsZero() {
		*p = nil
	}
}

// Tidy removes the parts of an affinity that an edit has emptied.
func Tidy(spec *v1.PodSpec) {
	a := orBlank(spec.Affinity)
	nilIfBlank(&a.NodeAffinity)
	nilIfBlank(&a.PodAffinity)
	nilIfBlank(&a.PodAntiAffinity)
	nilIfBlank(&spec.Affinity)
}

func (d *Diagnosis) fewerReplicas() []Remedy {
	wl, placed := d.workload, int32(0)
	if !wl.Scalable() || d.world.Autoscaler(wl) != nil || d.group() != nil {
		return nil
	}
	for _, p := range wl.Pods() {
		if p.Node != "" && !p.Terminating {
			placed++
		}
	}
	if d.pod.Stalled() {
		placed = 1 // any more share a node only by luck
	}
	if placed == 0 || int(placed) >= wl.Replicas {
		return nil
	}
	scale := Edit{wl.Ref, func(object runtime.Object) {
		switch o := object.(type) {
		case *appsv1.Deployment:
			o.Spec.Replicas = &placed
		case *appsv1.StatefulSet:
			o.Spec.Replicas = &placed
		case *appsv1.ReplicaSet:
			o.Spec.Replicas = &placed
		case *v1.ReplicationController:
			o.Spec.Replicas = &placed
		}
	}}
	m := propose(shrink, scale, "run %s instead of %d", words.Count(int(placed), "replica"), wl.Replicas).
		costing("the capacity and redundancy of %s", words.Count(wl.Replicas-int(placed), "replica"))
	m.Subject = aboutReplicas
	return []Remedy{m}
}
