package why

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"sync"

	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
	"github.com/berth-scheduler/berth/internal/workload"
)

// An obstacleRule stops a pod before any node is looked at.
type obstacleRule struct {
	*objection
	cause Cause
	cures []remedy
}

func (r *obstacleRule) explain(engine.NodeSet) Cause { return r.cause }
func (r *obstacleRule) remedies() []remedy           { return r.cures }

func (d *diagnosis) newObstacle(name string, c Cause, cures ...remedy) *obstacleRule {
	return &obstacleRule{d.object(engine.Step{Nodes: d.all}, choosing, name, name+" "+c.Field), c, cures}
}

func (d *diagnosis) plainObstacle(name, text string) rule {
	return d.newObstacle(name, Cause{Text: text})
}

// obstacle returns nil if it is the nodes that turn the pod down.
func (d *diagnosis) obstacle() rule {
	p, spec := d.pod, &d.pod.Spec
	switch {
	case p.Status == workload.NeedsNode:
		return d.plainObstacle("autoscaler", fmt.Sprintf("no node takes it today; an autoscaler would add one to the pool %s", d.world.PoolOf(p.Node)))
	case p.Status == workload.Rejected && !strings.HasPrefix(d.world.Message(p), "spec.nodeName"):
		return d.refusal(d.world.Message(p))
	case p.Status == workload.Unchecked && len(spec.ResourceClaims) == 0:
		return d.otherScheduler()
	case p.Status == workload.Unchecked:
		return d.newObstacle("unchecked", causef(d.specField("resourceClaims"), "berth cannot say: %s", d.world.Message(p)))
	case p.Status == workload.Held && d.world.Pod(p.Namespace, p.Name) != p:
		return d.newObstacle("statefulset-order", causef(field.NewPath("spec", "podManagementPolicy"), "it is %s", d.world.Message(p)))
	case p.Status == workload.Held:
		return d.gates()
	case spec.NodeName != "":
		return d.nodeName()
	case d.all.Len() == 0:
		return d.plainObstacle("no-nodes", "the cluster has no nodes")
	}
	return d.unusableClaim()
}

func (d *diagnosis) gates() rule {
	var names []string
	for _, gate := range d.pod.Spec.SchedulingGates {
		names = append(names, gate.Name)
	}
	gates := words.Plural(len(names), "gate ", "gates ") + words.Series(names, "and", named)
	return d.newObstacle("scheduling-gate",
		causef(d.specField("schedulingGates"), "the scheduler will not look at it until whatever owns its scheduling %s lifts that", gates),
		propose(drop, d.editSpec(func(spec *v1.PodSpec) { spec.SchedulingGates = nil }), "remove the scheduling %s", gates).
			costing("it starts without whatever the gate was waiting for, such as a queue's approval"))
}

func (d *diagnosis) otherScheduler() rule {
	name := d.pod.Spec.SchedulerName
	c := causef(d.specField("schedulerName"), "it waits for the scheduler %s, which berth does not model; if nothing runs under that name, it stays Pending and gets no event", name)
	m := propose(soften, d.editSpec(func(spec *v1.PodSpec) { spec.SchedulerName = v1.DefaultSchedulerName }), "have %s place it", v1.DefaultSchedulerName)
	if _, misspelt := nearmiss.Best(name, []string{v1.DefaultSchedulerName}); misspelt || name == "default" || name == "kube-scheduler" {
		c.Text, m.rank = fmt.Sprintf("it waits for the scheduler %s; did you mean %s?", name, v1.DefaultSchedulerName), slip
	} else {
		m = m.costing("whatever %s does differently", name)
	}
	return d.newObstacle("scheduler-name", c, m)
}

func (d *diagnosis) nodeName() rule {
	name := d.pod.Spec.NodeName
	c := causef(d.specField("nodeName"), "%s", d.world.Message(d.pod))
	var cures []remedy
	if meant, ok := d.indexOfValues(metav1.ObjectNameField).Best(name); ok && d.cluster.Node(name) == nil {
		c.Text += fmt.Sprintf("; did you mean %s?", meant)
		cures = append(cures, propose(slip, d.editSpec(func(spec *v1.PodSpec) { spec.NodeName = meant }), "change nodeName from %s to %s", name, meant))
	}
	return d.newObstacle("node-name", c, append(cures,
		propose(drop, d.editSpec(func(spec *v1.PodSpec) { spec.NodeName = "" }), "remove nodeName, and let the scheduler choose").costing("it may run on any node"))...)
}

