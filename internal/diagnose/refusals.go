package diagnose

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

const neverCreated = "the pod is never created"

// refusal explains why admission turned the pod away.
func (d *Diagnosis) refusal(err error) rule {
	r, _ := errors.AsType[*admission.Refusal](err)
	switch orBlank(r).Reason {
	case admission.OverQuota:
		q := &quotaRule{quota: r.Quota, requested: r.Requested, used: r.Used, limited: r.Limited}
		q.objection = d.object(engine.Step{Nodes: d.all}, choosing, Key{Rule: "quota", Name: q.quota, Match: fmt.Sprint(q.resources())}, "quota "+q.quota)
		return q
	case admission.UnstatedResources:
		return d.unstated(r)
	case admission.NoCoveringQuota:
		return d.criticalQuota(r)
	case admission.NoPriorityClass:
		create := Remedy{Rank: capacity, Text: fmt.Sprintf("create the PriorityClass %s", r.Class), GivesUp: "its value of 1000 is a guess", Creates: []runtime.Object{newPriorityClass(r.Class, 1000)}}
		builtIn := []string{"system-cluster-critical", "system-node-critical"}
		return d.missingClass("PriorityClass", "priorityClassName", r.Class, append(namesOf(d.priorityClasses()), builtIn...), d.setPriorityClass, create)
	case admission.NoRuntimeClass:
		return d.missingClass("RuntimeClass", "runtimeClassName", r.Class, namesOf(d.runtimeClasses()), func(name string) Edit {
			return d.editSpec(func(spec *v1.PodSpec) {
				if spec.RuntimeClassName = nil; name != "" {
					spec.RuntimeClassName = &name
				}
			})
		})
	case admission.OutOfRange:
		return d.limitRange(r)
	case admission.Invalid:
		if len(r.OverDefault) > 0 {
			return d.requestOverLimit(r)
		}
	case admission.SelectorConflict:
		return d.selectorConflict(r)
	case admission.TolerationForbidden:
		return d.forbiddenTolerations(r)
	case admission.NamespaceTerminating:
		return d.namespaceObstacle(causef(nil, "%s: Namespace %s is being deleted, and takes nothing new", neverCreated, r.Namespace))
	case admission.BadAnnotation:
		return d.namespaceObstacle(causef(nil, "%s: the server cannot read the annotation %s of Namespace %s: %v", neverCreated, r.Annotation, r.Namespace, r.Cause))
	}
	return d.plainObstacle("admission", fmt.Sprintf("%s: %v", neverCreated, err))
}

func namesOf[T metav1.Object](objects []T) []string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

func (d *Diagnosis) missingClass(kind, fieldName, name string, known []string, use func(string) Edit, cures ...Remedy) rule {
	c := causef(d.specField(fieldName), "%s: its %s, %s, does not exist", neverCreated, kind, name)
	if meant, ok := nearmiss.Best(name, known); ok {
		c.Text += fmt.Sprintf("; did you mean %s?", meant)
		cures = []Remedy{propose(slip, use(meant), "change %s from %s to %s", fieldName, name, meant)}
	}
	remove := propose(drop, use(""), "remove %s", fieldName).costing("it runs without what the %s %s would give it", kind, name)
	return d.newObstacle("missing-class", c, append(cures, remove.breaking(kind == "RuntimeClass"))...) // a runtime class is often a sandbox
}

// editResources visits the resources of every container.
func (d *Diagnosis) editResources(apply func(requests, limits v1.ResourceList)) Edit {
	return d.editSpec(func(spec *v1.PodSpec) {
		for _, containers := range [][]v1.Container{spec.Containers, spec.InitContainers} {
			for i := range containers {
				requests, limits := v1.ResourceList{}, v1.ResourceList{}
				maps.Copy(requests, containers[i].Resources.Requests)
				maps.Copy(limits, containers[i].Resources.Limits)
				apply(requests, limits)
				containers[i].Resources.Requests, containers[i].Resources.Limits = requests, limits
			}
		}
	})
}

