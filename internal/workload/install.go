package workload

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/source"
)

// An Installation is what a set of manifests came to.
type Installation struct {
	Workloads []*Workload // in order; the targets of HorizontalPodAutoscalers too
	Refusals  []*Refusal  // in order
	// Skipped are the Helm hooks that neither an install nor an upgrade runs, tests among them.
	Skipped []Ref
}

// LeaveOut notes refusals among the assumptions, for an answer that has no other place for them.
func (w *World) LeaveOut(refusals []*Refusal) {
	for _, refusal := range refusals {
		w.Assume(fmt.Sprintf("a manifest that the API server would refuse is left out: %v", refusal))
	}
}

// A stage is when a manifest is applied. Files come in any order, and
// controllers try again until what a pod depends on is there.
type stage int

const (
	foundations stage = iota // namespaces, classes, nodes and the like
	claims
	preHooks
	workloads
	postHooks
	never
)

type entry struct {
	*source.Manifest
	ref    Ref
	stage  stage
	weight int
}

// Install applies a set of manifests and settles. Helm's hooks run before and
// after the rest, one at a time, and finish. An error leaves the work half done.
func (w *World) Install(manifests []*source.Manifest) (*Installation, error) {
	entries := make([]entry, len(manifests))
	pods := 0
	for i, m := range manifests {
		entries[i] = entryFor(m)
		if pods += min(replicasOf(m.Object), MaxReplicas); pods > MaxPods {
			return nil, fmt.Errorf("%s: with %s the manifests ask for more than %d pods, which is berth's limit", m.Origin, entries[i].ref, MaxPods)
		}
	}
	slices.SortStableFunc(entries, func(a, b entry) int {
		return cmp.Or(cmp.Compare(a.stage, b.stage), cmp.Compare(a.weight, b.weight), a.ref.Compare(b.ref))
	})
	w.assumeInert(manifests)
	in := &Installation{}
	var autoscaled []Ref
	settled := false
	settle := func() {
		for _, ref := range autoscaled {
			if wl := w.Workload(ref); wl != nil {
				set(w, &wl.Action, cmp.Or(wl.Action, None))
				in.Workloads = append(in.Workloads, wl)
			}
		}
		w.obeyAutoscalers(in.Workloads)
		w.Settle()
		settled = true
	}
	for i, e := range entries {
		hook := e.stage == preHooks || e.stage == postHooks
		switch {
		case i+1 < len(entries) && entries[i+1].ref == e.ref && e.Object.(metav1.Object).GetName() != "":
			continue // the later of the two wins
		case e.stage == never:
			in.Skipped = append(in.Skipped, e.ref)
			continue
		case e.stage == postHooks && !settled:
			settle()
		}
		if hook {
			w.Delete(e.Object) // as Helm does with the one from last time
		}
		wl, err := w.Apply(e.Manifest)
		if refusal, ok := errors.AsType[*Refusal](err); ok {
			in.Refusals = append(in.Refusals, refusal)
		} else if err != nil {
			return nil, err
		}
		if target, a := autoscalerOf(e.Object); a != nil {
			autoscaled = append(autoscaled, target)
		}
		if wl != nil {
			in.Workloads = append(in.Workloads, wl)
			if hook {
				w.runToEnd(wl)
			}
		}
	}
	if !settled {
		settle()
	}
	in.Workloads = slices.DeleteFunc(in.Workloads, func(wl *Workload) bool { return w.Workload(wl.Ref) != wl })
	slices.SortFunc(in.Workloads, compareWorkloads)
	in.Workloads = slices.Compact(in.Workloads)
	return in, nil
}

func entryFor(m *source.Manifest) entry {
	e := entry{Manifest: m, ref: RefOf(m.Object)}
	meta := m.Object.(metav1.Object)
	e.ref.Name = cmp.Or(e.ref.Name, meta.GetGenerateName())
	template, _ := admission.Template(m.Object)
	runsOnce := false
	switch m.Object.(type) {
	case *v1.PersistentVolumeClaim:
		e.stage = claims
	case *v1.Pod, *batchv1.Job:
		e.stage, runsOnce = workloads, true
	default:
		if template != nil {
			e.stage = workloads
		}
	}
	list, ok := meta.GetAnnotations()["helm.sh/hook"]
	if !ok {
		return e
	}
	hooks := strings.Split(strings.ToLower(strings.ReplaceAll(list, " ", "")), ",")
	runs := func(when string) bool {
		return slices.Contains(hooks, when+"-install") || slices.Contains(hooks, when+"-upgrade")
	}
	switch {
	case !runs("pre") && !runs("post"):
		e.stage = never
	case !runsOnce:
		return e
	case runs("pre"):
		e.stage = preHooks
	default:
		e.stage = postHooks
	}
	e.weight, _ = strconv.Atoi(meta.GetAnnotations()["helm.sh/hook-weight"]) // Helm too reads a bad one as 0
	return e
}

// obeyAutoscalers brings replicas into their HorizontalPodAutoscaler's range. One at 0 stays there.
func (w *World) obeyAutoscalers(workloads []*Workload) {
	for _, wl := range workloads {
		if a := w.Autoscaler(wl); a != nil && wl.Scalable() && wl.Replicas > 0 {
			w.Scale(wl, min(max(wl.Replicas, a.Min), a.Max, MaxReplicas))
		}
	}
}

// runToEnd finishes a workload's pods as they are placed, which may make room for the rest.
func (w *World) runToEnd(wl *Workload) {
	for finished := true; finished; {
		w.Settle()
		finished = false
		for _, p := range wl.Pods() {
			if p.Node != "" {
				finished = true
				w.record(Finished, p)
				set(w, &p.revision.replicas, p.revision.replicas-1)
				w.remove(p)
			}
		}
	}
}
