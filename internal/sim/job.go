package sim

import (
	"cmp"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
)

// indexLabel is on each pod of an Indexed Job. The annotation has the same key.
const indexLabel = batchv1.JobCompletionIndexAnnotation

func indexOf(pod *v1.Pod) int {
	index, err := strconv.Atoi(pod.Labels[indexLabel])
	if err != nil {
		return -1
	}
	return index
}

// freeIndexes returns a function that gives the indexes for an Indexed Job's next pods, lowest
// first: those that no pod runs and that have not completed. For any other workload it gives zeros.
func (wl *Workload) freeIndexes() (next func() int) {
	if !wl.Set.Indexed {
		return func() int { return 0 }
	}
	running := map[int]bool{}
	for _, p := range wl.pods() {
		if p.active() {
			running[indexOf(p.Pod)] = true
		}
	}
	completed, index := parseSpans(wl.Set.CompletedIndexes), -1
	return func() int {
		for index++; ; index++ {
			if len(completed) > 0 && index >= completed[0].first {
				index, completed = max(index-1, completed[0].last), completed[1:]
			} else if !running[index] {
				return index
			}
		}
	}
}

type span struct{ first, last int }

// parseSpans reads a list such as "1,3-5", which the API server keeps in order.
func parseSpans(text string) (spans []span) {
	for part := range strings.SplitSeq(text, ",") {
		from, to, _ := strings.Cut(part, "-")
		first, firstErr := strconv.ParseInt(from, 10, 32)
		last, lastErr := strconv.ParseInt(cmp.Or(to, from), 10, 32)
		if firstErr == nil && lastErr == nil {
			spans = append(spans, span{int(first), int(last)})
		}
	}
	return spans
}
