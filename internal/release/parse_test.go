package release

import (
	"slices"
	"testing"
)

func TestNearest(t *testing.T) {
	for text, want := range map[string]struct {
		minor int
		known bool
	}{
		"1.31": {31, true}, "v1.33.4": {33, true}, "v1.35.2-eks-113cf36": {35, true}, "v1.34.1+k3s1": {34, true}, "v1.37.0-rc.1": {37, true},
		"v1.99.0": {Newest.Minor, false}, "1.9": {Oldest.Minor, false},
		"": {}, "34": {}, "1.x": {}, "v2.0.0": {}, "1.34.": {}, "1.99999999999999999999": {},
	} {
		if r, known := Nearest(text); r.Minor != want.minor || known != want.known {
			t.Errorf("%q: got %s and %v, want %+v", text, r, known, want)
		}
	}
}

func TestPatchesAndGates(t *testing.T) {
	for text, want := range map[string]bool{"1.34": false, "1.35.0": true, "1.35.3": true, "1.35.4": false, "1.35": false, "1.36.0": false, "1.37.0": true} {
		if r, _ := Nearest(text); r.Has(MaxUnavailableStatefulSet) != want {
			t.Errorf("%s has %s: want %v", text, MaxUnavailableStatefulSet, want)
		}
	}
	r, others := Default.Under(Gates{"PodLevelResources": false, "VolumeLimitScaling": true, "AnonymousTaints": false, "Unheard": true})
	if r != Default.Without(PodLevelResources).With(VolumeLimitScaling) || !slices.Equal(others, []string{"AnonymousTaints", "Unheard"}) {
		t.Errorf("got %#v, and %v left over", r, others)
	}
}
