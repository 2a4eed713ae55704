package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkTopologyKeys looks for rules whose topology key is not on the nodes.
func (l *linter) checkTopologyKeys(s *subject) {
	for _, t := range s.terms {
		if l.placeable(s) {
			l.checkKeyOnNodes(s, t)
			continue
		}
		// Only Kubernetes defines labels under its own domain, so a slip there shows without any node.
		standard := []string{v1.LabelHostname, v1.LabelTopologyZone, v1.LabelTopologyRegion}
		meant, ok := nearmiss.Best(t.TopologyKey, standard)
		if ok && !l.nodes && strings.Contains(strings.ToLower(t.TopologyKey), "kubernetes.io/") && !slices.Contains(standard, t.TopologyKey) && autoscale.Replacement(t.TopologyKey) == "" {
			l.raise(s, complaint{missingTopologyLabel, answer.Warning, t.at.Child("topologyKey"),
				fmt.Sprintf("the %s goes by `%s`, which is not a label that Kubernetes sets", t, t.TopologyKey), "did you mean `" + meant + "`?"})
		}
	}
}

func (l *linter) checkKeyOnNodes(s *subject, t podTerm) {
	r, key := l.reachOf(s), t.TopologyKey
	lacking := l.lacking(s, key)
	if lacking.Len() == 0 {
		return
	}
	v := complaint{rule: missingTopologyLabel, severity: warningIf(t.hard), at: t.at.Child("topologyKey"), help: "label the nodes, or use a key that they have"}
	needed := t.hard && t.kind != antiAffinity
	if l.countDomains(r, key) > 0 {
		effect := "it does not apply there"
		if needed {
			effect = "the pod cannot go there"
		}
		v.text = fmt.Sprintf("the %s goes by `%s`, which is missing from %d of the %s that it may use, such as %s: %s",
			t, key, lacking.Len(), words.Count(r.usable.Len(), "node"), l.example(lacking), effect)
		l.raise(s, v)
		return
	}
	effect := "it has no effect"
	if needed {
		v.severity, effect = errorIf(s.wantsPods()), "the pod can never be placed"
	}
	v.text = fmt.Sprintf("the %s goes by `%s`, which no node that it may use has: %s", t, key, effect)
	if meant, ok := l.meantKey(key); ok && !l.keys.Has(key) {
		v.help = "did you mean `" + meant + "`?"
		if v.severity == answer.Note {
			v.severity = answer.Warning
		}
	}
	l.raise(s, v)
}

// A limit is a rule that allows only so many replicas in each domain.
type limit struct {
	key  string
	at   *field.Path
	name string
	help string
	// everyRevision is set if the pods of an old template count too.
	everyRevision bool
}

// limits returns the rules that allow a workload one pod in each domain.
func (l *linter) limits(s *subject) []limit {
	var limits []limit
	for _, t := range l.separating(s) {
		if t.repels() {
			revisional := slices.Contains(t.MatchLabelKeys, appsv1.DefaultDeploymentUniqueLabelKey) || slices.Contains(t.MatchLabelKeys, appsv1.ControllerRevisionHashLabelKey)
			limits = append(limits, limit{t.TopologyKey, t.at, t.String(), "make the anti-affinity preferred", !revisional})
		}
	}
	for i, c := range s.spec.Containers {
		for j, port := range c.Ports {
			if port.HostPort > 0 || s.spec.HostNetwork {
				at := s.path.Child("containers").Index(i).Child("ports").Index(j)
				return append(limits, limit{v1.LabelHostname, at, fmt.Sprint("host port ", cmp.Or(port.HostPort, port.ContainerPort)), "give up the host port", true})
			}
		}
	}
	return limits
}

// domainsFor counts the domains of a key that a workload could ever use, and returns unlimited if there is no telling.
func (l *linter) domainsFor(s *subject, key string) int {
	if l.placeable(s) {
		if n := l.countDomains(l.reachOf(s), key); n > 0 && l.lacking(s, key).Len() == 0 {
			return n
		}
	} else if values := s.rules.listed(key); len(values) > 0 && !l.nodes {
		return len(values)
	}
	return unlimited
}

