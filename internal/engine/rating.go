package engine

import (
	"math"
	"slices"

	"github.com/berth-scheduler/berth/internal/engine/scoresum"
)

// A rating is a node's resource score above its tie, so that one comparison tells the better of two nodes. No node's is zero.
type rating uint64

func (r rating) tie() uint64 { return uint64(^r) & tieMask }

// A scale turns resource scores into ratings, and back. It is nil if any score fits above a tie.
// Otherwise it lists those that there can be, and a rating holds a place in the list.
type scale []int64

const maxRated = math.MaxUint64 >> tieBits

func scaleFor(fitWeight, balancedWeight int64) (s scale) {
	if scoresum.MaxScore*(fitWeight+balancedWeight) < maxRated {
		return nil
	}
	for fit := range int64(scoresum.MaxScore + 1) {
		for balance := range int64(scoresum.MaxScore + 1) {
			s = append(s, fit*fitWeight+balance*balancedWeight)
		}
	}
	slices.Sort(s)
	return slices.Compact(s)
}

func (s scale) rate(score int64, tie uint64) rating {
	if s != nil {
		return s.bar(score, tie)
	}
	return rating(uint64(score)<<tieBits | tie ^ tieMask)
}

// bar returns the rating that a node must exceed to beat a score and a tie. The score may be one that no node can have.
func (s scale) bar(score int64, tie uint64) rating {
	if s != nil {
		place, found := slices.BinarySearch(s, score)
		if score = int64(place); !found {
			tie = tieMask
		}
	}
	if score < 0 {
		return 0
	}
	return rating(uint64(min(score, maxRated))<<tieBits | tie ^ tieMask)
}

func (s scale) score(r rating) int64 {
	if s != nil {
		return s[min(int(r>>tieBits), len(s)-1)]
	}
	return int64(r >> tieBits)
}
