//go:build unix

package main

import (
	"fmt"
	"os"
	"path/filepath"
)

// A question is a command line, but for the cluster and the output format.
type question struct {
	name    string
	args    string
	formats []string
}

var (
	plain = []string{"text", "json"}
	drawn = []string{"text", "json", "html"}
)

var questions = []question{
	{"plan create", "plan -f new.yaml", drawn},
	{"plan rollout", "plan -f changed.yaml", drawn},
	{"plan scale-up", "plan -f burst.yaml", plain},
	{"plan --trace", "plan --trace -f few.yaml", plain},
	{"why", "why -f pending.yaml", drawn},
	{"lint", "lint", []string{"text", "json", "sarif"}},
	{"drill lose zone", "drill lose zone=zone-a", drawn},
	{"drill sweep", "drill", drawn},
	{"fit", "fit -f new.yaml", plain},
	{"audit", "audit", drawn},
	{"snapshot", "snapshot", []string{"yaml", "json"}},
}

func deployment(namespace, name string, replicas int, cpu, rules string) string {
	return fmt.Sprintf(`apiVersion: apps/v1
kind: Deployment
metadata: {name: %[2]s, namespace: %[1]s}
spec:
  replicas: %[3]d
  selector: {matchLabels: {app: %[2]s}}
  template:
    metadata: {labels: {app: %[2]s, %[2]s: "true"}}
    spec:
      %[5]s
      containers:
      - {name: app, image: "app:2", resources: {requests: {cpu: %[4]s, memory: 1Gi}}}
`, namespace, name, replicas, cpu, rules)
}

func spreadByZone(app string) string {
	return "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: " + app + "}}}]"
}

// burstPool is empty, and grows by a node for each pod of six CPUs.
const burstPool = `apiVersion: berth.dev/v1
kind: NodePools
pools: [{name: burst, max: %d, size: {cpu: 8, memory: 32Gi}, zones: [zone-a, zone-b, zone-c], labels: {burst: "true"}}]
---
`

// writeManifests writes the files that the questions name. They grow with the
// cluster, except where the output lists every node for every pod.
func writeManifests(dir string, nodes int) error {
	spread := func(name string, replicas int, cpu string) string {
		return deployment("team-00", name, replicas, cpu, spreadByZone(name))
	}
	for name, text := range map[string]string{
		"new.yaml":     spread("web", nodes, "500m"),
		"changed.yaml": spread("service-0000", nodes, "500m"), // which the cluster runs
		"few.yaml":     spread("web", 3, "500m"),
		"pending.yaml": spread("web", nodes, "40"), // more than any node has
		"burst.yaml":   fmt.Sprintf(burstPool, nodes) + deployment("team-00", "web", nodes, "6", "nodeSelector: {burst: 'true'}"),
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
