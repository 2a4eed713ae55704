package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/kinds"
)

const highestUserPriority = 1_000_000_000

func (d *Diagnosis) priority() int32 { return corehelpers.PodPriority(d.pod.Pod) }

// short reports whether the pod lacks room, as opposed to something that evicting strangers should not be asked to cure.
func (d *Diagnosis) short() bool {
	return slices.ContainsFunc(d.cover, func(r rule) bool { return r.base().Reason.Plugin() == profile.NodeResourcesFit })
}

// victimsAt returns the pods that it would evict if it could preempt at a priority.
func (d *Diagnosis) victimsAt(priority int32) []*engine.Pod {
	victims, known := d.victims[priority]
	if !known {
		probe := *d.pod.Pod
		probe.Spec.Priority, probe.Spec.PreemptionPolicy = &priority, nil
		if victims = d.victimsOnFewNodes(probe); victims == nil {
			victims = d.cluster.Decide(&probe).Victims
		}
		d.victims[priority] = victims
	}
	return victims
}

// victimsOnFewNodes spares a large cluster the search for the best victims, since any will show that preemption would work.
func (d *Diagnosis) victimsOnFewNodes(probe v1.Pod) []*engine.Pod {
	const few = 32
	eligible := d.cluster.Eligible(&probe)
	if eligible.Len() <= few || len(probe.Spec.TopologySpreadConstraints) > 0 { // a spread would count only the few
		return nil
	}
	only := &v1.NodeSelector{}
	for _, name := range eligible.Names()[:few] {
		only.NodeSelectorTerms = append(only.NodeSelectorTerms, termFor(v1.NodeSelectorRequirement{Key: metav1.ObjectNameField, Operator: v1.NodeSelectorOpIn, Values: []string{name}}))
	}
	probe.Spec.Affinity = new(*orBlank(probe.Spec.Affinity))
	probe.Spec.Affinity.NodeAffinity = &v1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: only}
	return d.cluster.Decide(&probe).Victims
}

func (d *Diagnosis) neverPreempts() bool {
	return *orBlank(d.pod.Spec.PreemptionPolicy) == v1.PreemptNever
}

func (d *Diagnosis) preemptionCause() (answer.Cause, bool) {
	if !d.neverPreempts() || len(d.rules) == 0 {
		return answer.Cause{}, false
	}
	victims := d.victimsAt(d.priority())
	if len(victims) == 0 {
		return answer.Cause{}, false
	}
	c := against(victims, causef(d.specField("priorityClassName"), "it outranks %s, but may not evict anything to make room: its PriorityClass %s has preemptionPolicy: Never",
		d.who(victims), d.pod.Spec.PriorityClassName))
	c.Rule = "preemption-policy"
	return c, true
}

// preemptionNote says why preemption does not make room, where one might expect it to.
func (d *Diagnosis) preemptionNote() string {
	if !d.short() {
		if d.priority() > 0 && len(d.rules) > 0 && !slices.ContainsFunc(d.cover, func(r rule) bool { return r.base().Reason.Curable() }) {
			return "its priority does not help: evicting pods cannot change any of this"
		}
		return ""
	}
	switch {
	case len(d.strangers(d.victimsAt(highestUserPriority))) > 0:
		return fmt.Sprintf("preemption cannot help: the pods in its way have no lower priority than its own (%d)", d.priority())
	case d.priority() > 0:
		return "preemption cannot help: at no priority would evicting other workloads' pods make room"
	}
	return ""
}

func (d *Diagnosis) priorityRemedies() []Remedy {
	if !d.short() && !d.neverPreempts() || len(d.rules) == 0 {
		return nil
	}
	k, value, name := displace, d.priority(), d.pod.Spec.PriorityClassName+"-preempting"
	if d.workload.Is(kinds.PerNode) {
		k = policy // other pods can move, and this one cannot
	}
	if d.neverPreempts() && len(d.victimsAt(value)) > 0 {
		k = policy
	} else {
		victims := d.strangers(d.victimsAt(highestUserPriority))
		if len(victims) == 0 {
			return nil
		}
		value, name = corehelpers.PodPriority(victims[0].Pod)+1, d.workload.Whole().Name+"-priority"
	}

	// The lowest class that will do, or else a new one.
	classes := slices.DeleteFunc(slices.Clone(d.priorityClasses()), func(c *schedulingv1.PriorityClass) bool {
		return c.Value < value || strings.HasPrefix(c.Name, "system-") || *orBlank(c.PreemptionPolicy) == v1.PreemptNever
	})
	var m Remedy
	if len(classes) > 0 {
		class := slices.MinFunc(classes, func(a, b *schedulingv1.PriorityClass) int { return cmp.Compare(a.Value, b.Value) })
		m = propose(k, d.setPriorityClass(class.Name), "give it the PriorityClass %s (%d), so that it can evict a less important pod", class.Name, class.Value)
	} else {
		if value != d.priority() {
			value = min(value+999, highestUserPriority)
		}
		m = propose(k, d.setPriorityClass(name), "give it a new PriorityClass, %s (%d), that lets it evict less important pods", name, value)
		m.Creates = []runtime.Object{newPriorityClass(name, value)}
	}
	m.Subject = AboutPriority
	return []Remedy{m.costing("pods of lower priority are evicted whenever it needs their room")}
}

func newPriorityClass(name string, value int32) *schedulingv1.PriorityClass {
	return &schedulingv1.PriorityClass{
		TypeMeta: metav1.TypeMeta{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass"}, ObjectMeta: metav1.ObjectMeta{Name: name}, Value: value,
	}
}

// setPriorityClass also clears what admission copied from the former class.
func (d *Diagnosis) setPriorityClass(name string) Edit {
	return d.editSpec(func(spec *v1.PodSpec) { spec.PriorityClassName, spec.Priority, spec.PreemptionPolicy = name, nil, nil })
}
