package lint

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/words"
)

const (
	requiredField  = "requiredDuringSchedulingIgnoredDuringExecution"
	preferredField = "preferredDuringSchedulingIgnoredDuringExecution"
)

// A clause is one demand on a node, and where it is written.
type clause struct {
	v1.NodeSelectorRequirement
	at     *field.Path
	origin clauseOrigin
}

type clauseOrigin int

const (
	fromExpressions clauseOrigin = iota
	fromFields
	fromNodeSelector
)

func (c clause) String() string {
	values := make([]string, len(c.Values))
	for i, value := range c.Values {
		values[i] = showValue(value)
	}
	switch {
	case c.origin == fromNodeSelector:
		return fmt.Sprintf("`%s=%s`", c.Key, values[0])
	case len(values) == 0:
		return fmt.Sprintf("`%s %s`", c.Key, c.Operator)
	}
	return fmt.Sprintf("`%s %s [%s]`", c.Key, c.Operator, words.List(values, 6))
}

func showValue(value string) string {
	if value == "" {
		return `""`
	}
	return value
}

func (c clause) sameAs(d clause) bool {
	return c.Key == d.Key && c.Operator == d.Operator && slices.Equal(c.Values, d.Values)
}

func (c clause) excludes() bool {
	return c.Operator == v1.NodeSelectorOpNotIn || c.Operator == v1.NodeSelectorOpDoesNotExist
}

// badBound reports whether it compares with something other than an integer.
func (c clause) badBound() bool {
	if c.Operator != v1.NodeSelectorOpGt && c.Operator != v1.NodeSelectorOpLt || len(c.Values) != 1 {
		return false
	}
	_, err := strconv.ParseInt(c.Values[0], 10, 64)
	return err != nil
}

// opposite returns the clause that a node meets exactly if it fails c, which must not be a bound.
func (c clause) opposite() clause {
	switch c.Operator {
	case v1.NodeSelectorOpIn:
		c.Operator = v1.NodeSelectorOpNotIn
	case v1.NodeSelectorOpNotIn:
		c.Operator = v1.NodeSelectorOpIn
	case v1.NodeSelectorOpExists:
		c.Operator = v1.NodeSelectorOpDoesNotExist
	case v1.NodeSelectorOpDoesNotExist:
		c.Operator = v1.NodeSelectorOpExists
	}
	if c.origin == fromNodeSelector {
		c.origin = fromExpressions
	}
	return c
}

// clauses must all hold.
type clauses []clause

func (cs clauses) String() string {
	texts := make([]string, len(cs))
	for i, c := range cs {
		texts[i] = c.String()
	}
	return strings.Join(texts, " and ")
}

func (cs clauses) and(more ...clause) clauses { return append(slices.Clip(cs), more...) }

func compareKeys(a, b clause) int { return strings.Compare(a.Key, b.Key) }

func (cs clauses) mentions(key string) bool {
	return slices.ContainsFunc(cs, func(c clause) bool { return c.Key == key })
}

// conflict returns clauses that no node could meet together, or nil.
func (cs clauses) conflict() clauses {
	// A node's name can be longer than a label, which is all that can be reasoned about.
	rest := slices.DeleteFunc(slices.Clone(cs), func(c clause) bool { return c.origin == fromFields && len(c.Values[0]) > content.LabelValueMaxLength })
	slices.SortStableFunc(rest, compareKeys)
	for len(rest) > 0 {
		var requirements []v1.NodeSelectorRequirement
		for n := 0; n < len(rest) && rest[n].Key == rest[0].Key; n++ {
			requirements = append(requirements, rest[n].NodeSelectorRequirement)
		}
		if !autoscale.Satisfiable(requirements) {
			return rest[:len(requirements)]
		}
		rest = rest[len(requirements):]
	}
	return nil
}

func (cs clauses) possible() bool { return cs.conflict() == nil }

