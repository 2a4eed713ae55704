package autoscale

import (
	"cmp"
	"maps"
	"strconv"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/autoscale/machine"
)

const (
	zoneID       = "topology.k8s.aws/zone-id"
	computeType  = "eks.amazonaws.com/compute-type"
	computeClass = "cloud.google.com/compute-class"
	gkeSpot      = "cloud.google.com/gke-spot"
	gkeFamily    = "cloud.google.com/machine-family"
	gkeGPU       = "cloud.google.com/gke-accelerator"
	ebsZone      = "topology.ebs.csi.aws.com/zone"
	azureZone    = "topology.disk.csi.azure.com/zone"
	gkeZone      = "topology.gke.io/zone"

	spot     = "spot"
	onDemand = "on-demand"
)

// aliases are the labels that nodes carry beside the standard ones, and that Karpenter treats as the same.
var aliases = map[string]string{
	"beta.kubernetes.io/arch":       v1.LabelArchStable,
	"beta.kubernetes.io/os":         v1.LabelOSStable,
	v1.LabelInstanceType:            v1.LabelInstanceTypeStable,
	v1.LabelFailureDomainBetaRegion: v1.LabelTopologyRegion,
	v1.LabelFailureDomainBetaZone:   v1.LabelTopologyZone,
	ebsZone:                         v1.LabelTopologyZone,
	azureZone:                       v1.LabelTopologyZone,
	gkeZone:                         v1.LabelTopologyZone,
}

func canonical(key string) string { return cmp.Or(aliases[key], key) }

func withAliases(set labels.Set) labels.Set {
	for alias, key := range aliases {
		if value, ok := set[key]; ok {
			set[alias] = value
		}
	}
	return set
}

// A trait reads a label's value off a machine type, and is "" where the type lacks the label.
// A nil trait is well known to the provider, but berth has no figure for it.
type trait func(*machine.Type) string

// A provider is one cloud's way of launching a machine to suit some pods.
type provider struct {
	cloud  machine.Cloud
	class  schema.GroupKind // of its node classes
	traits map[string]trait // by label
	// offers are the other labels that a pod may ask for although its pool is silent.
	// The first value is preferred; with none, any will do.
	offers     map[string][]string
	spotLabels labels.Set // what spot nodes have besides their capacity type
	uses       func(*machine.Type) bool
}

