package why

import (
	"fmt"
	"strings"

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
