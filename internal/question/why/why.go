package why

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/diagnose"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/nodemap"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// Options say what to explain.
type Options struct {
	// Target is a pod or workload. Without one, the pods of the manifests are
	// explained or, if there are no manifests, all that are Pending.
	Target *sim.Ref
	// Namespace narrows "all that are Pending" to one namespace.
	Namespace string
	// Trace adds every node's verdict on each pod that is pending.
	Trace bool
	// Timing adds the time spent deciding as things settle, without the trials of fixes.
	Timing bool
	// Map adds a map of the cluster as it is explained.
	Map bool
	// Brief leaves out the plan of the manifests and its replays, for a caller that wants only causes and fixes.
	Brief bool
	// Allow says which doubts pass.
	Allow finding.Allow
}

// Explain applies manifests, if any, and explains how things settle. It leaves the World as it was.
func Explain(w *sim.World, manifests []*object.Manifest, options Options) (*answer.Why, error) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	q := &question{Options: options, world: w, manifests: manifests, result: &answer.Why{Narrow: options.Target != nil || len(manifests) > 0}, placements: map[*sim.Pod]*answer.Placement{}}
	planned, err := q.forecast()
	if err != nil {
		return nil, err
	}
	q.result.Workloads, q.result.Others, q.result.Refused = planned.Workloads, planned.Others, planned.Refused
	defer w.Checkpoint()()
	w.Autoscale = true
	q.followBadLuck(planned)

	// A fix to a manifest is tried by applying all of them afresh. Without manifests, trials go on from where things settled.
	undo := func() {}
	if len(manifests) > 0 {
		undo = w.Checkpoint()
	}
	if options.Timing {
		w.Clock = time.Now
	}
	before := w.Effort()
	err = q.observe()
	spent := w.Effort().Time - before.Time
	q.decisions = w.Effort().Decisions - before.Decisions
	w.Clock = nil
	undo()
	if err != nil {
		return nil, err
	}
	q.findFixes()
	if options.Target == nil {
		q.addUnseen(planned)
	}
	result := q.finish()
	result.Summary.Runs = max(1, planned.Summary.Runs)
	if options.Timing {
		result.Summary.DecisionSeconds = new(spent.Seconds())
	}
	return result, nil
}

// A question is one call of Explain.
type question struct {
	Options
	world     *sim.World
	manifests []*object.Manifest
	result    *answer.Why

	placements map[*sim.Pod]*answer.Placement
	added      int   // nodes, by autoscalers
	groupOf    []int // for each of result.Pods, its place in result.Groups, or -1
	troubles   []*trouble
	survey     *diagnose.Survey    // of the World as it settles
	directory  *diagnose.Directory // likewise, for the trials of fixes
	library    *library
	decisions  int // that it took to settle
	disputed   map[*sim.Pod]bool
	latest     object.Time           // see age
	shortfalls map[*sim.Workload]int // as the snapshot has them
	waiting    map[sim.Ref]int       // how many pods each workload has without a node, or stalled
}

// observe settles the World, and copies out all that the answer says about it.
func (q *question) observe() error {
	w, pending := q.world, q.world.Unplaced()
	start := w.Mark()
	q.findDisputes(pending)
	short := q.wakeControllers()
	w.BeforePlacing = q.watchPlacing
	installation, err := w.Install(q.manifests)
	w.BeforePlacing = nil
	if err != nil {
		return err
	}
	pods, err := q.subjects(installation, pending, short)
	if err != nil {
		return err
	}
	slices.SortStableFunc(pods, func(a, b *sim.Pod) int { return a.Workload.Compare(b.Workload.Ref) })
	for _, e := range w.Since(start) {
		if e.Kind == sim.NodeAdded {
			q.added++
		}
	}
	q.survey = diagnose.NewSurvey(w)
	for len(pods) > 0 {
		n := 1
		for n < len(pods) && pods[n].Workload == pods[0].Workload {
			n++
		}
		w.NeedPod(pods[0].Workload, pods[0].Pod, false)
		q.doubtUnchecked(pods[:n])
		if rest := q.explainDisputed(q.explainShortfall(pods[:n])); len(rest) > 0 {
			q.explainWorkload(rest)
		}
		pods = pods[n:]
	}
	if q.waiting = countWaiting(w); len(q.troubles) > 0 {
		q.directory = diagnose.NewDirectory(w)
	}
	q.result.Assumptions, q.result.Doubts = w.Assumptions(), append(q.result.Doubts, q.Allow.GapsOf(w)...)
	if q.Map {
		q.result.Map = nodemap.Of(w, q.Namespace).Finish()
	}
	return nil
}

