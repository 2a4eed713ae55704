package engine

import (
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
)

// zoneLabels pairs each label that ties a volume to a place with the node label that can stand in for it.
var zoneLabels = [...]struct{ name, fallback string }{
	{v1.LabelFailureDomainBetaZone, v1.LabelTopologyZone},
	{v1.LabelFailureDomainBetaRegion, v1.LabelTopologyRegion},
	{v1.LabelTopologyZone, v1.LabelTopologyZone},
	{v1.LabelTopologyRegion, v1.LabelTopologyRegion},
}

func (cy *cycle) prepareVolumeZones() bool { return len(cy.volumes.zoned) > 0 }

func (cy *cycle) filterVolumeZones() {
	for _, claim := range cy.volumes.zoned {
		for _, l := range zoneLabels {
			value, labelled := claim.volume.Labels[l.name]
			if !labelled {
				continue
			}
			places := strings.Split(value, "__")
			if slices.Contains(places, "") {
				continue // kube-scheduler ignores a value that it cannot parse
			}
			passing, standIn := cy.scratch.Clone(cy.all), cy.scratch.Clone(cy.all)
			cy.keepWithLabel(passing, l.name, places...)
			cy.keepWithLabel(standIn, l.fallback, places...)
			cy.keepMatching(standIn, l.name, v1.NodeSelectorOpDoesNotExist, nil)
			passing.Or(standIn)
			passing.Or(cy.placeless())
			cy.keep(Cause{Reason: VolumeZoneMismatch, Name: claim.name}, passing)
		}
	}
}

// placeless lends the nodes that have none of the zone labels, and so suit any volume.
func (cy *cycle) placeless() dense {
	nodes := cy.scratch.Clone(cy.all)
	for _, l := range zoneLabels {
		cy.keepMatching(nodes, l.name, v1.NodeSelectorOpDoesNotExist, nil)
	}
	return nodes
}
