package lint

import (
	"iter"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/memo"
)

type termKind int

const (
	affinity termKind = iota
	antiAffinity
	spread
)

// A podTerm is a rule that looks at other pods. A spread constraint selects them
// as an affinity term does that names no namespace.
type podTerm struct {
	v1.PodAffinityTerm
	kind       termKind
	hard       bool
	at         *field.Path
	constraint *v1.TopologySpreadConstraint // of a spread
}

func (t podTerm) String() string {
	names := [...][2]string{
		affinity:     {"preferred pod affinity", "required pod affinity"},
		antiAffinity: {"preferred anti-affinity", "required anti-affinity"},
		spread:       {"soft spread constraint", "hard spread constraint"},
	}[t.kind]
	if t.hard {
		return names[1]
	}
	return names[0]
}

func (t podTerm) attracts() bool { return t.kind == affinity }
func (t podTerm) binds() bool    { return t.kind == affinity && t.hard }
func (t podTerm) repels() bool   { return t.kind == antiAffinity && t.hard }

func (t podTerm) selectorPath() *field.Path { return t.at.Child("labelSelector") }

func (t podTerm) selects() string {
	if selectsAll(t.LabelSelector) {
		return "`{}`"
	}
	return "`" + metav1.FormatLabelSelector(t.LabelSelector) + "`"
}

func selectsAll(s *metav1.LabelSelector) bool {
	return s != nil && len(s.MatchLabels)+len(s.MatchExpressions) == 0
}

// requirements returns its selector in one form, and in order.
func (t podTerm) requirements() []metav1.LabelSelectorRequirement {
	if t.LabelSelector == nil {
		return nil
	}
	var list []metav1.LabelSelectorRequirement
	for key, value := range t.LabelSelector.MatchLabels {
		list = append(list, metav1.LabelSelectorRequirement{Key: key, Operator: metav1.LabelSelectorOpIn, Values: []string{value}})
	}
	slices.SortFunc(list, func(a, b metav1.LabelSelectorRequirement) int { return strings.Compare(a.Key, b.Key) })
	return append(list, t.LabelSelector.MatchExpressions...)
}

// everywhere returns the term as it would be if it covered all namespaces.
func (t podTerm) everywhere() podTerm {
	t.Namespaces, t.NamespaceSelector = nil, &metav1.LabelSelector{}
	return t
}

func podTerms(spec *v1.PodSpec, path *field.Path) []podTerm {
	var terms []podTerm
	add := func(kind termKind, name string, required []v1.PodAffinityTerm, preferred []v1.WeightedPodAffinityTerm) {
		for i, t := range required {
			terms = append(terms, podTerm{PodAffinityTerm: t, kind: kind, hard: true, at: path.Child("affinity", name, requiredField).Index(i)})
		}
		for i, t := range preferred {
			terms = append(terms, podTerm{PodAffinityTerm: t.PodAffinityTerm, kind: kind, at: path.Child("affinity", name, preferredField).Index(i).Child("podAffinityTerm")})
		}
	}
	written := engine.TermsOf(spec)
	add(affinity, "podAffinity", written.Affinity, written.PreferredAffinity)
	add(antiAffinity, "podAntiAffinity", written.Anti, written.PreferredAnti)
	for i := range spec.TopologySpreadConstraints {
		c := &spec.TopologySpreadConstraints[i]
		terms = append(terms, podTerm{
			PodAffinityTerm: v1.PodAffinityTerm{LabelSelector: c.LabelSelector, TopologyKey: c.TopologyKey, MatchLabelKeys: c.MatchLabelKeys},
			kind:            spread, hard: c.WhenUnsatisfiable == v1.DoNotSchedule, at: path.Child("topologySpreadConstraints").Index(i), constraint: c,
		})
	}
	return terms
}

// admittedTerms returns its terms with matchLabelKeys and mismatchLabelKeys worked into their selectors.
func (s *subject) admittedTerms() []podTerm {
	// Admission copies what it changes.
	got, written := s.pod.Spec.TopologySpreadConstraints, s.spec.TopologySpreadConstraints
	if s.pod.Spec.Affinity == s.spec.Affinity && len(got) == len(written) && (len(got) == 0 || &got[0] == &written[0]) {
		return s.terms
	}
	return podTerms(&s.pod.Spec, s.path)
}

// only returns the terms that pass a test, in the same list if all do.
func only(terms []podTerm, passes func(podTerm) bool) (kept []podTerm) {
	if !slices.ContainsFunc(terms, func(t podTerm) bool { return !passes(t) }) {
		return terms
	}
	for _, t := range terms {
		if passes(t) {
			kept = append(kept, t)
		}
	}
	return kept
}

