package engine_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	configv1 "k8s.io/kube-scheduler/config/v1"
)

// A twinProfile is a scheduler profile as the twin reads it. config renders it for the others.
type twinProfile struct {
	name                      string
	off, filterOff, scoreOff  []string // plugins
	firstFilter               string   // moved ahead of the others, if set
	weights                   map[string]int32
	weightsUnderScore         bool // rather than under multiPoint
	strategy                  configv1.ScoringStrategy
	ignoredResources          []string
	ignoredGroups             []string
	balanced                  []configv1.ResourceSpec
	addedAffinity             v1.NodeAffinity
	listsConstraints          bool
	defaultConstraints        []v1.TopologySpreadConstraint
	hardAffinityWeight        int32
	ignorePreferredOfExisting bool
}

func defaultProfile(name string) *twinProfile {
	cpuAndMemory := []configv1.ResourceSpec{{Name: "cpu", Weight: 1}, {Name: "memory", Weight: 1}}
	return &twinProfile{
		name: name, weights: map[string]int32{}, balanced: cpuAndMemory, hardAffinityWeight: 1,
		strategy: configv1.ScoringStrategy{Type: configv1.LeastAllocated, Resources: cpuAndMemory},
	}
}

func (p *twinProfile) runs(plugin string) bool { return !slices.Contains(p.off, plugin) }

func (p *twinProfile) filters(plugin string) bool {
	return p.runs(plugin) && !slices.Contains(p.filterOff, plugin)
}

func (p *twinProfile) weight(plugin string, usual int32) int64 {
	if !p.runs(plugin) || slices.Contains(p.scoreOff, plugin) {
		return 0
	}
	if weight, ok := p.weights[plugin]; ok {
		return int64(weight)
	}
	return int64(usual)
}

// profiles are a scheduler's profiles. The first is the default one, left unconfigured.
type profiles []*twinProfile

func (ps profiles) of(pod *v1.Pod) *twinProfile {
	return ps[slices.IndexFunc(ps, func(p *twinProfile) bool { return p.name == pod.Spec.SchedulerName })]
}

func (ps profiles) config() *configv1.KubeSchedulerConfiguration {
	config := &configv1.KubeSchedulerConfiguration{Profiles: []configv1.KubeSchedulerProfile{{SchedulerName: &ps[0].name}}}
	for _, p := range ps[1:] {
		config.Profiles = append(config.Profiles, p.config())
	}
	return config
}

func (p *twinProfile) config() configv1.KubeSchedulerProfile {
	named := func(names []string) (plugins []configv1.Plugin) {
		for _, name := range names {
			plugins = append(plugins, configv1.Plugin{Name: name})
		}
		return plugins
	}
	plugins := &configv1.Plugins{
		MultiPoint: configv1.PluginSet{Disabled: named(p.off)},
		Filter:     configv1.PluginSet{Disabled: named(p.filterOff), Enabled: named(strings.Fields(p.firstFilter))},
		Score:      configv1.PluginSet{Disabled: named(p.scoreOff)},
	}
	weighted := &plugins.MultiPoint
	if p.weightsUnderScore {
		weighted = &plugins.Score
	}
	for _, scorer := range twinScorers {
		if weight, ok := p.weights[scorer.plugin]; ok && p.weight(scorer.plugin, 1) > 0 {
			weighted.Enabled = append(weighted.Enabled, configv1.Plugin{Name: scorer.plugin, Weight: &weight})
		}
	}

	spread := &configv1.PodTopologySpreadArgs{DefaultingType: configv1.SystemDefaulting}
	if p.listsConstraints {
		spread = &configv1.PodTopologySpreadArgs{DefaultingType: configv1.ListDefaulting, DefaultConstraints: p.defaultConstraints}
	}
	args := func(plugin string, args runtime.Object) configv1.PluginConfig {
		raw, err := json.Marshal(args)
		if err != nil {
			panic(err)
		}
		return configv1.PluginConfig{Name: plugin, Args: runtime.RawExtension{Raw: raw}}
	}
	return configv1.KubeSchedulerProfile{SchedulerName: &p.name, Plugins: plugins, PluginConfig: []configv1.PluginConfig{
		args("NodeResourcesFit", &configv1.NodeResourcesFitArgs{ScoringStrategy: &p.strategy, IgnoredResources: p.ignoredResources, IgnoredResourceGroups: p.ignoredGroups}),
		args("NodeResourcesBalancedAllocation", &configv1.NodeResourcesBalancedAllocationArgs{Resources: p.balanced}),
		args("NodeAffinity", &configv1.NodeAffinityArgs{AddedAffinity: &p.addedAffinity}),
		args("PodTopologySpread", spread),
		args("InterPodAffinity", &configv1.InterPodAffinityArgs{HardPodAffinityWeight: &p.hardAffinityWeight, IgnorePreferredTermsOfExistingPods: p.ignorePreferredOfExisting}),
	}}
}

