//go:build unix

package main

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
)

// An axis is one way, other than in nodes, for an input to grow.
type axis struct {
	small     int // the size to start from; ten times that comes next
	manifests func(n int) []string
	labels    bool // the size is that of each node's labels

	// Where the cluster grows too, or only some questions are at stake:
	cluster   func(n int) []string
	questions []question
}

var axes = withFeatures(map[string]axis{
	"replicas": {small: 5000, manifests: func(n int) []string { return []string{app("team", "web", n, spreadByZone("web"))} }},
	"namespaces": {small: 1000, manifests: each(func(i int) string {
		name := fmt.Sprint("web-", i)
		return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {plan: paid}}}\n---\n", name) +
			app(name, name, 3, apart("{matchLabels: {app: "+name+"}}, namespaceSelector: {matchLabels: {plan: paid}}"))
	})},
	"selectors": {small: 1000, manifests: each(func(i int) string {
		name := fmt.Sprint("web-", i)
		return app("team", name, 3, apart([]string{
			"{matchLabels: {app: " + name + "}}", "{matchExpressions: [{key: " + name + ", operator: Exists}]}",
		}[i%2]))
	})},
	"terms": {small: 10, manifests: func(n int) []string {
		terms := each(func(i int) string {
			return fmt.Sprintf("{weight: %d, preference: {matchExpressions: [{key: feature-%d, operator: In, values: [v%d]}]}}", 1+i*37%100, i%usualLabels, i/usualLabels%values)
		})(n)
		return []string{app("team", "web", 2000, "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: ["+strings.Join(terms, ", ")+"]}}")}
	}},
	"labels":   {small: usualLabels, labels: true, manifests: func(int) []string { return []string{app("team", "web", 2000, spreadByZone("web"))} }},
	"policies": policies, "tenants": tenants, "volumes": volumes, "room": room, "troubles": troubles,
})

const (
	axisNodes   = 2000
	usualLabels = 30
	values      = 4 // of each of those
)

func each(text func(i int) string) func(int) []string {
	return func(n int) (list []string) {
		for i := range n {
			list = append(list, text(i))
		}
		return list
	}
}

func apart(selector string) string {
	return "affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: " + selector + "}]}}"
}

func app(namespace, name string, replicas int, rules string) string {
	return deployment(namespace, name, replicas, "100m", rules)
}

// axisQuestions all read the manifests, as it is mostly those that grow.
var axisQuestions = []question{
	{"plan", "plan -f new.yaml", onlyJSON},
	{"why", "why -f new.yaml", onlyJSON},
	{"lint", "lint -f new.yaml", onlyJSON},
	{"drill lose zone", "drill lose zone=zone-0 -f new.yaml", onlyJSON},
	{"audit", "audit -f new.yaml", onlyJSON},
}

func (a axis) asked() []question {
	if a.questions != nil {
		return a.questions
	}
	return axisQuestions
}

// write leaves a cluster, and manifests of one size.
func (a axis) write(dir string, n int) error {
	random, labels := rand.New(rand.NewPCG(1, 0)), usualLabels
	if a.labels {
		labels = n
	}
	nodes := each(func(i int) string {
		features := each(func(j int) string { return fmt.Sprintf(`"feature-%d": "v%d"`, j, random.IntN(values)) })(labels)
		return fmt.Sprintf(`{"apiVersion": "v1", "kind": "Node", "metadata": {"name": "node-%05[1]d", "labels": {
			"kubernetes.io/hostname": "node-%05[1]d", "topology.kubernetes.io/zone": "zone-%d", %s}},
			"status": {"allocatable": {"cpu": "32", "memory": "128Gi", "pods": "110"}}}`, i, i%3, strings.Join(features, ", "))
	})(axisNodes)
	if a.cluster != nil {
		nodes = a.cluster(n)
	}
	return errors.Join(
		os.WriteFile(filepath.Join(dir, saved), []byte(strings.Join(nodes, "\n---\n")), 0o666),
		os.WriteFile(filepath.Join(dir, "new.yaml"), []byte(strings.Join(a.manifests(n), "---\n")), 0o666))
}
