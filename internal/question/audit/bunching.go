package audit

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// checkBunching finds a node or zone that holds most of a service's replicas, and more than its share.
func (in *inspection) checkBunching() {
	if len(in.running) < 2 || !in.workload.Scalable() {
		return
	}
	in.checkBunchingBy("node", v1.LabelHostname, in.eligible.Len(), func(node *v1.Node) string { return node.Name })
	in.checkBunchingBy("zone", v1.LabelTopologyZone, in.engine.CountDomains(v1.LabelTopologyZone, in.eligible),
		func(node *v1.Node) string { return node.Labels[v1.LabelTopologyZone] })
}

func (in *inspection) checkBunchingBy(noun, key string, domains int, domainOf func(*v1.Node) string) {
	if domains < 2 || drawnTogether(in.running[0].Pod, key) {
		return
	}
	// Only one domain can hold most of them. Each pod votes for its own, and against any other.
	var domain string
	lead, count, replicas := 0, 0, len(in.running)
	for _, p := range in.running {
		switch own := domainOf(in.engine.Node(p.Node)); {
		case lead == 0 || own == domain:
			domain, lead = own, lead+1
		default:
			lead--
		}
	}
	there := func(p *sim.Pod) bool { return domainOf(in.engine.Node(p.Node)) == domain }
	for _, p := range in.running {
		if there(p) {
			count++
		}
	}
	if share := (replicas + domains - 1) / domains; domain == "" || count <= share || 2*count <= replicas {
		return
	}
	for _, p := range in.running {
		if there(p) {
			in.blame(p, flawKind{rule: bunchedReplicas, about: noun}, func(f *flaw) {
				if count < replicas {
					f.severity = answer.Note
				}
				f.text = fmt.Sprintf("in one %s, %s, of the %s that it may use", noun, domain, words.Number(domains))
				f.help = fmt.Sprintf("a topology spread constraint on `%s` keeps new pods apart", key)
			})
		}
	}
}

// drawnTogether reports whether a pod asks to share a domain with some other, so that bunching may be meant.
func drawnTogether(pod *v1.Pod, key string) bool {
	terms := engine.TermsOf(&pod.Spec)
	within := func(term v1.PodAffinityTerm) bool {
		return term.TopologyKey == key || term.TopologyKey == v1.LabelHostname
	}
	return slices.ContainsFunc(terms.Affinity, within) ||
		slices.ContainsFunc(terms.PreferredAffinity, func(t v1.WeightedPodAffinityTerm) bool { return within(t.PodAffinityTerm) })
}
