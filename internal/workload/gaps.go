package workload

import (
	"slices"
	"strings"
)

// Unlisted reports whether a resource, such as "priorityclasses", could not be
// read from the cluster, so that the lack of one proves nothing.
func (w *World) Unlisted(resource string) bool {
	return slices.ContainsFunc(w.gaps, func(gap string) bool { return strings.Contains(gap, " "+resource) })
}