func generateProfiles(seed uint64, count int) profiles {
	g := &generator{dice: newDice(seed), nodeNames: []string{"n0000", "n0001"}, rates: map[string]float64{"decimal bounds": 0}}
	ps := profiles{defaultProfile(v1.DefaultSchedulerName)}
	for i := range count {
		ps = append(ps, g.profile(fmt.Sprint("profile-", i)))
	}
	return ps
}

func (g *generator) profile(name string) *twinProfile {
	p := defaultProfile(name)
	p.off = some(g, 0.05, "NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts", "NodeResourcesFit", "VolumeRestrictions",
		"NodeVolumeLimits", "VolumeZone", "PodTopologySpread", "InterPodAffinity", "NodeResourcesBalancedAllocation", "DefaultPreemption")
	p.filterOff = some(g, 0.05, "TaintToleration", "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity")
	p.scoreOff = some(g, 0.1, "TaintToleration", "NodeAffinity", "NodeResourcesFit", "PodTopologySpread", "InterPodAffinity", "NodeResourcesBalancedAllocation")
	if plugin := pick(g, twinFilters...).plugin; p.filters(plugin) && g.chance(0.3) {
		p.firstFilter = plugin
	}
	p.weightsUnderScore = g.chance(0.5)
	for _, scorer := range twinScorers {
		if g.chance(0.3) {
			p.weights[scorer.plugin] = pick[int32](g, 1, 2, 5, 10, 100, 10000)
		}
	}

	resources := func(heaviest int) (specs []configv1.ResourceSpec) {
		for _, name := range several(g, 1, 4, v1.ResourceCPU, v1.ResourceMemory, v1.ResourceEphemeralStorage, gpu) {
			specs = append(specs, configv1.ResourceSpec{Name: string(name), Weight: int64(g.between(1, heaviest))})
		}
		return specs
	}
	if g.chance(0.5) {
		p.strategy.Resources = resources(5)
	}
	if g.chance(0.4) {
		p.balanced = resources(1)
	}
	p.strategy.Type = pick(g, configv1.LeastAllocated, configv1.MostAllocated, configv1.RequestedToCapacityRatio)
	if p.strategy.Type == configv1.RequestedToCapacityRatio {
		p.strategy.RequestedToCapacityRatio = new(configv1.RequestedToCapacityRatioParam)
		for _, x := range slices.Sorted(slices.Values(several[int32](g, 1, 4, 0, 15, 40, 77, 100))) {
			p.strategy.RequestedToCapacityRatio.Shape = append(p.strategy.RequestedToCapacityRatio.Shape,
				configv1.UtilizationShapePoint{Utilization: x, Score: g.Int32N(11)})
		}
	}
	p.ignoredResources, p.ignoredGroups = some(g, 0.15, string(gpu), "cpu"), some(g, 0.15, "example.com")

	if g.chance(0.2) {
		p.addedAffinity.RequiredDuringSchedulingIgnoredDuringExecution = g.nodeSelector()
	}
	if g.chance(0.3) {
		p.addedAffinity.PreferredDuringSchedulingIgnoredDuringExecution = g.nodePreferences()
	}
	if p.listsConstraints = g.chance(0.4); p.listsConstraints {
		for _, key := range several(g, 0, 2, topologyKeys...) {
			p.defaultConstraints = append(p.defaultConstraints, g.constraint(key, pick(g, v1.DoNotSchedule, v1.ScheduleAnyway)))
		}
	}
	p.hardAffinityWeight, p.ignorePreferredOfExisting = pick[int32](g, 0, 1, 1, 40, 100), g.chance(0.3)
	return p
}
