package sim

import "math/rand/v2"

// chance is how a shuffled World draws. Its zero value draws nothing.
type chance struct {
	order    order // if it is not anyOrder, nothing is drawn
	shuffled bool
	dice     rand.PCG
	// These hold for a whole run, as an app's habits do.
	starting, stopping pace
	racing             bool // controllers, scheduler and kubelets cut into each other's turns
	// keepsUp has the scheduler take new pods as they come. Priority orders only a backlog.
	keepsUp bool
}

// A pace is how soon pods become ready, or finish terminating.
type pace uint8

const (
	nextRound pace = iota
	byChance
	last   // only once nothing else can move
	atOnce // before the scheduler's next decision
	paces
)

// Shuffle leaves to chance, from now until undone, what Kubernetes leaves to
// chance: the choice among equal nodes and equal pods, who gets there first, and
// how long pods take to start and stop.
// The same seed gives the same run. Those from 1 to [HardOrders] draw nothing, and only reorder the queue.
func (w *World) Shuffle(seed uint64) {
	c := &w.counters.chance
	if 1 <= seed && seed <= HardOrders {
		*c = chance{order: order(seed)}
		waiting := w.agenda.turns
		w.agenda.turns = nil
		for _, t := range waiting {
			w.queue.requeue(t.cohort)
		}
		return
	}
	*c = chance{shuffled: true, dice: *rand.NewPCG(seed, 0), keepsUp: seed%3 != 0}
	dice := w.dice()
	c.starting, c.stopping, c.racing = pace(dice.IntN(int(last))), pace(dice.IntN(int(paces))), dice.IntN(2) == 0
}

// Toss flips a coin, for what the caller leaves to chance. It is false unless the World is shuffled.
func (w *World) Toss() bool { return w.counters.shuffled && w.dice().IntN(2) == 0 }

func (w *World) dice() *rand.Rand { return rand.New(&w.counters.dice) }

// Scramble puts a list in an order of chance, if the World is shuffled.
func Scramble[T any](w *World, list []T) {
	if !w.counters.shuffled {
		return
	}
	w.dice().Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
}

// nextTurn orders things as they came, or by chance.
func (w *World) nextTurn() uint64 {
	if w.counters.shuffled {
		return w.counters.dice.Uint64()
	}
	w.counters.serial++
	return w.counters.serial
}

// interrupted reports whether a controller or the scheduler must let the others have a turn.
func (w *World) interrupted() bool { return w.counters.racing && w.dice().IntN(3) == 0 }

// due moves to the front the pods whose time has come, and returns how many they are.
func (w *World) due(pods []*Pod, p pace) int {
	if p == nextRound || p == atOnce || len(pods) == 0 {
		return len(pods)
	}
	if p == last && w.agenda.busy() {
		return 0
	}
	dice := w.dice()
	n := dice.IntN(len(pods) + 1)
	for i := range n {
		j := i + dice.IntN(len(pods)-i)
		pods[i], pods[j] = pods[j], pods[i]
	}
	return n
}
