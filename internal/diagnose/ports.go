package diagnose

import (
	"cmp"
	"fmt"
	"slices"

	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/kinds"
)

// A portRule is a port of the node that another pod holds.
type portRule struct{ *objection }

// find returns where the pod asks for the port.
func (r *portRule) find() (list string, container, index int, port v1.ContainerPort) {
	for _, list := range []string{"containers", "initContainers"} {
		for c, container := range containersIn(&r.pod.Spec, list) {
			for i, port := range container.Ports {
				if fmt.Sprintf("%s/%d", cmp.Or(port.Protocol, v1.ProtocolTCP), port.HostPort) == r.Name {
					return list, c, i, port
				}
			}
		}
	}
	return "containers", 0, 0, port
}

func containersIn(spec *v1.PodSpec, list string) []v1.Container {
	if list == "containers" {
		return spec.Containers
	}
	return spec.InitContainers
}

func (r *portRule) explain(refused engine.NodeSet) answer.Cause {
	list, c, i, port := r.find()
	holders := podsOn(r.cluster.Opponents(r.pod.Pod, r.Cause), refused)
	how := "hostPort"
	if r.pod.Spec.HostNetwork {
		how = "it uses hostNetwork"
	}
	return against(holders, causef(r.specField(list).Index(c).Child("ports").Index(i), "it needs port %d on the node itself (%s), and on %s that port is held by %s",
		port.HostPort, how, r.where(refused), r.who(holders)))
}

// freePort returns the next port up that no pod holds on any node, or 0.
func (r *portRule) freePort(taken v1.ContainerPort) int32 {
	const tries, highest = 100, 65535
	first := taken.HostPort + 1
	if taken.HostPort < 1024 {
		first = taken.HostPort + 8000 // 8080 for 80, 8443 for 443
	}
	for port := first; port < min(first+tries, highest); port++ {
		own := slices.ContainsFunc(r.pod.Spec.Containers, func(c v1.Container) bool {
			return slices.ContainsFunc(c.Ports, func(p v1.ContainerPort) bool { return p.HostPort == port })
		})
		probe := &v1.Pod{Spec: v1.PodSpec{Containers: []v1.Container{{Ports: []v1.ContainerPort{{HostPort: port, Protocol: taken.Protocol}}}}}}
		if !own && !slices.ContainsFunc(r.cluster.Objections(probe), func(s engine.Step) bool { return s.Reason == engine.PortTaken }) {
			return port
		}
	}
	return 0
}

func (r *portRule) remedies() []Remedy {
	list, c, i, taken := r.find()
	hostNetwork := r.pod.Spec.HostNetwork
	change := func(apply func(*v1.ContainerPort)) Edit {
		return r.editSpec(func(spec *v1.PodSpec) { apply(at(at(containersIn(spec, list), c).Ports, i)) })
	}
	var remedies []Remedy
	ownHold := slices.Contains(r.owners(r.cluster.Opponents(r.pod.Pod, r.Cause)), r.workload)
	if port := r.freePort(taken); port != 0 && !ownHold {
		m := propose(number, change(func(p *v1.ContainerPort) {
			if hostNetwork {
				p.ContainerPort = port
			}
			if p.HostPort != 0 {
				p.HostPort = port
			}
		}), "move it from port %d to %d, which is free on every node", taken.HostPort, port).costing("its clients must use the new port")
		if hostNetwork {
			m = m.costing("the program itself must be set to listen on %d, and its probes and clients to use that", port)
		}
		if !r.workload.Is(kinds.PerNode) && taken.HostPort < 1024 {
			m.Rank = soften // clients take a well-known port for granted
		}
		remedies = append(remedies, m)
	}
	if hostNetwork {
		return append(remedies, propose(drop, r.editSpec(func(spec *v1.PodSpec) {
			spec.HostNetwork = false
			for _, container := range spec.Containers {
				for p := range container.Ports {
					container.Ports[p].HostPort = 0
				}
			}
		}), "stop using hostNetwork").costing("it no longer sees the node's network, and must be reached through a Service"))
	}
	return append(remedies, propose(soften, change(func(p *v1.ContainerPort) { p.HostPort = 0 }), "remove hostPort %d", taken.HostPort).
		costing("it must be reached through a Service, not at the node's address"))
}
