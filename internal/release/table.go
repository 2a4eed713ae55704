package release

// A Feature is one way in which releases differ. It has the name of its feature gate, if it has a gate.
type Feature uint8

// The features.
const (
	DynamicResourceAllocation Feature = iota
	DRAAdminAccess
	DRAPrioritizedList
	DRAPartitionableDevices
	DRADeviceTaints
	DRADeviceTaintRules
	DRAConsumableCapacity
	DRADeviceBindingConditions
	DRAExtendedResource
	DeviceScore
	GenericWorkload
	TaintTolerationComparisonOperators
	featureCount
)

var features = [featureCount]struct {
	name  string
	gated bool // the name is that of a feature gate
}{
	DynamicResourceAllocation:          {"DynamicResourceAllocation", true},
	DRAAdminAccess:                     {"DRAAdminAccess", true},
	DRAPrioritizedList:                 {"DRAPrioritizedList", true},
	DRAPartitionableDevices:            {"DRAPartitionableDevices", true},
	DRADeviceTaints:                    {"DRADeviceTaints", true},
	DRADeviceTaintRules:                {"DRADeviceTaintRules", true},
	DRAConsumableCapacity:              {"DRAConsumableCapacity", true},
	DRADeviceBindingConditions:         {"DRADeviceBindingConditions", true},
	DRAExtendedResource:                {"DRAExtendedResource", true},
	DeviceScore:                        {"DeviceScore", false},
	GenericWorkload:                    {"GenericWorkload", true},
	TaintTolerationComparisonOperators: {"TaintTolerationComparisonOperators", true},
}

func (f Feature) String() string { return features[f].name }

// rows say what each release changed by default, the oldest first. A patch that changed something has a row too.
var rows = []struct {
	minor, patch int
	gains, loses []Feature
}{
	{minor: 31},
	{minor: 32},
	{minor: 33},
	{minor: 34, gains: []Feature{DynamicResourceAllocation, DRAAdminAccess, DRAPrioritizedList}},
	{minor: 35, gains: []Feature{DeviceScore}},
	{minor: 36, gains: []Feature{DRAPartitionableDevices, DRADeviceTaints, DRAConsumableCapacity, DRADeviceBindingConditions, DRAExtendedResource}},
	{minor: 37, gains: []Feature{DRADeviceTaintRules}},
}
