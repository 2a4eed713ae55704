package engine

import (
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/profile"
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
	Insufficient:           {profile.NodeResourcesFit, "resources", curable | kubeletChecks, "Insufficient "},
	DiskTaken:              {profile.VolumeRestrictions, "volume-in-use", curable, "node(s) had no available disk"},
	ClaimInUse:             {profile.VolumeRestrictions, "volume-in-use", curable, "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"},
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
	Name        string // the claim, the CSI driver, the disk, or the port as "TCP/80"
}

// Text is kube-scheduler's wording.
func (c Cause) Text() string {
	if c.Reason == Insufficient {
		return reasons[c.Reason].text + string(c.Resource)
	}
	return reasons[c.Reason].text
}

// KubeletChecks reports whether the node's kubelet would refuse the pod too. Of taints, it minds only NoExecute.
func (c Cause) KubeletChecks() bool {
	return reasons[c.Reason].traits&kubeletChecks != 0 && (c.Taint == nil || c.Taint.Effect == v1.TaintEffectNoExecute)
}
