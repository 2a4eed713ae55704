package why

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/sim"
)

var shortNames = []struct{ short, kind string }{
	{"po", sim.KindPod}, {"deploy", sim.KindDeployment}, {"sts", sim.KindStatefulSet}, {"ds", sim.KindDaemonSet},
	{"rs", sim.KindReplicaSet}, {"rc", sim.KindReplicationController}, {"job", sim.KindJob}, {"cj", sim.KindCronJob},
}

// ParseTarget reads KIND/NAME as kubectl does. A name alone is a pod's.
func ParseTarget(argument, namespace string) (sim.Ref, error) {
	resource, name, found := strings.Cut(argument, "/")
	if !found {
		resource, name = sim.KindPod, argument
	}
	resource, _, _ = strings.Cut(strings.ToLower(resource), ".")
	var kinds []string
	for _, n := range shortNames {
		kind := strings.ToLower(n.kind)
		if name != "" && (resource == n.short || resource == kind || resource == kind+"s") {
			return sim.Ref{Namespace: namespace, Kind: n.kind, Name: name}, nil
		}
		kinds = append(kinds, kind)
	}
	return sim.Ref{}, fmt.Errorf("%q is not KIND/NAME\nhelp: the kinds are %s; give a namespace with -n", argument, strings.Join(kinds, ", "))
}
