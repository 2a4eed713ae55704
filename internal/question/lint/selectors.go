package lint

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkSelectors looks for rules about other pods that find none.
func (l *linter) checkSelectors(s *subject) {
	for _, t := range s.terms {
		switch {
		case t.LabelSelector == nil:
			l.raise(s, complaint{selectorMatchesNothing, errorIf(t.binds() && s.wantsPods()), t.at,
				fmt.Sprintf("the %s has no labelSelector, so it matches no pod: %s", t, t.effectOfNoMatch()), s.helpToSelectOwn("add a labelSelector")})
		case t.kind == spread && selectsAll(t.LabelSelector):
			if len(t.MatchLabelKeys) == 0 {
				l.raise(s, complaint{selectorMatchesNothing, answer.Warning, t.selectorPath(),
					fmt.Sprintf("the %s has an empty labelSelector, with which kube-scheduler counts no pod: %s", t, t.effectOfNoMatch()), s.helpToSelectOwn("fill it in")})
			}
		case l.selects(s, t, s) || t.namesOneReplica():
		case t.NamespaceSelector != nil && !selectsAll(t.NamespaceSelector) && (!l.complete || l.world.Unlisted(api.Namespaces)): // their labels are unknown
		case !l.findsPods(s, t):
			l.raiseNoPods(s, t)
		case t.kind == spread:
			l.raise(s, complaint{spreadOmitsOwnPods, answer.Warning, t.selectorPath(),
				fmt.Sprintf("the %s counts %s, which matches other pods and not its own, so its replicas can all land in one %s", t, t.selects(), domainNoun(t.TopologyKey)),
				s.helpToSelectOwn("change the selector")})
		}
	}
}

// namesOneReplica reports whether it selects by a label that no template shows.
func (t podTerm) namesOneReplica() bool {
	return slices.ContainsFunc(t.requirements(), func(r metav1.LabelSelectorRequirement) bool {
		return r.Key == appsv1.StatefulSetPodNameLabel || r.Key == appsv1.PodIndexLabel || r.Key == batchv1.JobCompletionIndexAnnotation
	})
}

func (t podTerm) effectOfNoMatch() string {
	if t.binds() {
		return "the pod cannot be placed"
	}
	return "it has no effect"
}

// findsPods asks about running pods as well as templates, since pods can be relabelled as they run.
func (l *linter) findsPods(s *subject, t podTerm) bool {
	return first(l.selected(s, t)) != nil || len(l.engine.PodsMatching(s.Namespace, &t.PodAffinityTerm)) > 0
}

func (s *subject) helpToSelectOwn(action string) string {
	if len(s.selector()) == 0 {
		return action + ", and give the pods labels to select"
	}
	return action + "; its own pods are `" + labels.Set(s.selector()).String() + "`"
}

func (l *linter) raiseNoPods(s *subject, t podTerm) {
	meantOwn := t.kind == spread || t.kind == antiAffinity && s.resembles(t)
	var other *subject
	if !meantOwn {
		other = first(l.selected(s, t.everywhere()))
	} else if l.selects(s, t.everywhere(), s) {
		other = s
	}
	if other != nil {
		l.raiseScope(s, t, other)
		return
	}
	v := complaint{rule: selectorMatchesNothing, at: t.selectorPath(), help: "correct the selector, or deploy the pods that it seeks"}
	if l.cluster {
		v.severity = errorIf(t.binds() && s.wantsPods() && l.complete)
		v.text = fmt.Sprintf("the %s selects %s, which matches neither its own pods nor any other: %s", t, t.selects(), t.effectOfNoMatch())
	} else {
		v.severity = warningIf(meantOwn)
		v.text = fmt.Sprintf("the %s selects %s, which matches neither its own pods nor any other in these manifests: unless the cluster has such pods, %s", t, t.selects(), t.effectOfNoMatch())
	}
	if s.matchesObject(t) {
		v.help = fmt.Sprintf("the %s itself matches, but pods do not inherit its labels: add them to the pod template", s.Kind)
	} else if meantOwn {
		v.help = s.helpToSelectOwn("select labels that the pod template has")
	} else if meant := l.nearLabel(s, t); meant != "" {
		v.help = "did you mean `" + meant + "`?"
	}
	l.raise(s, v)
}

