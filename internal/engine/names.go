package engine

import (
	"hash/maphash"
	"math/bits"
)

// A nameTable finds the pods of one namespace by name. A map would take two lookups to swap a pod,
// and would fetch every name again to grow, which together cost a tenth of a simple decision.
type nameTable struct {
	slots   []nameSlot // a power of two; a pod is in the first free one from its hash on
	count   int
	unnamed [][]Pod // runs from BindAll, which are entered when first needed, as most questions seek no pod in most namespaces
}

type nameSlot struct {
	hash uint64
	pod  *Pod
}

var nameSeed = maphash.MakeSeed()

func (t *nameTable) empty() bool { return t.count == 0 && t.unnamed == nil }

func (t *nameTable) get(name string) *Pod {
	if t.prepare(0); t.count == 0 {
		return nil
	}
	return t.slots[t.find(maphash.String(nameSeed, name), name)].pod
}

// swap gives a name to a pod, or to none, and returns the pod that had it.
func (t *nameTable) swap(name string, p *Pod) (old *Pod) {
	t.prepare(1)
	hash := maphash.String(nameSeed, name)
	i := t.find(hash, name)
	switch old = t.slots[i].pod; {
	case p != nil:
		if t.slots[i] = (nameSlot{hash, p}); old == nil {
			t.count++
		}
	case old != nil:
		t.vacate(i)
	}
	return old
}

// warm reads the slot where the search for a name starts.
func (t *nameTable) warm(name string) int {
	if len(t.slots) == 0 {
		return 0
	}
	return int(t.slots[maphash.String(nameSeed, name)&uint64(len(t.slots)-1)].hash)
}

// find returns the slot that has a name, or would.
func (t *nameTable) find(hash uint64, name string) uint64 {
	mask := uint64(len(t.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := t.slots[i]; s.pod == nil || s.hash == hash && s.pod.Name == name {
			return i
		}
	}
}

// vacate frees a slot, and moves up the pods that would be lost beyond the gap.
func (t *nameTable) vacate(gap uint64) {
	mask := uint64(len(t.slots) - 1)
	for i := (gap + 1) & mask; t.slots[i].pod != nil; i = (i + 1) & mask {
		if (i-t.slots[i].hash)&mask >= (i-gap)&mask {
			t.slots[gap], gap = t.slots[i], i
		}
	}
	t.slots[gap] = nameSlot{}
	t.count--
}

// prepare enters the unnamed pods, and makes room for some more.
func (t *nameTable) prepare(more int) {
	for _, run := range t.unnamed {
		t.count += len(run)
	}
	if needed := (t.count + more) * 4 / 3; needed >= len(t.slots) {
		old := t.slots
		t.slots = make([]nameSlot, 1<<bits.Len(uint(needed)))
		for _, s := range old {
			if s.pod != nil {
				t.insert(s)
			}
		}
	}
	for _, run := range t.unnamed {
		for i := range run {
			t.insert(nameSlot{maphash.String(nameSeed, run[i].Name), &run[i]})
		}
	}
	t.unnamed = nil
}

func (t *nameTable) insert(s nameSlot) {
	mask := uint64(len(t.slots) - 1)
	i := s.hash & mask
	for t.slots[i].pod != nil {
		i = (i + 1) & mask
	}
	t.slots[i] = s
}