func (cs clauses) term() (term v1.NodeSelectorTerm) {
	for _, c := range cs {
		if c.origin == fromFields {
			term.MatchFields = append(term.MatchFields, c.NodeSelectorRequirement)
		} else {
			term.MatchExpressions = append(term.MatchExpressions, c.NodeSelectorRequirement)
		}
	}
	return term
}

// A nodeTerm is one term of a node affinity.
type nodeTerm struct {
	clauses
	at *field.Path
}

// nodeRules are all that a pod asks of a node's labels.
type nodeRules struct {
	selector  clauses
	required  []nodeTerm // of which one must hold, if there are any
	preferred []nodeTerm
}

func nodeRulesOf(spec *v1.PodSpec, path *field.Path) (r nodeRules) {
	for key, value := range spec.NodeSelector {
		r.selector = append(r.selector, clause{in(key, value).NodeSelectorRequirement, path.Child("nodeSelector").Key(key), fromNodeSelector})
	}
	slices.SortFunc(r.selector, compareKeys)
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil {
		return r
	}
	affinity, path := spec.Affinity.NodeAffinity, path.Child("affinity", "nodeAffinity")
	if required := affinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		for i, term := range required.NodeSelectorTerms {
			r.required = append(r.required, newNodeTerm(term, path.Child(requiredField, "nodeSelectorTerms").Index(i)))
		}
	}
	for i, term := range affinity.PreferredDuringSchedulingIgnoredDuringExecution {
		r.preferred = append(r.preferred, newNodeTerm(term.Preference, path.Child(preferredField).Index(i).Child("preference")))
	}
	return r
}

func newNodeTerm(term v1.NodeSelectorTerm, at *field.Path) nodeTerm {
	t := nodeTerm{at: at}
	for i, e := range term.MatchExpressions {
		t.clauses = append(t.clauses, clause{e, at.Child("matchExpressions").Index(i), fromExpressions})
	}
	for i, e := range term.MatchFields {
		if len(e.Values) > 0 {
			t.clauses = append(t.clauses, clause{e, at.Child("matchFields").Index(i), fromFields})
		}
	}
	return t
}

func in(key string, values ...string) clause {
	return clause{NodeSelectorRequirement: v1.NodeSelectorRequirement{Key: key, Operator: v1.NodeSelectorOpIn, Values: values}}
}

// ways lists the sets of clauses by which a node can qualify. An empty term is not one: it matches no node.
func (r nodeRules) ways() []clauses {
	if len(r.required) == 0 {
		return []clauses{r.selector}
	}
	var ways []clauses
	for _, term := range r.required {
		if len(term.clauses) > 0 {
			ways = append(ways, r.selector.and(term.clauses...))
		}
	}
	return ways
}

// allows reports whether the required rules leave room for a node that meets the clauses too.
func (r nodeRules) allows(more ...clause) bool {
	return slices.ContainsFunc(r.ways(), func(way clauses) bool { return way.and(more...).possible() })
}

// hard returns every clause of the required rules.
func (r nodeRules) hard() clauses { return r.selector.and(flatten(r.required)...) }

// all returns every clause.
func (r nodeRules) all() clauses { return r.hard().and(flatten(r.preferred)...) }

func flatten(terms []nodeTerm) (all clauses) {
	for _, term := range terms {
		all = append(all, term.clauses...)
	}
	return all
}

// listed returns the values to which the required rules confine a label, or nil if they do not.
func (r nodeRules) listed(key string) []string {
	var values []string
	for _, way := range r.ways() {
		i := slices.IndexFunc(way, func(c clause) bool { return c.Key == key && c.Operator == v1.NodeSelectorOpIn })
		if i < 0 {
			return nil
		}
		rest := slices.Delete(slices.Clone(way), i, i+1)
		rest = slices.DeleteFunc(rest, func(c clause) bool { return c.Key != key })
		for _, value := range way[i].Values {
			if len(rest) == 0 || rest.and(in(key, value)).possible() {
				values = append(values, value)
			}
		}
	}
	slices.Sort(values)
	return slices.Compact(values)
}