// selects reports whether a term of one workload selects the pods of another.
func (l *linter) selects(s *subject, t podTerm, other *subject) bool {
	return l.engine.TermMatches(s.Namespace, &t.PodAffinityTerm, other.pod)
}

// separating returns the terms that hold a workload's replicas apart.
func (l *linter) separating(s *subject) []podTerm {
	if s.apart == nil {
		s.apart = new(only(s.admittedTerms(), func(t podTerm) bool {
			counts := t.kind == antiAffinity || t.kind == spread && !selectsAll(t.LabelSelector)
			return counts && l.engine.TermMatches(s.Namespace, &t.PodAffinityTerm, s.sibling)
		}))
	}
	return *s.apart
}

// selected yields the workloads whose pods a term selects, its own among them.
func (l *linter) selected(s *subject, t podTerm) iter.Seq[*subject] {
	namespaces := t.Namespaces
	if t.NamespaceSelector != nil {
		namespaces = []string{metav1.NamespaceAll}
	} else if len(namespaces) == 0 {
		namespaces = []string{s.Namespace}
	}
	return func(yield func(*subject) bool) {
		for _, namespace := range namespaces {
			for _, list := range l.peers.candidates(namespace, t) {
				for _, other := range list {
					if l.selects(s, t, other) && !yield(other) {
						return
					}
				}
			}
		}
	}
}

// first returns nil if there is none.
func first(subjects iter.Seq[*subject]) *subject {
	for s := range subjects {
		return s
	}
	return nil
}

// A peerIndex files workloads by their pods' labels, so that no selector is tried against them all.
// A namespace is filed when it is first asked about, and so are the values of a label.
type peerIndex struct {
	subjects map[string][]*subject        // by namespace, and all of them under none
	shelves  map[string]map[string]*shelf // and then by label
}

// A shelf holds the workloads that have one label.
type shelf struct {
	all     []*subject
	byValue map[string][]*subject
}

func indexPeers(subjects []*subject) peerIndex {
	index := peerIndex{map[string][]*subject{}, map[string]map[string]*shelf{}}
	for _, s := range subjects {
		if s.pod != nil {
			index.subjects[s.Namespace] = append(index.subjects[s.Namespace], s)
			index.subjects[metav1.NamespaceAll] = append(index.subjects[metav1.NamespaceAll], s)
		}
	}
	return index
}

func (index peerIndex) in(namespace string) map[string]*shelf {
	return memo.Get(index.shelves, namespace, func() map[string]*shelf {
		shelves := map[string]*shelf{}
		for _, s := range index.subjects[namespace] {
			for key := range s.pod.Labels {
				at := memo.Get(shelves, key, func() *shelf { return new(shelf) })
				at.all = append(at.all, s)
			}
		}
		return shelves
	})
}

// with returns the workloads that have a label with one of some values, or with any if none is given.
func (index peerIndex) with(namespace, key string, values []string) (lists [][]*subject, size int) {
	at := index.in(namespace)[key]
	switch {
	case at == nil:
		return [][]*subject{nil}, 0
	case len(values) == 0:
		return [][]*subject{at.all}, len(at.all)
	case at.byValue == nil:
		at.byValue = make(map[string][]*subject, len(at.all))
		for _, s := range at.all {
			value := s.pod.Labels[key]
			at.byValue[value] = append(at.byValue[value], s)
		}
	}
	for _, value := range values {
		lists, size = append(lists, at.byValue[value]), size+len(at.byValue[value])
	}
	return lists, size
}

// candidates returns the workloads that meet the rarest of a term's requirements.
func (index peerIndex) candidates(namespace string, t podTerm) [][]*subject {
	if t.LabelSelector == nil {
		return nil
	}
	best := [][]*subject{index.subjects[namespace]}
	least := len(best[0])
	for _, r := range t.requirements() {
		if r.Operator == metav1.LabelSelectorOpIn || r.Operator == metav1.LabelSelectorOpExists {
			if lists, size := index.with(namespace, r.Key, r.Values); size < least {
				best, least = lists, size
			}
		}
	}
	return best
}

// carrier returns a workload whose pods have a label, from the namespace if it can, or nil.
func (index peerIndex) carrier(namespace, key string, values []string) *subject {
	for _, where := range []string{namespace, metav1.NamespaceAll} {
		lists, _ := index.with(where, key, values)
		for _, list := range lists {
			if len(list) > 0 {
				return list[0]
			}
		}
	}
	return nil
}
