// Package profile reads a KubeSchedulerConfiguration: which plugins run, in what order, and with what arguments.
package profile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"

	"github.com/berth-scheduler/berth/internal/release"
)

// SchedulerName is the name that berth schedules under when given no other.
const SchedulerName = "berth"

// maxWeight keeps a node's resource score within 32 bits.
const maxWeight = 1_000_000

// A Config is the scheduling profiles of a KubeSchedulerConfiguration.
type Config struct {
	Release  release.Release
	BuiltIn  *Profile // for the names that profiles lacks
	profiles []*Profile
}

// A Profile is the plugins and arguments that apply to the pods of one scheduler name.
type Profile struct {
	name       string
	PreFilters PluginSet
	FilterRank [PluginCount]int // from 1; zero for a plugin that does not filter
	PreScores  PluginSet
	Weights    [PluginCount]int64 // zero for a plugin that does not score
	Preempts   bool

	ReordersFilters    bool // the ranks do not follow the default order
	ScoresCPUAndMemory bool // both resource scores read just those two, with equal weights
	arguments
}

// Default is kube-scheduler's own configuration, in the default release.
var Default, _ = NewConfig(nil, release.Default) // it has nothing to refuse

// NewConfig defaults and checks a configuration's profiles, as a release would. It refuses what the engine cannot honour.
func NewConfig(source *configv1.KubeSchedulerConfiguration, r release.Release) (*Config, error) {
	builtIn, err := newProfile(&configv1.KubeSchedulerProfile{}, r)
	if err != nil {
		return nil, err
	}
	config := &Config{Release: r, BuiltIn: builtIn}
	if source == nil {
		return config, nil
	}
	if len(source.Extenders) > 0 {
		return nil, errors.New("extenders: berth does not call extenders")
	}
	if err := checkSample(source.PercentageOfNodesToScore); err != nil {
		return nil, err
	}
	for i := range source.Profiles {
		p, err := newProfile(&source.Profiles[i], r)
		switch {
		case err != nil:
			return nil, fmt.Errorf("profiles[%d].%w", i, err)
		case p.name == "" || source.Profiles[i].SchedulerName == nil && len(source.Profiles) > 1:
			return nil, fmt.Errorf("profiles[%d].schedulerName: a name is required", i)
		case slices.ContainsFunc(config.profiles, func(other *Profile) bool { return other.name == p.name }):
			return nil, fmt.Errorf("profiles[%d].schedulerName: %q is used twice", i, p.name)
		}
		config.profiles = append(config.profiles, p)
	}
	return config, nil
}

// For returns the profile for a pod's schedulerName, or nil.
func (c *Config) For(schedulerName string) *Profile {
	name := cmp.Or(schedulerName, v1.DefaultSchedulerName)
	for _, p := range c.profiles {
		if p.name == name {
			return p
		}
	}
	if name == v1.DefaultSchedulerName || name == SchedulerName {
		return c.BuiltIn
	}
	return nil
}

func newProfile(source *configv1.KubeSchedulerProfile, r release.Release) (*Profile, error) {
	p := &Profile{name: ptr.Deref(source.SchedulerName, v1.DefaultSchedulerName), arguments: defaultArguments()}
	if err := checkSample(source.PercentageOfNodesToScore); err != nil {
		return nil, err
	}
	if err := p.enable(cmp.Or(source.Plugins, &configv1.Plugins{}), r); err != nil {
		return nil, fmt.Errorf("plugins.%w", err)
	}
	for i, entry := range source.PluginConfig {
		if slices.ContainsFunc(source.PluginConfig[:i], func(e configv1.PluginConfig) bool { return e.Name == entry.Name }) {
			return nil, fmt.Errorf("pluginConfig[%d]: %q is configured twice", i, entry.Name)
		}
		if err := p.read(entry, r); err != nil {
			return nil, fmt.Errorf("pluginConfig[%d] (%s): %w", i, entry.Name, err)
		}
	}
	p.ScoresCPUAndMemory = slices.Equal(p.FitResources, cpuAndMemory()) && slices.Equal(p.BalancedResources, cpuAndMemory())
	return p, nil
}

// checkSample refuses what kube-scheduler would, so that a file that works here still works there.
// The engine itself samples nothing.
func checkSample(percentage *int32) error {
	if p := ptr.Deref(percentage, 0); p < 0 || p > 100 {
		return errors.New("percentageOfNodesToScore must be from 0 to 100")
	}
	return nil
}

// An enabled plugin is one entry of a list of plugins.
type enabled struct {
	plugin Plugin
	weight int32
}

