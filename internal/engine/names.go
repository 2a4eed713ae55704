package engine

import (
	"hash/maphash"
	"math/bits"
)

// A nameTable finds the pods of one namespace by name. A map would fetch every name again to grow, and
// each name to undo a change, which together cost a tenth of a simple decision and more of a large what-if.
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

func hashName(name string) uint64 { return maphash.String(nameSeed, name) }

func (t *nameTable) empty() bool { return t.count == 0 && t.unnamed == nil }

// get returns the pod that has a name, whose hash is given too, or nil.
func (t *nameTable) get(hash uint64, name string) *Pod {
	t.prepare(0)
	mask := uint64(len(t.slots) - 1)
	for i := hash & mask; ; i = (i + 1) & mask {
		if s := t.slots[i]; s.pod == nil || s.hash == hash && s.pod.Name == name {
			return s.pod
		}
	}
}

// swap passes a name from the pod that has it to another. One of them may be nil. It reads neither.
func (t *nameTable) swap(hash uint64, old, now *Pod) {
	t.prepare(1)
	switch i := t.find(hash, old); {
	case now == nil:
		t.vacate(i)
	case old == nil:
		t.count++
		fallthrough
	default:
		t.slots[i] = nameSlot{hash, now}
	}
}

// warm reads the slot where the search for a name starts.
func (t *nameTable) warm(name string) int {
	if len(t.slots) == 0 {
		return 0
	}
	return int(t.slots[hashName(name)&uint64(len(t.slots)-1)].hash)
}

// find returns a pod's slot or, for nil, a free one.
func (t *nameTable) find(hash uint64, p *Pod) uint64 {
	mask := uint64(len(t.slots) - 1)
	i := hash & mask
	for t.slots[i].pod != p {
		i = (i + 1) & mask
	}
	return i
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
	if t.unnamed != nil || (t.count+more)*4/3 >= len(t.slots) {
		t.rebuild(more)
	}
}

func (t *nameTable) rebuild(more int) {
	for _, run := range t.unnamed {
		t.count += len(run)
	}
	if needed := (t.count + more) * 4 / 3; needed >= len(t.slots) {
		old := t.slots
		t.slots = make([]nameSlot, 1<<bits.Len(uint(needed)))
		for _, s := range old {
			if s.pod != nil {
				t.slots[t.find(s.hash, nil)] = s
			}
		}
	}
	for _, run := range t.unnamed {
		for i := range run {
			hash := hashName(run[i].Name)
			t.slots[t.find(hash, nil)] = nameSlot{hash, &run[i]}
		}
	}
	t.unnamed = nil
}
