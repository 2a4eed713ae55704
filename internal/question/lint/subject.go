package lint

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
)

// A linter checks one round of manifests, which its World has had applied.
type linter struct {
	world  *sim.World
	engine *engine.Cluster
	out    *collector

	cluster bool // one was read
	nodes   bool // it has nodes or pools to ask about
	// complete is set if it has workloads too. A list of nodes says nothing of what else exists.
	complete bool

	shows func(namespace string, m *object.Manifest) bool
	files map[sim.Ref]*object.Manifest

	subjects []*subject // all workloads, shown or not, in order
	peers    peerIndex
	survey
}

// A subject is a workload and its next pod.
type subject struct {
	*sim.Workload
	shown bool

	spec *v1.PodSpec // as its author wrote it
	path *field.Path // of spec
	// pod is as the API server would store it, or as written if that would refuse it.
	// It is nil if berth cannot tell what the workload's pods are.
	pod     *v1.Pod
	refusal error
	// sibling is pod without the labels that tell one replica from another.
	sibling *v1.Pod

	rules, admittedRules nodeRules  // of spec, and of pod
	terms                []podTerm  // as written
	apart                *[]podTerm // see linter.separating
	budgets              []*sim.Budget
	reach                *reach // see linter.reachOf
}

func newLinter(w *sim.World, r round, options Options, out *collector) *linter {
	l := &linter{world: w, engine: w.Engine(), out: out, cluster: options.Cluster, files: map[sim.Ref]*object.Manifest{}}
	l.complete = l.cluster && out.populated
	l.nodes = l.cluster && (l.engine.Size() > 0 || len(w.Pools().Pools) > 0)
	switch {
	case !l.cluster:
		out.assume("no cluster was read, so nothing is known of nodes or other pods: --snapshot or --live finds more")
	case !l.nodes:
		out.assume("the cluster has no nodes, so the rules that need them are skipped")
	case !l.complete:
		out.assume("the cluster shows no workloads, so a pod or class that is missing may only be out of sight")
	}
	out.assumptions.Insert(w.ReleaseAssumptions()...)
	l.shows = func(namespace string, m *object.Manifest) bool {
		if len(r.manifests) > 0 {
			return r.fresh.Has(m)
		}
		return options.Namespace == "" || options.Namespace == namespace
	}
	for _, m := range r.manifests {
		// The kind is taken as written, since a budget of a retired version has no Go type.
		ref := sim.RefOf(m.Object)
		ref.Kind = m.Object.GetObjectKind().GroupVersionKind().Kind
		l.files[ref] = m
	}
	workloads := w.Workloads("")
	l.subjects = make([]*subject, 0, len(workloads))
	for i, next := range w.NextShapes(workloads) {
		wl := workloads[i]
		s := l.newSubject(wl, next)
		s.shown = l.shows(wl.Namespace, wl.Manifest) && (wl.Manifest != nil || !s.derived())
		l.subjects = append(l.subjects, s)
	}
	l.peers, l.survey = indexPeers(l.subjects), newSurvey(l.engine)
	return l
}

func (l *linter) newSubject(wl *sim.Workload, next sim.Next) *subject {
	s := &subject{Workload: wl, path: wl.SpecPath()}
	template := wl.Template()
	if template == nil {
		return s
	}
	s.spec, s.budgets = &template.Spec, l.world.Budgets(wl)
	s.terms = podTerms(s.spec, s.path)
	if s.pod, s.refusal = next.Shape, next.Refusal; s.refusal != nil {
		s.pod = &v1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: wl.Namespace, Name: wl.Name, Labels: template.Labels}, Spec: template.Spec}
		admission.Default(s.pod)
	}
	s.rules = nodeRulesOf(s.spec, s.path)
	if s.admittedRules = s.rules; s.pod.Spec.Affinity != s.spec.Affinity || !maps.Equal(s.pod.Spec.NodeSelector, s.spec.NodeSelector) {
		s.admittedRules = nodeRulesOf(&s.pod.Spec, s.path)
	}
	s.sibling = s.pod
	if wl.Is(kinds.Ordinal) {
		s.sibling = new(*s.pod)
		s.sibling.Labels = maps.Clone(s.pod.Labels)
		delete(s.sibling.Labels, appsv1.StatefulSetPodNameLabel)
		delete(s.sibling.Labels, appsv1.PodIndexLabel)
	}
	return s
}

// derived reports whether nobody could mend the workload itself: it is a static
// pod's mirror, a run of a CronJob, or has finished.
func (s *subject) derived() bool {
	switch s.Kind {
	case kinds.Pod:
		return s.Active() == 0 || slices.ContainsFunc(s.Pods(), (*sim.Pod).Mirror)
	case kinds.Job:
		object, _ := s.Object.(metav1.Object)
		if s.Replicas == 0 || object == nil {
			return s.Replicas == 0
		}
		owner := metav1.GetControllerOf(object)
		return owner != nil && owner.Kind == kinds.CronJob
	}
	return false
}

func (s *subject) daemon() bool { return s.Is(kinds.PerNode) }

// replicated reports whether it keeps several pods running, each of which could stand in for another.
func (s *subject) replicated() bool { return s.Scalable() && s.Replicas > 1 }

// wantsPods reports whether a pod that cannot be placed is a failure today.
func (s *subject) wantsPods() bool {
	if s.Is(kinds.Bare) && s.Manifest == nil {
		return s.Ready() == 0 // once placed, it is never scheduled again
	}
	return s.Replicas > 0 || s.daemon() || s.Adapter.Recurs || s.Is(kinds.Bare)
}

// nameFor names it to someone who is reading about another workload.
func (s *subject) nameFor(reader *subject) string {
	if s.Namespace == reader.Namespace {
		return s.String()
	}
	return s.Namespace + "/" + s.String()
}

// selector returns the labels by which its controller knows its pods.
func (s *subject) selector() map[string]string {
	if selector := s.Set.Selector; selector != nil && len(selector.MatchLabels) > 0 {
		return selector.MatchLabels
	}
	return s.Template().Labels
}

// replicasPath is where a finding about the number of replicas points.
var replicasPath = field.NewPath("spec", "replicas")
