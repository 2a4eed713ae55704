package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkTolerations looks for a pod that may enter a dedicated pool, and may as well go anywhere else.
func (l *linter) checkTolerations(s *subject) {
	for i, t := range s.spec.Tolerations {
		successor := autoscale.Replacement(t.Key)
		if autoscale.IsControlPlaneKey(successor) && !engine.Tolerates(s.spec.Tolerations, &v1.Taint{Key: successor, Effect: v1.TaintEffectNoSchedule}) {
			l.raiseDeprecated(s, s.path.Child("tolerations").Index(i).Child("key"), t.Key, successor)
		}
	}
	if s.daemon() || s.spec.NodeName != "" {
		return
	}
	for i, t := range s.spec.Tolerations {
		if !dedicates(t) || requestsDevice(s.pod) {
			continue
		}
		at := s.path.Child("tolerations").Index(i)
		if l.nodes {
			l.checkToleratedPool(s, t, at)
		} else if !slices.ContainsFunc(s.rules.all(), choosesPool) && !slices.ContainsFunc(s.terms, podTerm.attracts) {
			l.raise(s, complaint{tolerationWithoutAffinity, answer.Note, at,
				fmt.Sprintf("it tolerates `%s`, which lets it onto such nodes, and no rule sends it there", t.Key),
				"if it belongs on those nodes, add a nodeSelector or node affinity for them"})
		}
	}
}

// dedicates reports whether a toleration looks like the key to a pool that is set aside,
// and not like leave to use spare room or to outlast a failure.
func dedicates(t v1.Toleration) bool {
	name := strings.ToLower(t.Key + "=" + t.Value)
	return t.Key != "" && t.Effect != v1.TaintEffectPreferNoSchedule && t.TolerationSeconds == nil &&
		!autoscale.IsTransient(&v1.Taint{Key: t.Key}) && !autoscale.IsControlPlaneKey(t.Key) &&
		!slices.Contains([]string{"CriticalAddonsOnly", v1.LabelArchStable, "eks.amazonaws.com/compute-type"}, t.Key) &&
		!strings.Contains(name, "spot") && !strings.Contains(name, "preemptible")
}

// requestsDevice reports whether a pod is drawn to certain nodes by a resource that only they have.
func requestsDevice(pod *v1.Pod) bool {
	for name := range engine.Requests(pod) {
		if strings.Contains(string(name), "/") {
			return true
		}
	}
	return false
}

func choosesPool(c clause) bool {
	return !strings.HasSuffix(c.Key, "kubernetes.io/os") && !strings.HasSuffix(c.Key, "kubernetes.io/arch")
}

func (l *linter) checkToleratedPool(s *subject, t v1.Toleration, at *field.Path) {
	r := l.reachOf(s)
	var pool engine.NodeSet
	var taint *v1.Taint
	for _, step := range l.toleratedBy(t) {
		if nodes := step.Nodes.And(r.usable); nodes.Len() > 0 {
			pool, taint = pool.Or(nodes), step.Taint
		}
	}
	elsewhere, rules := r.usable.AndNot(l.tainted), s.rules
	if taint == nil || elsewhere.Len() == 0 || slices.ContainsFunc(s.terms, podTerm.attracts) {
		return
	}
	// One who lists several pools, or prefers this one, has thought about it.
	listsPools := func(c clause) bool {
		return !c.excludes() && len(c.Values) > 1 && choosesPool(c) && c.Key != v1.LabelTopologyZone
	}
	prefersPool := func(term nodeTerm) bool {
		preferred := l.reachWithin(s, term.clauses).usable
		return preferred.Meets(pool) && elsewhere.AndNot(preferred).Len() > 0
	}
	if len(rules.required) > 1 || slices.ContainsFunc(rules.hard(), listsPools) || slices.ContainsFunc(rules.preferred, prefersPool) {
		return
	}
	help := "if it belongs on those nodes, label them and add a nodeSelector; if not, remove the toleration"
	if label, ok := l.labelOf(pool, elsewhere, taint.Key); ok {
		help = fmt.Sprintf("if it belongs on those nodes, add the nodeSelector %s; if not, remove the toleration", label)
	}
	l.raise(s, complaint{tolerationWithoutAffinity, answer.Warning, at,
		fmt.Sprintf("it tolerates `%s` on %s, but no rule sends it there: it may as well land on %s",
			taint.ToString(), words.Count(pool.Len(), "node"), words.Count(elsewhere.Len(), "untainted node")), help})
}

