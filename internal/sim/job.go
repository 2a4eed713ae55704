package sim

import (
	"cmp"
	"strconv"
	"strings"

	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
)

// indexLabel is on each pod of an Indexed Job. The annotation has the same key.
const indexLabel = batchv1.JobCompletionIndexAnnotation

// indexed reports whether it is a Job or CronJob that numbers its pods.
func (wl *Workload) indexed() bool {
	var spec *batchv1.JobSpec
	switch o := wl.Object.(type) {
	case *batchv1.Job:
		spec = &o.Spec
	case *batchv1.CronJob:
		spec = &o.Spec.JobTemplate.Spec
	default:
		return false
	}
	return ptr.Deref(spec.CompletionMode, batchv1.NonIndexedCompletion) == batchv1.IndexedCompletion
}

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
	if !wl.indexed() {
		return func() int { return 0 }
	}
	running := map[int]bool{}
	for _, p := range wl.pods {
		if p.active() {
			running[indexOf(p.Pod)] = true
		}
	}
	var completed []span
	if job, ok := wl.Object.(*batchv1.Job); ok {
		completed = parseSpans(job.Status.CompletedIndexes)
	}
	index := -1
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