// wakeControllers has those run that are short of pods, since a snapshot does not show the pods that were refused.
func (q *question) wakeControllers() (short []*sim.Workload) {
	var candidates []*sim.Workload
	if q.Target == nil && len(q.manifests) == 0 {
		candidates = q.world.Workloads(q.Namespace)
		q.world.NeedAllWorkloads()
	} else if q.Target != nil {
		for _, wl := range q.world.Named(*q.Target) {
			candidates = append(candidates, wl)
			q.world.NeedWorkload(wl)
		}
	}
	q.shortfalls = map[*sim.Workload]int{}
	for _, wl := range candidates {
		if wl.Object == nil || wl.Unchecked != "" || wl.Is(kinds.Bare) || wl.Adapter.Recurs {
			continue
		}
		if n := q.world.Shortfall(wl); n > 0 {
			q.shortfalls[wl] = n
		}
		if q.shortfalls[wl] > 0 || wl.Active() < wl.Replicas || wl.Stuck() || wl.Is(kinds.PerNode) && (q.Target != nil || wl.Active() == 0) {
			_, _ = q.world.Put(wl.Object) // cannot fail for a workload
			short = append(short, wl)
		}
	}
	return short
}

// subjects returns the pods that the question is about.
func (q *question) subjects(installation *sim.Installation, pending []*sim.Pod, short []*sim.Workload) ([]*sim.Pod, error) {
	w := q.world
	var pods []*sim.Pod
	switch {
	case q.Target != nil:
		return q.targeted(installation)
	case len(q.manifests) > 0:
		for _, wl := range installation.Workloads {
			pods = append(pods, slices.DeleteFunc(diagnose.PodsOf(w, wl), func(p *sim.Pod) bool { return !p.New && p.Node != "" && !p.Stalled() })...)
		}
		return pods, nil
	}
	pods = slices.DeleteFunc(slices.Concat(pending, w.Unplaced(), w.Stalled()), func(p *sim.Pod) bool {
		return p.Gone || q.Namespace != "" && p.Namespace != q.Namespace
	})
	slices.SortFunc(pods, sim.ComparePods)
	pods = slices.Compact(pods)
	for _, wl := range short {
		pods = append(append(pods, w.Uncreated(wl)...), q.unexplained(wl)...)
	}
	return pods, nil
}

func (q *question) targeted(installation *sim.Installation) ([]*sim.Pod, error) {
	w, target := q.world, *q.Target
	if p := w.Pod(target.Namespace, target.Name); p != nil && target.Kind == kinds.Pod {
		return []*sim.Pod{p}, nil
	}
	named := w.Named(target)
	if len(named) == 0 {
		// A manifest that names its own namespace need not have it repeated on the command line.
		namesakes := slices.DeleteFunc(slices.Clone(installation.Workloads), func(wl *sim.Workload) bool { return !w.GoesBy(wl, target) })
		if n := len(namesakes); n > 0 && namesakes[0].Namespace == namesakes[n-1].Namespace && q.Namespace == "" {
			named = namesakes
		}
	}
	var pods []*sim.Pod
	for _, wl := range named {
		if text := wl.Opaque(); text != "" {
			q.result.Doubts = append(q.result.Doubts, q.Allow.Doubt(answer.DoubtUnchecked, wl, text))
		}
		pods = slices.Concat(pods, diagnose.PodsOf(w, wl), diagnose.IdleDaemon(w, wl), podsOfJobs(w, wl))
	}
	if len(named) > 0 {
		return pods, nil
	}
	if target.Kind == kinds.Pod {
		for _, owner := range w.Workloads(target.Namespace) {
			if !owner.Is(kinds.Ordinal) && owner.Refusal() == nil {
				continue
			}
			for _, p := range w.Uncreated(owner) {
				if p.Name == target.Name {
					return []*sim.Pod{p}, nil
				}
			}
		}
	}
	return nil, w.NotFound(target)
}

// podsOfJobs lists the pods of the Jobs that a CronJob has started.
func podsOfJobs(w *sim.World, cronJob *sim.Workload) (pods []*sim.Pod) {
	if !cronJob.Adapter.Recurs {
		return nil
	}
	for _, wl := range w.Workloads(cronJob.Namespace) {
		if job, ok := wl.Object.(*batchv1.Job); ok {
			if owner := metav1.GetControllerOfNoCopy(job); owner != nil && owner.Kind == cronJob.Kind && owner.Name == cronJob.Name {
				pods = append(pods, diagnose.PodsOf(w, wl)...)
			}
		}
	}
	return pods
}

