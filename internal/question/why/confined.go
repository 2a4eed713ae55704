package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/sim"
)

// ExplainConfined answers for a user with rights in one namespace, of which alone the World is made. With no nodes to try
// them on, it reports what the cluster has on record and offers no fix. The answer is never OK, whatever is allowed.
func ExplainConfined(w *sim.World, events []object.Event, gaps []object.Gap, namespace string, target *sim.Ref) (*answer.Why, error) {
	c := confined{question: &question{world: w, result: &answer.Why{Narrow: true, Confined: true}}, events: map[sim.Ref]object.Event{}}
	for _, e := range events {
		c.events[c.subjectOf(sim.Ref{Namespace: namespace, Kind: e.Kind, Name: e.Name})] = e
	}
	workloads, only := w.Workloads(namespace), (*sim.Pod)(nil)
	if target != nil {
		wl := w.Workload(*target)
		if p := w.Pod(namespace, target.Name); p != nil && target.Kind == kinds.Pod {
			wl, only = p.Workload, p
		}
		if wl == nil {
			return nil, w.NotFound(*target)
		}
		workloads = []*sim.Workload{wl}
	}
	for _, wl := range workloads {
		c.explainPending(wl, only)
		if only == nil {
			c.explainMissing(wl)
		}
	}
	c.result.Doubts = answer.Doubts{{Kind: answer.DoubtGaps, Resource: api.Nodes.String(), Text: fmt.Sprintf(
		"berth could read only namespace %s: it saw no node, volume, class or other namespace's pod, so it checked no rule against them and tried no fix", namespace)}}
	for _, gap := range gaps {
		if gap.Resource == "events" || slices.ContainsFunc(api.All, func(r *api.Resource) bool {
			return r.String() == gap.Resource && (r.Template != "" || r == api.PersistentVolumeClaims || r == api.ResourceQuotas || r == api.LimitRanges)
		}) {
			c.result.Doubts = append(c.result.Doubts, answer.Doubt{Kind: answer.DoubtGaps, Resource: gap.Resource, Text: gap.Text})
		}
	}
	return c.finish(), nil
}

type confined struct {
	*question
	events map[sim.Ref]object.Event // the latest
}

// subjectOf has a Deployment answer for the events of its ReplicaSets.
func (c confined) subjectOf(ref sim.Ref) sim.Ref {
	if set, ok := c.world.Object(ref).(metav1.Object); ok && ref.Kind == kinds.ReplicaSet {
		if owner := metav1.GetControllerOfNoCopy(set); owner != nil && owner.Kind == kinds.Deployment {
			ref.Kind, ref.Name = owner.Kind, owner.Name
		}
	}
	return ref
}

// eventText is what the latest event about an object says, or "".
func (c confined) eventText(ref sim.Ref) string {
	e := c.events[ref]
	return strings.ReplaceAll(eventTexts[e.Signal], "NAME", e.By)
}

var eventTexts = map[object.Signal]string{
	object.RefusedByQuota:       "the ResourceQuota NAME refuses its pods",
	object.RefusedByWebhook:     "its pods do not get past the webhook NAME",
	object.RefusedByPolicy:      "the ValidatingAdmissionPolicy NAME refuses its pods",
	object.RefusedByPodSecurity: "its pods break the Pod Security level NAME",
	object.RefusedForAccount:    "its service account NAME does not exist",
	object.Refused:              "the API server refuses its pods",
	object.ScaleUpTriggered:     "cluster-autoscaler is adding a node for it",
	object.ScaleUpRefused:       "cluster-autoscaler will add no node for it",
	object.ProvisioningFailed:   "its provisioner has failed to make a volume, or its class does not exist",
	object.NoVolumeToBind:       "no volume suits it",
}

