package diagnose

import (
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// named is how many things a sentence names before it counts the rest.
const named = 3

// causef returns a cause that blames a field, or none if path is nil.
func causef(path *field.Path, format string, args ...any) answer.Cause {
	c := answer.Cause{Text: fmt.Sprintf(format, args...)}
	if path != nil {
		c.Field = path.String()
	}
	return c
}

// against adds the pods that are the other party.
func against(pods []*engine.Pod, c answer.Cause) answer.Cause {
	const most = 10
	for _, p := range pods[:min(len(pods), most)] {
		c.Parties = append(c.Parties, "Pod "+p.Namespace+"/"+p.Name)
	}
	return c
}

// where names some nodes: "worker-1 and worker-2", "all 3 nodes", "12 nodes".
func (d *Diagnosis) where(nodes engine.NodeSet) string {
	switch n := nodes.Len(); {
	case n == 0:
		return "no node"
	case n > 2 && n == d.all.Len():
		return "all " + words.Count(n, "node")
	case n <= named:
		return words.Series(nodes.Names(), "and", named)
	default:
		return words.Count(n, "node")
	}
}

// owners lists the workloads of some pods, each once.
func (d *Diagnosis) owners(pods []*engine.Pod) []*sim.Workload {
	var owners []*sim.Workload
	seen := map[*sim.Workload]bool{}
	for _, p := range pods {
		if wl := d.ownerOf(p); !seen[wl] {
			seen[wl], owners = true, append(owners, wl)
		}
	}
	return owners
}

func (d *Diagnosis) ownerOf(p *engine.Pod) *sim.Workload {
	return d.world.Pod(p.Namespace, p.Name).Workload
}

// who names some pods by their workloads: "DaemonSet platform/stats (pod stats-b2kqx and 2 more)".
func (d *Diagnosis) who(pods []*engine.Pod) string {
	var names []string
	owners := d.owners(pods)
	for _, wl := range owners {
		names = append(names, Qualified(wl.Ref))
	}
	switch {
	case len(pods) == 0:
		return "a pod that is waiting for preemption to make room there"
	case len(owners) == 1 && owners[0] == d.workload:
		names[0] = "its own replicas"
	case len(owners) > 1 || owners[0].Is(kinds.Bare):
		return words.Series(names, "and", 2)
	}
	return fmt.Sprintf("%s (%s)", names[0], words.List(podNames(pods), 1))
}

func podNames(pods []*engine.Pod) []string {
	names := make([]string, len(pods))
	for i, p := range pods {
		names[i] = p.Name
	}
	return names
}

// podsOn keeps the pods that are on some nodes or, if none is, all of them.
func podsOn(pods []*engine.Pod, nodes engine.NodeSet) []*engine.Pod {
	if on := slices.DeleteFunc(slices.Clone(pods), func(p *engine.Pod) bool { return !nodes.Has(p.Node()) }); len(on) > 0 {
		return on
	}
	return pods
}

// domainWord is what a newcomer calls one domain of a topology key.
func domainWord(key string) string {
	switch key {
	case v1.LabelHostname:
		return "node"
	case v1.LabelTopologyZone, v1.LabelFailureDomainBetaZone:
		return "zone"
	case v1.LabelTopologyRegion, v1.LabelFailureDomainBetaRegion:
		return "region"
	}
	return key + " domain"
}

func selectorText(s *metav1.LabelSelector) string {
	switch {
	case s == nil:
		return "nothing (it has no labelSelector)"
	case len(s.MatchLabels)+len(s.MatchExpressions) == 0:
		return "anything"
	}
	return metav1.FormatLabelSelector(s)
}

func amountText(name v1.ResourceName, amount int64) string {
	return words.Quantity(name, amount).String()
}

// Qualified writes a reference with its namespace: "Deployment shop/web".
func Qualified(ref sim.Ref) string {
	if ref.Namespace == "" {
		return ref.Kind + " " + ref.Name
	}
	return fmt.Sprintf("%s %s/%s", ref.Kind, ref.Namespace, ref.Name)
}
