package check

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/gitops"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/words"
)

// A pair is one unit on both sides of a change. Either may be nil.
type pair struct {
	name       string
	base, head *gitops.Unit
}

// Changes pairs the units of two states of a repository, and sorts them into environments.
// Without base units, the cluster is the base. A unit that cannot be read is an error
// if it changed, and otherwise an allowed doubt.
func Changes(base, head []*gitops.Unit, fromCluster bool) (changes []Change, doubts answer.Doubts, err error) {
	var pairs []*pair
	byName := map[string]*pair{}
	for _, unit := range head {
		byName[unit.Name] = &pair{name: unit.Name, head: unit}
		pairs = append(pairs, byName[unit.Name])
	}
	for _, unit := range base {
		if p := byName[unit.Name]; p != nil && p.base == nil { // base paths may outnumber those that they are named after
			p.base = unit
		} else {
			pairs = append(pairs, &pair{name: unit.Name, base: unit})
		}
	}
	for _, p := range pairs {
		switch {
		case p.base != nil && errors.Is(p.base.Err, fs.ErrNotExist):
			err = errors.Join(err, p.base.Err)
		case p.head == nil || p.head.Err == nil:
			if p.base != nil && p.base.Err != nil { // the change may be what mends it
				doubts = append(doubts, answer.Doubt{Kind: answer.DoubtUnchecked, Text: p.name + " cannot be read in the base, so all of it counts as changed", Allowed: true})
			}
		case p.base != nil && p.base.Digest == p.head.Digest:
			cause, _, _ := strings.Cut(p.head.Err.Error(), "\n")
			doubts = append(doubts, answer.Doubt{Kind: answer.DoubtUnchecked, Text: fmt.Sprintf("%s cannot be read, and did not change: %s", p.name, cause), Allowed: true})
		default:
			err = errors.Join(err, p.head.Err)
		}
	}
	common, alternatives := separate(pairs)
	for _, own := range alternatives {
		change := Change{FromCluster: fromCluster}
		var names []string
		for _, p := range slices.Concat(common, own) {
			change.Base, change.Head = append(change.Base, manifestsOf(p.base)...), append(change.Head, manifestsOf(p.head)...)
		}
		for _, p := range own {
			names = append(names, p.name)
		}
		change.Name = words.List(names, 3)
		changes = append(changes, change)
	}
	return changes, doubts, err
}

func manifestsOf(unit *gitops.Unit) []*object.Manifest {
	if unit == nil {
		return nil
	}
	return unit.Manifests
}

// separate finds the units that define an object otherwise than another does, such as the overlays for
// two clusters. The last must not hide the rest, so each goes into the first environment in which it has no rival.
func separate(pairs []*pair) (common []*pair, alternatives [][]*pair) {
	type definition struct {
		*pair
		*object.Manifest
	}
	rivals := map[*pair][]*pair{}
	for _, side := range []func(*pair) *gitops.Unit{func(p *pair) *gitops.Unit { return p.base }, func(p *pair) *gitops.Unit { return p.head }} {
		definitions := map[sim.Ref][]definition{}
		for _, p := range pairs {
			for _, m := range manifestsOf(side(p)) {
				ref := sim.RefOf(m.Object)
				for _, other := range definitions[ref] {
					if ref.Name != "" && other.pair != p && !slices.Contains(rivals[p], other.pair) && !sameText(m, other.Manifest) {
						rivals[p], rivals[other.pair] = append(rivals[p], other.pair), append(rivals[other.pair], p)
					}
				}
				definitions[ref] = append(definitions[ref], definition{p, m})
			}
		}
	}
	alternatives = [][]*pair{nil}
	for _, p := range pairs {
		if rivals[p] == nil {
			common = append(common, p)
			continue
		}
		i := slices.IndexFunc(alternatives, func(own []*pair) bool {
			return !slices.ContainsFunc(own, func(other *pair) bool { return slices.Contains(rivals[p], other) })
		})
		if i < 0 {
			i, alternatives = len(alternatives), append(alternatives, nil)
		}
		alternatives[i] = append(alternatives[i], p)
	}
	return common, alternatives
}
