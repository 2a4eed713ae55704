// Package release says what each release of Kubernetes does differently. Other packages are given a
// [Release] and ask it about a [Feature]; none compares version numbers.
package release

import (
	"fmt"
	"slices"
)

// A Release is a version of Kubernetes 1, with its feature gates set. Releases can be compared with ==.
type Release struct {
	Minor int
	on    uint64 // a bit for each feature
}

// Oldest and Newest bound the releases that berth knows. Default is the one to answer for if nothing says.
var (
	Oldest  = at(rows[0].minor, 0)
	Default = at(34, latest)
	Newest  = at(rows[len(rows)-1].minor, latest)
)

// latest stands for a release's newest patch.
const latest = 1 << 30

func at(minor, patch int) Release {
	r := Release{Minor: minor}
	for _, row := range rows {
		if row.minor < minor || row.minor == minor && row.patch <= patch {
			r = r.With(row.gains...).Without(row.loses...)
		}
	}
	return r
}

// All returns each known release at its newest patch, the oldest first.
func All() (all []Release) {
	for _, row := range rows {
		all = append(all, at(row.minor, latest))
	}
	return slices.Compact(all)
}

// String is such as "1.34".
func (r Release) String() string { return fmt.Sprintf("1.%d", r.Minor) }

// Tested reports whether berth is compared with the release's binaries, and not only written from its description.
func (r Release) Tested() bool {
	for _, row := range rows {
		if row.minor == r.Minor {
			return row.run
		}
	}
	return false
}

// Has reports whether a feature is on.
func (r Release) Has(f Feature) bool { return r.on&(1<<f) != 0 }

// With returns r with some features on.
func (r Release) With(list ...Feature) Release { return Release{r.Minor, r.on | bits(list)} }

// Without returns r with some features off.
func (r Release) Without(list ...Feature) Release { return Release{r.Minor, r.on &^ bits(list)} }

func bits(list []Feature) (set uint64) {
	for _, f := range list {
		set |= 1 << f
	}
	return set
}
