package api

// A field that is not named here or in a row is dropped as it is read, so no later addition to Kubernetes can leak through.
// The notation is that of rawjson.NewShape. A ~ marks a field that only the questions read, and that serve drops too.
const (
	// Annotations are those that are kept of any object or template.
	Annotations = `
		berth.dev/*
		kubernetes.io/config.mirror controller.kubernetes.io/pod-deletion-cost kubectl.kubernetes.io/restartedAt
		scheduler.alpha.kubernetes.io/* openshift.io/node-selector batch.kubernetes.io/job-completion-index
		deployment.kubernetes.io/* deprecated.daemonset.template.generation
		pv.kubernetes.io/bind-completed pv.kubernetes.io/bound-by-controller pv.kubernetes.io/migrated-to
		volume.kubernetes.io/selected-node volume.beta.kubernetes.io/storage-class storage.alpha.kubernetes.io/migrated-plugins
		storageclass.kubernetes.io/is-default-class storageclass.beta.kubernetes.io/is-default-class
		cluster-autoscaler.kubernetes.io/* karpenter.sh/do-not-disrupt vpaUpdates
		meta.helm.sh/* helm.sh/hook* argocd.argoproj.io/tracking-id argocd.argoproj.io/hook `
	annotationFields = `annotations{` + Annotations + `}`

	claimTemplateFields = `{metadata{name labels ` + annotationFields + `} spec}`

	// Disks are told apart to count attachments and to find two pods on one disk.
	diskFields = `awsElasticBlockStore{volumeID partition readOnly} gcePersistentDisk{pdName partition readOnly}
		azureDisk{diskName diskURI kind} azureFile{shareName} cinder{volumeID} vsphereVolume{volumePath} portworxVolume{volumeID}
		iscsi{iqn readOnly} rbd{monitors pool image readOnly} csi{driver volumeHandle}
		hostPath{} local{} nfs{} cephfs{} glusterfs{} fc{} flexVolume{}`

	// A claim's config, like a class's, is for its driver alone, and may hold secrets.
	deviceClaimFields = `spec{devices{requests constraints}}`

	containerFields = `{name image ~imagePullPolicy resources restartPolicy restartPolicyRules ports{containerPort hostPort hostIP protocol}}`

	podSpecFields = `spec{nodeName nodeSelector affinity tolerations topologySpreadConstraints
		schedulerName schedulingGates schedulingGroup priority ~priorityClassName preemptionPolicy
		~runtimeClassName overhead ~os resources resourceClaims hostNetwork hostUsers ~serviceAccountName ~serviceAccount
		~restartPolicy ~activeDeadlineSeconds ~terminationGracePeriodSeconds
		containers` + containerFields + ` initContainers` + containerFields + `
		volumes{name persistentVolumeClaim ephemeral{volumeClaimTemplate` + claimTemplateFields + `} emptyDir image{reference}
			secret{} configMap{} projected{} downwardAPI{} gitRepo{} ` + diskFields + `}}`

	// PodTemplateFields are those kept of any pod template.
	PodTemplateFields = `metadata{labels ` + annotationFields + `} ` + podSpecFields
	templateField     = ` ~template{` + PodTemplateFields + `}`

	containerStatusFields = `{name ~restartCount resources allocatedResources}`
	podStatusFields       = ` status{phase ~reason startTime nominatedNodeName resources allocatedResources
		resourceClaimStatuses extendedResourceClaimStatus
		conditions{type status reason message lastTransitionTime}
		containerStatuses` + containerStatusFields + ` initContainerStatuses` + containerStatusFields + `}`

	replicaStatusFields = ` ~status{observedGeneration replicas readyReplicas availableReplicas updatedReplicas currentReplicas currentRevision updateRevision}`
	jobSpecFields       = `spec{parallelism completions completionMode suspend selector manualSelector managedBy
		backoffLimit activeDeadlineSeconds podReplacementPolicy` + templateField + `}`
)
