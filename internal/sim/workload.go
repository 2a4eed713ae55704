package sim

import (
	"cmp"
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/object"
)

// A Ref names an object.
type Ref struct{ Namespace, Kind, Name string }

// String leaves the namespace out: "Deployment/web".
func (r Ref) String() string { return r.Kind + "/" + r.Name }

// Compare orders by namespace, name and kind.
func (r Ref) Compare(other Ref) int {
	if r.Namespace != other.Namespace {
		return strings.Compare(r.Namespace, other.Namespace)
	}
	return cmp.Or(CompareNames(r.Name, other.Name), strings.Compare(r.Kind, other.Kind))
}

// CompareNames orders names as text, except that web-2 comes before web-10.
func CompareNames(a, b string) int {
	if order := strings.Compare(withoutNumber(a), withoutNumber(b)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(len(a), len(b)), strings.Compare(a, b))
}

// withoutNumber drops a name's trailing digits. Sorting calls it too often for strings.TrimRightFunc.
func withoutNumber(name string) string {
	for name != "" && '0' <= name[len(name)-1] && name[len(name)-1] <= '9' {
		name = name[:len(name)-1]
	}
	return name
}

// A Workload is whatever answers for some pods: a controller, or a bare pod by
// itself. A Deployment stands for its ReplicaSets. A CronJob's Jobs in the cluster
// are workloads of their own, and a CronJob that is applied runs once.
type Workload struct {
	Ref
	// Object is defaulted, and merged with what the cluster had. It is nil if the
	// snapshot holds only the pods, which then stand in for template and replicas.
	Object runtime.Object
	// Adapter knows its kind, and Set is what Object asks for. Without an Object, Set has only a style.
	Adapter *kinds.Kind
	Set     kinds.PodSet
	// Custom is set for a custom resource's set, whose Object is then a stand-in. See [World.Locate].
	Custom *adapter.Set
	// Manifest is the last one applied to it, or nil.
	Manifest *object.Manifest
	// Action is what the last Apply, Put or Scale did, or "" if there was none.
	Action Action
	// Replicas is how many pods it should have, and Before how many until Action.
	Replicas, Before int
	// Unchecked is set if its controller is not simulated, and says so. See [Workload.Operated].
	Unchecked string
	// Steps is the course of its rollout so far.
	Steps []Step

	*roster               // a pointer, so that undoing a change to the workload does not take back its records
	revisions []*revision // oldest first; the last is the current one
	reach     *daemonReach
	resource  *resource // with Custom
	members   *members  // with Custom, for an Ordinal set
	adopted   []Ref     // the workloads between its resource and its pods
	vacant    []slot    // of an operator's pods that have gone
	refusal   error     // why its next pod was not created
	deleted   bool
	serial    int // for pod names
}

// A Step is where a rollout stood after its controller had done what it could.
type Step struct {
	Old   int `json:"old"`   // pods of earlier templates, terminating ones left out
	New   int `json:"new"`   // pods of the new template
	Ready int `json:"ready"` // of both
}

// An Autoscaler is a HorizontalPodAutoscaler's range of replicas.
type Autoscaler struct {
	Name     string
	Min, Max int
	wakes    bool // it scales up from 0
}

// Autoscaler returns the HorizontalPodAutoscaler of a workload, or the one that KEDA makes for it, or nil.
func (w *World) Autoscaler(wl *Workload) *Autoscaler {
	s := wl.Custom
	if s == nil || s.Part == "" {
		return w.autoscalers[wl.Ref]
	}
	a := w.autoscalers[wl.Whole()]
	if a == nil || s.ReplicasPath == nil || s.ReplicasPath.String() != "spec.replicas" {
		return nil
	}
	return &Autoscaler{Name: a.Name, Min: a.Min * s.GroupSize, Max: a.Max * s.GroupSize, wakes: a.wakes}
}

func compareWorkloads(a, b *Workload) int { return a.Compare(b.Ref) }

// Pods lists its pods by name, terminating ones included.
func (wl *Workload) Pods() []*Pod { return slices.SortedFunc(slices.Values(wl.pods()), ComparePods) }

// EachPod yields the same pods in no order, and without the cost of sorting them.
func (wl *Workload) EachPod() iter.Seq[*Pod] { return slices.Values(wl.pods()) }

// Active counts its pods that are not terminating.
func (wl *Workload) Active() int { return wl.sum(func(r *revision) int { return r.active }) }

// Terminating counts the others.
func (wl *Workload) Terminating() int { return wl.podCount() - wl.Active() }

// Ready counts its pods that serve: ready and not terminating.
func (wl *Workload) Ready() int { return wl.sum(func(r *revision) int { return r.ready }) }

func (wl *Workload) sum(of func(*revision) int) (n int) {
	for _, r := range wl.revisions {
		n += of(r)
	}
	return n
}

// Refusal is why admission refused its next pod, or nil.
func (wl *Workload) Refusal() error { return wl.refusal }

// Template returns what its next pod is made from, before admission. A bare
// pod is its own template. It is nil for a custom resource that has no pod yet.
func (wl *Workload) Template() *v1.PodTemplateSpec { return wl.current().podTemplate() }

// Is reports whether its pods are kept in a style.
func (wl *Workload) Is(style kinds.Style) bool { return wl.Set.Style == style }

// Scalable reports whether it has a spec.replicas that berth acts on.
func (wl *Workload) Scalable() bool { return wl.Adapter.Scalable() }

// describe gives it an object.
func (wl *Workload) describe(object runtime.Object) {
	wl.Object = object
	wl.Set.Describe(object)
	wl.Set.Replicas = min(wl.Set.Replicas, MaxReplicas)
	if wl.Custom != nil {
		wl.Set.Name = wl.Custom.Name
	}
}

// stem starts the names of its pods.
func (wl *Workload) stem() string { return cmp.Or(wl.Set.Name, wl.Name) }

// SpecPath is where the pod spec lies in Object: "spec.template.spec", or "spec" for a bare pod.
func (wl *Workload) SpecPath() *field.Path {
	if wl.Is(kinds.Bare) {
		return specPath
	}
	return cmp.Or(wl.Set.TemplatePath, templatePath).Child("spec")
}

var specPath, templatePath = field.NewPath("spec"), field.NewPath("spec", "template")

// LabelsPath is where its pods' labels lie in Object.
func (wl *Workload) LabelsPath() *field.Path {
	return field.NewPath(strings.TrimSuffix(wl.SpecPath().String(), "spec") + "metadata.labels")
}

// Stuck reports, once things have settled, whether a rollout has stopped short of its end, or a pod cannot start.
func (wl *Workload) Stuck() bool {
	if slices.ContainsFunc(wl.pods(), (*Pod).Stalled) {
		return true
	}
	strategy, outdated := wl.Strategy(), wl.outdated()
	if strategy.Type == kinds.NoRollout || wl.Action != Rollout && outdated == 0 {
		return false
	}
	if strategy.Partition > 0 {
		return slices.ContainsFunc(wl.pods(), func(p *Pod) bool {
			return p.ordinal >= strategy.Partition && (p.Outdated() || !p.serves())
		})
	}
	current := wl.current()
	return outdated > 0 || current.active < wl.Replicas ||
		slices.ContainsFunc(wl.pods(), func(p *Pod) bool { return !p.Terminating && p.Node == "" })
}

func (wl *Workload) current() *revision { return wl.revisions[len(wl.revisions)-1] }

func (wl *Workload) outdated() int { return wl.Active() - wl.current().active }
