package engine

import "encoding/binary"

// Key is the same for equal sets of one cluster, until a node is added or deleted.
// It costs far less than listing the nodes.
func (s NodeSet) Key() string {
	var key []byte
	for i, word := range s.bits {
		if word != 0 {
			key = binary.LittleEndian.AppendUint64(binary.AppendUvarint(key, uint64(i)), word)
		}
	}
	return string(key)
}
