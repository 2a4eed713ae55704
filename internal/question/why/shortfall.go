package why

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/sim"
)

// unexplained returns the pods that a workload's controller has failed to create, although berth's has just done so.
func (q *question) unexplained(wl *sim.Workload) []*sim.Pod {
	if q.shortfalls[wl] == 0 || wl.Manifest != nil {
		return nil
	}
	made := slices.DeleteFunc(wl.Pods(), func(p *sim.Pod) bool { return !p.New || p.Node == "" || p.Terminating || p.Stalled() })
	return made[:min(len(made), q.shortfalls[wl])]
}

// explainShortfall reports such pods, and returns the rest.
func (q *question) explainShortfall(pods []*sim.Pod) []*sim.Pod {
	wl, r := pods[0].Workload, q.result
	missing := q.unexplained(wl)
	if len(missing) == 0 {
		return pods
	}
	const text = "its controller has not created all its pods, and berth would admit and place them: something that it does not model may be refusing them"
	suspects := "a webhook, an admission policy or Pod Security"
	account := cmp.Or(missing[0].Spec.ServiceAccountName, "default")
	if account != "default" && q.world.Object(sim.Ref{Namespace: wl.Namespace, Kind: "ServiceAccount", Name: account}) == nil {
		suspects = fmt.Sprintf("its service account %s, which berth did not find, or %s", account, suspects)
	}
	g := groupOf(wl, answer.NotCreated)
	g.Causes = []answer.Cause{{Rule: "not-created", Text: text}}
	g.Notes = []string{fmt.Sprintf("suspect %s; the FailedCreate events of namespace %s for this %s have the server's words", suspects, wl.Namespace, strings.ToLower(wl.Kind))}
	r.Groups = append(r.Groups, g)
	reported := map[*sim.Pod]bool{}
	for _, p := range missing {
		q.addTo(len(r.Groups)-1, p, sim.Unchecked, text)
		reported[p] = true
	}
	r.Doubts = append(r.Doubts, q.Allow.Doubt(answer.DoubtUnchecked, wl, "it is short of pods for a reason that berth cannot see"))
	return slices.DeleteFunc(slices.Clone(pods), func(p *sim.Pod) bool { return reported[p] })
}
