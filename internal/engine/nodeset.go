package engine

import (
	"cmp"
	"encoding/binary"
	"iter"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/internal/engine/nodeset"
)

// Every rule speaks of these.
type (
	nodeID = nodeset.ID
	dense  = nodeset.Dense
	sparse = nodeset.Sparse
)

const noNode, blockSize = nodeset.None, nodeset.BlockSize

// A NodeSet is an immutable set of a cluster's nodes. The zero value is empty.
// Unless it is only lent, it outlives later questions and changes to pods, but
// should be asked for again once one of its nodes has been deleted.
type NodeSet struct {
	cluster *Cluster
	bits    dense
}

func (c *Cluster) export(d dense) NodeSet { return NodeSet{c, slices.Clone(d)} }

// Nodes returns every node.
func (c *Cluster) Nodes() NodeSet { return c.export(c.all) }

// Size counts the nodes.
func (c *Cluster) Size() int { return c.size }

// NodesNamed returns those of the named nodes that exist.
func (c *Cluster) NodesNamed(names ...string) NodeSet {
	c.scratch.Reset(len(c.all))
	return c.export(c.only(names...))
}

// Clone returns a copy, with which to keep a set that is only lent.
func (s NodeSet) Clone() NodeSet { return s.cluster.export(s.bits) }

// Len counts the nodes.
func (s NodeSet) Len() int { return s.bits.Count() }

// Has reports whether the named node is a member.
func (s NodeSet) Has(name string) bool {
	if s.cluster == nil {
		return false
	}
	id := s.cluster.idOf(name)
	return id != noNode && id.Word() < len(s.bits) && s.bits.Has(id)
}

// All yields the nodes by name.
func (s NodeSet) All() iter.Seq[*v1.Node] {
	return func(yield func(*v1.Node) bool) {
		for _, id := range s.byName() {
			if !yield(s.cluster.nodes[id].object) {
				return
			}
		}
	}
}

// Names lists the nodes' names in order.
func (s NodeSet) Names() []string {
	names := make([]string, 0, s.Len())
	for node := range s.All() {
		names = append(names, node.Name)
	}
	return names
}

func (s NodeSet) byName() []nodeID {
	ids := make([]nodeID, 0, s.Len())
	if cap(ids) > 0 && 16*cap(ids) > len(s.cluster.order.byName) { // then sorting is the slower way
		for i := range s.cluster.order.byName {
			if r := s.cluster.order.at(i); r.id != noNode && r.id.Word() < len(s.bits) && s.bits.Has(r.id) {
				ids = append(ids, r.id)
			}
		}
		return ids
	}
	for id := range s.bits.IDs() {
		if s.cluster.all.Has(id) {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b nodeID) int {
		return cmp.Compare(s.cluster.order.rank(a), s.cluster.order.rank(b))
	})
	return ids
}

// Key is the same for equal sets of one cluster, until a node is added or deleted.
// It costs far less than listing the nodes.
func (s NodeSet) Key() string { return string(s.AppendKey(nil)) }

// AppendKey is Key for a caller that looks many sets up, and keeps few.
func (s NodeSet) AppendKey(key []byte) []byte {
	for i, word := range s.bits {
		if word != 0 {
			key = binary.LittleEndian.AppendUint64(binary.AppendUvarint(key, uint64(i)), word)
		}
	}
	return key
}

// Meets reports whether the sets share a node.
func (s NodeSet) Meets(other NodeSet) bool {
	return s.bits[:min(len(s.bits), len(other.bits))].MeetsDense(other.bits)
}

// Within reports whether all of its nodes are in the other set.
func (s NodeSet) Within(other NodeSet) bool {
	shared := min(len(s.bits), len(other.bits))
	return !s.bits[:shared].Exceeds(other.bits) && s.bits[shared:].Empty()
}

// And returns the nodes in both sets.
func (s NodeSet) And(other NodeSet) NodeSet { return s.combine(other, dense.And) }

// Or returns the nodes in either set.
func (s NodeSet) Or(other NodeSet) NodeSet { return s.combine(other, dense.Or) }

// AndNot returns the nodes of s that are not in other.
func (s NodeSet) AndNot(other NodeSet) NodeSet { return s.combine(other, dense.AndNot) }

func (s NodeSet) combine(other NodeSet, operation func(a, b dense)) NodeSet {
	result := make(dense, max(len(s.bits), len(other.bits)))
	copy(result, s.bits)
	operation(result, other.bits)
	return NodeSet{cmp.Or(s.cluster, other.cluster), result}
}
