package admission

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"
)

// stored tells a pod that has been through an API server from one written as
// it would be sent. The server gives every pod an identity and a priority;
// people sometimes write one of the two, and hardly ever both.
func stored(pod *v1.Pod) bool {
	return pod.Spec.Priority != nil && (pod.UID != "" || !pod.CreationTimestamp.IsZero())
}

// defaultForScheduling applies the defaults that the scheduler reads. It
// allocates nothing for a pod that has them.
func defaultForScheduling(pod *v1.Pod) {
	spec := &pod.Spec
	or(&spec.SchedulerName, v1.DefaultSchedulerName)
	spec.Overhead = rounded(spec.Overhead)
	editContainers(spec, func(c *v1.Container) bool {
		return !hasKeysOf(c.Resources.Requests, c.Resources.Limits) ||
			needsRounding(c.Resources.Requests) ||
			slices.ContainsFunc(c.Ports, func(port v1.ContainerPort) bool {
				return port.HostPort == 0 && spec.HostNetwork || port.HostPort != 0 && port.Protocol == ""
			})
	}, func(c *v1.Container) {
		c.Resources.Limits = rounded(c.Resources.Limits)
		c.Resources.Requests = rounded(union(c.Resources.Requests, c.Resources.Limits))
		c.Ports = slices.Clone(c.Ports)
		for i := range c.Ports {
			port := &c.Ports[i]
			or(&port.Protocol, v1.ProtocolTCP)
			if spec.HostNetwork {
				or(&port.HostPort, port.ContainerPort)
			}
		}
	})
}

// editContainers calls edit on a copy of each container that needs it.
func editContainers(spec *v1.PodSpec, needs func(*v1.Container) bool, edit func(*v1.Container)) {
	for _, list := range [...]*[]v1.Container{&spec.InitContainers, &spec.Containers} {
		copied := false
		for i := range *list {
			if !needs(&(*list)[i]) {
				continue
			}
			if !copied {
				*list, copied = slices.Clone(*list), true
			}
			edit(&(*list)[i])
		}
	}
}

// defaultPodResources completes spec.resources: cpu and memory requests come
// from the containers or else from the pod's limits, and huge pages, which
// cannot be overcommitted, from limits alone. The releases that do this late, after
// admission, complete more.
func defaultPodResources(pod *v1.Pod, late bool) {
	if pod.Spec.Resources == nil || stored(pod) {
		return
	}
	own := *pod.Spec.Resources
	if len(own.Limits)+len(own.Requests) == 0 {
		return
	}
	pages := resourcehelper.AggregateContainerLimits(pod, resourcehelper.PodResourcesOptions{})
	maps.DeleteFunc(pages, func(name v1.ResourceName, _ resource.Quantity) bool {
		_, requested := own.Requests[name]
		return requested || !isHugePages(name)
	})
	own.Limits = rounded(union(own.Limits, pages))
	if len(own.Limits) > 0 || late {
		sum := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
		own.Requests = union(union(own.Requests, only(sum, v1.ResourceCPU, v1.ResourceMemory)), own.Limits)
	}
	own.Requests = rounded(own.Requests)
	if pod.Spec.Resources = &own; late {
		defaultPodLimits(pod)
	}
}

var noSecurityContext v1.PodSecurityContext

// defaultPodSpec applies the defaults that pods and templates share. Few bear
// on placement, but one left out would make an unchanged template look new.
// It copies only what it writes to: the rest of a template stays shared.
func defaultPodSpec(spec *v1.PodSpec) {
	or(&spec.DNSPolicy, v1.DNSClusterFirst)
	or(&spec.RestartPolicy, v1.RestartPolicyAlways)
	or(&spec.SchedulerName, v1.DefaultSchedulerName)
	or(&spec.ServiceAccountName, spec.DeprecatedServiceAccount)
	spec.DeprecatedServiceAccount = spec.ServiceAccountName
	or(&spec.SecurityContext, &noSecurityContext)
	orPointer(&spec.TerminationGracePeriodSeconds, v1.DefaultTerminationGracePeriodSeconds)
	spec.Overhead = rounded(spec.Overhead)
	if spec.Resources != nil {
		spec.Resources = new(*spec.Resources)
		roundRequirements(spec.Resources)
	}
	editContainers(spec, mayLackDefaults, defaultContainer)
	spec.Volumes = slices.Clone(spec.Volumes)
	for i, volume := range spec.Volumes {
		volume.DeepCopyInto(&spec.Volumes[i])
		defaultVolume(&spec.Volumes[i].VolumeSource)
	}
}

// mayLackDefaults is false for most containers of a snapshot, once they have been defaulted.
func mayLackDefaults(c *v1.Container) bool {
	return c.ImagePullPolicy == "" || c.TerminationMessagePath == "" || c.TerminationMessagePolicy == "" ||
		needsRounding(c.Resources.Requests) || needsRounding(c.Resources.Limits) || slices.ContainsFunc(c.Ports, lacksProtocol) ||
		len(c.Env) > 0 || cmp.Or(c.LivenessProbe, c.ReadinessProbe, c.StartupProbe) != nil || c.Lifecycle != nil
}

func lacksProtocol(port v1.ContainerPort) bool { return port.Protocol == "" }

