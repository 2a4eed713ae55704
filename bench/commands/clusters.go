//go:build unix

package main

import (
	"fmt"
	"slices"
	"strings"
)

// These axes each multiply two things that a careless loop would pair off.

var onlyJSON = []string{"json"}

// policies has one for each team, whose workloads must survive any loss.
var policies = axis{
	small:   100,
	cluster: func(n int) []string { return slices.Concat(plainNodes(2*n), each(runningTeam(2*n))(n)) },
	manifests: func(n int) []string {
		list := each(func(i int) string {
			return fmt.Sprintf("- {name: team-%[1]d, workloads: {namespaces: [team-%[1]d]}, survives: [node, zone]}\n", i)
		})(n)
		return []string{"apiVersion: berth.dev/v1\nkind: Policy\npolicies:\n" + strings.Join(list, "")}
	},
	questions: []question{{"lint", "lint --policy new.yaml", onlyJSON}},
}

// tenants each have three nodes with a taint of their own.
var tenants = axis{
	small: 150,
	cluster: each(func(i int) string {
		name := fmt.Sprint("tenant-", i)
		rules := fmt.Sprintf("nodeSelector: {tenant: %[1]s}, tolerations: [{key: tenant, value: %[1]s, effect: NoSchedule}]", name)
		nodes := each(func(j int) string {
			return node(3*i+j, 32, "tenant: "+name, "taints: [{key: tenant, value: "+name+", effect: NoSchedule}]")
		})(3)
		return strings.Join(append(nodes, running(name, 12, rules, func(j int) int { return 3*i + j%3 })), "\n---\n")
	}),
	manifests: func(int) []string { return nil },
	questions: []question{{"drill sweep", "drill", onlyJSON}, {"audit", "audit", onlyJSON}, {"lint", "lint", onlyJSON}},
}

// volumes are local ones, four to a node, and a StatefulSet claims half of them.
var volumes = axis{
	small: 1000,
	cluster: func(n int) []string {
		class := "{apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: local}, provisioner: kubernetes.io/no-provisioner, volumeBindingMode: WaitForFirstConsumer}"
		return slices.Concat(plainNodes(n/4), []string{class}, each(func(i int) string {
			return fmt.Sprintf(`{apiVersion: v1, kind: PersistentVolume, metadata: {name: disk-%d}, status: {phase: Available}, spec: {storageClassName: local,
 capacity: {storage: %dGi}, accessModes: [ReadWriteOnce], local: {path: /disk},
 nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: kubernetes.io/hostname, operator: In, values: [node-%05d]}]}]}}}}`, i, 100*(1+i%4), i/4)
		})(n))
	},
	manifests: func(n int) []string {
		return []string{strings.Replace(app("team", "db", n/2, ""), "kind: Deployment", "kind: StatefulSet", 1) + `  serviceName: db
  podManagementPolicy: Parallel
  volumeClaimTemplates: [{metadata: {name: data}, spec: {storageClassName: local, accessModes: [ReadWriteOnce], resources: {requests: {storage: 150Gi}}}}]
`}
	},
	questions: []question{{"plan", "plan -f new.yaml", onlyJSON}},
}

// room is that of a single node, in pods.
var room = axis{
	small:     5000,
	cluster:   func(n int) []string { return []string{node(0, n, "", "")} },
	manifests: func(int) []string { return []string{app("team", "web", 1, "")} },
	questions: []question{{"fit", "fit -f new.yaml", onlyJSON}},
}

// troubles are workloads that no node is large enough for.
var troubles = axis{
	small:     300,
	manifests: each(func(i int) string { return deployment("team", fmt.Sprint("web-", i), 2, fmt.Sprint(33_000+i, "m"), "") }),
	questions: []question{{"why", "why -f new.yaml", onlyJSON}},
}

// node has room for a pod for each of its cores, and at least the usual number.
func node(i, cores int, labels, spec string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Node, metadata: {name: node-%05[1]d, labels: {kubernetes.io/hostname: node-%05[1]d, topology.kubernetes.io/zone: zone-%d, %s}},
 spec: {%s}, status: {allocatable: {cpu: %d, memory: %dGi, pods: %d}}}`, i, i%3, labels, spec, cores, 4*cores, max(cores, 110))
}

func plainNodes(n int) []string { return each(func(i int) string { return node(i, 32, "", "") })(n) }

func runningTeam(nodes int) func(int) string {
	return func(i int) string {
		return running(fmt.Sprint("team-", i), 12, "", func(j int) int { return (12*i + j) % nodes })
	}
}

// running is a ReplicaSet and its pods, on the nodes with some numbers.
func running(namespace string, replicas int, rules string, on func(replica int) int) string {
	const containers = "containers: [{name: app, image: app, resources: {requests: {cpu: 500m, memory: 1Gi}}}], "
	set := fmt.Sprintf(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: %s},
 spec: {replicas: %d, selector: {matchLabels: {app: web}}, template: {metadata: {labels: {app: web}}, spec: {%s}}}}`, namespace, replicas, containers+rules)
	return strings.Join(append(each(func(j int) string {
		return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: web-%d, namespace: %s, labels: {app: web},
 ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: web, controller: true}]}, spec: {nodeName: node-%05d, %s}}`, j, namespace, on(j), containers+rules)
	})(replicas), set), "\n---\n")
}
