package api

import (
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"

	"github.com/berth-scheduler/berth/internal/release"
)

const (
	volumesUnchecked = "where pods with volumes can go is unchecked"
	nodeClassUnknown = "the zones and kubelet settings of Karpenter's new nodes are unknown"
	devicesUnchecked = "where pods with resource claims can go is unchecked"
	gangsUnchecked   = "whether gangs can start is unchecked"
	limitsUnchecked  = "limits on attached volumes are unchecked"
	updatesUnchecked = "changes to existing ones are planned as if they were new, and their pods' owners are unknown"
)

// The rows are in the order of a snapshot's objects: what pods depend on comes before them.
var (
	Namespaces = add(Resource{APIVersion: "v1", Kind: "Namespace", Name: "namespaces", Type: &v1.Namespace{}, Watch: Whole,
		Fields: `status{phase}`, Without: "rules that select namespaces by label are unchecked"})
	PriorityClasses = add(Resource{APIVersion: "scheduling.k8s.io/v1", Kind: "PriorityClass", Name: "priorityclasses", Type: &schedulingv1.PriorityClass{},
		Fields: `value globalDefault preemptionPolicy`, Without: "new pods' priorities, and so preemption, are unchecked"})
	RuntimeClasses = add(Resource{APIVersion: "node.k8s.io/v1", Kind: "RuntimeClass", Name: "runtimeclasses", Type: &nodev1.RuntimeClass{},
		Fields: `handler overhead scheduling`, Without: "the overhead and node rules of runtime classes are unchecked"})
	LimitRanges = add(Resource{APIVersion: "v1", Kind: "LimitRange", Name: "limitranges", Namespaced: true, Type: &v1.LimitRange{},
		Fields: `spec`, Without: "default requests, and bounds on them, are unchecked"})
	ResourceQuotas = add(Resource{APIVersion: "v1", Kind: "ResourceQuota", Name: "resourcequotas", Namespaced: true, Type: &v1.ResourceQuota{},
		Fields: `spec status`, Without: "quotas are unchecked"})
	ServiceAccounts = add(Resource{APIVersion: "v1", Kind: "ServiceAccount", Name: "serviceaccounts", Namespaced: true, Type: &v1.ServiceAccount{},
		Without: "service accounts are assumed to exist"})
	MutatingWebhookConfigurations = add(Resource{APIVersion: "admissionregistration.k8s.io/v1", Kind: "MutatingWebhookConfiguration", Name: "mutatingwebhookconfigurations",
		Type:    &admissionv1.MutatingWebhookConfiguration{},
		Fields:  `webhooks{name rules namespaceSelector objectSelector failurePolicy sideEffects matchConditions{name}}`,
		Without: "webhooks that may change new pods are unknown"})
	Nodes = add(Resource{APIVersion: "v1", Kind: "Node", Name: "nodes", Type: &v1.Node{}, Watch: Trimmed,
		Fields: `spec{taints unschedulable} status{~capacity allocatable images declaredFeatures ~conditions{type status} ~nodeInfo{kubeletVersion}}`})
	NodePools = add(Resource{APIVersion: "karpenter.sh/v1", Kind: "NodePool", Name: "nodepools", AddOn: true,
		Fields:  `spec{template{metadata{labels} spec} limits weight replicas disruption} status{resources nodes conditions{type status}}`,
		Without: "nodes that Karpenter would add are unknown"})
	NodeClaims = add(Resource{APIVersion: "karpenter.sh/v1", Kind: "NodeClaim", Name: "nodeclaims", AddOn: true,
		Fields: `status{capacity allocatable}`, Without: "the sizes of Karpenter's nodes are berth's own estimates"})
	EC2NodeClasses = add(Resource{APIVersion: "karpenter.k8s.aws/v1", Kind: "EC2NodeClass", Name: "ec2nodeclasses", AddOn: true,
		Fields: `spec{kubelet{maxPods podsPerCore kubeReserved systemReserved evictionHard} amiFamily amiSelectorTerms{alias}
			instanceStorePolicy blockDeviceMappings{deviceName rootVolume ebs{volumeSize}}} status{subnets{zone zoneID}}`,
		Without: nodeClassUnknown})
	NodeClasses = add(Resource{APIVersion: "eks.amazonaws.com/v1", Kind: "NodeClass", Name: "nodeclasses", AddOn: true,
		Fields: `spec{ephemeralStorage{size}} status{subnets{zone zoneID}}`, Without: nodeClassUnknown})
	AKSNodeClasses = add(Resource{APIVersion: "karpenter.azure.com/v1beta1", Kind: "AKSNodeClass", Name: "aksnodeclasses", AddOn: true,
		Fields: `spec{maxPods osDiskSizeGB}`, Without: nodeClassUnknown})
	ComputeClasses = add(Resource{APIVersion: "cloud.google.com/v1", Kind: "ComputeClass", Name: "computeclasses", AddOn: true,
		Fields: `spec{priorities{machineFamily machineType minCores minMemoryGb spot nodepools gpu{type count}}
			nodePoolAutoCreation{enabled} autopilot{enabled} whenUnsatisfiable}`,
		Without: "nodes that GKE would create for a compute class are unknown"})
	StorageClasses = add(Resource{APIVersion: "storage.k8s.io/v1", Kind: "StorageClass", Name: "storageclasses", Type: &storagev1.StorageClass{}, Watch: Whole,
		Fields: `provisioner volumeBindingMode allowedTopologies reclaimPolicy`, Without: volumesUnchecked})
	CSIDrivers = add(Resource{APIVersion: "storage.k8s.io/v1", Kind: "CSIDriver", Name: "csidrivers", Type: &storagev1.CSIDriver{}, Watch: Whole,
		Fields: `spec{attachRequired storageCapacity preventPodSchedulingIfMissing}`, Without: "storage capacity is unchecked"})
	CSINodes = add(Resource{APIVersion: "storage.k8s.io/v1", Kind: "CSINode", Name: "csinodes", Type: &storagev1.CSINode{}, Watch: Whole,
		Fields: `spec{drivers{name topologyKeys allocatable}}`, Without: limitsUnchecked})
	CSIStorageCapacities = add(Resource{APIVersion: "storage.k8s.io/v1", Kind: "CSIStorageCapacity", Name: "csistoragecapacities", Namespaced: true, Type: &storagev1.CSIStorageCapacity{}, Watch: Whole,
		Fields: `storageClassName nodeTopology capacity maximumVolumeSize`, Without: "storage capacity is unchecked"})
	PersistentVolumes = add(Resource{APIVersion: "v1", Kind: "PersistentVolume", Name: "persistentvolumes", Type: &v1.PersistentVolume{}, Watch: Whole,
		Fields: `spec{capacity accessModes claimRef{apiVersion kind namespace name uid} storageClassName volumeAttributesClassName
			volumeMode nodeAffinity persistentVolumeReclaimPolicy ` + diskFields + `} status{phase}`,
		Without: volumesUnchecked})
	PersistentVolumeClaims = add(Resource{APIVersion: "v1", Kind: "PersistentVolumeClaim", Name: "persistentvolumeclaims", Namespaced: true, Type: &v1.PersistentVolumeClaim{}, Watch: Whole,
		Fields: `spec status{phase accessModes capacity allocatedResources}`, Without: volumesUnchecked})
	VolumeAttachments = add(Resource{APIVersion: "storage.k8s.io/v1", Kind: "VolumeAttachment", Name: "volumeattachments", Type: &storagev1.VolumeAttachment{}, Watch: Whole,
		Needs:  []release.Feature{release.VolumeAttachmentsCount},
		Fields: `spec{attacher nodeName source{persistentVolumeName}} status{attached}`, Without: limitsUnchecked})
	DeviceClasses = add(Resource{APIVersion: "resource.k8s.io/v1", Kind: "DeviceClass", Name: "deviceclasses", AddOn: true, Type: &resourcev1.DeviceClass{}, Watch: Whole,
		Needs:  []release.Feature{release.DynamicResourceAllocation},
		Fields: `spec{selectors extendedResourceName}`, Without: devicesUnchecked})
	ResourceSlices = add(Resource{APIVersion: "resource.k8s.io/v1", Kind: "ResourceSlice", Name: "resourceslices", AddOn: true, Type: &resourcev1.ResourceSlice{}, Watch: Whole,
		Needs:  []release.Feature{release.DynamicResourceAllocation},
		Fields: `spec{driver pool nodeName nodeSelector allNodes perDeviceNodeSelection sharedCounters devices}`, Without: devicesUnchecked})
	DeviceTaintRules = add(Resource{APIVersion: "resource.k8s.io/v1", Kind: "DeviceTaintRule", Name: "devicetaintrules", AddOn: true, Type: &resourcev1.DeviceTaintRule{}, Watch: Whole,
		Needs:  []release.Feature{release.DynamicResourceAllocation, release.DRADeviceTaintRules},
		Fields: `spec{deviceSelector taint}`, Without: "from 1.37, taints that rules put on devices are unknown"})
	ResourceClaimTemplates = add(Resource{APIVersion: "resource.k8s.io/v1", Kind: "ResourceClaimTemplate", Name: "resourceclaimtemplates", Namespaced: true, AddOn: true, Type: &resourcev1.ResourceClaimTemplate{},
		Fields: `spec{` + deviceClaimFields + `}`, Without: devicesUnchecked})
	ResourceClaims = add(Resource{APIVersion: "resource.k8s.io/v1", Kind: "ResourceClaim", Name: "resourceclaims", Namespaced: true, AddOn: true, Type: &resourcev1.ResourceClaim{}, Watch: Whole,
		Needs:   []release.Feature{release.DynamicResourceAllocation},
		Fields:  deviceClaimFields + ` status{allocation{devices{results} nodeSelector} reservedFor devices{driver pool device conditions{type status}}}`,
		Without: devicesUnchecked})
	// Neither kind has a Go type here: upstream's changes shape from one version to the next.
	PodGroups = add(Resource{APIVersion: "scheduling.k8s.io/v1beta1", Kind: "PodGroup", Name: "podgroups", Namespaced: true, AddOn: true, Watch: Whole,
		Needs:   []release.Feature{release.PodGroupAPI},
		Fields:  `spec{schedulingPolicy schedulingConstraints disruptionMode priority priorityClassName preemptionPolicy resourceClaims parentCompositePodGroupName}`,
		Without: gangsUnchecked})
	CoschedulingGroups = add(Resource{APIVersion: "scheduling.x-k8s.io/v1alpha1", Kind: "PodGroup", Name: "podgroups", Namespaced: true, AddOn: true, Watch: Whole,
		Fields: `spec{minMember minResources}`, Without: gangsUnchecked})

	Services = add(Resource{APIVersion: "v1", Kind: "Service", Name: "services", Namespaced: true, Type: &v1.Service{}, Watch: Trimmed,
		Fields: `spec{selector}`, Without: "the default spreading of a Service's pods is left out of scores"})
	PodDisruptionBudgets = add(Resource{APIVersion: "policy/v1", Kind: "PodDisruptionBudget", Name: "poddisruptionbudgets", Namespaced: true, Type: &policyv1.PodDisruptionBudget{}, Watch: Whole,
		Fields:  `spec status{observedGeneration disruptedPods disruptionsAllowed currentHealthy desiredHealthy expectedPods}`,
		Without: "drains and preemption take no account of budgets"})
	HorizontalPodAutoscalers = add(Resource{APIVersion: "autoscaling/v2", Kind: "HorizontalPodAutoscaler", Name: "horizontalpodautoscalers", Namespaced: true, Type: &autoscalingv2.HorizontalPodAutoscaler{},
		Fields: `spec{scaleTargetRef minReplicas maxReplicas} status{currentReplicas desiredReplicas}`, Without: "whether autoscaled workloads fit at their maximum is unchecked"})
	Deployments = add(Resource{APIVersion: "apps/v1", Kind: "Deployment", Name: "deployments", Namespaced: true, Type: &appsv1.Deployment{},
		Fields:   `spec{replicas selector strategy paused minReadySeconds` + templateField + `}` + replicaStatusFields,
		Template: "spec.template", Without: updatesUnchecked})
	ReplicaSets = add(Resource{APIVersion: "apps/v1", Kind: "ReplicaSet", Name: "replicasets", Namespaced: true, Type: &appsv1.ReplicaSet{}, Watch: Trimmed,
		Fields:   `spec{replicas selector` + templateField + `}` + replicaStatusFields,
		Template: "spec.template", Without: "Deployments cannot be tied to their pods, so their rollouts are unchecked"})
	ReplicationControllers = add(Resource{APIVersion: "v1", Kind: "ReplicationController", Name: "replicationcontrollers", Namespaced: true, Type: &v1.ReplicationController{}, Watch: Trimmed,
		Fields:   `spec{replicas selector` + templateField + `}` + replicaStatusFields,
		Template: "spec.template", Without: updatesUnchecked})
	StatefulSets = add(Resource{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "statefulsets", Namespaced: true, Type: &appsv1.StatefulSet{}, Watch: Trimmed,
		Fields: `spec{replicas selector serviceName ordinals podManagementPolicy updateStrategy minReadySeconds persistentVolumeClaimRetentionPolicy
			~volumeClaimTemplates` + claimTemplateFields + templateField + `}` + replicaStatusFields,
		Template: "spec.template", Without: updatesUnchecked})
	DaemonSets = add(Resource{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "daemonsets", Namespaced: true, Type: &appsv1.DaemonSet{},
		Fields: `spec{selector updateStrategy minReadySeconds` + templateField + `}
			status{observedGeneration desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberReady}`,
		Template: "spec.template", Without: updatesUnchecked})
	CronJobs = add(Resource{APIVersion: "batch/v1", Kind: "CronJob", Name: "cronjobs", Namespaced: true, Type: &batchv1.CronJob{},
		Fields:   `spec{schedule suspend concurrencyPolicy jobTemplate{metadata{labels} ` + jobSpecFields + `}}`,
		Template: "spec.jobTemplate.spec.template", Without: updatesUnchecked})
	Jobs = add(Resource{APIVersion: "batch/v1", Kind: "Job", Name: "jobs", Namespaced: true, Type: &batchv1.Job{},
		Fields:   jobSpecFields + ` status{active succeeded failed completedIndexes startTime completionTime conditions{type status}}`,
		Template: "spec.template", Without: updatesUnchecked})
	Pods = add(Resource{APIVersion: "v1", Kind: "Pod", Name: "pods", Namespaced: true, Type: &v1.Pod{}, Watch: Trimmed,
		Fields: podSpecFields + podStatusFields})
	NodeMetrics = add(Resource{APIVersion: "metrics.k8s.io/v1beta1", Kind: "NodeMetrics", Name: "nodes", AddOn: true,
		Fields: `usage`, Without: "actual use is unknown"})
)

// Groups are the kinds of PodGroup.
var Groups = []*Resource{PodGroups, CoschedulingGroups}

// AutoscalerStatus is the one ConfigMap that berth reads. It is not among [All].
var AutoscalerStatus = &Resource{APIVersion: "v1", Kind: "ConfigMap", Name: "configmaps/cluster-autoscaler-status"}
