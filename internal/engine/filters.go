package engine

import (
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
)

// A filter is all that the engine knows of one rule.
type filter struct {
	// prepare does the work of PreFilter, and reports whether the rule has anything to say about the pod.
	// It runs in the table's order, whatever the profile.
	prepare func(*cycle) bool
	// filter turns nodes down, through drop.
	filter func(*cycle)
	// dryRun is its part in preemption and in making way for nominated pods.
	// It is nil if the rule does not care which pods a node holds.
	dryRun *dryRunHooks
	// curedBy is what could make it relent, beside a new node.
	curedBy Event
	joint   bool // it gives all its reasons for a node, not only the first
}

// dryRunHooks answer for one node as pods leave or join it.
type dryRunHooks struct {
	reset func(*dryRun)
	move  func(t *dryRun, p *Pod, sign int) // AddPod (+1) and RemovePod (-1)
	check func(*dryRun)                     // Filter, which answers through object
	// dropFragile removes from cycle.alive the nodes that pass now, but may not once a pod has left. It is nil if that cannot be.
	dropFragile func(*cycle)
}

// filters has a row for each of kube-scheduler's Filter plugins that the engine mirrors.
var filters = [profile.PluginCount]filter{
	profile.NodeUnschedulable:  {(*cycle).prepareCordons, (*cycle).filterCordons, nil, NodeUncordoned, false},
	profile.NodeName:           {(*cycle).prepareNodeName, (*cycle).filterNodeName, nil, NodeAdded, false},
	profile.TaintToleration:    {(*cycle).prepareTaints, (*cycle).filterTaints, nil, NodeTaintsChanged, false},
	profile.NodeAffinity:       {(*cycle).prepareNodeAffinity, (*cycle).filterNodeAffinity, nil, NodeLabelsChanged, false},
	profile.NodePorts:          {ports.prepare, ports.filter, ports.hooks(), PodLeft, false},
	profile.NodeResourcesFit:   {(*cycle).prepareResources, (*cycle).filterResources, &resourceHooks, PodLeft | PodShrank | NodeResized | DeviceClassChanged, true},
	profile.VolumeRestrictions: {disks.prepare, disks.filter, disks.hooks(), StorageChanged, false},
	profile.NodeVolumeLimits:   {(*cycle).prepareVolumeLimits, (*cycle).filterVolumeLimits, &volumeLimitHooks, AttachmentsChanged, false},
	profile.VolumeBinding:      {(*cycle).prepareVolumes, (*cycle).filterVolumeBinding, nil, StorageChanged | NodeLabelsChanged, true},
	profile.VolumeZone:         {(*cycle).prepareVolumeZones, (*cycle).filterVolumeZones, nil, StorageChanged | NodeLabelsChanged, false},
	profile.PodTopologySpread:  {(*cycle).prepareSpread, (*cycle).filterSpread, &spreadHooks, MatchMoved | SiblingsChanged | NodeLabelsChanged | NodeTaintsChanged, false},
	profile.InterPodAffinity:   {(*cycle).preparePodAffinity, (*cycle).filterPodAffinity, &podAffinityHooks, MatchMoved | RepellerLeft | NodeLabelsChanged | NamespaceLabelsChanged, false},
	profile.DynamicResources:   {(*cycle).prepareClaims, (*cycle).filterClaims, nil, DevicesChanged | DeviceClassChanged | NodeLabelsChanged | NodeResized, false},

	profile.NodeDeclaredFeatures: {(*cycle).prepareDeclaredFeatures, (*cycle).filterDeclaredFeatures, nil, NodeFeaturesChanged, false},
}

var allFilters = NodeAdded.Cures()

// idlePlugins returns some that plainly neither turn down a node nor tell any apart. To ask each costs a tenth of a simple decision.
func (cy *cycle) idlePlugins() (idle profile.PluginSet) {
	spec := &cy.pod.Spec
	unless := func(concerned bool, plugins profile.PluginSet) {
		if !concerned {
			idle |= plugins
		}
	}
	unless(cy.cordoned.Count > 0, 1<<profile.NodeUnschedulable)
	unless(spec.NodeName != "", 1<<profile.NodeName)
	unless(len(cy.taints.all) > 0, 1<<profile.TaintToleration)
	unless(cy.holdsAny, 1<<profile.NodePorts|1<<profile.VolumeRestrictions)
	unless(len(spec.Volumes) > 0, 1<<profile.NodeVolumeLimits|1<<profile.VolumeBinding|1<<profile.VolumeZone)
	unless(len(cy.spreadBy) > 0, 1<<profile.PodTopologySpread)
	unless(len(cy.terms)+len(cy.matching) > 0, 1<<profile.InterPodAffinity)
	unless(len(spec.ResourceClaims) > 0 || cy.devices != nil, 1<<profile.DynamicResources)
	unless(cy.has(release.NodeDeclaredFeatures), 1<<profile.NodeDeclaredFeatures)
	unless(len(cy.images) > 0, 1<<profile.ImageLocality)
	return idle
}
