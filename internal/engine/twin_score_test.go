package engine_test

import (
	"maps"
	"math"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/release"
)

var twinScorers = []struct {
	plugin string
	weight int32
	score  func(*cycle, []*host) []int64 // nil if the plugin has nothing to say
}{
	{"TaintToleration", 3, (*cycle).scoreTaints},
	{"NodeAffinity", 2, (*cycle).scoreNodeAffinity},
	{"PodTopologySpread", 2, (*cycle).scoreSpread},
	{"InterPodAffinity", 2, (*cycle).scorePodAffinity},
	{"NodeResourcesFit", 1, (*cycle).scoreFit},
	{"NodeResourcesBalancedAllocation", 1, (*cycle).scoreBalance},
	{"ImageLocality", 1, (*cycle).scoreImages},
}

func (c *cycle) score(feasible []*host) map[string]map[string]int64 {
	scores := map[string]map[string]int64{}
	for _, h := range feasible {
		scores[h.Name] = map[string]int64{}
	}
	for _, h := range feasible {
		if score := c.scoreVolumes(h); score != 0 {
			scores[h.Name]["VolumeBinding"] = score
		}
	}
	for _, scorer := range twinScorers {
		weight := c.profile.weight(scorer.plugin, scorer.weight)
		for i, score := range scorer.score(c, feasible) {
			if weight*score != 0 {
				scores[feasible[i].Name][scorer.plugin] = weight * score
			}
		}
	}
	return scores
}

func perHost(hosts []*host, score func(*host) int64) []int64 {
	scores := make([]int64, len(hosts))
	for i, h := range hosts {
		scores[i] = score(h)
	}
	return scores
}

func normalise(scores []int64) []int64 {
	most := max(1, slices.Max(scores))
	for i := range scores {
		scores[i] = 100 * scores[i] / most
	}
	return scores
}

func (c *cycle) scoreTaints(feasible []*host) []int64 {
	scores := normalise(perHost(feasible, func(h *host) int64 {
		return int64(sumOver(h.Spec.Taints, func(taint v1.Taint) int {
			return one(taint.Effect == v1.TaintEffectPreferNoSchedule && !tolerates(c.pod, taint))
		}))
	}))
	for i := range scores {
		scores[i] = 100 - scores[i]
	}
	return scores
}

func (c *cycle) scoreNodeAffinity(feasible []*host) []int64 {
	terms := slices.Concat(nodeAffinityOf(c.pod).PreferredDuringSchedulingIgnoredDuringExecution,
		c.profile.addedAffinity.PreferredDuringSchedulingIgnoredDuringExecution)
	return normalise(perHost(feasible, func(h *host) int64 {
		return int64(sumOver(terms, func(term v1.PreferredSchedulingTerm) int {
			return int(term.Weight) * one(termMatchesNode(term.Preference, h.Node))
		}))
	}))
}

// A load is how much of one resource a node would have handed out.
type load struct{ used, size, weight int64 }

func loads(resources []configv1.ResourceSpec, h *host, used, wanted amounts) (found []load) {
	size := amountsOf(h.Status.Allocatable)
	for _, resource := range resources {
		name := v1.ResourceName(resource.Name)
		native := name == v1.ResourceCPU || name == v1.ResourceMemory || name == v1.ResourceEphemeralStorage
		if size[name] > 0 && (native || wanted[name] > 0) {
			found = append(found, load{used[name] + wanted[name], size[name], resource.Weight})
		}
	}
	return found
}

func (w *world) nonZeroRequests(pod *v1.Pod) amounts {
	if !w.has(release.RunningSidecarsScore) {
		// Each init container is taken with the sidecars before it, and only what all of those lack has a stand-in.
		part := &v1.Pod{Spec: v1.PodSpec{Containers: pod.Spec.Containers}}
		most, sidecars := w.requests(part, requestRules{missing: nonZeroDefaults}), amounts{}
		for _, container := range pod.Spec.InitContainers {
			starting := amountsOf(container.Resources.Requests).add(sidecars)
			if isSidecar(&container) {
				sidecars = starting
			}
			filled := maps.Clone(nonZeroDefaults)
			maps.Copy(filled, starting)
			most.raise(filled)
		}
		most.add(amountsOf(pod.Spec.Overhead))
		all := w.requests(pod, requestRules{})
		all[v1.ResourceCPU], all[v1.ResourceMemory] = most[v1.ResourceCPU], most[v1.ResourceMemory]
		return all
	}
	rules := requestRules{podLevel: true, status: true}
	missing := maps.Clone(nonZeroDefaults)
	if w.has(release.PodLevelResources) && pod.Spec.Resources != nil && len(pod.Spec.Resources.Requests) > 0 {
		for name := range w.requests(pod, rules) {
			delete(missing, name)
		}
	}
	rules.missing = missing
	return w.requests(pod, rules)
}