func count(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func when(condition bool, value string) string {
	if condition {
		return value
	}
	return ""
}

func cpus(t *machine.Type) string       { return count(t.CPUs) }
func memory(t *machine.Type) string     { return count(t.MemoryMiB) }
func category(t *machine.Type) string   { return t.Category }
func family(t *machine.Type) string     { return t.Family }
func generation(t *machine.Type) string { return t.Generation }
func gpuName(t *machine.Type) string    { return t.GPUName }
func gpuCount(t *machine.Type) string   { return count(t.GPUs()) }
func typeName(t *machine.Type) string   { return t.Name }
func gpuMaker(t *machine.Type) string {
	return cmp.Or(when(t.Devices[machine.AMDGPU] > 0, "amd"), when(t.GPUs() > 0 || t.GPUName != "", "nvidia"))
}

// traits returns those that every node has, and some more under a prefix.
func traits(prefix string, more map[string]trait) map[string]trait {
	all := map[string]trait{v1.LabelInstanceTypeStable: typeName, v1.LabelArchStable: func(t *machine.Type) string { return t.Arch }}
	for name, read := range more {
		all[when(!strings.Contains(name, "/"), prefix)+name] = read
	}
	return all
}

var awsTraits = map[string]trait{
	"category": category, "family": family, "generation": generation, "cpu": cpus, "memory": memory,
	"gpu-name": gpuName, "gpu-count": gpuCount, "gpu-manufacturer": gpuMaker,
	"size":                     func(t *machine.Type) string { return t.Size },
	"cpu-manufacturer":         func(t *machine.Type) string { return t.CPUMaker },
	"local-nvme":               func(t *machine.Type) string { return count(t.LocalDiskGB) },
	"accelerator-count":        func(t *machine.Type) string { return count(t.Devices[machine.Neuron]) },
	"accelerator-manufacturer": func(t *machine.Type) string { return when(t.Devices[machine.Neuron] > 0, "aws") },

	"gpu-memory": nil, "accelerator-name": nil, "hypervisor": nil, "cpu-sustained-clock-speed-mhz": nil, "ebs-bandwidth": nil,
	"network-bandwidth": nil, "encryption-in-transit-supported": nil, "capability-flex": nil, "tenancy": nil,
}

var (
	awsProvider = &provider{
		cloud: machine.AWS, class: schema.GroupKind{Group: "karpenter.k8s.aws", Kind: "EC2NodeClass"},
		traits: traits("karpenter.k8s.aws/instance-", awsTraits),
	}
	autoModeProvider = &provider{
		cloud: machine.AWS, class: schema.GroupKind{Group: "eks.amazonaws.com", Kind: "NodeClass"},
		traits: traits("eks.amazonaws.com/instance-", awsTraits),
		offers: map[string][]string{computeType: {"auto"}},
		uses:   func(t *machine.Type) bool { return t.CPUs >= 2 && t.MemoryMiB > 2048 },
	}
	azureProvider = &provider{
		cloud: machine.Azure, class: schema.GroupKind{Group: "karpenter.azure.com", Kind: "AKSNodeClass"},
		traits: traits("karpenter.azure.com/sku-", map[string]trait{
			"name": typeName, "family": category, "series": family, "version": generation, "cpu": cpus, "memory": memory,
			"gpu-name": gpuName, "gpu-count": gpuCount, "gpu-manufacturer": gpuMaker,
			"kubernetes.azure.com/sku-cpu": cpus, "kubernetes.azure.com/sku-memory": memory,

			"networking-accelerated": nil, "storage-premium-capable": nil, "storage-ephemeralos-maxsize": nil, "storage-ultra-ssd": nil,
		}),
		offers: map[string][]string{
			"karpenter.azure.com/placement-scope": {"zonal", "regional"},
			"kubernetes.azure.com/mode":           {"user", "system"},
			"kubernetes.azure.com/cluster":        nil, "kubernetes.azure.com/os-sku": nil, "kubernetes.azure.com/fips_enabled": nil,
		},
		spotLabels: labels.Set{"kubernetes.azure.com/priority": spot, "kubernetes.azure.com/scalesetpriority": spot},
		uses: func(t *machine.Type) bool {
			return t.CPUs >= 2 && t.MemoryMiB >= 3584 && !strings.Contains(t.Name, "-")
		},
	}
	gkeProvider = &provider{
		cloud:      machine.Google,
		traits:     traits("", map[string]trait{gkeFamily: family, gkeGPU: gpuName, gkeGPU + "-count": gpuCount}),
		spotLabels: labels.Set{gkeSpot: "true", "cloud.google.com/gke-provisioning": spot},
	}
	// otherProvider has only the types of the pool's nodes and requirements, and those of a file.
	otherProvider = &provider{traits: traits("", nil)}

	karpenterProviders = []*provider{awsProvider, autoModeProvider, azureProvider}
)

// capacityLabels returns those of a spot or an on-demand node.
func (p *provider) capacityLabels(capacity string) labels.Set {
	set := labels.Set{}
	if p != gkeProvider {
		set[capacityType] = capacity
	}
	for _, label := range CapacityLabels {
		if _, marks := p.spotLabels[label.Key]; marks && (p == azureProvider || label.OnDemand != "") {
			set[label.Key] = cmp.Or(label.OnDemand, "regular")
		}
	}
	if capacity == spot {
		maps.Copy(set, p.spotLabels)
	}
	return set
}

// placeKey reports whether a label follows from a node's zone or capacity type.
func (p *provider) placeKey(key string) bool {
	_, marksSpot := p.spotLabels[key]
	return marksSpot || key == v1.LabelTopologyZone || key == v1.LabelTopologyRegion || key == zoneID && p.cloud == machine.AWS ||
		key == capacityType && p != gkeProvider
}

func (p *provider) typeKey(key string) bool {
	_, ok := p.traits[key]
	return ok
}

func (p *provider) labelsOf(t *machine.Type) labels.Set {
	set := make(labels.Set, len(p.traits)/2)
	for key, read := range p.traits {
		if read != nil && read(t) != "" {
			set[key] = read(t)
		}
	}
	maps.Copy(set, t.Labels)
	return set
}
