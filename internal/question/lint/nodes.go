package lint

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/nearmiss"
)

// checkRequiredNodes looks for required node rules that no node can meet, or that none does.
func (l *linter) checkRequiredNodes(s *subject) {
	rules := s.rules
	possible := rules.allows()
	severity, effect := answer.Error, "so the pod can never be placed"
	if possible {
		severity, effect = answer.Warning, "so this term has no effect"
	}
	for _, term := range rules.required {
		if i := slices.IndexFunc(term.clauses, clause.badBound); i >= 0 {
			l.raiseBound(s, term.clauses[i], severity, "the term matches no node, "+effect)
		} else if len(term.clauses) == 0 {
			l.raise(s, complaint{impossibleSelector, severity, term.at, "an empty term matches no node, " + effect, "fill the term in, or remove it"})
		} else if conflict := rules.selector.and(term.clauses...).conflict(); conflict != nil {
			help := "all expressions of one term must hold: give alternatives as one In list, or as separate terms"
			if conflict[0].origin == fromNodeSelector {
				help = "a node must pass both nodeSelector and required node affinity: remove one, or make them agree"
			}
			l.raise(s, complaint{impossibleSelector, severity, conflict[len(conflict)-1].at, fmt.Sprintf("no node can satisfy %s, %s", conflict, effect), help})
		}
	}
	if possible && l.nodes && !l.reachOf(s).matches() {
		l.raiseNoMatch(s)
	}
}

func (l *linter) raiseBound(s *subject, c clause, severity answer.Severity, effect string) {
	help := "use an integer bound, on a label whose values are integers"
	if bound, err := strconv.ParseFloat(c.Values[0], 64); err == nil && math.Abs(bound) < 1e15 {
		round := math.Floor
		if c.Operator == v1.NodeSelectorOpLt {
			round = math.Ceil
		}
		help = fmt.Sprintf(`use "%d", which admits the same integers; the nodes' label must be an integer too`, int64(round(bound)))
	}
	l.raise(s, complaint{nonIntegerBound, severity, c.at, fmt.Sprintf("%s compares only integers, and %s has none: %s", c.Operator, c, effect), help})
}

func (l *linter) raiseNoMatch(s *subject) {
	ways := s.admittedRules.ways()
	var m miss
	for _, way := range ways {
		if next := l.explainMiss(s, way); m.culprits == nil || next.slip && !m.slip {
			m = next
		}
	}
	v := complaint{noMatchingNode, errorIf(s.wantsPods()), m.culprits[0].at, m.text, m.help}
	if len(ways) > 1 {
		v.text = fmt.Sprintf("none of its %d terms matches a node; for one, %s", len(ways), m.text)
	}
	switch {
	case s.daemon(): // one for hardware that the cluster lacks is common, and harmless
		v.severity = warningIf(m.slip)
		v.text += "; the DaemonSet runs no pod"
	case l.hiddenPools() && !m.slip:
		v.severity = answer.Warning
		v.text += "; an autoscaler may know a pool that has no node now"
	}
	l.raise(s, v)
}

// A miss says why no node meets some clauses.
type miss struct {
	culprits   clauses
	text, help string
	slip       bool // the help corrects a name
}

func (l *linter) explainMiss(s *subject, way clauses) miss {
	matches := func(cs ...clause) bool { return l.reachBy(s, []clauses{cs}, nil).matches() }
	if i := slices.IndexFunc(way, func(c clause) bool { return !matches(c) }); i >= 0 {
		way = way[i : i+1]
	}
	// Drop each clause without which the rest still match nothing.
	for i := len(way) - 1; i >= 0 && len(way) > 1; i-- {
		if rest := slices.Delete(slices.Clone(way), i, i+1); !matches(rest...) {
			way = rest
		}
	}
	if len(way) == 0 {
		return miss{culprits: clauses{{at: s.path}}, text: "no pool can make a node", help: "add a node, or widen a pool's requirements"}
	}
	m := miss{culprits: way, text: "no node or pool has " + way.String(), help: "add such a node, or change the rule"}
	if len(way) > 1 {
		m.text += " together"
		return m
	}
	c := way[0]
	if values := l.valuesOf(c.Key); values.summary != "" && c.origin != fromFields {
		m.text += "; nodes have " + values.summary
	}
	if meant, ok := l.meant(c); ok {
		m.help, m.slip = "did you mean "+meant.String()+"?", true
	}
	return m
}

