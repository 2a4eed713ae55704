package profile

import "github.com/berth-scheduler/berth/internal/release"

// A Plugin is one of kube-scheduler's, whose rule or score the engine reproduces.
type Plugin uint8

// The default plugins, in their default order.
const (
	SchedulingGates Plugin = iota
	PrioritySort
	NodeUnschedulable
	NodeName
	TaintToleration
	NodeAffinity
	NodePorts
	NodeResourcesFit
	VolumeRestrictions
	NodeVolumeLimits
	VolumeBinding
	VolumeZone
	PodTopologySpread
	InterPodAffinity
	DynamicResources
	DefaultPreemption
	NodeResourcesBalancedAllocation
	ImageLocality
	DefaultBinder
	NodeDeclaredFeatures
	PluginCount
)

// extensionPoints is a set of the stages that a plugin can take part in.
type extensionPoints uint16

const (
	atPreEnqueue extensionPoints = 1 << iota
	atQueueSort
	atPreFilter
	atFilter
	atPostFilter
	atPreScore
	atScore
	atReserve
	atPermit
	atPreBind
	atBind
	atPostBind
	atPodGroupPostFilter

	filtering = atPreFilter | atFilter
	scoring   = atPreScore | atScore
)

var plugins = [PluginCount]struct {
	name   string
	points extensionPoints
	weight int32
}{
	SchedulingGates:                 {"SchedulingGates", atPreEnqueue, 0},
	PrioritySort:                    {"PrioritySort", atQueueSort, 0},
	NodeUnschedulable:               {"NodeUnschedulable", atFilter, 0},
	NodeName:                        {"NodeName", atFilter, 0},
	TaintToleration:                 {"TaintToleration", atFilter | scoring, 3},
	NodeAffinity:                    {"NodeAffinity", filtering | scoring, 2},
	NodePorts:                       {"NodePorts", filtering, 0},
	NodeResourcesFit:                {"NodeResourcesFit", filtering | scoring, 1},
	VolumeRestrictions:              {"VolumeRestrictions", filtering, 0},
	NodeVolumeLimits:                {"NodeVolumeLimits", filtering, 0},
	VolumeBinding:                   {"VolumeBinding", filtering | scoring | atReserve | atPreBind, 0},
	VolumeZone:                      {"VolumeZone", filtering, 0},
	PodTopologySpread:               {"PodTopologySpread", filtering | scoring, 2},
	InterPodAffinity:                {"InterPodAffinity", filtering | scoring, 2},
	DynamicResources:                {"DynamicResources", atPreEnqueue | filtering | atPostFilter | atScore | atReserve | atPreBind, 2},
	DefaultPreemption:               {"DefaultPreemption", atPreEnqueue | atPostFilter, 0},
	NodeResourcesBalancedAllocation: {"NodeResourcesBalancedAllocation", scoring, 1},
	ImageLocality:                   {"ImageLocality", atScore, 1},
	DefaultBinder:                   {"DefaultBinder", atBind, 0},
	NodeDeclaredFeatures:            {"NodeDeclaredFeatures", filtering, 0},
}

// datedPlugins are the names that only some releases know. Those that are no [Plugin] are accepted and do nothing:
// they act on pod groups, on resizes, or on disks that CSI drivers have taken over.
var datedPlugins = map[string]release.Feature{
	"EBSLimits":                  release.VolumeLimitPlugins,
	"GCEPDLimits":                release.VolumeLimitPlugins,
	"AzureDiskLimits":            release.VolumeLimitPlugins,
	"CinderLimits":               release.VolumeLimitPlugins,
	"NodeDeclaredFeatures":       release.PluginsOf135,
	"GangScheduling":             release.PluginsOf135,
	"TopologyPlacementGenerator": release.PluginsOf136,
	"PodGroupPodsCount":          release.PluginsOf136,
	"DeferredPodScheduling":      release.PluginsOf137,
}

// String is kube-scheduler's name for the plugin.
func (p Plugin) String() string { return plugins[p].name }

// stages returns those that a plugin takes part in, in a release.
func (p Plugin) stages(r release.Release) extensionPoints {
	points := plugins[p].points
	if p == DynamicResources && !r.Has(release.DeviceScore) {
		points &^= atScore
	}
	if points&atPostFilter != 0 && r.Has(release.PluginsOf137) {
		points |= atPodGroupPostFilter
	}
	return points
}

func pluginNamed(name string) (Plugin, bool) {
	for p := range PluginCount {
		if p.String() == name {
			return p, true
		}
	}
	return 0, false
}

// A PluginSet is a set of plugins. Sets combine with the bit operators.
type PluginSet uint32

// Plugins returns the set of the given plugins.
func Plugins(list ...Plugin) (set PluginSet) {
	for _, p := range list {
		set |= 1 << p
	}
	return set
}

// Has reports whether the plugin is a member.
func (s PluginSet) Has(p Plugin) bool { return s&(1<<p) != 0 }

// List returns the members in their default order.
func (s PluginSet) List() []Plugin {
	var list []Plugin
	for p := range PluginCount {
		if s.Has(p) {
			list = append(list, p)
		}
	}
	return list
}
