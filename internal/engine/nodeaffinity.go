package engine

import (
	"fmt"
	"slices"
	"strconv"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// keepWithLabel keeps the nodes whose label has one of the values.
func (c *Cluster) keepWithLabel(set dense, name string, values ...string) {
	if len(values) == 1 {
		set.Restrict(c.labels[name].with(values[0]))
		return
	}
	labelled, key := c.scratch.Empty(), c.labels[name]
	for _, value := range values {
		labelled.Include(key.with(value))
	}
	set.And(labelled)
	c.scratch.Release(labelled)
}

// keepMatching keeps the nodes that meet one expression.
func (c *Cluster) keepMatching(set dense, name string, operator v1.NodeSelectorOperator, values []string) {
	if operator == v1.NodeSelectorOpIn {
		c.keepWithLabel(set, name, values...)
		return
	}
	key := c.labels[name]
	if key == nil {
		key = new(labelKey)
	}
	switch operator {
	case v1.NodeSelectorOpNotIn:
		for _, value := range values {
			if d := key.byValue[value]; d != nil {
				set.Exclude(d.nodes)
			}
		}
	case v1.NodeSelectorOpExists:
		set.Restrict(key.nodes)
	case v1.NodeSelectorOpDoesNotExist:
		set.Exclude(key.nodes)
	case v1.NodeSelectorOpGt, v1.NodeSelectorOpLt:
		bound, _ := integerBound(values)
		set.Restrict(key.nodes)
		for _, d := range key.domains {
			if !d.numeric || d.number == bound || d.number > bound != (operator == v1.NodeSelectorOpGt) {
				set.Exclude(d.nodes)
			}
		}
	default:
		clear(set)
	}
}

func integerBound(values []string) (int64, bool) {
	if len(values) != 1 {
		return 0, false
	}
	bound, err := strconv.ParseInt(values[0], 10, 64)
	return bound, err == nil
}

// parses reports whether kube-scheduler could parse a term that the API server let through.
func parses(term *v1.NodeSelectorTerm) bool {
	for i := range term.MatchExpressions {
		e := &term.MatchExpressions[i]
		if e.Operator == v1.NodeSelectorOpGt || e.Operator == v1.NodeSelectorOpLt {
			if _, ok := integerBound(e.Values); !ok {
				return false
			}
		}
		if slices.ContainsFunc(e.Values, invalidLabelValue) {
			return false
		}
	}
	return true
}

// invalidLabelValue spares each decision the library's regular expression.
func invalidLabelValue(value string) bool {
	for i := range len(value) {
		b := value[i]
		alphanumeric := 'a' <= b|0x20 && b|0x20 <= 'z' || '0' <= b && b <= '9'
		if !alphanumeric && (i == 0 || i == len(value)-1 || b != '-' && b != '_' && b != '.') {
			return true
		}
	}
	return len(value) > 63
}

// fields says whether a node selector's matchFields count. They do not for a volume's.
type fields bool

const (
	withFields fields = true
	labelsOnly fields = false
)

// matchTerm lends the set of nodes that a term selects.
func (c *Cluster) matchTerm(term *v1.NodeSelectorTerm, use fields) dense {
	if len(term.MatchExpressions)+len(term.MatchFields) == 0 || !parses(term) {
		return c.scratch.Empty()
	}
	set := c.scratch.Clone(c.all)
	for i := range term.MatchExpressions {
		e := &term.MatchExpressions[i]
		c.keepMatching(set, e.Key, e.Operator, e.Values)
	}
	for i := range term.MatchFields {
		if use == withFields {
			c.keepMatchingName(set, &term.MatchFields[i])
		}
	}
	return set
}

func (c *Cluster) keepMatchingName(set dense, field *v1.NodeSelectorRequirement) {
	if field.Key != metav1.ObjectNameField || len(field.Values) != 1 {
		clear(set)
		return
	}
	id := c.idOf(field.Values[0])
	member := id != noNode && set.Has(id)
	if field.Operator == v1.NodeSelectorOpNotIn {
		if member {
			set.Remove(id)
		}
		return
	}
	if clear(set); member {
		set.Add(id)
	}
}

// matchSelector lends the set of nodes that any of the terms selects.
func (c *Cluster) matchSelector(selector *v1.NodeSelector, use fields) dense {
	terms := selector.NodeSelectorTerms
	if len(terms) == 0 {
		return c.scratch.Empty()
	}
	set := c.matchTerm(&terms[0], use)
	for i := 1; i < len(terms); i++ {
		more := c.matchTerm(&terms[i], use)
		set.Or(more)
		c.scratch.Release(more)
	}
	return set
}

// matchPlacement lends the nodes that pass both parts, or returns nil if there is neither.
func (c *Cluster) matchPlacement(nodeSelector map[string]string, required *v1.NodeSelector) (set dense) {
	switch {
	case required != nil:
		set = c.matchSelector(required, withFields)
	case len(nodeSelector) == 0:
		return nil
	default:
		set = c.scratch.Clone(c.all)
	}
	for name, value := range nodeSelector {
		c.keepWithLabel(set, name, value)
	}
	return set
}

var noNodeAffinity v1.NodeAffinity

func nodeAffinityOf(pod *v1.Pod) *v1.NodeAffinity {
	if a := pod.Spec.Affinity; a != nil && a.NodeAffinity != nil {
		return a.NodeAffinity
	}
	return &noNodeAffinity
}

func (cy *cycle) prepareNodeAffinity() bool {
	required := nodeAffinityOf(cy.pod).RequiredDuringSchedulingIgnoredDuringExecution
	cy.affine, cy.names = cy.matchPlacement(cy.pod.Spec.NodeSelector, required), cy.names[:0]
	if required != nil && len(required.NodeSelectorTerms) > 0 && cy.profile.PreFilters.Has(profile.NodeAffinity) {
		cy.narrowToNames(required.NodeSelectorTerms)
	}
	return cy.affine != nil || cy.profile.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution != nil
}

// narrowToNames notes the nodes that the terms name, if each names one. The
// others get a reason of their own, as for a DaemonSet's pod.
func (cy *cycle) narrowToNames(terms []v1.NodeSelectorTerm) {
	names := cy.names
	for i := range terms {
		name, conflict := "", false
		for _, field := range terms[i].MatchFields {
			if field.Key == metav1.ObjectNameField && field.Operator == v1.NodeSelectorOpIn && len(field.Values) == 1 {
				conflict = conflict || name != "" && name != field.Values[0]
				name = field.Values[0]
			}
		}
		if name == "" {
			return
		}
		if !conflict {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		cy.reject(profile.NodeAffinity, "pod affinity terms conflict")
	} else if name := cy.pod.Status.NominatedNodeName; name != "" {
		names = append(names, name) // it is always tried, and so fails for a reason of its own
	}
	cy.names = names
}

func (cy *cycle) filterNodeAffinity() {
	if added := cy.profile.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution; added != nil {
		cy.keep(Cause{Reason: AddedAffinityMismatch}, cy.matchSelector(added, withFields))
	}
	if cy.affine != nil {
		cy.keep(Cause{Reason: NodeAffinityMismatch}, cy.affine)
	}
}

// checkPreferences returns kube-scheduler's error for a preferred term that it cannot parse.
func (cy *cycle) checkPreferences() error {
	preferred := nodeAffinityOf(cy.pod).PreferredDuringSchedulingIgnoredDuringExecution
	for i := range preferred {
		if cy.profile.PreScores.Has(profile.NodeAffinity) && !parses(&preferred[i].Preference) {
			if _, err := nodeaffinity.NewPreferredSchedulingTerms(preferred); err != nil {
				return fmt.Errorf("running PreScore plugin %q: %w", profile.NodeAffinity, err)
			}
		}
	}
	return nil
}

func (cy *cycle) scoreNodeAffinity(p *scoresum.Partition) bool {
	own := nodeAffinityOf(cy.pod).PreferredDuringSchedulingIgnoredDuringExecution
	added := cy.profile.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution
	if len(own)+len(added) == 0 {
		return false
	}
	for _, terms := range [...][]v1.PreferredSchedulingTerm{own, added} {
		for i := range terms {
			p.Add(cy.preferredBy(&terms[i].Preference), float64(terms[i].Weight))
		}
	}
	p.Normalise(func(raw float64, all scoresum.Span) int64 { return scoresum.Share(raw, all.Most) })
	return true
}

// preferredBy lends the nodes that a term selects. Most name one value of one label, whose set is at hand.
func (c *Cluster) preferredBy(term *v1.NodeSelectorTerm) sparse {
	if e := term.MatchExpressions; len(e) == 1 && len(term.MatchFields) == 0 && e[0].Operator == v1.NodeSelectorOpIn && len(e[0].Values) == 1 && parses(term) {
		return c.labels[e[0].Key].with(e[0].Values[0])
	}
	nodes := c.matchTerm(term, withFields)
	defer c.scratch.Release(nodes)
	return c.scratch.Pack(nodes)
}
