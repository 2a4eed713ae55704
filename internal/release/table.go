package release

// A Feature is one way in which releases differ. It has the name of its feature gate, if it has a gate.
type Feature uint8

// The features. docs/compatibility.md says what each does, and how that is known.
const (
	// Filters.

	VolumeAttachmentsCount Feature = iota // toward a node's limit on volumes
	InPlacePodVerticalScaling
	InPlacePodLevelResourcesVerticalScaling
	ResizeByPodTotal // and not container by container
	PodLevelResources
	SidecarHostPorts
	VolumeAttributesClass
	TaintTolerationComparisonOperators
	NodeDeclaredFeatures
	VolumeLimitScaling

	// Scores.

	RunningSidecarsScore // their requests add to those of the containers
	BalanceSkipsBestEffort
	BalanceScoresChange // that the pod makes, and not the balance that it leaves
	ImageVolumesScore
	ImageVolumesCount // as containers, toward the size that scores in full
	StorageCapacityScoring

	// Preemption and messages.

	OversizeIsUnresolvable // preemption passes over a node that the pod could never fit
	FirstSpentBudgetStops  // a victim charges no budget after one that it overdraws
	UnnamedNodesCounted    // the message counts the nodes that matchFields leave out
	PersistentVolumeWording
	ReadWriteOncePodWording
	AnonymousTaints
	PreemptionWording // the message tells of a preemption that succeeded

	// Names that a configuration may hold.

	VolumeLimitPlugins // EBSLimits and its like
	PluginsOf135
	PluginsOf136
	PluginsOf137

	// The API server and the controllers.

	PodResourcesField // a pod may have spec.resources, if only to be dropped
	MatchLabelKeysInPodTopologySpreadSelectorMerge
	PodTopologyLabelsAdmission
	PodLevelResourcesFixDefaulting
	MaxUnavailableStatefulSet
	BrokenStatefulPodsGoFirst // under Parallel, where maxUnavailable is heeded
	NominatedNodeNameForExpectation

	// Devices and gangs.

	DynamicResourceAllocation
	DRAAdminAccess
	DRAPrioritizedList
	DRAPartitionableDevices
	DRADeviceTaints
	DRADeviceTaintRules
	DRAConsumableCapacity
	DRADeviceBindingConditions
	DRAExtendedResource
	DeviceScore
	WholeDevicePools // a pool that lacks one of its slices offers nothing
	GenericWorkload
	PodGroupAPI // scheduling.k8s.io/v1beta1, which a server has if GenericWorkload is on

	featureCount
)

