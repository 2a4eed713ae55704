//go:build unix

package main

import (
	"fmt"
	"strconv"
	"strings"
)

// features are axes that repeat some objects in one namespace, each time with another number in place of "#".
var features = map[string]feature{
	"budgets": {small: 300, each: numbered("") + "---\n" + budget(""), asks: "plan, lint, drill, check"},
	"waves":   {small: 300, asks: "plan", each: strings.Replace(numbered(""), "metadata: {", "metadata: {"+wave, 1) + "---\n" + budget(wave)},
	"hooks": {small: 300, asks: "plan, check", each: `{apiVersion: batch/v1, kind: Job, metadata: {name: job-#, annotations: {helm.sh/hook: pre-install, helm.sh/hook-weight: "#"}},
 spec: {template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}}`},
	"operators": {small: 100, asks: "plan, lint", each: `{apiVersion: postgresql.cnpg.io/v1, kind: Cluster, metadata: {name: db-#}, spec: {instances: 3, storage: {size: 1Gi, storageClass: disk}}}
---
{apiVersion: kafka.strimzi.io/v1beta2, kind: Kafka, metadata: {name: kafka-#, annotations: {strimzi.io/node-pools: enabled, strimzi.io/kraft: enabled}}, spec: {kafka: {}}}
---
{apiVersion: kafka.strimzi.io/v1beta2, kind: KafkaNodePool, metadata: {name: pool-#, labels: {strimzi.io/cluster: kafka-#}},
 spec: {replicas: 3, roles: [broker, controller], storage: {type: ephemeral}}}`,
		once: "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: disk}, provisioner: disk.example.com, volumeBindingMode: WaitForFirstConsumer}"},
	"claims": {small: 500, asks: "plan", each: numbered("volumes: [{name: data, persistentVolumeClaim: {claimName: data-#}}]") + `---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data-#, namespace: team}, spec: {accessModes: [ReadWriteMany], resources: {requests: {storage: 1Gi}}}}
---
{apiVersion: v1, kind: PersistentVolume, metadata: {name: share-#}, spec: {capacity: {storage: 1Gi}, accessModes: [ReadWriteMany], nfs: {server: nfs, path: /#}}}`},
	"devices": {small: 200, asks: "plan, lint", each: numbered("resourceClaims: [{name: gpu, resourceClaimTemplateName: gpu-#}]") + `---
{apiVersion: resource.k8s.io/v1, kind: ResourceClaimTemplate, metadata: {name: gpu-#, namespace: team},
 spec: {spec: {devices: {requests: [{name: gpu, exactly: {deviceClassName: gpu}}]}}}}
---
{apiVersion: resource.k8s.io/v1, kind: ResourceSlice, metadata: {name: slice-#},
 spec: {driver: gpu.example.com, nodeName: node-#####, pool: {name: pool-#, resourceSliceCount: 1}, devices: [{name: a}, {name: b}]}}`,
		once: "{apiVersion: resource.k8s.io/v1, kind: DeviceClass, metadata: {name: gpu}}"},
	"pools": {small: 30, asks: "plan, fit --nodes, size", each: numbered("nodeSelector: {team: team-#}") + `---
{apiVersion: karpenter.sh/v1, kind: NodePool, metadata: {name: pool-#}, spec: {template: {metadata: {labels: {team: team-#}},
 spec: {requirements: [{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]}]}}}}`},
	// Each of these takes two changes to mend.
	"slips": {small: 100, asks: "why, check", each: numbered(`nodeSelector: {feature-0: V0}
      affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: db-#}}}]}}`)},
}

type feature struct {
	small      int
	each, once string
	asks       string // commands, with commas
}

const wave = `annotations: {argocd.argoproj.io/sync-wave: "#"}, `

func numbered(rules string) string { return app("team", "web-#", 2, rules) }

func budget(metadata string) string {
	return "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {" + metadata + "name: web-#, namespace: team}, spec: {maxUnavailable: 1, selector: {matchLabels: {app: web-#}}}}"
}

func withFeatures(axes map[string]axis) map[string]axis {
	for name, f := range features {
		axes[name] = f.axis()
	}
	return axes
}

func (f feature) axis() axis {
	a := axis{small: f.small, manifests: func(n int) []string {
		return append(each(func(i int) string {
			return strings.NewReplacer("#####", fmt.Sprintf("%05d", i), "#", strconv.Itoa(i)).Replace(f.each) + "\n"
		})(n), f.once)
	}}
	for command := range strings.SplitSeq(f.asks, ", ") {
		a.questions = append(a.questions, question{command, command + " -f new.yaml", onlyJSON})
	}
	return a
}
