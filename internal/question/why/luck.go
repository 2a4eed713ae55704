package why

import (
	"fmt"
	"slices"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
)

// forecast plays the manifests or, without any, the placing of the pods that wait.
func (q *question) forecast() (*forecast.Forecast, error) {
	if q.Brief {
		return &forecast.Forecast{}, nil
	}
	if len(q.manifests) > 0 {
		return forecast.Make(q.world, q.manifests, forecast.Options{Namespace: q.Namespace, Allow: q.Allow})
	}
	return forecast.Waiting(q.world, func(wl *sim.Workload) bool { return q.inQuestion(wl.Namespace, wl.String()) }, q.Allow)
}

// inQuestion reports whether the question is about the workload that a plan names so.
func (q *question) inQuestion(namespace, name string) bool {
	if q.Target == nil {
		return len(q.manifests) > 0 || q.Namespace == "" || q.Namespace == namespace
	}
	target := *q.Target
	if p := q.world.Pod(target.Namespace, target.Name); p != nil && target.Kind == kinds.Pod {
		target = p.Workload.Ref
	}
	return name == target.String() && (namespace == target.Namespace || q.Namespace == "")
}

// followBadLuck takes over a plan's doubts about luck and gates. If one about luck is not accepted, it
// has the World play the run that goes wrong, since that is the one to explain.
func (q *question) followBadLuck(planned *forecast.Forecast) {
	for _, d := range planned.Doubts {
		if d.Kind == answer.DoubtLuck && q.inQuestion(d.Namespace, d.Workload) {
			q.result.Doubts = append(q.result.Doubts, d)
		}
	}
	i := slices.IndexFunc(q.result.Doubts, func(d answer.Doubt) bool { return !d.Allowed })
	for _, d := range planned.Gated {
		if q.inQuestion(d.Namespace, d.Workload) {
			q.result.Doubts = append(q.result.Doubts, d)
		}
	}
	if i < 0 || q.Target == nil && planned.Fails() {
		return
	}
	ref, seed := planned.Unlucky(q.result.Doubts[i])
	q.world.Shuffle(seed)
	q.world.Assume(fmt.Sprintf("this is one of the runs in which %s/%s fails; in others it does not", ref.Namespace, ref))
}

// doubtUnchecked adds a doubt for each workload that has an unchecked pod among those explained.
func (q *question) doubtUnchecked(pods []*sim.Pod) {
	if i := slices.IndexFunc(pods, func(p *sim.Pod) bool { return p.Status == sim.Unchecked }); i >= 0 {
		q.result.Doubts = append(q.result.Doubts, q.Allow.Doubt(answer.DoubtUnchecked, pods[i].Workload, q.world.Message(pods[i])))
	}
}