// matchesObject reports whether a term matches the labels of the workload's own object.
func (s *subject) matchesObject(t podTerm) bool {
	object, ok := s.Object.(metav1.Object)
	selector, err := metav1.LabelSelectorAsSelector(t.LabelSelector)
	return ok && err == nil && !s.Is(kinds.Bare) && len(object.GetLabels()) > 0 &&
		selector.Matches(labels.Set(object.GetLabels())) && !selector.Matches(labels.Set(s.pod.Labels))
}

// resembles reports whether a term that misses a workload's own pods looks meant for them.
func (s *subject) resembles(t podTerm) bool {
	if s.matchesObject(t) {
		return true
	}
	own := append(slices.Collect(maps.Values(s.pod.Labels)), s.Name)
	for _, r := range t.requirements() {
		if r.Operator != metav1.LabelSelectorOpIn || !slices.ContainsFunc(r.Values, func(value string) bool {
			_, near := nearmiss.Best(value, own)
			return near || slices.Contains(own, value)
		}) {
			return false
		}
	}
	return true
}

// nearLabel returns a label of pods in the namespace that a term narrowly misses, or "".
func (l *linter) nearLabel(s *subject, t podTerm) string {
	const mostTried = 500
	for _, r := range t.requirements() {
		if r.Operator != metav1.LabelSelectorOpIn || l.peers.carrier(s.Namespace, r.Key, r.Values) != nil {
			continue
		}
		lists, _ := l.peers.with(s.Namespace, r.Key, nil)
		var values []string
		for _, other := range lists[0][:min(len(lists[0]), mostTried)] {
			values = append(values, other.pod.Labels[r.Key])
		}
		if meant, ok := nearmiss.Best(r.Values[0], values); ok {
			return r.Key + "=" + meant
		}
	}
	return ""
}

func (l *linter) raiseScope(s *subject, t podTerm, other *subject) {
	where := "its own namespace, " + s.Namespace
	switch {
	case t.NamespaceSelector != nil:
		where = fmt.Sprintf("the namespaces `%s`", metav1.FormatLabelSelector(t.NamespaceSelector))
	case len(t.Namespaces) > 0:
		where = words.Plural(len(t.Namespaces), "namespace ", "namespaces ") + words.List(t.Namespaces, 4)
	}
	severity := errorIf(t.binds() && l.complete && s.wantsPods())
	if !l.cluster && len(t.Namespaces) > 0 && other != s {
		severity = answer.Note // its author has said where to look, and berth cannot see there
	}
	l.raise(s, complaint{namespaceScope, severity, t.at,
		fmt.Sprintf("the %s looks for %s only in %s; the pods that match, of %s, are in %s", t, t.selects(), where, other.Ref, other.Namespace),
		fmt.Sprintf("add %s to the term's `namespaces`, or cover it with a namespaceSelector", other.Namespace)})
}

// checkJointAffinity looks for required terms that are sound apart and cannot hold together.
func (l *linter) checkJointAffinity(s *subject) {
	needs := s.needs()
	for _, need := range needs {
		for _, t := range s.terms {
			wider := t.TopologyKey == need.TopologyKey ||
				need.TopologyKey == v1.LabelHostname && t.TopologyKey == v1.LabelTopologyZone && l.nodes && l.lacking(s, t.TopologyKey).Len() == 0
			same := t.PodAffinityTerm
			same.TopologyKey = need.TopologyKey
			if t.repels() && wider && equality.Semantic.DeepEqual(same, need.PodAffinityTerm) && (!l.selects(s, t, s) || s.Replicas > 1) {
				l.raise(s, complaint{impossibleSelector, answer.Error, t.at,
					fmt.Sprintf("it must share a %s with pods %s, and must not share a %s with them", domainNoun(need.TopologyKey), t.selects(), domainNoun(t.TopologyKey)),
					"remove one of the two, or give the affinity a wider topologyKey than the anti-affinity"})
			}
		}
	}
	if len(needs) < 2 || slices.ContainsFunc(needs, func(t podTerm) bool { return t.namesOneReplica() || !l.findsPods(s, t) }) ||
		len(l.providers(s)) > 0 || l.providedNow(s) {
		return
	}
	var selectors []string
	for _, t := range needs {
		selectors = append(selectors, t.selects())
	}
	l.raise(s, complaint{selectorMatchesNothing, errorIf(l.complete && s.wantsPods()), needs[1].at,
		fmt.Sprintf("kube-scheduler counts only a pod that matches all required affinity terms at once, and none matches %s", strings.Join(selectors, " and ")),
		"keep one term required, and make the others preferred"})
}