// meant returns the clause with its misspelt key or value corrected.
func (l *linter) meant(c clause) (clause, bool) {
	known := l.valuesOf(c.Key)
	if known.summary == "" {
		key, ok := l.meantKey(c.Key)
		c.Key = key
		return c, ok && (len(c.Values) == 0 || slices.ContainsFunc(c.Values, l.valuesOf(key).Has))
	}
	if c.Operator != v1.NodeSelectorOpIn && c.Operator != v1.NodeSelectorOpNotIn {
		return c, false
	}
	const mostTried = 8
	for i, value := range c.Values[:min(len(c.Values), mostTried)] {
		if known.Has(value) {
			continue
		}
		if meant, ok := known.Best(value); ok && !slices.Contains(c.Values, meant) {
			c.Values = slices.Clone(c.Values)
			c.Values[i] = meant
			return c, true
		}
	}
	return c, false
}

// meantKey returns the label of nodes that was meant by one that they lack.
func (l *linter) meantKey(key string) (string, bool) {
	if successor := l.world.Pools().Replacement(key); l.keys.Has(successor) {
		return successor, true
	}
	return l.keys.Best(key)
}

// checkPreferredNodes looks for preferences that can never count.
func (l *linter) checkPreferredNodes(s *subject) {
	rules := s.rules
	for _, term := range rules.preferred {
		dead := func(text, help string) {
			l.raise(s, complaint{deadPreference, answer.Warning, term.at, text + ", so the preference has no effect", help})
		}
		if i := slices.IndexFunc(term.clauses, clause.badBound); i >= 0 {
			l.raiseBound(s, term.clauses[i], answer.Error, "kube-scheduler fails on the pod whenever it has more than one node to choose from")
			continue
		}
		switch conflict := term.conflict(); {
		case len(term.clauses) == 0:
			dead("an empty term matches no node", "fill the term in, or remove it")
		case conflict != nil:
			dead("no node can satisfy "+conflict.String(), "give alternatives as one In list, or as separate terms")
		case !rules.allows():
		case !rules.allows(term.clauses...):
			dead("the required node rules exclude every node with "+term.String(), "widen the required rules, or remove the preference")
		case !l.placeable(s):
		case !l.reachBy(s, []clauses{term.clauses}, nil).matches():
			m := l.explainMiss(s, term.clauses)
			dead(m.text, m.help)
		case !l.reachWithin(s, term.clauses).matches():
			dead("no node that passes the required rules has "+term.String(), "widen the required rules, or remove the preference")
		case !l.reachWithin(s, term.clauses).open():
			l.raiseBarred(s, l.reachWithin(s, term.clauses), answer.Warning, term.at, "that it prefers", "so the preference has no effect")
		}
	}
}

// checkExclusions looks for exclusions that keep the pod from nothing.
func (l *linter) checkExclusions(s *subject) {
	rules := s.rules
	if l.nodes {
		for _, c := range rules.all() {
			l.checkExcludedName(s, c)
		}
	}
	// What all terms say is enforced. The rest of each term is what sets it apart.
	const mostCompared = 64
	terms := rules.required[:min(len(rules.required), mostCompared)]
	var bare, others []clauses
	for _, term := range terms {
		own := slices.DeleteFunc(slices.Clone(term.clauses), func(c clause) bool {
			return !slices.ContainsFunc(terms, func(t nodeTerm) bool { return !slices.ContainsFunc(t.clauses, c.sameAs) })
		})
		switch {
		case len(own) == 0:
		case slices.ContainsFunc(own, func(c clause) bool { return !c.excludes() }):
			others = append(others, own)
		default:
			bare = append(bare, own)
		}
	}
	const help = "terms are alternatives: put the expressions in the matchExpressions of one term"
	for i, a := range bare {
		for _, b := range bare[:i] {
			if admitsExcluded(a, b) && admitsExcluded(b, a) {
				l.raise(s, complaint{oredExclusions, answer.Warning, a[0].at,
					fmt.Sprintf("%s and %s are in separate terms, so a node that one forbids passes by the other", b, a), help})
				return
			}
		}
	}
	for _, a := range bare {
		// "Has no such label, or has this value" is an idiom, and means what it says.
		if i := slices.IndexFunc(others, func(b clauses) bool { return !b.mentions(a[0].Key) && admitsExcluded(b, a) }); i >= 0 {
			l.raise(s, complaint{oredExclusions, answer.Note, a[0].at,
				fmt.Sprintf("%s is a term by itself, so a node that it forbids passes if it has %s", a, others[i]), help})
			return
		}
	}
}

