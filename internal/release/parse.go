package release

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
)

var version = regexp.MustCompile(`^v?1\.(\d{1,4})(?:\.(\d{1,4}))?(?:[-+].*)?$`)

// Nearest returns the known release that is closest to a version such as "1.35" or "v1.35.2-eks-113cf36", and
// whether it is that very one. It returns the zero Release for text that is no version of Kubernetes 1.
func Nearest(text string) (r Release, known bool) {
	m := version.FindStringSubmatch(text)
	if m == nil {
		return Release{}, false
	}
	minor, _ := strconv.Atoi(m[1]) // the pattern has seen to that
	patch, err := strconv.Atoi(m[2])
	if err != nil {
		patch = latest
	}
	switch {
	case minor < Oldest.Minor:
		return Oldest, false
	case minor > Newest.Minor:
		return Newest, false
	}
	return at(minor, patch), true
}

// Gates are feature gates that are set by name, as --feature-gates does.
type Gates map[string]bool

// Under returns r with some gates set. It also lists those that switch nothing in berth.
func (r Release) Under(gates Gates) (_ Release, others []string) {
	gates = maps.Clone(gates)
	for f := range featureCount {
		if on, set := gates[f.String()]; set && features[f].gated {
			if r = r.Without(f); on {
				r = r.With(f)
			}
			delete(gates, f.String())
		}
	}
	return r, slices.Sorted(maps.Keys(gates))
}
