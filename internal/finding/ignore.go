package finding

import "github.com/berth-scheduler/berth/internal/sim"

// IgnoreAnnotation is [sim.IgnoreAnnotation].
const IgnoreAnnotation = sim.IgnoreAnnotation

// Ignored is [sim.Ignored].
func Ignored(annotations map[string]string, names ...string) bool {
	return sim.Ignored(annotations, names...)
}

// WorkloadIgnored is [sim.Workload.Ignores].
func WorkloadIgnored(wl *sim.Workload, names ...string) bool { return wl.Ignores(names...) }
