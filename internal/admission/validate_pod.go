package admission

import (
	"fmt"
	"reflect"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/api/validate/content"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	resourcehelper "k8s.io/component-helpers/resource"
)

// validateAdmitted finds what a controller and admission can break in a pod
// whose template was valid: a label that is too long, a request above the
// limit that a LimitRange supplied, a label key that clashes with its
// selector, or one host port taken twice.
func validateAdmitted(pod *v1.Pod) field.ErrorList {
	var v validator
	v.labels(pod.Labels, labelsPath)
	v.demands(&pod.Spec, specPath)
	v.podRules(&pod.Spec, specPath)
	return v.sorted()
}

var labelsPath, specPath = field.NewPath("metadata", "labels"), field.NewPath("spec")

func (v *validator) podSpec(spec *v1.PodSpec, path *field.Path) {
	v.require(len(spec.Containers) > 0, path.Child("containers"), "")
	volumes, names := v.volumes(spec.Volumes, path.Child("volumes")), map[string]bool{}
	eachContainer(spec, path, func(c *v1.Container, at *field.Path) {
		v.name(names, c.Name, at.Child("name"))
		v.container(c, volumes, at)
	})
	oneOf(v, spec.RestartPolicy, path.Child("restartPolicy"), v1.RestartPolicyAlways, v1.RestartPolicyOnFailure, v1.RestartPolicyNever)
	oneOf(v, spec.DNSPolicy, path.Child("dnsPolicy"), v1.DNSClusterFirstWithHostNet, v1.DNSClusterFirst, v1.DNSDefault, v1.DNSNone)
	oneOfIfSet(v, spec.PreemptionPolicy, path.Child("preemptionPolicy"), v1.PreemptLowerPriority, v1.PreemptNever)
	for name, value := range map[string]string{
		"nodeName": spec.NodeName, "priorityClassName": spec.PriorityClassName, "serviceAccountName": spec.ServiceAccountName,
	} {
		if value != "" {
			v.form(value, path.Child(name), content.IsDNS1123Subdomain)
		}
	}
	if spec.RuntimeClassName != nil {
		v.form(*spec.RuntimeClassName, path.Child("runtimeClassName"), content.IsDNS1123Subdomain)
	}
	if spec.OS != nil {
		oneOf(v, spec.OS.Name, path.Child("os"), v1.Linux, v1.Windows)
	}
	gates := map[string]bool{}
	for i, gate := range spec.SchedulingGates {
		v.form(gate.Name, path.Child("schedulingGates").Index(i), content.IsLabelKey)
		v.unique(gates, gate.Name, path.Child("schedulingGates").Index(i))
	}
	v.demands(spec, path)
	v.nodeRules(spec, path)
	v.podRules(spec, path)
}

func eachContainer(spec *v1.PodSpec, path *field.Path, visit func(*v1.Container, *field.Path)) {
	for i := range spec.Containers {
		visit(&spec.Containers[i], path.Child("containers").Index(i))
	}
	for i := range spec.InitContainers {
		visit(&spec.InitContainers[i], path.Child("initContainers").Index(i))
	}
}

// name checks the name of a container or volume.
func (v *validator) name(seen map[string]bool, name string, path *field.Path) {
	if v.require(name != "", path, "") {
		v.form(name, path, content.IsDNS1123Label)
		v.unique(seen, name, path)
	}
}

func (v *validator) volumes(volumes []v1.Volume, path *field.Path) (names map[string]bool) {
	names = map[string]bool{}
	for i, volume := range volumes {
		at := path.Index(i)
		v.name(names, volume.Name, at.Child("name"))
		v.allow(alternatives(volume.VolumeSource) <= 1, at, "may not specify more than 1 volume type")
		if claim := volume.PersistentVolumeClaim; claim != nil {
			v.require(claim.ClaimName != "", at.Child("persistentVolumeClaim", "claimName"), "")
		}
		if ephemeral := volume.Ephemeral; ephemeral != nil {
			at := at.Child("ephemeral", "volumeClaimTemplate")
			if v.require(ephemeral.VolumeClaimTemplate != nil, at, "") {
				v.claimSpec(&ephemeral.VolumeClaimTemplate.Spec, at.Child("spec"))
			}
		}
	}
	return names
}

// alternatives counts the members that are set in one of the API's unions.
func alternatives[Union v1.VolumeSource | v1.ProbeHandler](union Union) (count int) {
	for _, member := range reflect.ValueOf(union).Fields() {
		if !member.IsZero() {
			count++
		}
	}
	return count
}

func (v *validator) container(c *v1.Container, volumes map[string]bool, path *field.Path) {
	v.require(c.Image != "", path.Child("image"), "")
	oneOf(v, c.ImagePullPolicy, path.Child("imagePullPolicy"), v1.PullAlways, v1.PullIfNotPresent, v1.PullNever)
	names := map[string]bool{}
	for i, port := range c.Ports {
		at := path.Child("ports").Index(i)
		if port.Name != "" {
			v.form(port.Name, at.Child("name"), validation.IsValidPortName)
			v.unique(names, port.Name, at.Child("name"))
		}
		v.require(port.ContainerPort != 0, at.Child("containerPort"), "")
		v.port(port.ContainerPort, at.Child("containerPort"))
		v.port(port.HostPort, at.Child("hostPort"))
		oneOf(v, port.Protocol, at.Child("protocol"), v1.ProtocolSCTP, v1.ProtocolTCP, v1.ProtocolUDP)
	}
	for i, env := range c.Env {
		at := path.Child("env").Index(i)
		v.require(env.Name != "", at.Child("name"), "")
		v.check(env.Value == "" || env.ValueFrom == nil, at.Child("valueFrom"), "", "may not be specified when `value` is not empty")
	}
	for i, mount := range c.VolumeMounts {
		at := path.Child("volumeMounts").Index(i)
		v.require(mount.MountPath != "", at.Child("mountPath"), "")
		if !volumes[mount.Name] {
			v.add(field.NotFound(at.Child("name"), mount.Name))
		}
	}
	for name, probe := range map[string]*v1.Probe{"livenessProbe": c.LivenessProbe, "readinessProbe": c.ReadinessProbe, "startupProbe": c.StartupProbe} {
		if probe != nil {
			handlers := alternatives(probe.ProbeHandler)
			v.require(handlers > 0, path.Child(name), "must specify a handler type")
			v.allow(handlers <= 1, path.Child(name), "may not specify more than 1 handler type")
		}
	}
}

