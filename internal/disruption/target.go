package disruption

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
)

// A target is the nodes that something is done to.
type target struct {
	text      string
	nodes     []string          // in the order given; a selector's by name
	selectors []labels.Selector // those that picked any of them
	zone      string            // set if it is one of a sweep's zones
}

func nodeTarget(name string) target { return target{text: name, nodes: []string{name}} }

func zoneTarget(c *engine.Cluster, zone string) target {
	label := labels.Set{zoneKey(c): zone}
	return target{"zone=" + zone, c.Matching(label, nil).Names(), []labels.Selector{labels.SelectorFromValidatedSet(label)}, zone}
}

// zoneKey is the label that "zone" is short for: the standard one, unless the nodes do without.
func zoneKey(c *engine.Cluster) string {
	for _, key := range []string{v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone, "zone"} {
		if c.CountDomains(key, c.Nodes()) > 0 {
			return key
		}
	}
	return v1.LabelTopologyZone
}

// zones lists the zones in order.
func zones(c *engine.Cluster) []string { return c.Domains(zoneKey(c), c.Nodes()) }

// parseTarget unites what the arguments name. Each is a label selector, or names of nodes with commas between them.
func parseTarget(c *engine.Cluster, arguments []string) (target, error) {
	t := target{text: strings.Join(arguments, " ")}
	seen := map[string]bool{}
	for _, word := range arguments {
		nodes, selector, err := parseWord(c, word)
		if err != nil {
			return target{}, err
		}
		if selector != nil {
			t.selectors = append(t.selectors, selector)
		}
		for _, name := range nodes {
			if !seen[name] {
				seen[name], t.nodes = true, append(t.nodes, name)
			}
		}
	}
	return t, nil
}

func parseWord(c *engine.Cluster, word string) ([]string, labels.Selector, error) {
	if strings.TrimSpace(word) == "" { // as a selector it would mean every node, and it is likelier an unset variable
		return nil, nil, errors.New("the target is empty: give a node's name or a label selector")
	}
	if !strings.ContainsAny(word, "=!()<>") && (c.Node(word) != nil || c.CountDomains(word, c.Nodes()) == 0) {
		names := strings.Split(word, ",")
		for i, name := range names {
			if names[i] = strings.TrimPrefix(name, "node/"); c.Node(names[i]) == nil {
				return nil, nil, unknownNode(c, names[i])
			}
		}
		return names, nil, nil
	}
	selector, err := parseSelector(word, zoneKey(c))
	if err != nil {
		return nil, nil, fmt.Errorf("target %q: %w", word, err)
	}
	var names []string
	for node := range c.Nodes().All() {
		if selector.Matches(labels.Set(node.Labels)) {
			names = append(names, node.Name)
		}
	}
	if len(names) == 0 {
		return nil, nil, noMatch(c, selector)
	}
	return names, selector, nil
}

func parseSelector(text, zoneKey string) (labels.Selector, error) {
	requirements, err := labels.ParseToRequirements(text)
	if err != nil {
		return nil, err
	}
	for i, r := range requirements {
		if r.Key() == "zone" {
			long, err := labels.NewRequirement(zoneKey, r.Operator(), r.ValuesUnsorted())
			if err != nil {
				return nil, err
			}
			requirements[i] = *long
		}
	}
	return labels.NewSelector().Add(requirements...), nil
}

// listed is how many names a line of help shows.
const listed = 8

func unknownNode(c *engine.Cluster, name string) error {
	if slices.Contains(zones(c), name) {
		return fmt.Errorf("there is no node %q\nhelp: for the zone, say zone=%s", name, name)
	}
	names := c.Nodes().Names()
	if len(names) == 0 {
		return fmt.Errorf("there is no node %q: the cluster has none", name)
	}
	if meant, ok := nearmiss.Best(name, names); ok {
		return fmt.Errorf("there is no node %q\nhelp: did you mean %s?", name, meant)
	}
	return fmt.Errorf("there is no node %q\nhelp: the nodes are %s", name, words.List(names, listed))
}

func noMatch(c *engine.Cluster, selector labels.Selector) error {
	var help strings.Builder
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		if values := c.Domains(r.Key(), c.Nodes()); len(values) > 0 {
			fmt.Fprintf(&help, "\nhelp: the values of %s are %s", r.Key(), words.List(values, listed))
		} else {
			fmt.Fprintf(&help, "\nhelp: no node has the label %s", r.Key())
		}
	}
	return fmt.Errorf("no node matches %s%s", selector, help.String())
}
