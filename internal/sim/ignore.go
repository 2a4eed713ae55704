package sim

import (
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/answer"
)

// IgnoreAnnotation lists, with commas between them, what berth should keep quiet about
// for one object: names of rules, names of commands, what --allow takes, or "all".
const IgnoreAnnotation = "berth.dev/ignore"

// IgnoreGaps, in that annotation, accepts an answer about the workload that rests on something unread.
const IgnoreGaps = string(answer.DoubtGaps)

// Ignored reports whether annotations ask to ignore any of the names. Give both
// the command's name and the rule's.
func Ignored(annotations map[string]string, names ...string) bool {
	for item := range strings.SplitSeq(annotations[IgnoreAnnotation], ",") {
		if item = strings.TrimSpace(item); item == "all" || slices.Contains(names, item) {
			return true
		}
	}
	return false
}

// Ignores is Ignored for a workload. Its pod template counts too, since
// many charts let their users annotate nothing else.
func (wl *Workload) Ignores(names ...string) bool {
	if object, ok := wl.Object.(metav1.Object); ok && Ignored(object.GetAnnotations(), names...) {
		return true
	}
	template := wl.Template()
	return template != nil && Ignored(template.Annotations, names...)
}