// explainWorkload adds some pods of one workload to the result.
func (q *question) explainWorkload(pods []*sim.Pod) {
	w, wl, r := q.world, pods[0].Workload, q.result
	t, bySignature := &trouble{ref: wl.Ref, source: wl.Whole()}, map[string]int{}
	if wl.Manifest != nil {
		t.source = sim.RefOf(wl.Manifest.Object)
	}
	var previous *sim.Pod
	var first *diagnose.Diagnosis
	for _, p := range pods {
		described := answer.Pod{Namespace: p.Namespace, Name: p.Name, Workload: wl.String(), Kind: wl.Kind, Status: p.Status}
		group, status := len(r.Groups), p.Status
		if p.Stalled() {
			status, described.Node = answer.Stalled, p.Node
		}
		add := func(e answer.Explanation) {
			r.Groups = append(r.Groups, answer.PodGroup{Namespace: wl.Namespace, Workload: wl.String(), Kind: wl.Kind, Replicas: wl.Replicas, Status: status, Pods: nil, Message: described.Message, Explanation: e})
		}
		switch {
		case status == sim.Placed:
			described.Node = p.Node
			for _, victim := range p.Victims {
				described.Victims = append(described.Victims, victim.Key())
			}
			if placement := q.placementOf(p); placement != nil {
				add(answer.Explanation{Placement: placement, Notes: placementNotes(p)})
			} else {
				group = -1
			}
		case previous != nil && status != answer.Stalled && !previous.Stalled() && p.Alike(previous) && p.Status == previous.Status:
			last := len(r.Pods) - 1
			group, described.Message, described.Nodes = q.groupOf[last], r.Pods[last].Message, r.Pods[last].Nodes
		default:
			described.Message = w.Message(p)
			if q.Trace && p.Status == sim.Pending {
				described.Nodes = forecast.Trace(w, p)
			}
			d := q.survey.Diagnose(p)
			if known, ok := bySignature[d.Signature()]; ok {
				group = known
				break
			}
			bySignature[d.Signature()] = group
			e := answer.Explanation{Funnel: d.Funnel()}
			e.Causes, e.Notes = d.Explain()
			if q.added > 0 && len(e.Funnel) > 0 {
				e.Notes = append(e.Notes, fmt.Sprintf("berth counts %s that an autoscaler would add for other pods; kube-scheduler's words do not", words.Count(q.added, "node")))
			}
			add(e)
			if status != sim.NeedsNode {
				t.groups, first = append(t.groups, group), cmp.Or(first, d)
			}
		}
		if p.Status == sim.NeedsNode {
			described.Pool = w.PoolOf(p.Node)
		}
		if group >= 0 {
			r.Groups[group].Pods = append(r.Groups[group].Pods, p.Name)
		}
		r.Pods, q.groupOf, previous = append(r.Pods, answer.ExplainedPod{Pod: described}), append(q.groupOf, group), p
	}
	if len(t.groups) > 0 {
		if p := diagnose.Representative(diagnose.Blocked(w, wl)); p != nil && p.Name != first.Pod().Name {
			first = q.survey.Diagnose(p)
		}
		t.start = obstructionOf(w, wl, first)
		t.start.remedies, t.start.lastResorts = first.Remedies(), first.LastResorts()
		q.troubles = append(q.troubles, t)
	}
}

// addUnseen adds the bad news of a plan that leaves no pod to diagnose: a custom resource, or a bare pod that is preempted.
func (q *question) addUnseen(planned *forecast.Forecast) {
	r, seen := q.result, map[[2]string]bool{}
	for _, p := range r.Pods {
		seen[[2]string{p.Namespace, p.Workload}] = true
	}
	rules := map[sim.Status]string{sim.Unchecked: "unchecked", sim.Rejected: "admission", sim.Pending: "preempted"}
	for _, d := range planned.Doubts {
		if d.Kind == answer.DoubtUnchecked && !slices.Contains(r.Doubts, d) {
			r.Doubts = append(r.Doubts, d)
		}
	}
	for _, p := range planned.Pods {
		if rule, bad := rules[p.Status]; bad && !seen[[2]string{p.Namespace, p.Workload}] {
			r.Pods, q.groupOf = append(r.Pods, answer.ExplainedPod{Pod: p}), append(q.groupOf, len(r.Groups))
			r.Groups = append(r.Groups, answer.PodGroup{Namespace: p.Namespace, Workload: p.Workload, Kind: p.Kind, Replicas: 1, Status: p.Status, Pods: []string{p.Name}, Message: "", Explanation: answer.Explanation{Causes: []answer.Cause{{Rule: rule, Text: p.Message}}}})
		}
	}
}

func (q *question) finish() *answer.Why {
	r := q.result
	shortened := make([]answer.Explanation, len(r.Groups))
	for i := range r.Groups {
		shortened[i] = repeated(&r.Groups[i])
	}
	for i := range r.Pods {
		switch group := q.groupOf[i]; {
		case group < 0:
		case r.Pods[i].Name == r.Groups[group].Pods[0]:
			r.Pods[i].Explanation = r.Groups[group].Explanation
		default:
			r.Pods[i].Explanation = shortened[group]
		}
		r.Summary.Add(r.Pods[i].Status)
		r.Summary.Victims += len(r.Pods[i].Victims)
	}
	slices.SortStableFunc(r.Groups, func(a, b answer.PodGroup) int { return cmp.Compare(urgency(a.Status), urgency(b.Status)) })
	return r
}

func urgency(s sim.Status) int {
	return slices.Index([]sim.Status{sim.Pending, sim.Rejected, answer.Stalled, answer.Disputed, answer.NotCreated, sim.Unchecked, sim.Held, sim.NeedsNode, sim.Placed}, s)
}

func countWaiting(w *sim.World) map[sim.Ref]int {
	byWorkload := map[*sim.Workload]int{}
	for p := range w.EachUnplaced() {
		byWorkload[p.Workload]++
	}
	for _, p := range w.Stalled() {
		byWorkload[p.Workload]++
	}
	counts := make(map[sim.Ref]int, len(byWorkload))
	for wl, n := range byWorkload {
		counts[wl.Ref] = n
	}
	return counts
}
