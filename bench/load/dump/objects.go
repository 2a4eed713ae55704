package dump

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"sigs.k8s.io/yaml"
)

type object = map[string]any

// parse reads the YAML in this file, in which a tab stands for a level.
func parse(parts ...string) object {
	merged := object{}
	for _, part := range parts {
		var o object
		if err := yaml.Unmarshal([]byte(strings.ReplaceAll(part, "\t", "  ")), &o); err != nil {
			panic(err)
		}
		maps.Copy(merged, o)
	}
	return merged
}

func namespace() object {
	return parse(`{apiVersion: v1, kind: Namespace, metadata: {name: =NAMESPACE=, labels: {kubernetes.io/metadata.name: =NAMESPACE=}}}`)
}

func node(full bool) object {
	const room = `{cpu: "32", memory: 128Gi, ephemeral-storage: 200Gi, pods: "110"}`
	metadata := parse(`{name: =NODE=, labels: {kubernetes.io/hostname: =NODE=, kubernetes.io/os: linux, kubernetes.io/arch: amd64,
		topology.kubernetes.io/zone: =ZONE=, topology.kubernetes.io/region: region-1, pool: =POOL=}}`)
	status := parse(`{capacity: ` + room + `, allocatable: ` + room + `, conditions: [{type: Ready, status: "True"}]}`)
	o := object{"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": object{}, "status": status}
	if !full {
		return o
	}
	o["spec"] = parse(`{podCIDR: =IP=/24, providerID: "cloud:///=ZONE=/=ID="}`)
	maps.Copy(status, parse(`{addresses: [{type: InternalIP, address: =IP=}, {type: Hostname, address: =NODE=}],
		nodeInfo: {architecture: amd64, bootID: =UID=, containerRuntimeVersion: "containerd://2.1.4", kernelVersion: 6.12.40,
			kubeletVersion: v1.34.3, machineID: m=ID=, operatingSystem: linux, osImage: Linux, systemUUID: =UID=}}`))
	var conditions, images []any
	for _, condition := range []string{`MemoryPressure, status: "False"`, `DiskPressure, status: "False"`, `PIDPressure, status: "False"`, `Ready, status: "True"`} {
		conditions = append(conditions, parse(`{type: `+condition+`, lastHeartbeatTime: =TIME=, lastTransitionTime: =TIME=, reason: KubeletReports, message: kubelet is posting its status}`))
	}
	for i := range 30 {
		name := fmt.Sprintf("registry.example/service-%04d", i)
		images = append(images, object{"names": []string{name + "@sha256:" + noise(i), name + ":1.0"}, "sizeBytes": 40_000_000 + i*9_000_000})
	}
	status["conditions"], status["images"] = conditions, images
	return stored(o, "=UID=")
}

var placementRules = [...]string{
	`nodeSelector: {pool: =POOL=}`,
	`affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: =APP=}}}]}}`,
	`topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: =APP=}}}]`,
	`affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 50, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: =APP=}}}}]}}`,
}

func podSpec(rules int, full bool) (spec, container object) {
	container = parse(`{name: app, image: "registry.example/=APP=:1.0", resources: {requests: {cpu: =CPU=, memory: =MEMORY=}}}`)
	spec = parse(placementRules[rules])
	spec["containers"] = []any{container}
	if full {
		const probe = `{httpGet: {path: /healthz, port: 8080, scheme: HTTP}, failureThreshold: 3, periodSeconds: 10, successThreshold: 1, timeoutSeconds: 1}`
		maps.Copy(container, parse(`{args: [serve, --listen, ":8080"], ports: [{name: http, containerPort: 8080, protocol: TCP}],
			env: [{name: SERVICE, value: =APP=}, {name: DATABASE_URL, value: "postgres://=APP=:hunter2@db/=APP="},
				{name: POD_NAME, valueFrom: {fieldRef: {apiVersion: v1, fieldPath: metadata.name}}}],
			livenessProbe: `+probe+`, readinessProbe: `+probe+`,
			imagePullPolicy: IfNotPresent, terminationMessagePath: /dev/termination-log, terminationMessagePolicy: File}`))
		maps.Copy(spec, parse(`{dnsPolicy: ClusterFirst, restartPolicy: Always, schedulerName: default-scheduler, securityContext: {}, terminationGracePeriodSeconds: 30}`))
	}
	return spec, container
}