func (p *Profile) enable(source *configv1.Plugins, r release.Release) error {
	everywhere, err := multiPoint(source.MultiPoint, r)
	if err != nil {
		return fmt.Errorf("multiPoint: %w", err)
	}
	active := map[extensionPoints]PluginSet{}
	for _, point := range []struct {
		name string
		at   extensionPoints
		set  configv1.PluginSet
	}{
		{"preEnqueue", atPreEnqueue, source.PreEnqueue}, {"queueSort", atQueueSort, source.QueueSort},
		{"preFilter", atPreFilter, source.PreFilter}, {"filter", atFilter, source.Filter},
		{"postFilter", atPostFilter, source.PostFilter},
		{"preScore", atPreScore, source.PreScore}, {"score", atScore, source.Score},
		{"reserve", atReserve, source.Reserve}, {"permit", atPermit, source.Permit},
		{"preBind", atPreBind, source.PreBind}, {"bind", atBind, source.Bind}, {"postBind", atPostBind, source.PostBind},
		{"placementGenerate", 0, source.PlacementGenerate}, {"placementScore", 0, source.PlacementScore},
		{"podGroupPostFilter", atPodGroupPostFilter, source.PodGroupPostFilter},
	} {
		list, err := expand(point.at, point.set, everywhere, r)
		if err != nil {
			return fmt.Errorf("%s: %w", point.name, err)
		}
		for i, e := range list {
			active[point.at] |= Plugins(e.plugin)
			switch point.at {
			case atFilter:
				p.FilterRank[e.plugin] = i + 1
				p.ReordersFilters = p.ReordersFilters || i > 0 && list[i-1].plugin > e.plugin
			case atScore:
				p.Weights[e.plugin] = int64(cmp.Or(e.weight, 1))
			}
		}
	}
	p.PreFilters, p.PreScores = active[atPreFilter], active[atPreScore]
	p.Preempts = active[atPostFilter].Has(DefaultPreemption)
	return checkStages(active)
}

// checkStages refuses the combinations with which kube-scheduler would not start, or would fail every pod.
func checkStages(active map[extensionPoints]PluginSet) error {
	needPreFilter := Plugins(NodePorts, NodeResourcesFit, VolumeRestrictions, VolumeBinding, PodTopologySpread, InterPodAffinity)
	needPreScore := Plugins(TaintToleration, PodTopologySpread, InterPodAffinity)
	if missing := active[atFilter] & needPreFilter &^ active[atPreFilter]; missing != 0 {
		return fmt.Errorf("preFilter: %s filters, so it must not be disabled here", missing.List()[0])
	}
	if missing := active[atScore] & needPreScore &^ active[atPreScore]; missing != 0 {
		return fmt.Errorf("preScore: %s scores, so it must not be disabled here", missing.List()[0])
	}
	switch {
	case active[atQueueSort] == 0:
		return errors.New("queueSort: PrioritySort is required")
	case active[atBind] == 0:
		return errors.New("bind: DefaultBinder is required")
	case active[atFilter].Has(VolumeBinding) && !(active[atReserve] & active[atPreBind]).Has(VolumeBinding):
		return errors.New("preBind: VolumeBinding filters, so it must also reserve and bind volumes")
	}
	return nil
}

func resolve(list []configv1.Plugin, r release.Release) ([]enabled, error) {
	var resolved []enabled
	for _, entry := range list {
		plugin, known := pluginNamed(entry.Name)
		weight := ptr.Deref(entry.Weight, 0)
		feature, dated := datedPlugins[entry.Name]
		switch {
		case dated && !r.Has(feature):
			return nil, fmt.Errorf("there is no plugin %q in Kubernetes %s", entry.Name, r)
		case dated && !known:
			continue
		case !known:
			return nil, fmt.Errorf("berth has no plugin %q", entry.Name)
		case position(resolved, plugin) >= 0:
			return nil, fmt.Errorf("%s is enabled twice", plugin)
		case weight < 0 || weight > maxWeight:
			return nil, fmt.Errorf("the weight of %s must be from 0 to %d", plugin, maxWeight)
		}
		resolved = append(resolved, enabled{plugin, weight})
	}
	return resolved, nil
}

func position(list []enabled, plugin Plugin) int {
	return slices.IndexFunc(list, func(e enabled) bool { return e.plugin == plugin })
}

func disables(set configv1.PluginSet, name string) bool {
	return slices.ContainsFunc(set.Disabled, func(p configv1.Plugin) bool { return p.Name == name })
}

// multiPoint lays a profile's multiPoint lists over the default plugins.
func multiPoint(set configv1.PluginSet, r release.Release) ([]enabled, error) {
	custom, err := resolve(set.Enabled, r)
	if err != nil {
		return nil, err
	}
	var list []enabled
	for p := range PluginCount {
		if !disables(set, "*") && !disables(set, p.String()) {
			list = append(list, enabled{p, plugins[p].weight})
		}
	}
	for _, e := range custom {
		if i := position(list, e.plugin); i >= 0 {
			list[i] = e
		} else {
			list = append(list, e)
		}
	}
	return list, nil
}

// expand lists the plugins of one extension point in kube-scheduler's order:
// those named both there and under multiPoint, the rest of multiPoint, then the others.
func expand(at extensionPoints, set configv1.PluginSet, everywhere []enabled, r release.Release) ([]enabled, error) {
	own, err := resolve(set.Enabled, r)
	if err != nil {
		return nil, err
	}
	var inherited []enabled
	for _, e := range everywhere {
		if e.plugin.stages(r)&at != 0 && !disables(set, "*") && !disables(set, e.plugin.String()) {
			inherited = append(inherited, e)
		}
	}
	var first, last []enabled
	for _, e := range own {
		if e.plugin.stages(r)&at == 0 {
			return nil, fmt.Errorf("%s has no part in this stage", e.plugin)
		}
		if i := position(inherited, e.plugin); i >= 0 {
			first, inherited = append(first, e), slices.Delete(inherited, i, i+1)
		} else {
			last = append(last, e)
		}
	}
	return slices.Concat(first, inherited, last), nil
}
