package autoscale

import (
	"cmp"
	"maps"
	"slices"

	v1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
)

// seen is what a cluster shows of its cloud.
type seen struct {
	zones  map[string]labels.Set // the labels that go with each
	region string
	byType map[string]*v1.Node
	claims map[string][]*v1.Node // NodeClaims as the nodes that they would be, by pool

	// drivers are those of the first node of each pool and type, of each pool, and of the cluster.
	drivers map[driverKey]*storagev1.CSINode
	// zoneKeys and hostKeys are the labels in which CSI drivers repeat a node's zone or name.
	zoneKeys, hostKeys map[string]bool
}

type driverKey struct{ os, pool, machine string }

func driverKeys(node *v1.Node) []driverKey {
	os, pool := cmp.Or(node.Labels[v1.LabelOSStable], "linux"), NameOf(node)
	return []driverKey{{os, pool, node.Labels[v1.LabelInstanceTypeStable]}, {os, pool, ""}, {os, "", ""}}
}

// survey takes nodes and claims in order of name.
func survey(nodes, claims []*v1.Node, drivers map[string]*storagev1.CSINode) *seen {
	s := &seen{
		zones: map[string]labels.Set{}, byType: map[string]*v1.Node{}, claims: map[string][]*v1.Node{},
		drivers: map[driverKey]*storagev1.CSINode{}, zoneKeys: map[string]bool{}, hostKeys: map[string]bool{},
	}
	for _, claim := range claims {
		s.claims[claim.Labels[karpenterPool]] = append(s.claims[claim.Labels[karpenterPool]], claim)
	}
	for _, node := range slices.Concat(nodes, claims) {
		s.region = cmp.Or(s.region, node.Labels[v1.LabelTopologyRegion])
		zone := node.Labels[v1.LabelTopologyZone]
		if known := s.zones[zone]; zone != "" && (known == nil || known[zoneID] == "" && node.Labels[zoneID] != "") {
			s.zones[zone] = zoneLabels(zone, node.Labels[zoneID])
		}
		if name := node.Labels[v1.LabelInstanceTypeStable]; name != "" && s.byType[name] == nil {
			s.byType[name] = node
		}
		for _, key := range [...]string{ebsZone, azureZone, gkeZone} {
			if node.Labels[key] != "" {
				s.zoneKeys[key] = true
			}
		}
		if own := drivers[node.Name]; own != nil && len(own.Spec.Drivers) > 0 {
			s.noteDrivers(node, own)
		}
	}
	return s
}

func (s *seen) noteDrivers(node *v1.Node, own *storagev1.CSINode) {
	for _, key := range driverKeys(node) {
		s.drivers[key] = cmp.Or(s.drivers[key], own)
	}
	for _, driver := range own.Spec.Drivers {
		for _, key := range driver.TopologyKeys {
			switch node.Labels[key] {
			case "":
			case node.Labels[v1.LabelTopologyZone]:
				s.zoneKeys[key] = true
			case node.Name:
				s.hostKeys[key] = true
			}
		}
	}
}

func zoneLabels(zone, id string) labels.Set {
	if id == "" {
		return labels.Set{v1.LabelTopologyZone: zone}
	}
	return labels.Set{v1.LabelTopologyZone: zone, zoneID: id}
}

func (s *seen) addZones(m match) {
	for _, zone := range m.values {
		if !m.invert && s.zones[zone] == nil {
			s.zones[zone] = zoneLabels(zone, "")
		}
	}
}

// zonesOf returns the zones of a node class's subnets or, failing those, the cluster's.
func (s *seen) zonesOf(class *nodeClass) []labels.Set {
	zones := map[string]labels.Set{}
	for _, subnet := range class.Status.Subnets {
		if subnet.Zone != "" {
			zones[subnet.Zone] = zoneLabels(subnet.Zone, cmp.Or(subnet.ZoneID, s.zones[subnet.Zone][zoneID]))
		}
	}
	if len(zones) == 0 {
		zones = s.zones
	}
	var list []labels.Set
	for _, zone := range slices.Sorted(maps.Keys(zones)) {
		list = append(list, zones[zone])
	}
	return list
}

// addDriverLabels gives a new node the labels that the cluster's CSI drivers would.
func (s *seen) addDriverLabels(node *v1.Node) {
	if zone := node.Labels[v1.LabelTopologyZone]; zone != "" {
		for key := range s.zoneKeys {
			node.Labels[key] = zone
		}
	}
	for key := range s.hostKeys {
		if _, has := node.Labels[key]; has {
			node.Labels[key] = node.Name
		}
	}
}

// CSINode returns the drivers and attach limits that a new node would report:
// those of the existing node that is most like it. It is nil if no node has any.
func (s *Set) CSINode(node *v1.Node) *storagev1.CSINode { return s.seen.csiNode(node) }

func (s *seen) csiNode(node *v1.Node) *storagev1.CSINode {
	for _, key := range driverKeys(node) {
		if model := s.drivers[key]; model != nil {
			return &storagev1.CSINode{
				TypeMeta:   metav1.TypeMeta{APIVersion: "storage.k8s.io/v1", Kind: "CSINode"},
				ObjectMeta: metav1.ObjectMeta{Name: node.Name, Annotations: model.Annotations},
				Spec:       model.Spec,
			}
		}
	}
	return nil
}