var features = [featureCount]struct {
	name  string
	gated bool // the name is that of a feature gate
}{
	VolumeAttachmentsCount:                         {"VolumeAttachmentsCount", false},
	InPlacePodVerticalScaling:                      {"InPlacePodVerticalScaling", true},
	InPlacePodLevelResourcesVerticalScaling:        {"InPlacePodLevelResourcesVerticalScaling", true},
	ResizeByPodTotal:                               {"ResizeByPodTotal", false},
	PodLevelResources:                              {"PodLevelResources", true},
	SidecarHostPorts:                               {"SidecarHostPorts", false},
	VolumeAttributesClass:                          {"VolumeAttributesClass", true},
	TaintTolerationComparisonOperators:             {"TaintTolerationComparisonOperators", true},
	NodeDeclaredFeatures:                           {"NodeDeclaredFeatures", true},
	VolumeLimitScaling:                             {"VolumeLimitScaling", true},
	RunningSidecarsScore:                           {"RunningSidecarsScore", false},
	BalanceSkipsBestEffort:                         {"BalanceSkipsBestEffort", false},
	BalanceScoresChange:                            {"BalanceScoresChange", false},
	ImageVolumesScore:                              {"ImageVolumesScore", false},
	ImageVolumesCount:                              {"ImageVolumesCount", false},
	StorageCapacityScoring:                         {"StorageCapacityScoring", true},
	OversizeIsUnresolvable:                         {"OversizeIsUnresolvable", false},
	FirstSpentBudgetStops:                          {"FirstSpentBudgetStops", false},
	UnnamedNodesCounted:                            {"UnnamedNodesCounted", false},
	PersistentVolumeWording:                        {"PersistentVolumeWording", false},
	ReadWriteOncePodWording:                        {"ReadWriteOncePodWording", false},
	AnonymousTaints:                                {"AnonymousTaints", false},
	PreemptionWording:                              {"PreemptionWording", false},
	VolumeLimitPlugins:                             {"VolumeLimitPlugins", false},
	PluginsOf135:                                   {"PluginsOf135", false},
	PluginsOf136:                                   {"PluginsOf136", false},
	PluginsOf137:                                   {"PluginsOf137", false},
	PodResourcesField:                              {"PodResourcesField", false},
	MatchLabelKeysInPodTopologySpreadSelectorMerge: {"MatchLabelKeysInPodTopologySpreadSelectorMerge", true},
	PodTopologyLabelsAdmission:                     {"PodTopologyLabelsAdmission", true},
	PodLevelResourcesFixDefaulting:                 {"PodLevelResourcesFixDefaulting", true},
	MaxUnavailableStatefulSet:                      {"MaxUnavailableStatefulSet", true},
	BrokenStatefulPodsGoFirst:                      {"BrokenStatefulPodsGoFirst", false},
	NominatedNodeNameForExpectation:                {"NominatedNodeNameForExpectation", true},
	DynamicResourceAllocation:                      {"DynamicResourceAllocation", true},
	DRAAdminAccess:                                 {"DRAAdminAccess", true},
	DRAPrioritizedList:                             {"DRAPrioritizedList", true},
	DRAPartitionableDevices:                        {"DRAPartitionableDevices", true},
	DRADeviceTaints:                                {"DRADeviceTaints", true},
	DRADeviceTaintRules:                            {"DRADeviceTaintRules", true},
	DRAConsumableCapacity:                          {"DRAConsumableCapacity", true},
	DRADeviceBindingConditions:                     {"DRADeviceBindingConditions", true},
	DRAExtendedResource:                            {"DRAExtendedResource", true},
	DeviceScore:                                    {"DeviceScore", false},
	WholeDevicePools:                               {"WholeDevicePools", false},
	GenericWorkload:                                {"GenericWorkload", true},
	PodGroupAPI:                                    {"PodGroupAPI", false},
}

func (f Feature) String() string { return features[f].name }

// rows say what each release changed by default, the oldest first. A patch that changed something has a row too.
var rows = []struct {
	minor, patch int
	run          bool // tests compare berth with its binaries
	gains, loses []Feature
}{
	{minor: 31, run: true, gains: []Feature{VolumeLimitPlugins}},
	{minor: 32, run: true, loses: []Feature{VolumeLimitPlugins}, gains: []Feature{
		VolumeAttachmentsCount, RunningSidecarsScore, UnnamedNodesCounted, PodResourcesField,
	}},
	{minor: 33, run: true, gains: []Feature{
		InPlacePodVerticalScaling, BalanceSkipsBestEffort, PersistentVolumeWording,
	}},
	{minor: 34, run: true, gains: []Feature{
		PodLevelResources, SidecarHostPorts, VolumeAttributesClass, OversizeIsUnresolvable, ReadWriteOncePodWording, AnonymousTaints,
		MatchLabelKeysInPodTopologySpreadSelectorMerge, DynamicResourceAllocation, DRAAdminAccess, DRAPrioritizedList,
	}},
	{minor: 35, gains: []Feature{
		PluginsOf135, PodTopologyLabelsAdmission, MaxUnavailableStatefulSet, NominatedNodeNameForExpectation, DeviceScore,
		WholeDevicePools,
	}},
	{minor: 35, patch: 4, loses: []Feature{MaxUnavailableStatefulSet}},
	{minor: 36, gains: []Feature{
		InPlacePodLevelResourcesVerticalScaling, NodeDeclaredFeatures, BalanceScoresChange, ImageVolumesScore, PluginsOf136,
		DRAPartitionableDevices, DRADeviceTaints, DRAConsumableCapacity, DRADeviceBindingConditions, DRAExtendedResource,
	}},
	{minor: 37, gains: []Feature{
		ResizeByPodTotal, VolumeLimitScaling, ImageVolumesCount, StorageCapacityScoring, FirstSpentBudgetStops, PreemptionWording,
		PodGroupAPI, PluginsOf137, PodLevelResourcesFixDefaulting, BrokenStatefulPodsGoFirst, DRADeviceTaintRules, MaxUnavailableStatefulSet,
	}},
}
