package why

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/nearmiss"
	"github.com/berth-scheduler/berth/internal/words"
	"github.com/berth-scheduler/berth/internal/workload"
)

var shortNames = []struct{ short, kind string }{
	{"po", workload.KindPod}, {"deploy", workload.KindDeployment}, {"sts", workload.KindStatefulSet}, {"ds", workload.KindDaemonSet},
	{"rs", workload.KindReplicaSet}, {"rc", workload.KindReplicationController}, {"job", workload.KindJob}, {"cj", workload.KindCronJob},
}

// ParseTarget reads KIND/NAME as kubectl does. A name alone is a pod's.
func ParseTarget(argument, namespace string) (workload.Ref, error) {
	resource, name, found := strings.Cut(argument, "/")
	if !found {
		resource, name = workload.KindPod, argument
	}
	resource, _, _ = strings.Cut(strings.ToLower(resource), ".")
	var kinds []string
	for _, n := range shortNames {
		kind := strings.ToLower(n.kind)
		if name != "" && (resource == n.short || resource == kind || resource == kind+"s") {
			return workload.Ref{Namespace: namespace, Kind: n.kind, Name: name}, nil
		}
		kinds = append(kinds, kind)
	}
	return workload.Ref{}, fmt.Errorf("%q is not KIND/NAME\nhelp: the kinds are %s; give a namespace with -n", argument, strings.Join(kinds, ", "))
}

func notFound(w *workload.World, target workload.Ref) error {
	var names, help []string
	for _, wl := range w.Workloads("") {
		switch {
		case wl.Name == target.Name, target.Kind == workload.KindReplicaSet && wl.Kind == workload.KindDeployment && strings.HasPrefix(target.Name, wl.Name+"-"):
			help = append(help, fmt.Sprintf("%s -n %s", strings.ToLower(wl.String()), wl.Namespace))
		case wl.Kind == target.Kind && wl.Namespace == target.Namespace:
			names = append(names, wl.Name)
		case target.Kind == workload.KindPod:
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