func defaultContainer(c *v1.Container) {
	or(&c.ImagePullPolicy, pullPolicy(c.Image))
	or(&c.TerminationMessagePath, v1.TerminationMessagePathDefault)
	or(&c.TerminationMessagePolicy, v1.TerminationMessageReadFile)
	roundRequirements(&c.Resources)
	if slices.ContainsFunc(c.Ports, lacksProtocol) {
		c.Ports = slices.Clone(c.Ports)
		for i := range c.Ports {
			or(&c.Ports[i].Protocol, v1.ProtocolTCP)
		}
	}
	c.Env = slices.Clone(c.Env)
	for i, env := range c.Env {
		if from := env.ValueFrom; from != nil && (from.FieldRef != nil || from.FileKeyRef != nil) {
			from = from.DeepCopy()
			c.Env[i].ValueFrom = from
			defaultFieldRef(from.FieldRef)
			if from.FileKeyRef != nil {
				orPointer(&from.FileKeyRef.Optional, false)
			}
		}
	}
	c.LivenessProbe, c.ReadinessProbe, c.StartupProbe = c.LivenessProbe.DeepCopy(), c.ReadinessProbe.DeepCopy(), c.StartupProbe.DeepCopy()
	for _, probe := range [...]*v1.Probe{c.LivenessProbe, c.ReadinessProbe, c.StartupProbe} {
		if probe == nil {
			continue
		}
		or(&probe.TimeoutSeconds, 1)
		or(&probe.PeriodSeconds, 10)
		or(&probe.SuccessThreshold, 1)
		or(&probe.FailureThreshold, 3)
		defaultHTTPGet(probe.HTTPGet)
		if probe.GRPC != nil {
			orPointer(&probe.GRPC.Service, "")
		}
	}
	if c.Lifecycle != nil {
		c.Lifecycle = c.Lifecycle.DeepCopy()
		for _, hook := range [...]*v1.LifecycleHandler{c.Lifecycle.PostStart, c.Lifecycle.PreStop} {
			if hook != nil {
				defaultHTTPGet(hook.HTTPGet)
			}
		}
	}
}

// pullPolicy is Always for the tag "latest", which a reference with neither
// tag nor digest implies. A reference that does not parse has no tag.
func pullPolicy(image string) v1.PullPolicy {
	name, _, pinned := strings.Cut(image, "@")
	repository, tag, tagged := strings.Cut(name[strings.LastIndexByte(name, '/')+1:], ":")
	parses := repository != "" && repository == strings.ToLower(repository)
	if parses && (tag == "latest" || !tagged && !pinned) {
		return v1.PullAlways
	}
	return v1.PullIfNotPresent
}

func defaultHTTPGet(get *v1.HTTPGetAction) {
	if get != nil {
		or(&get.Path, "/")
		or(&get.Scheme, v1.URISchemeHTTP)
	}
}

func defaultFieldRef(ref *v1.ObjectFieldSelector) {
	if ref != nil {
		or(&ref.APIVersion, "v1")
	}
}

func defaultDownwardAPI(files []v1.DownwardAPIVolumeFile) {
	for _, file := range files {
		defaultFieldRef(file.FieldRef)
	}
}

func defaultVolume(v *v1.VolumeSource) {
	switch {
	case *v == v1.VolumeSource{}:
		v.EmptyDir = &v1.EmptyDirVolumeSource{}
	case v.Secret != nil:
		orPointer(&v.Secret.DefaultMode, v1.SecretVolumeSourceDefaultMode)
	case v.ConfigMap != nil:
		orPointer(&v.ConfigMap.DefaultMode, v1.ConfigMapVolumeSourceDefaultMode)
	case v.DownwardAPI != nil:
		orPointer(&v.DownwardAPI.DefaultMode, v1.DownwardAPIVolumeSourceDefaultMode)
		defaultDownwardAPI(v.DownwardAPI.Items)
	case v.Projected != nil:
		orPointer(&v.Projected.DefaultMode, v1.ProjectedVolumeSourceDefaultMode)
		for _, source := range v.Projected.Sources {
			if source.DownwardAPI != nil {
				defaultDownwardAPI(source.DownwardAPI.Items)
			}
			if source.ServiceAccountToken != nil {
				orPointer(&source.ServiceAccountToken.ExpirationSeconds, 3600)
			}
		}
	case v.HostPath != nil:
		orPointer(&v.HostPath.Type, v1.HostPathUnset)
	case v.Ephemeral != nil && v.Ephemeral.VolumeClaimTemplate != nil:
		defaultClaimSpec(&v.Ephemeral.VolumeClaimTemplate.Spec)
	case v.Image != nil:
		or(&v.Image.PullPolicy, pullPolicy(v.Image.Reference))
	case v.ISCSI != nil:
		or(&v.ISCSI.ISCSIInterface, "default")
	case v.RBD != nil:
		or(&v.RBD.RBDPool, "rbd")
		or(&v.RBD.RadosUser, "admin")
		or(&v.RBD.Keyring, "/etc/ceph/keyring")
	case v.AzureDisk != nil:
		orPointer(&v.AzureDisk.CachingMode, v1.AzureDataDiskCachingReadWrite)
		orPointer(&v.AzureDisk.Kind, v1.AzureSharedBlobDisk)
		orPointer(&v.AzureDisk.FSType, "ext4")
		orPointer(&v.AzureDisk.ReadOnly, false)
	case v.ScaleIO != nil:
		or(&v.ScaleIO.StorageMode, "ThinProvisioned")
		or(&v.ScaleIO.FSType, "xfs")
	}
}