func pod(rules int, full bool) object {
	spec, container := podSpec(rules, full)
	spec["nodeName"] = "=NODE="
	metadata := parse(`{name: =APP=-=HASH=-=SUFFIX=, namespace: =NAMESPACE=, labels: {app: =APP=, pod-template-hash: =HASH=}}`)
	status := object{"phase": "Running"}
	o := object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec, "status": status}
	if !full {
		return o
	}
	const mount = `volumeMounts: [{name: kube-api-access-=SUFFIX=, mountPath: /var/run/secrets/kubernetes.io/serviceaccount, readOnly: true}]`
	maps.Copy(container, parse(mount))
	maps.Copy(metadata, parse(`{generateName: =APP=-=HASH=-,
		ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: =APP=-=HASH=, uid: =OWNER=, controller: true, blockOwnerDeletion: true}]}`))
	maps.Copy(spec, parse(`{enableServiceLinks: true, preemptionPolicy: PreemptLowerPriority, priority: 0, serviceAccount: default, serviceAccountName: default,
		tolerations: [{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 300},
			{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute, tolerationSeconds: 300}],
		volumes: [{name: kube-api-access-=SUFFIX=, projected: {defaultMode: 420, sources: [{serviceAccountToken: {expirationSeconds: 3607, path: token}},
			{configMap: {name: kube-root-ca.crt, items: [{key: ca.crt, path: ca.crt}]}},
			{downwardAPI: {items: [{path: namespace, fieldRef: {apiVersion: v1, fieldPath: metadata.namespace}}]}}]}}]}`))
	maps.Copy(status, parse(`{hostIP: =IP=, hostIPs: [{ip: =IP=}], podIP: =IP=, podIPs: [{ip: =IP=}], qosClass: Burstable, startTime: =TIME=,
		containerStatuses: [{name: app, containerID: "containerd://=ID=", image: "registry.example/=APP=:1.0", imageID: "registry.example/=APP=@sha256:=ID=",
			ready: true, started: true, restartCount: 0, lastState: {}, state: {running: {startedAt: =TIME=}}, `+mount+`,
			allocatedResources: {cpu: =CPU=, memory: =MEMORY=}, resources: {requests: {cpu: =CPU=, memory: =MEMORY=}}}]}`))
	var conditions []any
	for _, name := range []string{"PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"} {
		conditions = append(conditions, parse(`{type: `+name+`, status: "True", lastProbeTime: null, lastTransitionTime: =TIME=}`))
	}
	status["conditions"] = conditions
	return stored(o, "=UID=")
}

func workload(kind string, rules int) object {
	labels, name, id := object{"app": "=APP="}, "=APP=", "d=OWNER="
	metadata := object{"namespace": "=NAMESPACE=", "labels": labels}
	if kind == "ReplicaSet" {
		labels["pod-template-hash"], name, id = "=HASH=", "=APP=-=HASH=", "=OWNER="
		maps.Copy(metadata, parse(`ownerReferences: [{apiVersion: apps/v1, kind: Deployment, name: =APP=, uid: d=OWNER=, controller: true}]`))
	}
	metadata["name"] = name
	spec, _ := podSpec(rules, true)
	o := object{"apiVersion": "apps/v1", "kind": kind, "metadata": metadata, "spec": object{
		"replicas": podsPerService, "selector": object{"matchLabels": labels}, "template": object{"metadata": object{"labels": labels}, "spec": spec},
	}}
	annotations := object{"deployment.kubernetes.io/revision": "1"}
	if kind == "Deployment" {
		applied, _ := json.Marshal(o)
		annotations["kubectl.kubernetes.io/last-applied-configuration"] = string(applied) + "\n"
	}
	metadata["annotations"] = annotations
	o["status"] = object{"observedGeneration": 1, "replicas": podsPerService, "readyReplicas": podsPerService, "availableReplicas": podsPerService}
	return stored(o, id)
}

// stored adds the metadata that the API server keeps.
func stored(o object, id string) object {
	metadata := o["metadata"].(object)
	manager := func(name string, owned object) object {
		return object{"apiVersion": o["apiVersion"], "fieldsType": "FieldsV1", "fieldsV1": fieldSet(owned), "manager": name, "operation": "Update", "time": "=TIME="}
	}
	metadata["managedFields"] = []any{
		manager("kube-controller-manager", object{"metadata": maps.Clone(metadata), "spec": o["spec"]}),
		manager("kubelet", object{"status": o["status"]}),
	}
	maps.Copy(metadata, object{"uid": id, "resourceVersion": "=SERIAL=", "creationTimestamp": "=TIME=", "generation": 1})
	return o
}

// fieldSet mirrors a value as managedFields does.
func fieldSet(value any) object {
	set := object{}
	switch value := value.(type) {
	case object:
		for name, member := range value {
			set["f:"+name] = fieldSet(member)
		}
	case []any:
		for _, element := range value {
			for _, key := range []string{"name", "type"} {
				if o, ok := element.(object); ok && o[key] != nil {
					set[fmt.Sprintf(`k:{%q:%q}`, key, o[key])] = fieldSet(o)
				}
			}
		}
	}
	return set
}
