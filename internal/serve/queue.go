package serve

import (
	"cmp"
	"container/heap"
	"time"

	v1 "k8s.io/api/core/v1"
	corehelpers "k8s.io/component-helpers/scheduling/corev1"
)

// An entry follows one pod from when it is seen pending until it is seen bound or gone.
type entry struct {
	pod     *v1.Pod // the latest version seen
	arrival uint64

	state     state
	moves     uint64      // changes of state so far: an outcome or timer from an earlier one is void
	timer     *time.Timer // ends this state
	heapIndex int         // when ready
	interest  *interest   // when parked
	claims    []claimWait // when provisioning
	awaits    []awaited   // when provisioning
	wants     []key       // when parked or claiming: its resource claims
	doubt     error       // when binding: why it is unknown whether the binding landed

	node      string    // where it has room reserved
	nominated string    // runs ahead of status.nominatedNodeName
	victims   []*v1.Pod // deleted for its sake, and perhaps not yet seen to be leaving
	gathers   bool      // it has room, and is not to be bound before the rest of its gang can be

	attempts          int
	queued, attempted time.Time
	report            report
}

type state uint8

const (
	gone         state = iota
	held               // gated, or being deleted
	ready              // to be decided
	resting            // to be ready when its timer fires
	parked             // fits nowhere; waits for a change that could help
	evicting           // its victims are being deleted
	provisioning       // has room; waits for its claims to be bound
	claiming           // has room; waits for its resource claims to be written or ready
	gathering          // has room; waits for the volumes and devices of the rest of its gang
	binding            // has room; waits to be seen bound
	states
)

// view returns the pod as the engine should see it.
func (e *entry) view() *v1.Pod { return withNomination(e.pod, e.nominated) }

func withNomination(pod *v1.Pod, node string) *v1.Pod {
	if pod.Status.NominatedNodeName == node {
		return pod
	}
	nominated := *pod
	nominated.Status.NominatedNodeName = node
	return &nominated
}

// move is the only way that an entry changes state. The cause is for metrics.
func (s *scheduler) move(e *entry, to state, why cause) {
	switch e.state {
	case ready:
		heap.Remove(&s.ready, e.heapIndex)
	case parked:
		s.unpark(e)
	case provisioning:
		s.provisioning.remove(e, e.awaits)
	}
	s.claimants.remove(e, e.wants)
	if e.timer != nil {
		e.timer.Stop()
	}
	s.counts[e.state]--
	s.counts[to]++
	s.metrics.moved(e.state, to, why)
	e.state, e.timer, e.claims, e.awaits, e.wants, e.doubt = to, nil, nil, nil, nil, nil
	e.moves++

	if to == ready {
		if e.queued.IsZero() {
			e.queued = time.Now()
		}
		heap.Push(&s.ready, e)
		if groupOf(e) != nil {
			s.gangs.readied.push(e)
		}
	}
}

// expire calls f after d, unless the entry has changed state by then.
func (s *scheduler) expire(e *entry, d time.Duration, f func()) {
	moves := e.moves
	e.timer = s.after(d, func() {
		if e.moves == moves {
			f()
		}
	})
}

// rest makes a pod ready after d.
func (s *scheduler) rest(e *entry, d time.Duration, why cause) {
	if d <= 0 {
		s.move(e, ready, why)
		return
	}
	s.move(e, resting, why)
	s.expire(e, d, func() { s.move(e, ready, causeBackoffComplete) })
	s.publish(e)
}

// backoff is the wait after the nth failure in a row.
func (s *settings) backoff(n int) time.Duration { return doubled(s.initialBackoff, n-1, s.maxBackoff) }

func doubled(d time.Duration, times int, limit time.Duration) time.Duration {
	for ; times > 0 && d < limit; times-- {
		d *= 2
	}
	return min(d, limit)
}

// readyHeap puts the highest priority first, and then the oldest pod.
type readyHeap []*entry

func (h readyHeap) Len() int { return len(h) }

func (h readyHeap) Less(i, j int) bool {
	a, b := h[i], h[j]
	return cmp.Or(
		cmp.Compare(corehelpers.PodPriority(b.pod), corehelpers.PodPriority(a.pod)),
		a.pod.CreationTimestamp.Compare(b.pod.CreationTimestamp.Time),
		cmp.Compare(a.arrival, b.arrival),
	) < 0
}

func (h readyHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *readyHeap) Push(x any) {
	e := x.(*entry)
	e.heapIndex = len(*h)
	*h = append(*h, e)
}

func (h *readyHeap) Pop() any {
	last := len(*h) - 1
	e := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	return e
}

type fifo[T any] []T

func (q *fifo[T]) push(item T) { *q = append(*q, item) }

func (q *fifo[T]) pop() T {
	item := (*q)[0]
	clear((*q)[:1])
	*q = (*q)[1:]
	return item
}