const neverCreated = "the pod is never created"

// The API server's words, which admission keeps to.
var (
	overQuota = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`exceeded quota: (\S+), requested: (\S+), used: (\S+), limited: (\S+)`)
	})
	unspecified = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`failed quota: (\S+): must specify (.*)`) })
	outOfRange  = sync.OnceValue(func() *regexp.Regexp {
		return regexp.MustCompile(`(minimum|maximum) (\S+) usage per Container is ([^\s,]+), but (?:request|limit) is`)
	})
)

// refusal explains why admission turned the pod away.
func (d *diagnosis) refusal(message string) rule {
	if m := overQuota().FindStringSubmatch(message); m != nil {
		r := &quotaRule{quota: m[1], requested: parseAmounts(m[2]), used: parseAmounts(m[3]), limited: parseAmounts(m[4])}
		r.objection = d.object(engine.Step{Nodes: d.all}, choosing, "quota", fmt.Sprint("quota ", r.quota, r.resources()))
		return r
	}
	if m := unspecified().FindStringSubmatch(message); m != nil {
		return d.unspecified(m[1], m[2])
	}
	switch {
	case strings.Contains(message, "no PriorityClass with name"):
		name := d.written().PriorityClassName
		create := remedy{rank: capacity, text: fmt.Sprintf("create the PriorityClass %s", name), givesUp: "its value of 1000 is a guess", creates: []runtime.Object{newPriorityClass(name, 1000)}}
		builtIn := []string{"system-cluster-critical", "system-node-critical"}
		return d.missingClass("PriorityClass", "priorityClassName", name, append(namesOf(d.priorityClasses()), builtIn...), d.setPriorityClass, create)
	case strings.Contains(message, "RuntimeClass") && strings.HasSuffix(message, "not found"):
		return d.missingClass("RuntimeClass", "runtimeClassName", *orBlank(d.written().RuntimeClassName), namesOf(workload.List[*nodev1.RuntimeClass](d.world)), func(name string) edit {
			return d.editSpec(func(spec *v1.PodSpec) {
				if spec.RuntimeClassName = nil; name != "" {
					spec.RuntimeClassName = &name
				}
			})
		})
	case strings.Contains(message, " usage per "), strings.Contains(message, "limit to request ratio"):
		return d.limitRange(message)
	case strings.Contains(message, "must be less than or equal to"):
		return d.requestOverLimit(message)
	}
	return d.plainObstacle("admission", fmt.Sprintf("%s: %s", neverCreated, message))
}

func namesOf[T metav1.Object](objects []T) []string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return names
}

func (d *diagnosis) missingClass(kind, fieldName, name string, known []string, use func(string) edit, cures ...remedy) rule {
	c := causef(d.specField(fieldName), "%s: its %s, %s, does not exist", neverCreated, kind, name)
	if meant, ok := nearmiss.Best(name, known); ok {
		c.Text += fmt.Sprintf("; did you mean %s?", meant)
		cures = []remedy{propose(slip, use(meant), "change %s from %s to %s", fieldName, name, meant)}
	}
	remove := propose(drop, use(""), "remove %s", fieldName).costing("it runs without what the %s %s would give it", kind, name)
	return d.newObstacle("missing-class", c, append(cures, remove.breaking(kind == "RuntimeClass"))...) // a runtime class is often a sandbox
}