func (d *Diagnosis) unstated(r *admission.Refusal) rule {
	var names []string
	for _, name := range slices.Sorted(maps.Keys(r.Unstated)) {
		names = append(names, string(name))
	}
	modest := v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("128Mi")}
	list := words.Series(names, "and", named+1)
	return d.newObstacle("quota", causef(d.specField("containers").Index(0).Child("resources"),
		"%s: the ResourceQuota %s demands that every container state %s", neverCreated, r.Quota, list),
		propose(policy, d.editResources(func(requests, limits v1.ResourceList) {
			for _, name := range names {
				bare, isLimit := strings.CutPrefix(name, "limits.")
				resourceName, list := v1.ResourceName(strings.TrimPrefix(bare, "requests.")), requests
				if isLimit {
					list = limits
				}
				_, limited := limits[resourceName]
				amount, requested := requests[resourceName]
				if !requested {
					amount = modest[resourceName]
				}
				if _, stated := list[resourceName]; !stated && !limited {
					list[resourceName] = amount
				}
			}
		}), "state %s for every container", list).costing("the amounts are its requests, or else a guess: set them to what it uses"))
}

func (d *Diagnosis) limitRange(r *admission.Refusal) rule {
	c := causef(d.specField("containers").Index(0).Child("resources"), "%s: a LimitRange of namespace %s refuses it: %s", neverCreated, r.Namespace, r.Detail())
	bounds := slices.DeleteFunc(slices.Clone(r.Breaches), func(b admission.Breach) bool { return b.Per != v1.LimitTypeContainer || b.Amount == nil })
	if len(bounds) == 0 {
		return d.newObstacle("limit-range", c)
	}
	return d.newObstacle("limit-range", c, propose(number, d.editResources(func(requests, limits v1.ResourceList) {
		for _, b := range bounds {
			for _, list := range []v1.ResourceList{requests, limits} {
				if amount, ok := list[b.Resource]; ok && admission.Bound(amount.Cmp(b.Edge)) == b.Bound {
					list[b.Resource] = b.Edge
				}
			}
		}
	}), "bring its requests and limits within the LimitRange").costing("it must get by with those amounts"))
}

// requestOverLimit is a request above the limit that a LimitRange filled in.
func (d *Diagnosis) requestOverLimit(r *admission.Refusal) rule {
	return d.newObstacle("limit-range", causef(d.specField("containers").Index(0).Child("resources"),
		"%s: it requests more than the default limit that a LimitRange gives it: %s", neverCreated, r.Detail()),
		propose(policy, d.editResources(func(requests, limits v1.ResourceList) {
			for name, amount := range requests {
				if _, limited := limits[name]; !limited && slices.Contains(r.OverDefault, name) {
					limits[name] = amount
				}
			}
		}), "state a limit as high as the request"))
}

// A quotaRule is a ResourceQuota with too little left.
type quotaRule struct {
	*objection
	quota                    string
	requested, used, limited v1.ResourceList
}

func (r *quotaRule) resources() []v1.ResourceName { return slices.Sorted(maps.Keys(r.requested)) }

func (r *quotaRule) explain(engine.NodeSet) answer.Cause {
	var shortfalls []string
	for _, name := range r.resources() {
		shortfalls = append(shortfalls, fmt.Sprintf("%s more %s with %s of %s used", new(r.requested[name]), name, new(r.used[name]), new(r.limited[name])))
	}
	c := causef(r.specField("containers").Index(0).Child("resources"), "%s: the ResourceQuota %s has no room for %s", neverCreated, r.quota, words.Series(shortfalls, "or", named))
	c.Parties = []string{fmt.Sprintf("ResourceQuota %s/%s", r.pod.Namespace, r.quota)}
	return c
}

func (r *quotaRule) remedies() []Remedy {
	return []Remedy{Dial(1, max(1, len(Blocked(r.world, r.workload))), r.raiseFor)}
}

func (r *quotaRule) raiseFor(pods int) Remedy {
	raised := v1.ResourceList{}
	var changes []string
	for _, name := range r.resources() {
		hard := r.requested[name].DeepCopy()
		hard.Mul(int64(pods))
		hard.Add(r.used[name])
		raised[name] = hard
		changes = append(changes, fmt.Sprintf("%s from %s to %s", name, new(r.limited[name]), &hard))
	}
	return propose(capacity, editOf(sim.Ref{Namespace: r.pod.Namespace, Kind: "ResourceQuota", Name: r.quota}, func(quota *v1.ResourceQuota) {
		if quota.Spec.Hard != nil {
			maps.Copy(quota.Spec.Hard, raised)
		}
	}), "raise the ResourceQuota %s: %s", r.quota, strings.Join(changes, ", ")).costing("the namespace may take more of the cluster; ask whoever set the quota")
}
