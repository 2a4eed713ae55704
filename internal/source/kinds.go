package source

import (
	"bytes"
	"strings"
	"sync"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	v1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/source/rawjson"
)

// This file lists all that a snapshot holds. A field that is not named here is
// dropped as it is read, so no later addition to Kubernetes can leak through.
// The notation is that of rawjson.NewShape.
const (
	annotationNames = `
		berth.dev/*
		kubernetes.io/config.mirror controller.kubernetes.io/pod-deletion-cost kubectl.kubernetes.io/restartedAt
		scheduler.alpha.kubernetes.io/* openshift.io/node-selector batch.kubernetes.io/job-completion-index
		deployment.kubernetes.io/* deprecated.daemonset.template.generation
		pv.kubernetes.io/bind-completed pv.kubernetes.io/bound-by-controller pv.kubernetes.io/migrated-to
		volume.kubernetes.io/selected-node volume.beta.kubernetes.io/storage-class storage.alpha.kubernetes.io/migrated-plugins
		storageclass.kubernetes.io/is-default-class storageclass.beta.kubernetes.io/is-default-class
		cluster-autoscaler.kubernetes.io/* karpenter.sh/do-not-disrupt
		meta.helm.sh/* helm.sh/hook* argocd.argoproj.io/tracking-id argocd.argoproj.io/hook `
	annotationFields = `annotations{` + annotationNames + `}`

	metadataFields = `metadata{name generateName namespace uid generation creationTimestamp deletionTimestamp
		labels ownerReferences{apiVersion kind name uid controller} annotations{` + annotationNames + delivery.Annotations + `}}`

	claimTemplateFields = `{metadata{name labels ` + annotationFields + `} spec}`

	// Disks are told apart to count attachments and to find two pods on one disk.
	diskFields = `awsElasticBlockStore{volumeID partition readOnly} gcePersistentDisk{pdName partition readOnly}
		azureDisk{diskName diskURI kind} azureFile{shareName} cinder{volumeID} vsphereVolume{volumePath} portworxVolume{volumeID}
		iscsi{iqn readOnly} rbd{monitors pool image readOnly} csi{driver volumeHandle}
		hostPath{} local{} nfs{} cephfs{} glusterfs{} fc{} flexVolume{}`

	containerFields = `{name image imagePullPolicy resources restartPolicy ports{containerPort hostPort hostIP protocol}}`

	podSpecFields = `spec{nodeName nodeSelector affinity tolerations topologySpreadConstraints
		schedulerName schedulingGates schedulingGroup priority priorityClassName preemptionPolicy
		runtimeClassName overhead os resources resourceClaims hostNetwork serviceAccountName serviceAccount
		restartPolicy activeDeadlineSeconds terminationGracePeriodSeconds
		containers` + containerFields + ` initContainers` + containerFields + `
		volumes{name persistentVolumeClaim ephemeral{volumeClaimTemplate` + claimTemplateFields + `} emptyDir image{reference}
			secret{} configMap{} projected{} downwardAPI{} gitRepo{} ` + diskFields + `}}`

	podTemplateFields = `metadata{labels ` + annotationFields + `} ` + podSpecFields
	templateField     = ` template{` + podTemplateFields + `}`

	containerStatusFields = `{name restartCount resources allocatedResources}`
	podStatusFields       = ` status{phase reason startTime nominatedNodeName resources allocatedResources
		conditions{type status reason message lastTransitionTime}
		containerStatuses` + containerStatusFields + ` initContainerStatuses` + containerStatusFields + `}`

	replicaStatusFields = ` status{observedGeneration replicas readyReplicas availableReplicas updatedReplicas currentReplicas currentRevision updateRevision}`
	jobSpecFields       = `spec{parallelism completions completionMode suspend selector manualSelector managedBy
		backoffLimit activeDeadlineSeconds podReplacementPolicy` + templateField + `}`
)

// A kind is a type of object that a snapshot holds.
type kind struct {
	typeMeta
	resource   string // its name in URLs and RBAC rules
	namespaced bool
	new        func() runtime.Object
	fields     string // besides metadata
	template   string // the path of its pod template
	without    string // what goes unchecked if it cannot be listed; "" if berth cannot answer at all
	addOn      bool   // most clusters do not serve it

	rank  int // its place in kinds
	shape func() *rawjson.Shape
}

