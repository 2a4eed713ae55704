package why

import (
	"fmt"
	"slices"
	"strings"
	"time"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// verdictOn returns the scheduler's refusal of a pod, as the cluster has it on record.
func verdictOn(p *sim.Pod) (condition v1.PodCondition, refused bool) {
	if p.New || p.NodeName != "" {
		return condition, false
	}
	for _, c := range p.Whole().Status.Conditions {
		if c.Type == v1.PodScheduled && c.Status == v1.ConditionFalse && c.Reason == v1.PodReasonUnschedulable {
			return c, true
		}
	}
	return condition, false
}

// quote gives a refusal in the scheduler's words.
func quote(c v1.PodCondition) string {
	text := "the cluster says that it is Unschedulable"
	if !c.LastTransitionTime.IsZero() {
		text += " (since " + c.LastTransitionTime.UTC().Format(time.RFC3339) + ")"
	}
	if c.Message != "" {
		text += fmt.Sprintf(": %q", strings.TrimSpace(c.Message))
	}
	return text
}

// findDisputes notes the pods that the cluster refuses and berth would not. Where there
// are manifests, a pod for which only those make room is no dispute, so it must fit as things are.
func (q *question) findDisputes(pending []*sim.Pod) {
	q.disputed = map[*sim.Pod]bool{}
	for _, p := range pending {
		if _, refused := verdictOn(p); refused && (len(q.manifests) == 0 || q.world.Engine().Feasible(p.Pod).Len() > 0) {
			q.disputed[p] = true
		}
	}
}

// explainDisputed reports those of one workload's pods, and returns the rest. The cluster's word stands: they are Pending.
func (q *question) explainDisputed(pods []*sim.Pod) (rest []*sim.Pod) {
	r, group := q.result, len(q.result.Groups)
	for _, p := range pods {
		// One that evicts others to get in is bad news already, and is as the cluster says until they have left.
		if !q.disputed[p] || p.Status != sim.Placed || p.Stalled() || len(p.Victims) > 0 {
			rest = append(rest, p)
			continue
		}
		verdict, _ := verdictOn(p)
		if group == len(r.Groups) {
			g := groupOf(p.Workload, answer.Disputed)
			g.Causes = []answer.Cause{{Rule: "unschedulable", Text: quote(verdict)}}
			g.Notes = []string{
				fmt.Sprintf("berth finds room for it on %s: the scheduler has not tried again since that came free, or goes by a configuration (--config), plugin or extender that berth does not know", p.Node),
				q.age(),
			}
			r.Groups = append(r.Groups, g)
		}
		q.addTo(group, p, sim.Pending, verdict.Message)
	}
	return rest
}

// age says how old the data is. A snapshot bears no date, so the latest thing that happened to a pod has to stand for it.
func (q *question) age() string {
	if q.latest == 0 {
		for _, wl := range q.world.Workloads("") {
			for p := range wl.EachPod() {
				if !p.New {
					q.latest = slices.Max([]object.Time{q.latest, p.CreationTimestamp, p.Started, p.Changed(0)})
				}
			}
		}
	}
	if q.latest == 0 {
		return "berth cannot tell how old its data is: if it comes from a snapshot, take a new one"
	}
	return fmt.Sprintf("the latest change to a pod in berth's data is from %s: if it comes from a snapshot, take a new one", q.latest.Meta().UTC().Format(time.RFC3339))
}

func groupOf(wl *sim.Workload, status sim.Status) answer.PodGroup {
	return answer.PodGroup{Namespace: wl.Namespace, Workload: wl.String(), Kind: wl.Kind, Replicas: wl.Replicas, Status: status}
}

// addTo enters a pod in the result, as one of a group.
func (q *question) addTo(group int, p *sim.Pod, status sim.Status, message string) {
	r, wl := q.result, p.Workload
	pod := answer.Pod{Namespace: p.Namespace, Name: p.Name, Workload: wl.String(), Kind: wl.Kind, Status: status, Message: message}
	r.Pods, q.groupOf, r.Groups[group].Pods = append(r.Pods, answer.ExplainedPod{Pod: pod}), append(q.groupOf, group), append(r.Groups[group].Pods, p.Name)
}
