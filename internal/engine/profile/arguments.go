package profile

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/json"

	"github.com/berth-scheduler/berth/internal/release"
)

// arguments are a profile's pluginConfig.
type arguments struct {
	AddedAffinity v1.NodeAffinity

	ignoredResources, ignoredGroups []string
	Strategy                        configv1.ScoringStrategyType
	Shape                           []configv1.UtilizationShapePoint
	FitResources, BalancedResources []configv1.ResourceSpec

	DefaultConstraints []v1.TopologySpreadConstraint
	SystemDefaults     bool

	HardAffinityWeight     int32
	IgnoreOthersPreference bool
	BindTimeoutSeconds     int64
	DeviceTimeoutSeconds   int64 // for drivers to meet a device's binding conditions
	VolumeShape            []configv1.UtilizationShapePoint
}

func cpuAndMemory() []configv1.ResourceSpec {
	return []configv1.ResourceSpec{{Name: string(v1.ResourceCPU), Weight: 1}, {Name: string(v1.ResourceMemory), Weight: 1}}
}

func defaultArguments() arguments {
	return arguments{
		Strategy:          configv1.LeastAllocated,
		FitResources:      cpuAndMemory(),
		BalancedResources: cpuAndMemory(),
		DefaultConstraints: []v1.TopologySpreadConstraint{
			{TopologyKey: v1.LabelHostname, MaxSkew: 3, WhenUnsatisfiable: v1.ScheduleAnyway},
			{TopologyKey: v1.LabelTopologyZone, MaxSkew: 5, WhenUnsatisfiable: v1.ScheduleAnyway},
		},
		SystemDefaults:       true,
		HardAffinityWeight:   1,
		BindTimeoutSeconds:   600,
		DeviceTimeoutSeconds: 600,
		VolumeShape:          []configv1.UtilizationShapePoint{{Utilization: 0, Score: 10}, {Utilization: 100, Score: 0}},
	}
}

// Ignores reports whether the filter passes over a resource, which only extended ones can be.
func (a *arguments) Ignores(name v1.ResourceName) bool {
	group, _, grouped := strings.Cut(string(name), "/")
	return grouped && !strings.HasSuffix(group, "kubernetes.io") &&
		(slices.Contains(a.ignoredResources, string(name)) || slices.Contains(a.ignoredGroups, group))
}

func (a *arguments) read(entry configv1.PluginConfig, r release.Release) error {
	switch plugin, _ := pluginNamed(entry.Name); plugin {
	case NodeAffinity:
		return decodeArgs(entry, a.readNodeAffinity)
	case NodeResourcesFit:
		return decodeArgs(entry, a.readFit)
	case NodeResourcesBalancedAllocation:
		return decodeArgs(entry, a.readBalanced)
	case PodTopologySpread:
		return decodeArgs(entry, a.readSpread)
	case InterPodAffinity:
		return decodeArgs(entry, a.readPodAffinity)
	case DynamicResources:
		return decodeArgs(entry, a.readDevices)
	case DefaultPreemption:
		return decodeArgs(entry, checkPreemption)
	case VolumeBinding:
		return decodeArgs(entry, func(args *configv1.VolumeBindingArgs) error { return a.readVolumeBinding(args, r) })
	}
	return nil
}

// readDevices passes over filterTimeout: the engine bounds a search by its steps.
func (a *arguments) readDevices(args *configv1.DynamicResourcesArgs) error {
	if args.BindingTimeout != nil {
		a.DeviceTimeoutSeconds = int64(args.BindingTimeout.Seconds())
	}
	if a.DeviceTimeoutSeconds < 1 {
		return errors.New("bindingTimeout must be at least a second")
	}
	return nil
}

// checkPreemption only checks: its arguments tune sampling, and the engine tries every node.
func checkPreemption(args *configv1.DefaultPreemptionArgs) error {
	percentage, absolute := ptr.Deref(args.MinCandidateNodesPercentage, 10), ptr.Deref(args.MinCandidateNodesAbsolute, 100)
	if percentage < 0 || percentage > 100 || absolute < 0 || percentage == 0 && absolute == 0 {
		return errors.New("minCandidateNodesPercentage must be from 0 to 100, minCandidateNodesAbsolute at least 0, and one of them above 0")
	}
	return nil
}

func (a *arguments) readVolumeBinding(args *configv1.VolumeBindingArgs, r release.Release) error {
	if a.BindTimeoutSeconds = ptr.Deref(args.BindTimeoutSeconds, a.BindTimeoutSeconds); a.BindTimeoutSeconds < 0 {
		return errors.New("bindTimeoutSeconds must not be negative")
	}
	switch {
	case len(args.Shape) == 0:
		return nil
	case !r.Has(release.StorageCapacityScoring):
		return fmt.Errorf("shape needs the feature gate %s", release.StorageCapacityScoring)
	}
	a.VolumeShape = args.Shape
	return checkShape(args.Shape)
}

func decodeArgs[Args any](entry configv1.PluginConfig, read func(*Args) error) error {
	args, decoded := any(entry.Args.Object).(*Args)
	if !decoded {
		args = new(Args)
	}
	if !decoded && len(entry.Args.Raw) > 0 {
		strict, err := json.UnmarshalStrict(entry.Args.Raw, args)
		if err := errors.Join(append(strict, err)...); err != nil {
			return err
		}
	}
	return read(args)
}

