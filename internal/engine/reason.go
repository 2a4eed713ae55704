package engine

import v1 "k8s.io/api/core/v1"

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

var reasons = [reasonCount]struct {
	plugin  Plugin
	curable bool // evicting pods from the node might help
	text    string
}{
	NotNamed:               {NodeAffinity, false, "node(s) didn't satisfy plugin(s) [NodeAffinity]"},
	Cordoned:               {NodeUnschedulable, false, "node(s) were unschedulable"},
	OtherNodeName:          {NodeName, false, "node(s) didn't match the requested node name"},
	UntoleratedTaint:       {TaintToleration, false, "node(s) had untolerated taint(s)"},
	AddedAffinityMismatch:  {NodeAffinity, false, "node(s) didn't match scheduler-enforced node affinity"},
	NodeAffinityMismatch:   {NodeAffinity, false, "node(s) didn't match Pod's node affinity/selector"},
	PortTaken:              {NodePorts, true, "node(s) didn't have free ports for the requested pod ports"},
	TooManyPods:            {NodeResourcesFit, true, "Too many pods"},
	Insufficient:           {NodeResourcesFit, true, "Insufficient "},
	DiskTaken:              {VolumeRestrictions, true, "node(s) had no available disk"},
	ClaimInUse:             {VolumeRestrictions, true, "node(s) unavailable due to PersistentVolumeClaim with ReadWriteOncePod access mode already in-use by another pod"},
	TooManyVolumes:         {NodeVolumeLimits, true, "node(s) exceed max volume count"},
	VolumeAffinityMismatch: {VolumeBinding, false, "node(s) didn't match PersistentVolume's node affinity"},
	VolumeMissing:          {VolumeBinding, false, "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"},
	NoVolumeToBind:         {VolumeBinding, false, "node(s) didn't find available persistent volumes to bind"},
	NoStorageCapacity:      {VolumeBinding, false, "node(s) did not have enough free storage"},
	VolumeZoneMismatch:     {VolumeZone, false, "node(s) had no available volume zone"},
	SpreadLabelMissing:     {PodTopologySpread, false, "node(s) didn't match pod topology spread constraints (missing required label)"},
	SpreadSkew:             {PodTopologySpread, true, "node(s) didn't match pod topology spread constraints"},
	PodAffinityUnmet:       {InterPodAffinity, false, "node(s) didn't match pod affinity rules"},
	PodAntiAffinity:        {InterPodAffinity, true, "node(s) didn't match pod anti-affinity rules"},
	RepelledByRunningPod:   {InterPodAffinity, true, "node(s) didn't satisfy existing pods anti-affinity rules"},
}

// Plugin is the plugin that gives this reason.
func (r Reason) Plugin() Plugin { return reasons[r].plugin }

// Curable reports whether preemption looks at nodes turned down for this reason.
// It also passes over nodes too small for the pod even when empty.
func (r Reason) Curable() bool { return reasons[r].curable }

// joint reports whether the reason's plugin gives all its reasons for a node, not only the first.
func (r Reason) joint() bool { return r.Plugin() == NodeResourcesFit || r.Plugin() == VolumeBinding }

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