// tightest returns the limit with the fewest domains, and their number.
func (l *linter) tightest(s *subject, limits []limit) (tightest limit, domains int) {
	domains = unlimited
	for _, candidate := range limits {
		if n := l.domainsFor(s, candidate.key); n < domains {
			tightest, domains = candidate, n
		}
	}
	return tightest, domains
}

// checkDomains compares the replicas with the domains that they must each have to themselves.
func (l *linter) checkDomains(s *subject) {
	if !s.Scalable() || s.Replicas == 0 {
		return
	}
	lim, domains := l.tightest(s, l.limits(s))
	if domains == unlimited {
		return
	}
	noun := domainNoun(lim.key)
	room := fmt.Sprintf("%s allows one pod in each %s, and it may use %s", lim.name, noun, words.Count(domains, noun))
	switch hpa := l.world.Autoscaler(s.Workload); {
	case s.Replicas > domains:
		l.raise(s, complaint{replicasExceedDomains, answer.Error, lim.at,
			fmt.Sprintf("%s: %d of its %d replicas can never be placed", room, s.Replicas-domains, s.Replicas),
			fmt.Sprintf("add %s, run %s, or %s", words.Count(s.Replicas-domains, noun), words.Count(domains, "replica"), lim.help)})
	case hpa != nil && hpa.Max > domains:
		l.raise(s, complaint{replicasExceedDomains, answer.Warning, lim.at,
			fmt.Sprintf("%s, but HorizontalPodAutoscaler/%s may ask for %d replicas", room, hpa.Name, hpa.Max),
			fmt.Sprintf("lower maxReplicas to %d, or %s", domains, lim.help)})
	case s.Replicas == domains && domains > 1:
		// One replica in each zone is a design; one on each node is more often an accident.
		l.raise(s, complaint{noSpareDomain, warningIf(lim.key == v1.LabelHostname), lim.at,
			fmt.Sprintf("%s, one for each replica: if a %s is drained or lost, its pod has nowhere to go", room, noun),
			fmt.Sprintf("add a %s, or %s", noun, lim.help)})
	}
}

// checkFailureDomains looks for replicas that one failure could take out together.
func (l *linter) checkFailureDomains(s *subject) {
	if !s.replicated() || s.spec.NodeName != "" {
		return
	}
	if needs := s.needs(); len(needs) > 0 {
		t := needs[0]
		if t.TopologyKey == v1.LabelHostname && l.selects(s, t, s) && len(l.caught(s, t)) == 0 {
			l.raise(s, complaint{singleFailureDomain, answer.Warning, t.at,
				fmt.Sprintf("required affinity to its own pods ties %s to the node that the first one lands on, whether or not they fit there", words.All(s.Replicas, "replica")),
				"make the affinity preferred, or use a wider topologyKey"})
		}
		return // otherwise it is as spread out as the pods that it follows
	}
	var keys []string
	at := replicasPath
	for _, t := range l.separating(s) {
		keys, at = append(keys, t.TopologyKey), t.at.Child("topologyKey")
	}
	for _, lim := range l.limits(s) {
		keys = append(keys, lim.key)
	}
	const help = "add a topologySpreadConstraint on `%s` that selects its own pods"
	zones := 0
	if l.placeable(s) {
		zones = l.countDomains(l.reachOf(s), v1.LabelTopologyZone)
	}
	switch {
	case len(keys) == 0 && !slices.ContainsFunc(s.terms, func(t podTerm) bool { return t.kind == spread }):
		key := v1.LabelHostname
		if zones > 1 {
			key = v1.LabelTopologyZone
		}
		l.raise(s, complaint{singleFailureDomain, answer.Note, at,
			fmt.Sprintf("no rule keeps its %d replicas apart, and the scheduler's default spreading is only a weak preference", s.Replicas), fmt.Sprintf(help, key)})
	case zones > 1 && len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return key != v1.LabelHostname }):
		l.raise(s, complaint{singleFailureDomain, answer.Note, at,
			fmt.Sprintf("its %d replicas are kept apart by node only, and no rule spreads them over the %d zones that they may use", s.Replicas, zones), fmt.Sprintf(help, v1.LabelTopologyZone)})
	}
}
