package admission_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/admission"
)

// A fault is an object and the field that is wrong with it, or "" for a
// look-alike that is sound. TestAgainstServer checks the table itself.
type fault struct{ field, document string }

func (f fault) object(t *testing.T) runtime.Object { return parse(t, f.document) }

const (
	claimSpec     = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"
	claimTemplate = "volumeClaimTemplates: [{metadata: {name: data}, " + claimSpec + "}], "
	mounting      = "containers: [{name: main, image: a, volumeMounts: [{name: data, mountPath: /data}]}], "
	runsOnce      = oneContainer + "restartPolicy: Never, "
	clashingKeys  = "[{topologyKey: zone, labelSelector: {matchLabels: {app: b}}, matchLabelKeys: [app]}]"
	clashingRule  = oneContainer + "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " + clashingKeys + "}}"
)

func renamed(document, name string) string { return strings.Replace(document, "subject", name, 1) }

var faults = []fault{
	{"metadata.name", renamed(deployment("", oneContainer), "My_App")},
	{"", renamed(deployment("", oneContainer), "my.app")},
	{"metadata.name", renamed(workload("StatefulSet", "", oneContainer), "my.app")},
	{"metadata.name", renamed(job("", runsOnce), strings.Repeat("j", 64))},
	{"metadata.labels", renamed(barePod(oneContainer), "p, labels: {a: b c}")},
	{"spec.replicas", deployment("replicas: -1,", oneContainer)},
	{"spec.template.metadata.labels", strings.Replace(deployment("", oneContainer), "app: a", "app: b", 1)},
	{"spec.selector", strings.Replace(deployment("", oneContainer), "{matchLabels: {app: a}}", "{}", 1)},
	{"spec.selector", strings.Replace(workload("DaemonSet", "", oneContainer), "{matchLabels: {app: a}}", "null", 1)},
	{"spec.template.spec.containers", deployment("", "")},
	{"spec.template.spec.containers[0].image", deployment("", "containers: [{name: main}]")},
	{"spec.template.spec.containers[0].image", workload("StatefulSet", "", "containers: [{name: main}]")},
	{"spec.template.spec.restartPolicy", deployment("", runsOnce)},
	{"spec.template.spec.activeDeadlineSeconds", deployment("", oneContainer+"activeDeadlineSeconds: 1")},
	{"spec.template.spec.containers[0].volumeMounts[0].name", deployment("", mounting)},
	{"spec.template.spec.containers[0].volumeMounts[0].name", workload("StatefulSet", "", mounting)},
	{"", workload("StatefulSet", claimTemplate, mounting)},
	{"", workload("StatefulSet", claimTemplate, mounting+"volumes: [{name: data, persistentVolumeClaim: {}}]")},
	{"spec.volumeClaimTemplates[0].spec.resources[storage]", workload("StatefulSet", "volumeClaimTemplates: [{metadata: {name: data}, spec: {accessModes: [ReadWriteOnce]}}],", mounting)},
	{"spec.serviceName", workload("StatefulSet", "serviceName: a.b,", oneContainer)},
	{"spec.podManagementPolicy", workload("StatefulSet", "podManagementPolicy: parallel,", oneContainer)},
	{"spec.updateStrategy.rollingUpdate", workload("StatefulSet", "updateStrategy: {type: OnDelete, rollingUpdate: {partition: 1}},", oneContainer)},
	{"spec.strategy.rollingUpdate.maxUnavailable", deployment("strategy: {rollingUpdate: {maxSurge: 0%, maxUnavailable: 0}},", oneContainer)},
	{"spec.strategy.rollingUpdate.maxUnavailable", deployment("strategy: {rollingUpdate: {maxUnavailable: 101%}},", oneContainer)},
	{"spec.strategy.rollingUpdate.maxSurge", deployment(`strategy: {rollingUpdate: {maxSurge: "1"}},`, oneContainer)},
	{"", deployment("strategy: {rollingUpdate: {maxSurge: 200%, maxUnavailable: 101}},", oneContainer)},
	{"spec.strategy.rollingUpdate", deployment("strategy: {type: Recreate, rollingUpdate: {}},", oneContainer)},
	{"spec.progressDeadlineSeconds", deployment("minReadySeconds: 600,", oneContainer)},
	{"spec.updateStrategy.rollingUpdate.maxSurge", workload("DaemonSet", "updateStrategy: {rollingUpdate: {maxSurge: 1}},", oneContainer)},
	{"", workload("DaemonSet", "updateStrategy: {type: OnDelete, rollingUpdate: {maxSurge: 1}},", oneContainer)},
	{"spec.template.spec.restartPolicy", job("", oneContainer)},
	{"spec.completions", job("completionMode: Indexed, parallelism: 2,", runsOnce)},
	{"", job("completionMode: Indexed,", runsOnce)},
	{"", object("batch/v1", "CronJob", "spec: {schedule: '@daily', jobTemplate: {spec: {completionMode: Indexed, completions: 1, template: {spec: {"+runsOnce+"}}}}}")},
	{"spec.schedule", object("batch/v1", "CronJob", "spec: {jobTemplate: {spec: {template: {spec: {"+runsOnce+"}}}}}")},
	{"spec.template", object("v1", "ReplicationController", "spec: {selector: {app: a}}")},

	{"", deployment("", clashingRule)},
	{"spec.affinity.podAffinity.requiredDuringSchedulingIgnoredDuringExecution[0].matchLabelKeys[0]", renamed(barePod(clashingRule), "p, labels: {app: a}")},
	{"spec.containers[0].resources.requests", barePod("containers: [{name: a, image: a, resources: {requests: {cpu: 2}, limits: {cpu: 1}}}]")},
	{"spec.containers[0].resources.limits", barePod("containers: [{name: a, image: a, resources: {requests: {nvidia.com/gpu: 1}}}]")},
	{"spec.resources.requests[cpu]", barePod("containers: [{name: a, image: a, resources: {requests: {cpu: 2}}}], resources: {requests: {cpu: 1}}")},
	{"spec.containers[0].livenessProbe", barePod("containers: [{name: a, image: a, livenessProbe: {periodSeconds: 1}}]")},
	{"spec.volumes[0]", barePod(oneContainer + "volumes: [{name: a, emptyDir: {}, hostPath: {path: /a}}]")},
	{"spec.schedulingGates[1]", barePod(oneContainer + "schedulingGates: [{name: a}, {name: a}]")},
	{"", deployment("", oneContainer+`runtimeClassName: a, priorityClassName: ""`)},

	{"spec.taints[0].effect", object("v1", "Node", "spec: {taints: [{key: a}]}")},
	{"spec.accessModes", object("v1", "PersistentVolumeClaim", strings.Replace(claimSpec, "ReadWriteOnce", "ReadWriteOnce, ReadWriteOncePod", 1))},
	{"spec.nodeAffinity", object("v1", "PersistentVolume", "spec: {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}, local: {path: /a}}")},
	{"spec.limits[0].defaultRequest[cpu]", object("v1", "LimitRange", "spec: {limits: [{type: Container, default: {cpu: 1}, defaultRequest: {cpu: 2}}]}")},
	{"spec.hard[pods]", object("v1", "ResourceQuota", "spec: {hard: {pods: -1}}")},
	{"spec", object("policy/v1", "PodDisruptionBudget", "spec: {minAvailable: 1, maxUnavailable: 1}")},
	{"", renamed(object("policy/v1", "PodDisruptionBudget", "spec: {}"), "My_Budget")},
	{"value", object("scheduling.k8s.io/v1", "PriorityClass", "value: 1000000001")},
	{"volumeBindingMode", object("storage.k8s.io/v1", "StorageClass", "provisioner: a, volumeBindingMode: Later")},
	{"spec.maxReplicas", object("autoscaling/v2", "HorizontalPodAutoscaler", "spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: a}, minReplicas: 3, maxReplicas: 2}")},
}

func TestValidateNamesTheField(t *testing.T) {
	for _, fault := range faults {
		var fields []string
		for _, err := range admission.Validate(defaulted(fault.object(t))) {
			fields = append(fields, err.Field)
		}
		if got := strings.Join(fields, " "); got != fault.field {
			t.Errorf("%s\nfaults in %q, want %q", fault.document, got, fault.field)
		}
	}
}
