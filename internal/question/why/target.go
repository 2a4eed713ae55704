package why

import (
	"fmt"
	"strings"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/kinds/adapter"
	"github.com/berth-scheduler/berth/internal/sim"
)

// ParseTarget reads KIND/NAME as kubectl does. A name alone is a pod's.
func ParseTarget(argument, namespace string) (sim.Ref, error) {
	resource, name, found := strings.Cut(argument, "/")
	if !found {
		resource, name = kinds.Pod, argument
	}
	resource, group, _ := strings.Cut(strings.ToLower(resource), ".")
	var known []string
	for _, k := range kinds.BuiltIn {
		kind := strings.ToLower(k.Name)
		if name != "" && (resource == k.Short || resource == kind || resource == kind+"s") {
			return sim.Ref{Namespace: namespace, Kind: k.Name, Name: name}, nil
		}
		known = append(known, kind)
	}
	for _, a := range (adapter.Catalog{}).All() {
		if name != "" && a.HasWorkloads() && (resource == strings.ToLower(a.Kind) || resource == a.Resource) && strings.HasPrefix(a.Group, group) {
			return sim.Ref{Namespace: namespace, Kind: a.Kind, Name: name}, nil
		}
	}
	if name != "" && resource != "" && strings.Contains(strings.Trim(group, "."), ".") {
		return sim.Ref{Namespace: namespace, Kind: resource, Name: name}, nil
	}
	return sim.Ref{}, fmt.Errorf("%q is not KIND/NAME\nhelp: the kinds are %s, and custom ones such as rollout or KIND.GROUP; give a namespace with -n", argument, strings.Join(known, ", "))
}
