package disruption

import (
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
)

// CheckMinimum says what is wrong with a stated minimum.
func CheckMinimum(stated intstr.IntOrString) error {
	if percent, _ := intstr.GetScaledValueFromIntOrPercent(&stated, 100, true); percent < 0 ||
		stated.Type == intstr.String && (len(validation.IsValidPercent(stated.StrVal)) > 0 || percent > 100) {
		return errors.New("give a number of replicas, or a percentage such as 50%")
	}
	return nil
}

// degrade excuses the stranded replicas that the loss cuts off from their volumes, if enough others remain.
// Those cannot move, and replicated stores are built to do without them.
func (r *run) degrade(a *account) {
	if !r.loses || !a.workload.Service() {
		return
	}
	cutOff := 0
	for _, d := range a.departures {
		if d.cutOff = r.volumeLost(d.pod); d.cutOff {
			cutOff++
		}
	}
	if cutOff == 0 {
		return
	}
	var err error
	if a.Minimum, err = r.minimum(a); err != nil {
		a.Cause = &answer.ImpactCause{Rule: "bad-minimum", Text: fmt.Sprintf("a volume is lost, and its annotation %s is no minimum: %v", answer.MinimumAnnotation, err)}
	} else if a.Minimum.Met() {
		a.Degraded = min(a.Stranded, cutOff)
		a.Stranded -= a.Degraded
	}
}

// volumeLost reports whether a pod's claims are out of reach of every working node that its node rules admit.
// So it is when their zone is lost, or the last node of the pod's pool there, or the node with a local disk.
func (r *run) volumeLost(p *sim.Pod) bool {
	var claims []v1.Volume
	for _, volume := range p.Spec.Volumes {
		if volume.PersistentVolumeClaim != nil {
			claims = append(claims, volume)
		}
	}
	if claims == nil {
		return false
	}
	probe := &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.Namespace}, Spec: v1.PodSpec{SchedulerName: p.Spec.SchedulerName, Volumes: claims}}
	c := r.world.Engine()
	reach := c.Nodes()
	for _, step := range c.Objections(probe) {
		if step.Reason == engine.VolumeAffinityMismatch || step.Reason == engine.VolumeZoneMismatch {
			reach = reach.AndNot(step.Nodes)
		}
	}
	return reach.Len() < c.Size() && reach.And(c.Eligible(p.Unbound())).Within(r.downNodes())
}

// downNodes is worked out again only when nodes have come or gone.
func (r *run) downNodes() engine.NodeSet {
	if c := r.world.Engine(); r.down.size != c.Size() || r.down.added != len(r.newNodes) {
		r.down.nodes, r.down.size, r.down.added = c.NodesNamed(slices.Concat(r.deadNames, r.failed)...), c.Size(), len(r.newNodes)
	}
	return r.down.nodes
}

func (r *run) minimum(a *account) (*answer.Minimum, error) {
	wl := a.workload
	basis, stated := answer.ByPolicy, r.policy
	if text, ok := annotation(wl, answer.MinimumAnnotation); ok && stated == nil {
		basis, stated = answer.ByAnnotation, new(intstr.Parse(text))
	}
	if stated != nil {
		if err := CheckMinimum(*stated); err != nil {
			return nil, err
		}
		needs, err := intstr.GetScaledValueFromIntOrPercent(stated, wl.Replicas, true)
		return &answer.Minimum{Basis: basis, Needs: needs, Has: a.After}, err
	}

	r.world.Need(wl, api.PodDisruptionBudgets)
	m := &answer.Minimum{Basis: answer.ByHalf, Needs: (wl.Replicas + 1) / 2, Has: a.After}
	if a.After == 0 {
		return m, nil // a budget may allow that for a drain, which ends
	}
	for _, b := range a.departures[0].pod.Budgets() {
		if status := b.Status(); b.CoversAll(wl) && (m.Basis == answer.ByHalf || m.Met()) {
			m = &answer.Minimum{Basis: answer.ByBudget, Budget: b.Name, Needs: int(status.DesiredHealthy), Has: int(status.CurrentHealthy)}
		}
	}
	return m, nil
}

// annotation looks at a workload, and then at its pod template.
func annotation(wl *sim.Workload, key string) (text string, ok bool) {
	if object, isObject := wl.Object.(metav1.Object); isObject {
		text, ok = object.GetAnnotations()[key]
	}
	if template := wl.Template(); !ok && template != nil {
		text, ok = template.Annotations[key]
	}
	return text, ok
}
