package finding

import "github.com/berth-scheduler/berth/internal/workload"

// IgnoreAnnotation is [workload.IgnoreAnnotation].
const IgnoreAnnotation = workload.IgnoreAnnotation

// Ignored is [workload.Ignored].
func Ignored(annotations map[string]string, names ...string) bool {
	return workload.Ignored(annotations, names...)
}

// WorkloadIgnored is [workload.Workload.Ignores].
func WorkloadIgnored(wl *workload.Workload, names ...string) bool { return wl.Ignores(names...) }
