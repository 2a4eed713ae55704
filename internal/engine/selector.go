package engine

import (
	"encoding/binary"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A requirement is one test of a pod's or namespace's labels. The type in
// apimachinery is not used because making one runs regular expressions that
// cost more than a whole decision.
type requirement struct {
	key      string
	operator operator
	value    string   // for opEquals
	values   []string // for opIn and opNotIn
}

type operator byte

const (
	opNever operator = iota // an operator that the API does not have
	opEquals
	opIn
	opNotIn
	opExists
	opDoesNotExist
)

func operatorOf(name metav1.LabelSelectorOperator) operator {
	switch name {
	case metav1.LabelSelectorOpIn:
		return opIn
	case metav1.LabelSelectorOpNotIn:
		return opNotIn
	case metav1.LabelSelectorOpExists:
		return opExists
	case metav1.LabelSelectorOpDoesNotExist:
		return opDoesNotExist
	}
	return opNever
}

func (r *requirement) matches(labels map[string]string) bool {
	value, present := labels[r.key]
	switch r.operator {
	case opEquals:
		return present && value == r.value
	case opIn:
		return present && slices.Contains(r.values, value)
	case opNotIn:
		return !present || !slices.Contains(r.values, value)
	case opExists:
		return present
	case opDoesNotExist:
		return !present
	}
	return false
}

// requirements are ANDed, so that none match everything.
type requirements []requirement

func (rs requirements) matches(labels map[string]string) bool {
	for i := range rs {
		if !rs[i].matches(labels) {
			return false
		}
	}
	return true
}

// with adds a selector's requirements. A nil selector matches nothing.
func (rs requirements) with(s *metav1.LabelSelector) requirements {
	if s == nil {
		return append(rs, requirement{operator: opNever})
	}
	for key, value := range s.MatchLabels {
		rs = rs.withEquals(key, value)
	}
	for i := range s.MatchExpressions {
		e := &s.MatchExpressions[i]
		if op := operatorOf(e.Operator); op == opIn && len(e.Values) == 1 {
			rs = rs.withEquals(e.Key, e.Values[0])
		} else {
			rs = append(rs, requirement{key: e.Key, operator: op, values: e.Values})
		}
	}
	return rs
}

// spell reports whether they are what with makes of a selector that has only matchLabels.
func (rs requirements) spell(s *metav1.LabelSelector) bool {
	if s == nil || len(s.MatchExpressions) > 0 || len(s.MatchLabels) != len(rs) {
		return false
	}
	for i := range rs {
		if rs[i].operator != opEquals || !rs[i].matches(s.MatchLabels) {
			return false
		}
	}
	return true
}

// withEquals keeps equalities first, sorted and distinct, so that the usual
// ways to spell a selector share one index entry.
func (rs requirements) withEquals(key, value string) requirements {
	i := 0
	for ; i < len(rs) && rs[i].operator == opEquals; i++ {
		order := strings.Compare(rs[i].key, key)
		if order == 0 && rs[i].value == value {
			return rs
		}
		if order > 0 {
			break
		}
	}
	return slices.Insert(rs, i, requirement{key: key, operator: opEquals, value: value})
}

// A clause selects pods by namespace and labels.
type clause struct {
	namespaces       []string
	byNamespaceLabel bool
	namespaceLabels  requirements
	labels           requirements
}

// inNamespace empties the clause for reuse, with one namespace as its scope.
func (cl *clause) inNamespace(name string) {
	*cl = clause{namespaces: append(cl.namespaces[:0], name), namespaceLabels: cl.namespaceLabels[:0], labels: cl.labels[:0]}
}

// fromTerm makes the clause select what a term of a pod in the given namespace does.
func (cl *clause) fromTerm(namespace string, term *v1.PodAffinityTerm) {
	cl.inNamespace(namespace)
	if len(term.Namespaces) > 0 || term.NamespaceSelector != nil {
		cl.namespaces = append(cl.namespaces[:0], term.Namespaces...)
	}
	if term.NamespaceSelector != nil {
		cl.byNamespaceLabel, cl.namespaceLabels = true, cl.namespaceLabels.with(term.NamespaceSelector)
	}
	cl.labels = cl.labels.with(term.LabelSelector)
}

// spells reports whether the clause is what fromTerm would make of a term in one of the usual forms.
func (cl *clause) spells(namespace string, term *v1.PodAffinityTerm) bool {
	switch {
	case len(term.Namespaces) > 0:
		return false
	case term.NamespaceSelector != nil:
		return cl.byNamespaceLabel && len(cl.namespaces) == 0 && cl.labels.spell(term.LabelSelector) && cl.namespaceLabels.spell(term.NamespaceSelector)
	}
	return !cl.byNamespaceLabel && len(cl.namespaces) == 1 && cl.namespaces[0] == namespace && cl.labels.spell(term.LabelSelector)
}

// equals may overlook that two clauses list the same namespaces in another order.
func (cl *clause) equals(other *clause) bool {
	return cl.labels.equal(other.labels) && slices.Equal(cl.namespaces, other.namespaces) &&
		cl.byNamespaceLabel == other.byNamespaceLabel && cl.namespaceLabels.equal(other.namespaceLabels)
}

func (rs requirements) equal(others requirements) bool {
	return slices.EqualFunc(rs, others, func(a, b requirement) bool {
		return a.value == b.value && a.key == b.key && a.operator == b.operator && slices.Equal(a.values, b.values)
	})
}

func (cl *clause) covers(ns *namespace) bool {
	return slices.Contains(cl.namespaces, ns.name) || cl.byNamespaceLabel && cl.namespaceLabels.matches(ns.labels())
}

func (cl *clause) matches(ns *namespace, labels map[string]string) bool {
	return cl.labels.matches(labels) && cl.covers(ns)
}

func (cl *clause) clone() clause {
	namespaces := slices.Clone(cl.namespaces)
	slices.Sort(namespaces)
	return clause{slices.Compact(namespaces), cl.byNamespaceLabel, slices.Clone(cl.namespaceLabels), slices.Clone(cl.labels)}
}

// appendKey writes bytes that only an equal clause would.
func (cl *clause) appendKey(key []byte) []byte {
	key = appendStrings(key, cl.namespaces)
	if key = appendFlag(key, cl.byNamespaceLabel); cl.byNamespaceLabel {
		key = cl.namespaceLabels.appendKey(key)
	}
	return cl.labels.appendKey(key)
}

func (rs requirements) appendKey(key []byte) []byte {
	key = binary.AppendUvarint(key, uint64(len(rs)))
	for i := range rs {
		r := &rs[i]
		key = appendString(append(key, byte(r.operator)), r.key)
		key = appendStrings(appendString(key, r.value), r.values)
	}
	return key
}

func appendString(key []byte, s string) []byte {
	return append(binary.AppendUvarint(key, uint64(len(s))), s...)
}

func appendStrings(key []byte, list []string) []byte {
	key = binary.AppendUvarint(key, uint64(len(list)))
	for _, s := range list {
		key = appendString(key, s)
	}
	return key
}

func appendFlag(key []byte, flag bool) []byte {
	if flag {
		return append(key, 1)
	}
	return append(key, 0)
}
