package sim

import (
	"slices"

	"github.com/berth-scheduler/berth/internal/undo"
)

// An Event is one thing that happened.
type Event struct {
	Kind EventKind
	Pod  *Pod   // as it is now, not as it was then; nil for NodeAdded
	Node string // where the pod was at the time, or the node added
	By   *Pod   // for Preempted, the pod that took the room
}

// An EventKind says what happened.
type EventKind uint8

// Each pod that goes has one of Preempted, Evicted, Deleted and Finished, from when it starts to.
const (
	Created   EventKind = iota + 1 // by its controller or a manifest
	Scheduled                      // given a node
	Preempted
	Evicted
	Deleted   // by its controller or by the caller, or with its node
	Finished  // a hook that ran to its end
	NodeAdded // by an autoscaler
)

// A Mark is a moment in the record of events. It is void once an earlier checkpoint is undone.
type Mark int

// Mark returns the present moment.
func (s *store) Mark() Mark { return Mark(len(s.events)) }

// Since returns the events after a mark, oldest first. The slice is good until the next undo.
func (s *store) Since(mark Mark) []Event { return slices.Clip(s.events[mark:]) }

func (s *store) record(kind EventKind, p *Pod) {
	s.log(Event{Kind: kind, Pod: p, Node: p.Node})
}

func (s *store) log(e Event) { s.events = undo.Append(s.events, e) }
