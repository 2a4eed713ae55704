package lint

import (
	"regexp"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// chartVersion ends the label helm.sh/chart, which spells a version's + as _.
var chartVersion = regexp.MustCompile(`-v?\d+\.\d+\.\d+.*$`)

// chart names the Helm chart that the workload comes from, or is "". A subchart's template counts as its parent's.
func (s *subject) chart() string {
	if s.Manifest != nil && s.Manifest.Template != "" {
		name, _, _ := strings.Cut(s.Manifest.Template, "/")
		return name
	}
	object, ok := s.Object.(metav1.Object)
	if !ok {
		return ""
	}
	if label := object.GetLabels()["helm.sh/chart"]; label != "" {
		return chartVersion.ReplaceAllString(label, "")
	}
	return object.GetAnnotations()["meta.helm.sh/release-name"]
}