func (c *cycle) scoreFit(feasible []*host) []int64 {
	strategy := c.profile.strategy
	wanted := c.requests(c.pod, requestRules{missing: nonZeroDefaults})
	return perHost(feasible, func(h *host) int64 {
		used := amounts{}
		for _, pod := range h.pods {
			used.add(c.nonZeroRequests(pod))
		}
		var sum, weights int64
		for _, l := range loads(strategy.Resources, h, used, wanted) {
			score := min(l.used, l.size) * 100 / l.size
			switch strategy.Type {
			case configv1.LeastAllocated:
				score = max(0, l.size-l.used) * 100 / l.size
			case configv1.RequestedToCapacityRatio:
				if score = onShape(strategy.RequestedToCapacityRatio.Shape, score); score == 0 {
					continue
				}
			}
			sum, weights = sum+score*l.weight, weights+l.weight
		}
		switch {
		case weights == 0:
			return 0
		case strategy.Type == configv1.RequestedToCapacityRatio:
			return int64(math.Round(float64(sum) / float64(weights)))
		}
		return sum / weights
	})
}

func onShape(shape []configv1.UtilizationShapePoint, utilization int64) int64 {
	x := func(i int) int64 { return int64(shape[i].Utilization) }
	y := func(i int) int64 { return int64(shape[i].Score) * 10 }
	if utilization <= x(0) {
		return y(0)
	}
	for i := 1; i < len(shape); i++ {
		if utilization <= x(i) {
			return y(i-1) + (y(i)-y(i-1))*(utilization-x(i-1))/(x(i)-x(i-1))
		}
	}
	return y(len(shape) - 1)
}

func (c *cycle) scoreBalance(feasible []*host) []int64 {
	wanted := c.requestedBy([]*v1.Pod{c.pod})
	if c.has(release.BalanceSkipsBestEffort) && every(c.profile.balanced, func(r configv1.ResourceSpec) bool { return wanted[v1.ResourceName(r.Name)] == 0 }) {
		return nil
	}
	balance := func(h *host, without amounts) int64 {
		var fractions []float64
		var sum, deviation float64
		for _, l := range loads(c.profile.balanced, h, c.requestedBy(h.pods).add(without), wanted) {
			fraction := min(1, float64(l.used)/float64(l.size))
			fractions, sum = append(fractions, fraction), sum+fraction
		}
		if n := float64(len(fractions)); n == 2 {
			deviation = math.Abs((fractions[0] - fractions[1]) / 2)
		} else if n > 2 {
			var squares float64
			for _, fraction := range fractions {
				squares += float64((fraction - sum/n) * (fraction - sum/n))
			}
			deviation = math.Sqrt(squares / n)
		}
		return int64((1 - deviation) * 100)
	}
	minus := amounts{}
	for name, amount := range wanted {
		minus[name] = -amount
	}
	return perHost(feasible, func(h *host) int64 {
		if c.has(release.BalanceScoresChange) {
			return 50 + (50+balance(h, nil)-balance(h, minus))/2
		}
		return balance(h, nil)
	})
}

func (c *cycle) scoreImages(feasible []*host) []int64 {
	holders, sizes := map[string]int{}, map[string]int64{}
	for _, h := range c.hosts {
		for _, image := range h.Status.Images {
			for _, name := range image.Names {
				holders[name]++
				sizes[name] = max(sizes[name], image.SizeBytes)
			}
		}
	}
	containers := slices.Concat(c.pod.Spec.InitContainers, c.pod.Spec.Containers)
	low, high := int64(23<<20), int64(len(containers))*1000<<20
	return perHost(feasible, func(h *host) int64 {
		var sum int64
		for i := range containers {
			name := containers[i].Image
			if strings.LastIndex(name, ":") <= strings.LastIndex(name, "/") {
				name += ":latest"
			}
			for _, image := range h.Status.Images {
				if slices.Contains(image.Names, name) {
					sum += int64(float64(sizes[name]) * (float64(holders[name]) / float64(len(c.hosts))))
				}
			}
		}
		return 100 * (min(max(sum, low), high) - low) / (high - low)
	})
}