func newObject[T any, P interface {
	*T
	runtime.Object
}]() runtime.Object {
	return P(new(T))
}

const (
	volumesUnchecked = "where pods with volumes can go is unchecked"
	nodeClassUnknown = "the zones and kubelet settings of Karpenter's new nodes are unknown"
	limitsUnchecked  = "limits on attached volumes are unchecked"
	updatesUnchecked = "changes to existing ones are planned as if they were new, and their pods' owners are unknown"
)

// kinds are in the order of a snapshot's objects: what pods depend on comes before them.
var kinds = []*kind{
	{typeMeta: typeMeta{"v1", "Namespace"}, resource: "namespaces", new: newObject[v1.Namespace],
		fields: `status{phase}`, without: "rules that select namespaces by label are unchecked"},
	{typeMeta: typeMeta{"scheduling.k8s.io/v1", "PriorityClass"}, resource: "priorityclasses", new: newObject[schedulingv1.PriorityClass],
		fields: `value globalDefault preemptionPolicy`, without: "new pods' priorities, and so preemption, are unchecked"},
	{typeMeta: typeMeta{"node.k8s.io/v1", "RuntimeClass"}, resource: "runtimeclasses", new: newObject[nodev1.RuntimeClass],
		fields: `handler overhead scheduling`, without: "the overhead and node rules of runtime classes are unchecked"},
	{typeMeta: typeMeta{"v1", "LimitRange"}, resource: "limitranges", namespaced: true, new: newObject[v1.LimitRange],
		fields: `spec`, without: "default requests, and bounds on them, are unchecked"},
	{typeMeta: typeMeta{"v1", "ResourceQuota"}, resource: "resourcequotas", namespaced: true, new: newObject[v1.ResourceQuota],
		fields: `spec status`, without: "quotas are unchecked"},
	{typeMeta: typeMeta{"v1", "ServiceAccount"}, resource: "serviceaccounts", namespaced: true, new: newObject[v1.ServiceAccount],
		without: "service accounts are assumed to exist"},
	{typeMeta: typeMeta{"admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"}, resource: "mutatingwebhookconfigurations",
		new:     newObject[admissionv1.MutatingWebhookConfiguration],
		fields:  `webhooks{name rules namespaceSelector objectSelector failurePolicy sideEffects matchConditions{name}}`,
		without: "webhooks that may change new pods are unknown"},
	{typeMeta: typeMeta{"v1", "Node"}, resource: "nodes", new: newObject[v1.Node],
		fields: `spec{taints unschedulable} status{capacity allocatable images conditions{type status} nodeInfo{kubeletVersion}}`},
	{typeMeta: typeMeta{"karpenter.sh/v1", "NodePool"}, resource: "nodepools", new: newObject[unstructured.Unstructured], addOn: true,
		fields:  `spec{template{metadata{labels} spec} limits weight replicas disruption} status{resources nodes conditions{type status}}`,
		without: "nodes that Karpenter would add are unknown"},
	{typeMeta: typeMeta{"karpenter.sh/v1", "NodeClaim"}, resource: "nodeclaims", new: newObject[unstructured.Unstructured], addOn: true,
		fields: `status{capacity allocatable}`, without: "the sizes of Karpenter's nodes are berth's own estimates"},
	{typeMeta: typeMeta{"karpenter.k8s.aws/v1", "EC2NodeClass"}, resource: "ec2nodeclasses", new: newObject[unstructured.Unstructured], addOn: true,
		fields: `spec{kubelet{maxPods podsPerCore kubeReserved systemReserved evictionHard} amiFamily amiSelectorTerms{alias}
			instanceStorePolicy blockDeviceMappings{deviceName rootVolume ebs{volumeSize}}} status{subnets{zone zoneID}}`,
		without: nodeClassUnknown},
	{typeMeta: typeMeta{"eks.amazonaws.com/v1", "NodeClass"}, resource: "nodeclasses", new: newObject[unstructured.Unstructured], addOn: true,
		fields: `spec{ephemeralStorage{size}} status{subnets{zone zoneID}}`, without: nodeClassUnknown},
	{typeMeta: typeMeta{"karpenter.azure.com/v1beta1", "AKSNodeClass"}, resource: "aksnodeclasses", new: newObject[unstructured.Unstructured], addOn: true,
		fields: `spec{maxPods osDiskSizeGB}`, without: nodeClassUnknown},
	{typeMeta: typeMeta{"cloud.google.com/v1", "ComputeClass"}, resource: "computeclasses", new: newObject[unstructured.Unstructured], addOn: true,
		fields: `spec{priorities{machineFamily machineType minCores minMemoryGb spot nodepools gpu{type count}}
			nodePoolAutoCreation{enabled} autopilot{enabled} whenUnsatisfiable}`,
		without: "nodes that GKE would create for a compute class are unknown"},
	{typeMeta: typeMeta{"storage.k8s.io/v1", "StorageClass"}, resource: "storageclasses", new: newObject[storagev1.StorageClass],
		fields: `provisioner volumeBindingMode allowedTopologies reclaimPolicy`, without: volumesUnchecked},
	{typeMeta: typeMeta{"storage.k8s.io/v1", "CSIDriver"}, resource: "csidrivers", new: newObject[storagev1.CSIDriver],
		fields: `spec{attachRequired storageCapacity}`, without: "storage capacity is unchecked"},
	{typeMeta: typeMeta{"storage.k8s.io/v1", "CSINode"}, resource: "csinodes", new: newObject[storagev1.CSINode],
		fields: `spec{drivers{name topologyKeys allocatable}}`, without: limitsUnchecked},
	{typeMeta: typeMeta{"storage.k8s.io/v1", "CSIStorageCapacity"}, resource: "csistoragecapacities", namespaced: true, new: newObject[storagev1.CSIStorageCapacity],
		fields: `storageClassName nodeTopology capacity maximumVolumeSize`, without: "storage capacity is unchecked"},
	{typeMeta: typeMeta{"v1", "PersistentVolume"}, resource: "persistentvolumes", new: newObject[v1.PersistentVolume],
		fields: `spec{capacity accessModes claimRef{apiVersion kind namespace name uid} storageClassName volumeAttributesClassName
			volumeMode nodeAffinity persistentVolumeReclaimPolicy ` + diskFields + `} status{phase}`,
		without: volumesUnchecked},
	{typeMeta: typeMeta{"v1", "PersistentVolumeClaim"}, resource: "persistentvolumeclaims", namespaced: true, new: newObject[v1.PersistentVolumeClaim],
		fields: `spec status{phase accessModes capacity allocatedResources}`, without: volumesUnchecked},
	{typeMeta: typeMeta{"storage.k8s.io/v1", "VolumeAttachment"}, resource: "volumeattachments", new: newObject[storagev1.VolumeAttachment],
		fields: `spec{attacher nodeName source{persistentVolumeName}} status{attached}`, without: limitsUnchecked},
	{typeMeta: typeMeta{"v1", "Service"}, resource: "services", namespaced: true, new: newObject[v1.Service],
		fields: `spec{selector}`, without: "the default spreading of a Service's pods is left out of scores"},
	{typeMeta: typeMeta{"policy/v1", "PodDisruptionBudget"}, resource: "poddisruptionbudgets", namespaced: true, new: newObject[policyv1.PodDisruptionBudget],
		fields:  `spec status{observedGeneration disruptedPods disruptionsAllowed currentHealthy desiredHealthy expectedPods}`,
		without: "drains and preemption take no account of budgets"},
	{typeMeta: typeMeta{"autoscaling/v2", "HorizontalPodAutoscaler"}, resource: "horizontalpodautoscalers", namespaced: true, new: newObject[autoscalingv2.HorizontalPodAutoscaler],
		fields: `spec{scaleTargetRef minReplicas maxReplicas} status{currentReplicas desiredReplicas}`, without: "whether autoscaled workloads fit at their maximum is unchecked"},
	{typeMeta: typeMeta{"apps/v1", "Deployment"}, resource: "deployments", namespaced: true, new: newObject[appsv1.Deployment],
		fields:   `spec{replicas selector strategy paused minReadySeconds` + templateField + `}` + replicaStatusFields,
		template: "spec.template", without: updatesUnchecked},
	{typeMeta: typeMeta{"apps/v1", "ReplicaSet"}, resource: "replicasets", namespaced: true, new: newObject[appsv1.ReplicaSet],
		fields:   `spec{replicas selector` + templateField + `}` + replicaStatusFields,
		template: "spec.template", without: "Deployments cannot be tied to their pods, so their rollouts are unchecked"},
	{typeMeta: typeMeta{"v1", "ReplicationController"}, resource: "replicationcontrollers", namespaced: true, new: newObject[v1.ReplicationController],
		fields:   `spec{replicas selector` + templateField + `}` + replicaStatusFields,
		template: "spec.template", without: updatesUnchecked},
	{typeMeta: typeMeta{"apps/v1", "StatefulSet"}, resource: "statefulsets", namespaced: true, new: newObject[appsv1.StatefulSet],
		fields: `spec{replicas selector serviceName ordinals podManagementPolicy updateStrategy minReadySeconds persistentVolumeClaimRetentionPolicy
			volumeClaimTemplates` + claimTemplateFields + templateField + `}` + replicaStatusFields,
		template: "spec.template", without: updatesUnchecked},
	{typeMeta: typeMeta{"apps/v1", "DaemonSet"}, resource: "daemonsets", namespaced: true, new: newObject[appsv1.DaemonSet],
		fields: `spec{selector updateStrategy minReadySeconds` + templateField + `}
			status{observedGeneration desiredNumberScheduled currentNumberScheduled updatedNumberScheduled numberReady}`,
		template: "spec.template", without: updatesUnchecked},
	{typeMeta: typeMeta{"batch/v1", "CronJob"}, resource: "cronjobs", namespaced: true, new: newObject[batchv1.CronJob],
		fields:   `spec{schedule suspend concurrencyPolicy jobTemplate{metadata{labels} ` + jobSpecFields + `}}`,
		template: "spec.jobTemplate.spec.template", without: updatesUnchecked},
	{typeMeta: typeMeta{"batch/v1", "Job"}, resource: "jobs", namespaced: true, new: newObject[batchv1.Job],
		fields:   jobSpecFields + ` status{active succeeded failed completedIndexes startTime completionTime conditions{type status}}`,
		template: "spec.template", without: updatesUnchecked},
	podKind,
	metricsKind,
}