// admitsExcluded reports whether a node that passes a term can be one that an exclusion is there to forbid.
func admitsExcluded(term, exclusions clauses) bool {
	return slices.ContainsFunc(exclusions, func(c clause) bool { return term.and(c.opposite()).possible() })
}

// checkExcludedName raises only the surest slips, since excluding what does not exist is sound in itself.
func (l *linter) checkExcludedName(s *subject, c clause) {
	if !c.excludes() || l.reachBy(s, []clauses{{c.opposite()}}, nil).matches() {
		return
	}
	meant, ok := l.meant(c)
	if !ok || meant.Key != c.Key && s.rules.all().mentions(meant.Key) {
		return
	}
	if kind, _ := nearmiss.Compare(c.Key, meant.Key); kind.Kind == nearmiss.Prefix {
		return // clouds give like labels their own prefixes, and a portable chart names them all
	}
	l.raise(s, complaint{deadExclusion, answer.Warning, c.at, fmt.Sprintf("%s keeps the pod from no node or pool", c), "did you mean " + meant.String() + "?"})
}

// checkNodeLabels looks at the names of the labels that node rules and tolerations use.
func (l *linter) checkNodeLabels(s *subject) {
	all := s.rules.all()
	for _, c := range all {
		// Naming the old label beside the new is how a chart serves old clusters too.
		if successor := l.world.Pools().Replacement(c.Key); successor != "" && !all.mentions(successor) {
			l.raiseDeprecated(s, c.at, c.Key, successor)
		}
		l.checkPodLabel(s, c)
	}
	for _, t := range s.terms {
		if successor := l.world.Pools().Replacement(t.TopologyKey); successor != "" {
			l.raiseDeprecated(s, t.at.Child("topologyKey"), t.TopologyKey, successor)
		}
	}
}

func (l *linter) checkPodLabel(s *subject, c clause) {
	if c.origin == fromFields || c.badBound() || l.nodes && l.keys.Has(c.Key) {
		return
	}
	wanted := c
	if c.excludes() {
		wanted = c.opposite()
	}
	carrier := l.peers.carrier(s.Namespace, c.Key, c.Values)
	standard := strings.HasPrefix(c.Key, "app.kubernetes.io/")
	v := complaint{rule: nodeAffinityOnPodLabel, severity: answer.Warning, at: c.at}
	switch {
	case strings.Contains(c.Key, "kubernetes.io/") && !standard:
		return // pods can carry copies of their node's labels
	case l.nodes:
		if carrier == nil && !standard || l.reachBy(s, []clauses{{wanted}}, nil).matches() {
			return
		}
		v.text = fmt.Sprintf("%s looks at nodes, and no node has the label", c)
	case c.origin == fromNodeSelector || slices.ContainsFunc(s.spec.Tolerations, func(t v1.Toleration) bool { return t.Key == c.Key || slices.Contains(c.Values, t.Value) }):
		return // a pool named after its tenant
	case standard || carrier != nil && (c.Key == "app" || c.Key == "k8s-app"):
		v.severity = warningIf(standard || carrier != s || c.excludes())
		v.text = fmt.Sprintf("%s looks at nodes, and the label is one of pods", c)
	default:
		return
	}
	if carrier != nil {
		v.text += fmt.Sprintf("; the pods of %s have it", carrier.nameFor(s))
	}
	v.help = "to run beside such pods, use podAffinity with a topologyKey"
	if c.excludes() {
		v.help = "to keep away from such pods, use podAntiAffinity with a topologyKey"
	}
	l.raise(s, v)
}
