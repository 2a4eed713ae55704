package sim

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
)

// NotFound is the error for a workload or pod that a user named and that is not there. It says what may have been meant.
func (w *World) NotFound(target Ref) error {
	var names, help []string
	for _, wl := range w.Workloads("") {
		switch {
		case wl.Name == target.Name, target.Kind == kinds.ReplicaSet && wl.Kind == kinds.Deployment && strings.HasPrefix(target.Name, wl.Name+"-"):
			help = append(help, fmt.Sprintf("%s -n %s", strings.ToLower(wl.String()), wl.Namespace))
		case wl.Kind == target.Kind && wl.Namespace == target.Namespace:
			names = append(names, wl.Name)
		case target.Kind == kinds.Pod:
			if p := w.Pod(wl.Namespace, target.Name); p != nil && p.Workload == wl {
				help = append(help, fmt.Sprintf("pod/%s -n %s", p.Name, p.Namespace))
			}
		}
	}
	if name, ok := nearmiss.Best(target.Name, names); ok {
		help = append(help, strings.ToLower(target.Kind)+"/"+name)
	}
	if len(help) == 0 {
		return fmt.Errorf("there is no %s in namespace %s", target, target.Namespace)
	}
	return fmt.Errorf("there is no %s in namespace %s\nhelp: did you mean %s?", target, target.Namespace, words.Series(help, "or", 3))
}
