package engine

import v1 "k8s.io/api/core/v1"

// A Room is how much of one resource a node has. Free is negative on a node that is overcommitted.
type Room struct {
	Node              string
	Free, Allocatable int64
}

// Rooms lists one resource on some nodes, by name.
func (c *Cluster) Rooms(name v1.ResourceName, among NodeSet) []Room {
	ids, col := among.byName(), c.resources.column(name)
	rooms := make([]Room, len(ids))
	for i, id := range ids {
		if rooms[i].Node = c.nodes[id].name; col != nil {
			rooms[i].Allocatable = col.allocatable.amount[id]
			rooms[i].Free = rooms[i].Allocatable - col.requested[id]
		}
	}
	return rooms
}