// explainPending groups the pods without a node that have the same causes.
func (c confined) explainPending(wl *sim.Workload, only *sim.Pod) {
	r, first := c.result, len(c.result.Groups)
	for _, p := range wl.Pods() {
		if p.Node != "" || only != nil && p != only {
			continue
		}
		g := groupOf(wl, sim.Pending)
		verdict, refused := verdictOn(p)
		switch g.Causes = c.claimCauses(p); {
		case len(p.Spec.SchedulingGates) > 0:
			g.Status = sim.Held
			g.Causes = append(g.Causes, answer.Cause{Rule: "scheduling-gate", Text: "it waits until its scheduling gate " + p.Spec.SchedulingGates[0].Name + " is lifted"})
		case refused:
			g.Causes = append(g.Causes, answer.Cause{Rule: "unschedulable", Text: quote(verdict)})
		default:
			g.Causes = append(g.Causes, answer.Cause{Rule: "scheduler", Text: "its scheduler, " + p.Spec.SchedulerName + ", has recorded no verdict on it"})
		}
		if text := c.eventText(sim.Ref{Namespace: p.Namespace, Kind: kinds.Pod, Name: p.Name}); text != "" {
			g.Notes = append(g.Notes, "by its events, "+text)
		}
		if rules := diagnose.OwnRules(p); rules != "" && refused {
			g.Notes = append(g.Notes, "it asks for "+rules)
		}
		group := len(r.Groups) - 1
		if group < first || r.Groups[group].Status != g.Status || len(g.Causes)+len(r.Groups[group].Causes) > 2 || r.Pods[len(r.Pods)-1].Message != verdict.Message {
			g.Untried = true
			group, r.Groups = group+1, append(r.Groups, g)
		}
		c.addTo(group, p, g.Status, verdict.Message)
	}
}

// claimCauses are the pod's claims that are missing, or whose events show them stuck. One that is merely unbound may be waiting for the pod.
func (c confined) claimCauses(p *sim.Pod) (causes []answer.Cause) {
	for _, volume := range p.Spec.Volumes {
		if volume.PersistentVolumeClaim == nil || c.world.Unlisted(api.PersistentVolumeClaims) {
			continue
		}
		ref := sim.Ref{Namespace: p.Namespace, Kind: api.PersistentVolumeClaims.Kind, Name: volume.PersistentVolumeClaim.ClaimName}
		verdict, _ := verdictOn(p)
		switch claim, _ := c.world.Object(ref).(*v1.PersistentVolumeClaim); {
		case claim == nil:
			causes = append(causes, answer.Cause{Rule: "claim-missing", Text: fmt.Sprintf("it mounts the claim %s, which does not exist in namespace %s", ref.Name, ref.Namespace)})
		case claim.Spec.VolumeName != "":
		case c.eventText(ref) != "":
			causes = append(causes, answer.Cause{Rule: "volume-unbound", Text: fmt.Sprintf("its claim %s is not bound: by its events, %s", ref.Name, c.eventText(ref))})
		case strings.Contains(verdict.Message, "unbound immediate PersistentVolumeClaims"):
			causes = append(causes, answer.Cause{Rule: "volume-unbound", Text: fmt.Sprintf("its claim %s is not bound", ref.Name)})
		}
	}
	return causes
}

// explainMissing is for a controller that is short of pods. Quotas and limit ranges are the namespace's own, so berth can try those.
func (c confined) explainMissing(wl *sim.Workload) {
	w, r := c.world, c.result
	short := w.Shortfall(wl)
	if short == 0 {
		return
	}
	g := groupOf(wl, answer.NotCreated)
	g.Untried = true
	if !wl.Is(kinds.PerNode) {
		defer w.Checkpoint()()
		_, _ = w.Put(wl.Object) // cannot fail for a workload
		w.Settle()
		if p := diagnose.Representative(w.Uncreated(wl)); p != nil && p.Status == sim.Rejected {
			g.Status = sim.Rejected
			g.Causes, _ = diagnose.NewSurvey(w).Diagnose(p).Explain()
		}
	}
	if g.Causes == nil {
		text := "its controller has not created all its pods"
		if told := c.eventText(wl.Ref); told != "" {
			text, g.Status = text+": by its events, "+told, sim.Rejected
			g.Notes = []string{fmt.Sprintf("berth does not repeat an event, which may hold a secret; the FailedCreate events of namespace %s have the server's words", wl.Namespace)}
		}
		g.Causes = []answer.Cause{{Rule: "not-created", Text: text}}
	}
	r.Groups = append(r.Groups, g)
	status := cmp.Or(map[sim.Status]sim.Status{answer.NotCreated: sim.Unchecked}[g.Status], g.Status)
	for i := range short {
		c.addTo(len(r.Groups)-1, wl.StandIn(&v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: fmt.Sprintf("%s-%d", wl.Name, wl.Active()+i)}}), status, g.Causes[0].Text)
	}
}
