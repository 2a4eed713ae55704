package finding

import (
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/berth-scheduler/berth/internal/workload"
)

// IgnoreAnnotation lists, with commas between them, what berth should keep quiet
// about for one object: names of rules, names of commands, or "all".
const IgnoreAnnotation = "berth.dev/ignore"

// Ignored reports whether annotations ask to ignore any of the names. Give both
// the command's name and the rule's.
func Ignored(annotations map[string]string, names ...string) bool {
	for item := range strings.SplitSeq(annotations[IgnoreAnnotation], ",") {
		item = strings.TrimSpace(item)
		for _, name := range names {
			if item == name || item == "all" {
				return true
			}
		}
	}
	return false
}

// WorkloadIgnored is Ignored for a workload. Its pod template counts too, since
// many charts let their users annotate nothing else.
func WorkloadIgnored(wl *workload.Workload, names ...string) bool {
	if object, ok := wl.Object.(metav1.Object); ok && Ignored(object.GetAnnotations(), names...) {
		return true
	}
	template := wl.Template()
	return template != nil && Ignored(template.Annotations, names...)
}