var (
	podKind = &kind{typeMeta: typeMeta{"v1", "Pod"}, resource: "pods", namespaced: true, new: newObject[v1.Pod],
		fields: podSpecFields + podStatusFields}
	metricsKind = &kind{typeMeta: typeMeta{"metrics.k8s.io/v1beta1", "NodeMetrics"}, resource: "nodes", new: newObject[unstructured.Unstructured], addOn: true,
		fields: `usage`, without: "actual use is unknown"}

	kindsByName = indexKinds()
)

func indexKinds() map[schema.GroupKind]*kind {
	index := map[schema.GroupKind]*kind{}
	for rank, k := range kinds {
		k.rank = rank
		k.shape = sync.OnceValue(func() *rawjson.Shape {
			shape := rawjson.NewShape("apiVersion kind " + metadataFields + " " + k.fields)
			if k == podKind {
				shape.DropElements(isTokenVolume, "spec", "volumes")
				shape.DropElements(isRoutineCondition, "status", "conditions")
			}
			return shape
		})
		index[k.groupVersionKind().GroupKind()] = k
	}
	return index
}

// kindOf returns nil for a type that snapshots leave out. Versions of one kind
// spell alike what is kept of them, so all are read as the current one.
func kindOf(t typeMeta) *kind {
	group, _, grouped := strings.Cut(t.apiVersion, "/")
	if !grouped {
		group = ""
	}
	return kindsByName[schema.GroupKind{Group: group, Kind: t.kind}]
}

// isTokenVolume spots the volume that every pod is given under a random name,
// which would keep like pods from sharing their volumes.
func isTokenVolume(volume []byte) bool {
	return bytes.HasPrefix(rawjson.Get(volume, "name"), []byte(`"kube-api-access-`)) && rawjson.Get(volume, "projected") != nil
}

func isRoutineCondition(condition []byte) bool {
	switch v1.PodConditionType(rawjson.Text(rawjson.Get(condition, "type"))) {
	case v1.PodReady, v1.DisruptionTarget, v1.PodResizePending, v1.PodResizeInProgress:
		return false
	case v1.PodScheduled:
		return string(rawjson.Get(condition, "status")) == `"True"`
	}
	return true
}
