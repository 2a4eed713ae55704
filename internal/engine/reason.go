package engine

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// A Reason is one of the ways in which a filter turns a node down.
type Reason uint8

// The reasons, in the order in which the default profile looks for them.
const (
	NotNamed Reason = iota // required node affinity names other nodes by matchFields
	Cordoned
	OtherNodeName
	UntoleratedTaint
	AddedAffinityMismatch
	NodeAffinityMismatch
	PortTaken
	TooManyPods
	Insufficient
	DiskTaken
	ClaimInUse
	DriverMissing
	TooManyVolumes
	VolumeAffinityMismatch
	VolumeMissing
	NoVolumeToBind
	NoStorageCapacity
	VolumeZoneMismatch
	SpreadLabelMissing
	SpreadSkew
	PodAffinityUnmet
	PodAntiAffinity
	RepelledByRunningPod
	NoDevices
	InvalidDevicePool
	DeviceSearchTimedOut
	ClaimElsewhere // its devices are allocated already, out of the node's reach
	FeatureUndeclared
	reasonCount
)

// A Key names a rule for programs, and never changes. Reasons that a user would put right in one way share one.
type Key string

type traits uint8

const (
	curable       traits = 1 << iota // evicting pods from the node might help
	kubeletChecks                    // even for a pod that skips the scheduler
)

