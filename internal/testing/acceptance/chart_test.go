package acceptance

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// optional are the fields that come and go in a chart's workloads. Each holds %d, a number that changes.
var optional = []struct{ in, text string }{
	{"spec", "replicas: %d"},
	{"spec", "minReadySeconds: %d"},
	{"labels", "track: t%d"},
	{"annotations", "checksum/config: c%d"},
	{"pod", "nodeSelector: {pool-%d: a}"},
	{"pod", "tolerations: [{key: k%d, operator: Exists}]"},
	{"pod", "affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: %d, preference: {matchExpressions: [{key: a, operator: Exists}]}}]}}"},
	{"pod", "topologySpreadConstraints: [{topologyKey: k%d, maxSkew: 1, whenUnsatisfiable: ScheduleAnyway, labelSelector: {matchLabels: {a: b}}}]"},
	{"pod", "terminationGracePeriodSeconds: %d"},
	{"pod", "serviceAccountName: s%d"},
	{"pod", "initContainers: [{name: init-%d, image: 'init:1'}]"},
	{"pod", "securityContext: {runAsUser: %d}"},
	{"volumes", "{name: scratch, emptyDir: {sizeLimit: %dGi}}"},
	{"volumes", "{name: keys, secret: {secretName: s%d}}"},
	{"containers", "{name: side, image: 'side:%d', resources: {requests: {cpu: 10m}}}"},
	{"main", "args: [a%d]"},
	{"main", "ports: [{containerPort: 8%d}]"},
	{"main", "readinessProbe: {tcpSocket: {port: 8%d}}"},
	{"env", "{name: PASSWORD, value: hunter%d}"},
	{"requests", "cpu: %d00m"},
	{"requests", "memory: %dMi"},
	{"limits", "cpu: %d"},
	{"limits", "memory: %dGi"},
}

// A part is one workload of a chart.
type part struct {
	kind, name string
	absent     bool
	values     []int // for each of optional; 0 leaves it out
	scaled     bool  // by another, after which nothing shows whether the chart had set replicas
}

type chart []*part

func newChart(dice *rand.Rand) (c chart) {
	for i, kind := range []string{"Deployment", "Deployment", "Deployment", "StatefulSet", "DaemonSet", "CronJob"} {
		p := &part{kind: kind, name: fmt.Sprint("w", i), absent: i == 2, values: make([]int, len(optional))}
		for j := range p.values {
			p.values[j] = dice.IntN(3)
		}
		c = append(c, p)
	}
	return c
}

// change leaves some workloads alone, adds or drops some, and adds, drops or alters fields of the rest.
func (c chart) change(dice *rand.Rand) {
	for i, p := range c {
		switch roll := dice.IntN(6); {
		case roll == 0 && i > 0:
			p.absent = !p.absent
		case roll >= 3:
			for range 1 + dice.IntN(6) {
				if j := dice.IntN(len(optional)); j > 0 || !p.scaled {
					p.values[j] = dice.IntN(2) * (1 + dice.IntN(3))
				}
			}
		}
	}
}

func (c chart) String() string {
	var documents []string
	for _, p := range c {
		if !p.absent {
			documents = append(documents, p.String())
		}
	}
	return strings.Join(documents, "---\n")
}

func (p *part) String() string {
	fields := map[string]string{}
	for i, field := range optional {
		if p.values[i] > 0 && (i > 0 || p.kind != "DaemonSet") {
			fields[field.in] += fmt.Sprintf(field.text, p.values[i]) + ", "
		}
	}
	within := func(name, form, content string) string {
		if content == "" {
			return ""
		}
		return name + ": " + form[:1] + content + form[1:] + ", "
	}
	resources := within("resources", "{}", within("requests", "{}", fields["requests"])+within("limits", "{}", fields["limits"]))
	main := "{name: main, image: 'app:1', " + fields["main"] + resources + within("env", "[]", fields["env"]) + "}, "
	pod := fields["pod"] + within("volumes", "[]", fields["volumes"]) + within("containers", "[]", main+fields["containers"])
	template := fmt.Sprintf("template: {metadata: {labels: {app: %s, %s}, annotations: {team: shop, %s}}, spec: {%s", p.name, fields["labels"], fields["annotations"], pod)
	version, spec := "apps/v1", fmt.Sprintf("%sselector: {matchLabels: {app: %s}}, %s}}", fields["spec"], p.name, template)
	if p.kind == "CronJob" {
		version, spec = "batch/v1", "schedule: '0 0 * * *', jobTemplate: {spec: {"+template+"restartPolicy: Never}}}}"
	}
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s, labels: {part-of: shop}}\nspec: {%s}\n", version, p.kind, p.name, spec)
}