func (v *validator) port(number int32, path *field.Path) {
	v.check(0 <= number && number <= 65535, path, number, validation.InclusiveRangeError(1, 65535))
}

// demands checks what a pod takes from a node: resources and host ports.
func (v *validator) demands(spec *v1.PodSpec, path *field.Path) {
	eachContainer(spec, path, func(c *v1.Container, at *field.Path) {
		if !plainlyValid(&c.Resources) {
			v.requirements(&c.Resources, at.Child("resources"))
		}
	})
	if spec.Resources != nil {
		v.podResources(spec, path.Child("resources"))
	}
	taken := map[string]bool{}
	for i, c := range spec.Containers {
		for j, port := range c.Ports {
			if port.HostPort != 0 {
				at := path.Child("containers").Index(i).Child("ports").Index(j).Child("hostPort")
				v.unique(taken, fmt.Sprintf("%s/%s/%d", port.HostIP, port.Protocol, port.HostPort), at)
				v.check(!spec.HostNetwork || port.HostPort == port.ContainerPort, at, port.HostPort, "must match `containerPort` when `hostNetwork` is true")
			}
		}
	}
}

func (v *validator) quantities(list v1.ResourceList, path *field.Path) {
	for name, amount := range list {
		v.form(string(name), path.Key(string(name)), content.IsLabelKey)
		v.check(amount.Sign() >= 0, path.Key(string(name)), amount.String(), "must be greater than or equal to 0")
	}
}

// plainlyValid passes most requirements at a fraction of the cost of checking them.
func plainlyValid(r *v1.ResourceRequirements) bool {
	for name, request := range r.Requests {
		if limit, limited := r.Limits[name]; !isCompute(name) || request.Sign() < 0 || limited && request.Cmp(limit) > 0 {
			return false
		}
	}
	for name, limit := range r.Limits {
		if !isCompute(name) || limit.Sign() < 0 {
			return false
		}
	}
	return true
}

func (v *validator) requirements(r *v1.ResourceRequirements, path *field.Path) {
	requests, limits := path.Child("requests"), path.Child("limits")
	v.containerQuantities(r.Requests, requests)
	v.containerQuantities(r.Limits, limits)
	for name, request := range r.Requests {
		limit, limited := r.Limits[name]
		switch exact := isExtended(name) || isHugePages(name); {
		case !limited:
			v.require(!exact, limits, "Limit must be set for non overcommitable resources")
		case exact && request.Cmp(limit) != 0:
			v.add(field.Invalid(requests, request.String(), fmt.Sprintf("must be equal to %s limit of %s", name, &limit)))
		case request.Cmp(limit) > 0:
			v.add(field.Invalid(requests, request.String(), fmt.Sprintf("must be less than or equal to %s limit of %s", name, &limit)))
		}
	}
	all := union(r.Requests, r.Limits)
	for name := range all {
		if isHugePages(name) {
			v.allow(len(only(all, v1.ResourceCPU, v1.ResourceMemory)) > 0, path, "HugePages require cpu or memory")
			break
		}
	}
}

func (v *validator) containerQuantities(list v1.ResourceList, path *field.Path) {
	v.quantities(list, path)
	for name, amount := range list {
		at := path.Key(string(name))
		v.check(isCompute(name) || isHugePages(name) || strings.Contains(string(name), "/"), at, string(name), "must be a standard resource for containers")
		if isExtended(name) {
			whole := amount.DeepCopy()
			v.check(whole.RoundUp(resource.Scale(0)), at, amount.String(), "must be an integer")
		}
	}
}

func (v *validator) podResources(spec *v1.PodSpec, path *field.Path) {
	own := spec.Resources
	v.requirements(own, path)
	for name := range union(own.Requests, own.Limits) {
		if !resourcehelper.IsSupportedPodLevelResource(name) {
			v.add(field.NotSupported(path, string(name), []string{"cpu", "hugepages-", "memory"}))
		}
	}
	for name, sum := range resourcehelper.AggregateContainerRequests(&v1.Pod{Spec: *spec}, resourcehelper.PodResourcesOptions{}) {
		if request, ok := own.Requests[name]; ok {
			v.check(request.Cmp(sum) >= 0, path.Child("requests").Key(string(name)), request.String(),
				fmt.Sprintf("must be greater than or equal to aggregate container requests of %s", &sum))
		}
	}
	for i, c := range spec.Containers {
		for name, limit := range c.Resources.Limits {
			if most, ok := own.Limits[name]; ok {
				v.check(limit.Cmp(most) <= 0, path.Child("containers").Index(i).Key(string(name)).Child("limits"), limit.String(),
					fmt.Sprintf("must be less than or equal to pod limits of %s", &most))
			}
		}
	}
}