// checkBroadSelectors looks for anti-affinity between replicas that catches other pods too.
func (l *linter) checkBroadSelectors() {
	for _, s := range l.subjects {
		// A bare pod has no replicas, so its rule can only be about others.
		if s.pod == nil || s.Is(kinds.Bare) || !slices.ContainsFunc(s.terms, func(t podTerm) bool { return t.kind == antiAffinity && (t.hard || s.shown) }) {
			continue
		}
		terms := only(l.separating(s), func(t podTerm) bool { return t.kind == antiAffinity && !t.deliberatelyWide() })
		caught := make([][]*subject, len(terms))
		for i, t := range terms {
			caught[i] = l.caught(s, t)
		}
		// With one term for its own replicas, a wider one is there for the others.
		if !slices.ContainsFunc(caught, func(others []*subject) bool { return len(others) == 0 }) {
			for i, t := range terms {
				l.raiseBroad(s, t, caught[i])
			}
		}
	}
}

func (t podTerm) deliberatelyWide() bool {
	return t.NamespaceSelector != nil || len(t.Namespaces) > 0 || len(t.MismatchLabelKeys) > 0 ||
		slices.ContainsFunc(t.requirements(), func(r metav1.LabelSelectorRequirement) bool { return len(r.Values) != 1 })
}

// caught returns some of the other workloads that a term selects.
func (l *linter) caught(s *subject, t podTerm) (others []*subject) {
	const enough = 50
	for other := range l.selected(s, t) {
		if other != s && (other.Manifest != nil || !other.derived()) {
			if others = append(others, other); len(others) == enough {
				break
			}
		}
	}
	return others
}

func (l *linter) raiseBroad(s *subject, t podTerm, others []*subject) {
	var names []string
	evident := false
	for _, other := range others {
		names = append(names, other.nameFor(s))
		// Shards and canaries carry the rule too, and mean to avoid each other.
		mutual := slices.ContainsFunc(other.terms, func(u podTerm) bool { return u.kind == antiAffinity && l.selects(other, u, s) })
		evident = evident || t.hard && !mutual
		if !s.shown && other.shown && other.Manifest != nil && t.hard && !mutual {
			l.raise(other, complaint{selectorTooBroad, answer.Warning, other.LabelsPath(),
				fmt.Sprintf("its pods match %s, by which %s keeps its own replicas apart, so they are barred from every %s that runs one", t.selects(), s.nameFor(other), domainNoun(t.TopologyKey)),
				fmt.Sprintf("give these pods other labels, or narrow the anti-affinity of %s", s.nameFor(other))})
		}
	}
	if !s.shown {
		return
	}
	help := "give its pods a label that the others lack, and select on that"
	own := labels.SelectorFromSet(s.selector())
	if !slices.ContainsFunc(others, func(other *subject) bool { return own.Matches(labels.Set(other.pod.Labels)) }) {
		help = s.helpToSelectOwn("narrow the selector")
	}
	l.raise(s, complaint{selectorTooBroad, warningIf(evident), t.selectorPath(),
		fmt.Sprintf("the %s selects %s, which matches not only its own pods but those of %s", t, t.selects(), words.List(names, 3)), help})
}
