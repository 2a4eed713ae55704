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
	{"plan --trace", "plan --trace -f few.yaml", plain},
	{"why", "why -f pending.yaml", drawn},
	{"lint", "lint", []string{"text", "json", "sarif"}},
	{"drill lose zone", "drill lose zone=zone-a", drawn},
	{"drill sweep", "drill", drawn},
	{"fit", "fit -f new.yaml", plain},
	{"audit", "audit", drawn},
	{"snapshot", "snapshot", []string{"yaml", "json"}},
}

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: %[1]s, namespace: team-00}
spec:
  replicas: %[2]d
  selector: {matchLabels: {app: %[1]s}}
  template:
    metadata: {labels: {app: %[1]s}}
    spec:
      topologySpreadConstraints:
      - {maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: %[1]s}}}
      containers:
      - {name: app, image: "app:2", resources: {requests: {cpu: %[3]s, memory: 1Gi}}}
`

// writeManifests writes the files that the questions name. They grow with the
// cluster, except where the output lists every node for every pod.
func writeManifests(dir string, nodes int) error {
	for name, text := range map[string]string{
		"new.yaml":     fmt.Sprintf(deployment, "web", nodes, "500m"),
		"changed.yaml": fmt.Sprintf(deployment, "service-0000", nodes, "500m"), // which the cluster runs
		"few.yaml":     fmt.Sprintf(deployment, "web", 3, "500m"),
		"pending.yaml": fmt.Sprintf(deployment, "web", nodes, "40"), // more than any node has
	} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o666); err != nil {
			return err
		}
	}
	return nil
}