var reasons = [reasonCount]struct {
	plugin profile.Plugin
	key    Key
	traits traits
	text   string
}{
	NotNamed:               {profile.NodeAffinity, "node-affinity", kubeletChecks, "node(s) didn't satisfy plugin(s) [NodeAffinity]"},
	Cordoned:               {profile.NodeUnschedulable, "cordon", 0, "node(s) were unschedulable"},
	OtherNodeName:          {profile.NodeName, "scheduler-profile", 0, "node(s) didn't match the requested node name"},
	UntoleratedTaint:       {profile.TaintToleration, "taint", kubeletChecks, "node(s) had untolerated taint(s)"},
	AddedAffinityMismatch:  {profile.NodeAffinity, "scheduler-profile", 0, "node(s) didn't match scheduler-enforced node affinity"},
	NodeAffinityMismatch:   {profile.NodeAffinity, "node-affinity", kubeletChecks, "node(s) didn't match Pod's node affinity/selector"},
	PortTaken:              {profile.NodePorts, "host-port", curable | kubeletChecks, "node(s) didn't have free ports for the requested pod ports"},
	TooManyPods:            {profile.NodeResourcesFit, "pod-limit", curable | kubeletChecks, "Too many pods"},
	Insufficient:           {profile.NodeResourcesFit, "resources", curable | kubeletChecks, insufficient},
	DiskTaken:              {profile.VolumeRestrictions, "volume-in-use", curable, "node(s) had no available disk"},
	ClaimInUse:             {profile.VolumeRestrictions, "volume-in-use", curable, "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"},
	DriverMissing:          {profile.NodeVolumeLimits, "volume-driver", curable, " CSI driver is not installed on the node"},
	TooManyVolumes:         {profile.NodeVolumeLimits, "volume-limit", curable, "node(s) exceed max volume count"},
	VolumeAffinityMismatch: {profile.VolumeBinding, "volume-location", 0, "node(s) didn't match PersistentVolume's node affinity"},
	VolumeMissing:          {profile.VolumeBinding, "volume-unbound", 0, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"},
	NoVolumeToBind:         {profile.VolumeBinding, "volume-unbound", 0, "node(s) didn't find available persistent volumes to bind"},
	NoStorageCapacity:      {profile.VolumeBinding, "volume-unbound", 0, "node(s) did not have enough free storage"},
	VolumeZoneMismatch:     {profile.VolumeZone, "volume-location", 0, "node(s) had no available volume zone"},
	SpreadLabelMissing:     {profile.PodTopologySpread, "spread-label", 0, "node(s) didn't match pod topology spread constraints (missing required label)"},
	SpreadSkew:             {profile.PodTopologySpread, "spread", curable, "node(s) didn't match pod topology spread constraints"},
	PodAffinityUnmet:       {profile.InterPodAffinity, "pod-affinity", 0, "node(s) didn't match pod affinity rules"},
	PodAntiAffinity:        {profile.InterPodAffinity, "pod-anti-affinity", curable, "node(s) didn't match pod anti-affinity rules"},
	RepelledByRunningPod:   {profile.InterPodAffinity, "repelled", curable, "node(s) didn't satisfy existing pods anti-affinity rules"},
	NoDevices:              {profile.DynamicResources, "devices", 0, "cannot allocate all claims"},
	InvalidDevicePool:      {profile.DynamicResources, "devices", 0, "invalid resource pools were encountered"},
	DeviceSearchTimedOut:   {profile.DynamicResources, "devices", 0, "timed out trying to allocate devices"},
	ClaimElsewhere:         {profile.DynamicResources, "device-location", 0, "resourceclaim not available on the node"},
	FeatureUndeclared:      {profile.NodeDeclaredFeatures, "node-features", kubeletChecks, "node(s) didn't match Pod's required features"},
}

const insufficient = "Insufficient "

// earlierTexts are the words for a reason in releases that lack a feature.
var earlierTexts = [reasonCount]struct {
	until release.Feature
	text  string
}{
	UntoleratedTaint:       {release.AnonymousTaints, "node(s) had untolerated taint "},
	ClaimInUse:             {release.ReadWriteOncePodWording, "node has pod using PersistentVolumeClaim with the same name and ReadWriteOncePod access mode"},
	VolumeAffinityMismatch: {release.PersistentVolumeWording, "node(s) had volume node affinity conflict"},
}

func (c *Cluster) wordsOtherwise(r Reason) bool {
	return earlierTexts[r].text != "" && !c.has(earlierTexts[r].until)
}

// Plugin is the plugin that gives this reason.
func (r Reason) Plugin() profile.Plugin { return reasons[r].plugin }

// Curable reports whether preemption looks at nodes turned down for this reason.
// It also passes over nodes too small for the pod even when empty.
func (r Reason) Curable() bool { return reasons[r].traits&curable != 0 }

// Key names the reason's rule.
func (r Reason) Key() Key { return reasons[r].key }

// A Cause is a reason together with the part of the pod or cluster behind it.
type Cause struct {
	Reason   Reason
	Resource v1.ResourceName // TooManyPods, Insufficient
	Taint    *v1.Taint       // UntoleratedTaint
	// Index is the position in the pod's topologySpreadConstraints (-1 for a default
	// constraint of the profile), or in its required affinity or anti-affinity terms.
	Index       int
	TopologyKey string // spread and pod affinity reasons
	Name        string // the claim, the CSI driver, the disk, the node feature, or the port as "TCP/80"

	dated bool // its words are among earlierTexts
}

// Text is kube-scheduler's wording.
func (c Cause) Text() string {
	text := reasons[c.Reason].text
	if c.dated {
		text = earlierTexts[c.Reason].text
	}
	switch {
	case c.Reason == Insufficient && c.Resource == v1.ResourceCPU: // the usual two need not allocate
		return insufficient + string(v1.ResourceCPU)
	case c.Reason == Insufficient && c.Resource == v1.ResourceMemory:
		return insufficient + string(v1.ResourceMemory)
	case c.Reason == Insufficient:
		return text + string(c.Resource)
	case c.Reason == DriverMissing:
		return c.Name + text
	case c.Reason == UntoleratedTaint && c.dated:
		return text + "{" + c.Taint.Key + ": " + c.Taint.Value + "}"
	}
	return text
}

// KubeletChecks reports whether the node's kubelet would refuse the pod too. Of taints, it minds only NoExecute.
func (c Cause) KubeletChecks() bool {
	return reasons[c.Reason].traits&kubeletChecks != 0 && (c.Taint == nil || c.Taint.Effect == v1.TaintEffectNoExecute)
}
