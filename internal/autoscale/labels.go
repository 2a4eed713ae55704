package autoscale

import (
	"cmp"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

const (
	// Label names the pool of each node that berth makes up.
	Label = "berth.dev/pool"

	karpenterPool = "karpenter.sh/nodepool"
	capacityType  = "karpenter.sh/capacity-type"
	controlPlane  = "node-role.kubernetes.io/control-plane"
	oldMaster     = "node-role.kubernetes.io/master"
	gpuPresent    = "nvidia.com/gpu.present"
	gkePool       = "cloud.google.com/gke-nodepool"

	// Karpenter's nodes end up with these, but it launches none for a pod that asks for them.
	karpenterInitialized = "karpenter.sh/initialized"
	karpenterRegistered  = "karpenter.sh/registered"
)

const nvidiaGPU v1.ResourceName = "nvidia.com/gpu"

// poolLabels name a node's pool. The first that a node has counts.
var poolLabels = []string{
	Label,
	karpenterPool,
	"eks.amazonaws.com/nodegroup",
	"alpha.eksctl.io/nodegroup-name",
	gkePool,
	"kubernetes.azure.com/agentpool",
	"agentpool",
	"kops.k8s.io/instancegroup",
	"doks.digitalocean.com/node-pool",
	"karpenter.sh/provisioner-name",
}

// IsPoolLabel reports whether a provider names its pools by this label.
func IsPoolLabel(key string) bool { return slices.Contains(poolLabels, key) }

// NameOf names a node's pool: by its provider's label, or else by its role or
// machine type, or else "other".
func NameOf(node *v1.Node) string {
	if key := poolLabelOf(node); key != "" {
		return node.Labels[key]
	}
	if IsControlPlane(node) {
		return "control-plane"
	}
	return cmp.Or(node.Labels[v1.LabelInstanceTypeStable], ungrouped)
}

// LabelledPool is the pool that a label of the node names, or "".
func LabelledPool(node *v1.Node) string { return node.Labels[poolLabelOf(node)] }

func poolLabelOf(node *v1.Node) string {
	for _, key := range poolLabels {
		if node.Labels[key] != "" {
			return key
		}
	}
	return ""
}

const ungrouped = "other"

// IsControlPlane reports whether the node runs the control plane. The label's
// value differs between distributions.
func IsControlPlane(node *v1.Node) bool {
	_, current := node.Labels[controlPlane]
	_, old := node.Labels[oldMaster]
	return current || old
}

// FargateLabels are those that every Fargate node has.
var FargateLabels = map[string]string{computeType: "fargate"}

// IsFargate reports whether the node is one that AWS made for a single pod.
func IsFargate(node *v1.Node) bool { return node.Labels[computeType] == FargateLabels[computeType] }

// IsControlPlaneKey reports whether a label or taint key marks the control plane.
func IsControlPlaneKey(key string) bool { return key == controlPlane || key == oldMaster }

// A CapacityLabel is how one platform marks nodes that it may take back.
type CapacityLabel struct {
	Key      string
	Spot     []string
	OnDemand string // "" where on-demand nodes lack the label
}

// CapacityLabels lists the spot labels of each platform.
var CapacityLabels = []CapacityLabel{
	{capacityType, []string{"spot"}, "on-demand"},
	{"eks.amazonaws.com/capacityType", []string{"SPOT"}, "ON_DEMAND"},
	{"cloud.google.com/gke-spot", []string{"true"}, ""},
	{"cloud.google.com/gke-preemptible", []string{"true"}, ""},
	{"cloud.google.com/gke-provisioning", []string{"spot", "preemptible"}, "standard"},
	{"kubernetes.azure.com/priority", []string{"spot"}, "regular"},
	{"kubernetes.azure.com/scalesetpriority", []string{"spot"}, ""},
}

// IsSpot reports whether the provider may take the node back at short notice.
func IsSpot(node *v1.Node) bool {
	return slices.ContainsFunc(CapacityLabels, func(label CapacityLabel) bool {
		return slices.Contains(label.Spot, node.Labels[label.Key])
	})
}

var gpuLabels = []string{
	gpuPresent,
	"karpenter.k8s.aws/instance-gpu-name",
	"eks.amazonaws.com/instance-gpu-name",
	"cloud.google.com/gke-accelerator",
	"kubernetes.azure.com/accelerator",
}

// IsGPUResource reports whether a resource is a GPU or a slice of one.
func IsGPUResource(name v1.ResourceName) bool {
	return slices.ContainsFunc([]string{string(nvidiaGPU), "nvidia.com/mig-", "amd.com/gpu", "gpu.intel.com/"},
		func(prefix string) bool { return strings.HasPrefix(string(name), prefix) })
}

// HasGPU reports whether a node has a GPU, even one that no driver offers yet.
func HasGPU(node *v1.Node) bool {
	for name, amount := range node.Status.Allocatable {
		if IsGPUResource(name) && !amount.IsZero() {
			return true
		}
	}
	return slices.ContainsFunc(gpuLabels, func(key string) bool { return node.Labels[key] != "" && node.Labels[key] != "false" })
}

var replacements = map[string]string{
	"beta.kubernetes.io/arch":       v1.LabelArchStable,
	"beta.kubernetes.io/os":         v1.LabelOSStable,
	v1.LabelInstanceType:            v1.LabelInstanceTypeStable,
	v1.LabelFailureDomainBetaZone:   v1.LabelTopologyZone,
	v1.LabelFailureDomainBetaRegion: v1.LabelTopologyRegion,
	oldMaster:                       controlPlane,
	"karpenter.sh/provisioner-name": karpenterPool,
}

// azureReplacements are retired on AKS. Elsewhere such plain names are anyone's.
var azureReplacements = map[string]string{
	"agentpool":                             "kubernetes.azure.com/agentpool",
	"storageprofile":                        "kubernetes.azure.com/storageprofile",
	"storagetier":                           "kubernetes.azure.com/storagetier",
	"accelerator":                           "kubernetes.azure.com/accelerator",
	"kubernetes.io/role":                    "kubernetes.azure.com/role",
	"kubernetes.azure.com/scalesetpriority": "kubernetes.azure.com/priority",
}

// Replacement returns the successor of a label that is deprecated everywhere, or "".
func Replacement(key string) string { return replacements[key] }

// Replacement is the function of that name, with the labels that this
// cluster's provider has deprecated.
func (s *Set) Replacement(key string) string {
	if s.azure {
		return cmp.Or(azureReplacements[key], replacements[key])
	}
	return replacements[key]
}

// IsTransient reports whether a taint tells of a node's present state, such as
// a cordon or a failure, and not of what its pool is for.
func IsTransient(taint *v1.Taint) bool {
	switch taint.Key {
	case "node.kubernetes.io/os":
		return false
	case "ToBeDeletedByClusterAutoscaler", "DeletionCandidateOfClusterAutoscaler",
		"karpenter.sh/disrupted", "karpenter.sh/disruption", "karpenter.sh/unregistered":
		return true
	}
	return strings.HasSuffix(taint.Key, "/agent-not-ready") || slices.ContainsFunc([]string{
		"node.kubernetes.io/", "node.cloudprovider.kubernetes.io/",
		"startup-taint.cluster-autoscaler.kubernetes.io/", "status-taint.cluster-autoscaler.kubernetes.io/", "ignore-taint.cluster-autoscaler.kubernetes.io/",
	}, func(prefix string) bool { return strings.HasPrefix(taint.Key, prefix) })
}