func (a *arguments) readNodeAffinity(args *configv1.NodeAffinityArgs) error {
	a.AddedAffinity = ptr.Deref(args.AddedAffinity, v1.NodeAffinity{})
	if required := a.AddedAffinity.RequiredDuringSchedulingIgnoredDuringExecution; required != nil {
		if _, err := nodeaffinity.NewNodeSelector(required); err != nil {
			return fmt.Errorf("addedAffinity: %w", err)
		}
	}
	if _, err := nodeaffinity.NewPreferredSchedulingTerms(a.AddedAffinity.PreferredDuringSchedulingIgnoredDuringExecution); err != nil {
		return fmt.Errorf("addedAffinity: %w", err)
	}
	return nil
}

func (a *arguments) readFit(args *configv1.NodeResourcesFitArgs) (err error) {
	a.ignoredResources, a.ignoredGroups = args.IgnoredResources, args.IgnoredResourceGroups
	for _, group := range a.ignoredGroups {
		if strings.Contains(group, "/") {
			return fmt.Errorf("ignoredResourceGroups: %q is a resource, not a group", group)
		}
	}
	strategy := args.ScoringStrategy
	if strategy == nil {
		return nil
	}
	switch a.Strategy = strategy.Type; a.Strategy {
	case configv1.LeastAllocated, configv1.MostAllocated:
	case configv1.RequestedToCapacityRatio:
		a.Shape = ptr.Deref(strategy.RequestedToCapacityRatio, configv1.RequestedToCapacityRatioParam{}).Shape
		if err := checkShape(a.Shape); err != nil {
			return fmt.Errorf("requestedToCapacityRatio.%w", err)
		}
	default:
		return fmt.Errorf("scoringStrategy.type %q is not LeastAllocated, MostAllocated or RequestedToCapacityRatio", strategy.Type)
	}
	a.FitResources, err = weighted(strategy.Resources, 100)
	return err
}

func checkShape(shape []configv1.UtilizationShapePoint) error {
	if len(shape) == 0 {
		return errors.New("shape needs at least one point")
	}
	previous := int32(-1)
	for i, point := range shape {
		if point.Utilization <= previous || point.Utilization > 100 || point.Score < 0 || point.Score > 10 {
			return fmt.Errorf("shape[%d]: utilization must rise from 0 to 100, and score be from 0 to 10", i)
		}
		previous = point.Utilization
	}
	return nil
}

func (a *arguments) readBalanced(args *configv1.NodeResourcesBalancedAllocationArgs) (err error) {
	for i, r := range args.Resources {
		if slices.ContainsFunc(args.Resources[:i], func(other configv1.ResourceSpec) bool { return other.Name == r.Name }) {
			return fmt.Errorf("resources: %q is listed twice", r.Name)
		}
	}
	a.BalancedResources, err = weighted(args.Resources, 1)
	return err
}

func weighted(given []configv1.ResourceSpec, limit int64) ([]configv1.ResourceSpec, error) {
	if len(given) == 0 {
		return cpuAndMemory(), nil
	}
	resources := slices.Clone(given)
	for i := range resources {
		r := &resources[i]
		if r.Weight = cmp.Or(r.Weight, 1); r.Weight < 1 || r.Weight > limit {
			return nil, fmt.Errorf("the weight of %q must be from 1 to %d", r.Name, limit)
		}
	}
	return resources, nil
}

func (a *arguments) readSpread(args *configv1.PodTopologySpreadArgs) error {
	switch cmp.Or(args.DefaultingType, configv1.SystemDefaulting) {
	case configv1.SystemDefaulting:
		if len(args.DefaultConstraints) > 0 {
			return errors.New("defaultConstraints need defaultingType: List")
		}
		return nil
	case configv1.ListDefaulting:
	default:
		return fmt.Errorf("defaultingType %q is not System or List", args.DefaultingType)
	}
	for i, c := range args.DefaultConstraints {
		alike := func(other v1.TopologySpreadConstraint) bool {
			return other.TopologyKey == c.TopologyKey && other.WhenUnsatisfiable == c.WhenUnsatisfiable
		}
		switch {
		case slices.ContainsFunc(args.DefaultConstraints[:i], alike):
			return fmt.Errorf("defaultConstraints[%d] repeats an earlier one's topologyKey and whenUnsatisfiable", i)
		case c.MaxSkew < 1 || c.TopologyKey == "":
			return fmt.Errorf("defaultConstraints[%d] needs a topologyKey and a positive maxSkew", i)
		case c.WhenUnsatisfiable != v1.DoNotSchedule && c.WhenUnsatisfiable != v1.ScheduleAnyway:
			return fmt.Errorf("defaultConstraints[%d].whenUnsatisfiable must be DoNotSchedule or ScheduleAnyway", i)
		case c.LabelSelector != nil:
			return fmt.Errorf("defaultConstraints[%d] must have no labelSelector: it is derived for each pod", i)
		}
	}
	a.DefaultConstraints, a.SystemDefaults = args.DefaultConstraints, false
	return nil
}

func (a *arguments) readPodAffinity(args *configv1.InterPodAffinityArgs) error {
	a.HardAffinityWeight = ptr.Deref(args.HardPodAffinityWeight, 1)
	a.IgnoreOthersPreference = args.IgnorePreferredTermsOfExistingPods
	if a.HardAffinityWeight < 0 || a.HardAffinityWeight > 100 {
		return errors.New("hardPodAffinityWeight must be from 0 to 100")
	}
	return nil
}