// labelOf finds a label that all of some nodes have and none of the others, trying one key first.
func (l *linter) labelOf(nodes, others engine.NodeSet, first string) (clause, bool) {
	sample := l.engine.Node(l.example(nodes)).Labels
	// A label such as the zone may single out today's nodes, but says nothing of tomorrow's.
	keys := slices.DeleteFunc(slices.Sorted(maps.Keys(sample)), func(key string) bool { return key == v1.LabelHostname || strings.HasPrefix(key, "topology.") })
	poolKeys := slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return !autoscale.IsPoolLabel(key) })
	for _, key := range slices.Concat([]string{first}, poolKeys, keys) {
		value, ok := sample[key]
		if having := l.engine.Matching(map[string]string{key: value}, nil); ok && nodes.AndNot(having).Len() == 0 && !others.Meets(having) {
			label := in(key, value)
			label.origin = fromNodeSelector
			return label, true
		}
	}
	return clause{}, false
}

// customaryTaints come with the nodes that have the label of the same key.
var customaryTaints = []struct {
	taint  v1.Taint
	always bool
}{
	{v1.Taint{Key: "kubernetes.azure.com/scalesetpriority", Value: "spot", Effect: v1.TaintEffectNoSchedule}, true},
	{v1.Taint{Key: "node-role.kubernetes.io/control-plane", Effect: v1.TaintEffectNoSchedule}, false},
}

// checkTaints looks for a pod that is kept off all the nodes that it asks for.
func (l *linter) checkTaints(s *subject) {
	if s.spec.NodeName != "" {
		return
	}
	rules := s.rules
	if !l.nodes {
		for _, known := range customaryTaints {
			for _, c := range rules.hard() {
				if c.Key == known.taint.Key && !c.excludes() && !rules.allows(in(c.Key, known.taint.Value).opposite()) && !engine.Tolerates(s.pod.Spec.Tolerations, &known.taint) {
					l.raise(s, complaint{affinityWithoutToleration, warningIf(known.always), c.at,
						fmt.Sprintf("nodes with %s usually have the taint `%s`, which it does not tolerate", c, known.taint.ToString()), tolerationFor(&known.taint)})
				}
			}
		}
		return
	}
	r := l.reachOf(s)
	if !r.matches() || r.open() {
		return
	}
	at, hard := s.path, rules.hard()
	if i := slices.IndexFunc(hard, choosesPool); i >= 0 {
		at = hard[i].at
	}
	effect := "so the pod can never be placed"
	if s.daemon() {
		effect = "so the DaemonSet runs no pod"
	}
	l.raiseBarred(s, r, errorIf(s.wantsPods() && !s.daemon()), at, "that it may use", effect)
}

// barring returns the taints that keep a workload off nodes in one of its reaches.
func (l *linter) barring(s *subject, r *reach) []*v1.Taint {
	if r.barring != nil {
		return r.barring
	}
	for _, step := range l.taints {
		if step.Nodes.Meets(r.matching) {
			r.barring = append(r.barring, step.Taint)
		}
	}
	for _, o := range r.barred {
		for i := range o.node.Spec.Taints {
			r.barring = append(r.barring, &o.node.Spec.Taints[i])
		}
	}
	r.barring = slices.DeleteFunc(r.barring, func(t *v1.Taint) bool {
		return t.Effect == v1.TaintEffectPreferNoSchedule || engine.Tolerates(s.pod.Spec.Tolerations, t)
	})
	return r.barring
}

// raiseBarred reports a reach whose nodes all have taints that the pod does not tolerate.
func (l *linter) raiseBarred(s *subject, r *reach, severity answer.Severity, at *field.Path, which, effect string) {
	taints := l.barring(s, r)
	if len(taints) == 0 {
		return
	}
	names := sets.New[string]()
	for _, t := range taints {
		names.Insert("`" + t.ToString() + "`")
	}
	v := complaint{affinityWithoutToleration, severity, at,
		fmt.Sprintf("every node %s has a taint that it does not tolerate (%s), %s", which, words.List(sets.List(names), 3), effect), tolerationFor(taints[0])}
	switch i := slices.IndexFunc(s.spec.Tolerations, func(t v1.Toleration) bool { return t.Key == taints[0].Key }); {
	case i >= 0:
		v.at, v.help = s.path.Child("tolerations").Index(i), "its toleration has the key, but another value or effect: "+v.help
	case engine.Requests(s.pod)[v1.ResourceName(taints[0].Key)] > 0:
		v.severity = answer.Warning
		v.text += ", unless the cluster adds tolerations for extended resources, as GKE does"
	}
	l.raise(s, v)
}

func tolerationFor(t *v1.Taint) string {
	match := "operator: Exists"
	if t.Value != "" {
		match = fmt.Sprintf("value: %q", t.Value)
	}
	return fmt.Sprintf("if it belongs there, tolerate `{key: %s, %s, effect: %s}`", t.Key, match, t.Effect)
}