// editResources visits the resources of every container.
func (d *diagnosis) editResources(apply func(requests, limits v1.ResourceList)) edit {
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

func (d *diagnosis) unspecified(quota, missing string) rule {
	var names []string
	for part := range strings.SplitSeq(missing, "; ") {
		name, _, _ := strings.Cut(part, " ")
		names = append(names, name)
	}
	modest := v1.ResourceList{v1.ResourceCPU: resource.MustParse("100m"), v1.ResourceMemory: resource.MustParse("128Mi")}
	list := words.Series(names, "and", named+1)
	return d.newObstacle("quota", causef(d.specField("containers").Index(0).Child("resources"),
		"%s: the ResourceQuota %s demands that every container state %s", neverCreated, quota, list),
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

func (d *diagnosis) limitRange(message string) rule {
	_, fault, _ := strings.Cut(message, "forbidden: ")
	c := causef(d.specField("containers").Index(0).Child("resources"), "%s: a LimitRange of namespace %s refuses it: %s", neverCreated, d.pod.Namespace, fault)
	bounds := outOfRange().FindAllStringSubmatch(message, -1)
	if len(bounds) == 0 {
		return d.newObstacle("limit-range", c)
	}
	return d.newObstacle("limit-range", c, propose(number, d.editResources(func(requests, limits v1.ResourceList) {
		for _, m := range bounds {
			name, beyond := v1.ResourceName(m[2]), map[string]int{"minimum": -1, "maximum": +1}[m[1]]
			bound, err := resource.ParseQuantity(m[3])
			for _, list := range []v1.ResourceList{requests, limits} {
				if amount, ok := list[name]; ok && err == nil && amount.Cmp(bound) == beyond {
					list[name] = bound
				}
			}
		}
	}), "bring its requests and limits within the LimitRange").costing("it must get by with those amounts"))
}

// requestOverLimit is a request above the limit that a LimitRange filled in.
func (d *diagnosis) requestOverLimit(message string) rule {
	_, fault, _ := strings.Cut(message, "is invalid: ")
	return d.newObstacle("limit-range", causef(d.specField("containers").Index(0).Child("resources"),
		"%s: it requests more than the default limit that a LimitRange gives it: %s", neverCreated, fault),
		propose(policy, d.editResources(func(requests, limits v1.ResourceList) {
			for name, amount := range requests {
				if _, limited := limits[name]; !limited && strings.Contains(message, "equal to "+string(name)) {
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

// parseAmounts reads "cpu=1,memory=2Gi".
func parseAmounts(text string) v1.ResourceList {
	list := v1.ResourceList{}
	for pair := range strings.SplitSeq(text, ",") {
		name, amount, _ := strings.Cut(pair, "=")
		list[v1.ResourceName(name)], _ = resource.ParseQuantity(amount) // the server wrote it
	}
	return list
}

func (r *quotaRule) resources() []v1.ResourceName { return slices.Sorted(maps.Keys(r.requested)) }

func (r *quotaRule) explain(engine.NodeSet) Cause {
	var shortfalls []string
	for _, name := range r.resources() {
		shortfalls = append(shortfalls, fmt.Sprintf("%s more %s with %s of %s used", new(r.requested[name]), name, new(r.used[name]), new(r.limited[name])))
	}
	c := causef(r.specField("containers").Index(0).Child("resources"), "%s: the ResourceQuota %s has no room for %s", neverCreated, r.quota, words.Series(shortfalls, "or", named))
	c.Parties = []string{fmt.Sprintf("ResourceQuota %s/%s", r.pod.Namespace, r.quota)}
	return c
}

func (r *quotaRule) remedies() []remedy {
	pods, raised := int64(len(blocked(r.world, r.workload))), v1.ResourceList{}
	var changes []string
	for _, name := range r.resources() {
		hard := r.requested[name].DeepCopy()
		hard.Mul(pods)
		hard.Add(r.used[name])
		raised[name] = hard
		changes = append(changes, fmt.Sprintf("%s from %s to %s", name, new(r.limited[name]), &hard))
	}
	return []remedy{propose(capacity, editOf(workload.Ref{Namespace: r.pod.Namespace, Kind: "ResourceQuota", Name: r.quota}, func(quota *v1.ResourceQuota) {
		if quota.Spec.Hard != nil {
			maps.Copy(quota.Spec.Hard, raised)
		}
	}), "raise the ResourceQuota %s: %s", r.quota, strings.Join(changes, ", ")).costing("the namespace may take more of the cluster; ask whoever set the quota")}
}
