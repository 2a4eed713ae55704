package lint

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/forecast"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// A ruleCase is manifests that a rule must flag, and others much like them that it must leave alone.
type ruleCase struct {
	rule     string
	name     string
	cluster  string
	flawed   string
	severity answer.Severity
	says     string // in the text or the help
	sound    []string
}

const (
	secure       = "tolerations: [{key: dedicated, value: secure, effect: NoSchedule}]"
	onSecure     = "nodeSelector: {pool: secure}"
	hard, soft   = "DoNotSchedule", "ScheduleAnyway"
	oneAtATime   = "strategy: {rollingUpdate: {maxUnavailable: 1}}"
	withHostPort = "ports: [{containerPort: 80, hostPort: 8080}]"
)

var (
	ownByHost = fixture.Apart("web", host)
	cache     = fixture.App{Replicas: 1, Name: "cache"}.String()
)

func nodeCases() []ruleCase {
	return []ruleCase{
		{refused, "unknown class", cluster, web(1, "priorityClassName: gold"), answer.Error, "gold",
			[]string{web(1, "priorityClassName: system-node-critical")}},
		{refused, "only nodes are known", nodes, web(1, "priorityClassName: gold"), answer.Warning, "gold", nil},
		{refused, "retired version", "", web(2, "") + strings.Replace(budget("web", "maxUnavailable: 1"), "policy/v1", "policy/v1beta1", 1), answer.Error, "policy/v1",
			[]string{web(1, "priorityClassName: gold")}},

		{impossibleSelector, "selector against affinity", "", web(1, "nodeSelector: {disk: ssd}, "+fixture.Affinity(fixture.OnNodes(fixture.Is("disk", "NotIn", "ssd", "nvme")))), answer.Error, "`disk=ssd` and `disk NotIn [ssd, nvme]`",
			[]string{web(1, "nodeSelector: {disk: ssd}, "+fixture.Affinity(fixture.OnNodes(fixture.Is("disk", "NotIn", "hdd")))), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("disk", "In", "ssd"), fixture.Is("disk", "In", "hdd"))))}},
		{impossibleSelector, "one dead term", "", web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("disk", "In", "ssd")+","+fixture.Is("disk", "DoesNotExist"), fixture.Is("disk", "In", "hdd")))), answer.Warning, "no effect",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("disk", "NotIn", "ssd")+","+fixture.Is("disk", "DoesNotExist"))))}},
		{impossibleSelector, "no integer between", "", web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("cores", "Gt", "4")+","+fixture.Is("cores", "Lt", "5")))), answer.Error, "never",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("cores", "Gt", "4")+","+fixture.Is("cores", "Lt", "6"))))}},
		{impossibleSelector, "empty term", "", web(1, fixture.Affinity(fixture.OnNodes(""))), answer.Error, "empty term",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("beta.kubernetes.io/os", "DoesNotExist")+","+fixture.Is("kubernetes.io/os", "Exists"))))}},
		{impossibleSelector, "other system", "", web(1, "os: {name: windows}, nodeSelector: {kubernetes.io/os: linux}"), answer.Error, "kubelet",
			[]string{web(1, "os: {name: linux}, nodeSelector: {kubernetes.io/os: linux}")}},
		{impossibleSelector, "beside and apart", "", cache + web(1, nearAndFar(host, host)), answer.Error, "must not share",
			[]string{cache + web(1, nearAndFar(zone, host))}},

		{nonIntegerBound, "required", "", web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("firmware", "Lt", "7.5")))), answer.Error, `use "8"`,
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("firmware", "Lt", "8")))), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("firmware", "In", "7.5"))))}},
		{nonIntegerBound, "preferred", "", web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("memory", "Gt", "16Gi")))), answer.Error, "more than one node",
			[]string{web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("memory", "Gt", "16"))))}},

		{noMatchingNode, "slip", cluster, web(1, "nodeSelector: {pool: genral, kubernetes.io/os: linux}"), answer.Error, "did you mean `pool=general`",
			[]string{web(1, "nodeSelector: {pool: general}"), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "gone"), fixture.Is("pool", "In", "general"))))}},
		{noMatchingNode, "no node has both", cluster, web(1, "nodeSelector: {capacity: SPOT, kubernetes.io/os: linux, "+zone+": b}"), answer.Error, "`capacity=SPOT` and `" + zone + "=b` together",
			[]string{web(1, "nodeSelector: {capacity: SPOT, "+zone+": a}")}},
		{noMatchingNode, "an empty pool counts", cluster + poolFile("name: big, count: 0, max: 2, labels: {size: big}"), web(1, "nodeSelector: {size: huge}"), answer.Error, "no node or pool",
			[]string{web(1, "nodeSelector: {size: big}")}},
		{noMatchingNode, "idle DaemonSet", cluster, fixture.App{Name: "web", Kind: "DaemonSet", Pod: "nodeSelector: {fpga: present}"}.String(), answer.Note, "runs no pod", nil},

		{deadPreference, "no such node", cluster, web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("capacity", "In", "spot")))), answer.Warning, "[SPOT]",
			[]string{web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("capacity", "In", "SPOT")))), web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("compute", "NotIn", "fargate"))))}},
		{deadPreference, "excluded by the required", "", web(1, "nodeSelector: {disk: hdd}, "+fixture.Affinity(fixture.RatherOnNodes(fixture.Is("disk", "In", "ssd")))), answer.Warning, "exclude",
			[]string{web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("disk", "In", "ssd"))))}},
		{deadExclusion, "wrong case", cluster, web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("capacity", "NotIn", "spot")))), answer.Warning, "NotIn [SPOT]",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("capacity", "NotIn", "SPOT")))), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("capacity", "NotIn", "spot", "SPOT")))), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is(host, "NotIn", "a3")))),
				web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("cloud.example/capacity", "NotIn", "SPOT"))))}},

		{oredExclusions, "two keys", "", web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("os", "In", "linux")+","+fixture.Is("spot", "DoesNotExist"), fixture.Is("os", "In", "linux")+","+fixture.Is("state", "NotIn", "old")))), answer.Warning, "one term",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("spot", "DoesNotExist")+","+fixture.Is("state", "NotIn", "old")))),
				web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("type", "DoesNotExist"), fixture.Is("type", "NotIn", "fargate")))),
				web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("type", "DoesNotExist"), fixture.Is("type", "In", "ec2")))),
				web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "a")+","+fixture.Is("spot", "DoesNotExist"), fixture.Is("pool", "In", "b")+","+fixture.Is("state", "NotIn", "old"))))}},
		{oredExclusions, "one key", "", web(1, fixture.Affinity(fixture.OnNodes(fixture.Is(host, "NotIn", "a"), fixture.Is(host, "NotIn", "b")))), answer.Warning, "separate terms",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is(host, "NotIn", "a", "b"))))}},

		{nodeAffinityOnPodLabel, "manifests alone", "", cache + web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("app", "NotIn", "cache")))), answer.Warning, "podAntiAffinity",
			[]string{cache + web(1, "nodeSelector: {app: cache}"), fixture.App{Name: "web", Replicas: 1, Labels: "tier: db", Pod: fixture.Affinity(fixture.OnNodes(fixture.Is("tier", "In", "db")))}.String()}},
		{nodeAffinityOnPodLabel, "with nodes", cluster, fixture.App{Replicas: 1, Name: "db", Labels: "role: db"}.String() + web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("role", "In", "db")))), answer.Warning, "Deployment/db",
			[]string{fixture.App{Name: "web", Replicas: 1, Labels: "pool: general", Pod: fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "general")))}.String()}},

		{deprecatedLabel, "selector", "", web(1, "nodeSelector: {beta.kubernetes.io/arch: amd64}"), answer.Warning, "use `kubernetes.io/arch`",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("node-role.kubernetes.io/master", "Exists"), fixture.Is("node-role.kubernetes.io/control-plane", "Exists")))), web(1, "nodeSelector: {agentpool: a}")}},
		{deprecatedLabel, "topology key", "", web(1, fixture.Apart("web", "failure-domain.beta.kubernetes.io/zone")), answer.Warning, zone, nil},
		{deprecatedLabel, "toleration", "", web(1, "tolerations: [{key: node-role.kubernetes.io/master}]"), answer.Warning, "control-plane",
			[]string{web(1, "tolerations: [{key: node-role.kubernetes.io/master}, {key: node-role.kubernetes.io/control-plane}]")}},

		{tolerationWithoutAffinity, "with nodes", cluster, web(1, secure), answer.Warning, "`pool=secure`",
			[]string{web(1, secure+", "+onSecure), web(1, secure+", "+fixture.Affinity(fixture.RatherOnNodes(fixture.Is("pool", "In", "secure")))), web(1, secure+", "+fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "secure", "general")))),
				fixture.App{Name: "web", Kind: "DaemonSet", Pod: secure}.String(), web(1, "tolerations: [{key: elsewhere, operator: Exists}]")}},
		{tolerationWithoutAffinity, "manifests alone", "", web(1, secure+", nodeSelector: {kubernetes.io/os: linux}"), answer.Note, "`dedicated`",
			[]string{web(1, secure+", "+onSecure), web(1, "tolerations: [{key: CriticalAddonsOnly, operator: Exists}, {key: spot, operator: Exists}]"),
				fixture.App{Name: "web", Replicas: 1, Pod: "tolerations: [{key: nvidia.com/gpu, operator: Exists}]", Container: "resources: {limits: {nvidia.com/gpu: 1}}"}.String()}},
		{affinityWithoutToleration, "none", cluster, web(1, onSecure), answer.Error, `{key: dedicated, value: "secure", effect: NoSchedule}`,
			[]string{web(1, secure+", "+onSecure), web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("pool", "In", "secure", "general"))))}},
		{affinityWithoutToleration, "wrong effect", cluster, web(1, onSecure+", tolerations: [{key: dedicated, value: secure, effect: NoExecute}]"), answer.Error, "another value or effect", nil},
		{affinityWithoutToleration, "a cordon passes", cluster + node("d1", "pool: ill", "{key: node.kubernetes.io/unschedulable, effect: NoSchedule}"),
			web(1, fixture.Affinity(fixture.RatherOnNodes(fixture.Is("pool", "In", "secure")))), answer.Warning, "prefers", []string{web(1, "nodeSelector: {pool: ill}")}},
		{affinityWithoutToleration, "manifests alone", "", web(1, "nodeSelector: {kubernetes.azure.com/scalesetpriority: spot}"), answer.Warning, "usually",
			[]string{web(1, fixture.Affinity(fixture.OnNodes(fixture.Is("kubernetes.azure.com/scalesetpriority", "DoesNotExist"))))}},

		{missingOSSelector, "mixed cluster", cluster + node("w1", "kubernetes.io/os: windows", ""), web(1, ""), answer.Warning, "linux and windows",
			[]string{web(1, "nodeSelector: {kubernetes.io/os: linux}"), web(1, "nodeSelector: {pool: general}")}},
		{missingOSSelector, "os field", cluster + node("w1", "kubernetes.io/os: windows", "{key: os, effect: NoSchedule}"), web(1, "os: {name: windows}"), answer.Warning, "does not read",
			[]string{web(1, ""), web(1, "os: {name: linux}")}},
		{missingArchSelector, "mixed cluster", cluster + node("x1", "kubernetes.io/arch: amd64", "") + node("g1", "kubernetes.io/arch: arm64", ""), web(1, ""), answer.Note, "amd64 and arm64",
			[]string{web(1, "nodeSelector: {kubernetes.io/arch: arm64}"), web(1, "nodeSelector: {pool: general}")}},
		{missingRequests, "none", "", fixture.App{Name: "web", Replicas: 1, Container: "resources: {}"}.String(), answer.Note, "container main",
			[]string{fixture.App{Name: "web", Replicas: 1, Container: "resources: {limits: {memory: 1Gi}}"}.String(), fixture.App{Name: "web", Replicas: 1, Container: "resources: {}", Pod: "resources: {requests: {cpu: 1}}"}.String(),
				fixture.App{Name: "web", Replicas: 1, Container: "resources: {}"}.String() + fixture.Document("{apiVersion: v1, kind: LimitRange, metadata: {name: a}, spec: {limits: [{type: Container, defaultRequest: {cpu: 1}}]}}")}},
		{wrongUnit, "millibytes", "", fixture.App{Name: "web", Replicas: 1, Container: "resources: {requests: {cpu: 512m, memory: 512m}}"}.String(), answer.Warning, "request is only 1 byte, so the scheduler keeps next to no room for it did you mean `512Mi`",
			[]string{fixture.App{Name: "web", Replicas: 1, Container: "resources: {requests: {cpu: 512m, memory: 512M}}"}.String(), fixture.App{Name: "web", Replicas: 1, Container: "resources: {requests: {memory: 1181116006400m}}"}.String(),
				fixture.App{Name: "web", Replicas: 1, Container: "resources: {requests: {memory: 0, ephemeral-storage: 1Ki}}"}.String()}},
		{wrongUnit, "whole millibytes", "", web(1, "initContainers: [{name: init, image: init, resources: {limits: {ephemeral-storage: 2000m}}}]"), answer.Warning, "`2000Mi`", nil},
		{wrongUnit, "no unit", "", web(1, "resources: {limits: {memory: 256}}"), answer.Warning, "`256Mi`", nil},
		{nodeNameBypass, "exists", cluster, web(1, "nodeName: a1"), answer.Warning, "without the scheduler", []string{web(1, "nodeSelector: {"+host+": a1}")}},
		{nodeNameBypass, "missing", cluster, web(1, "nodeName: a9"), answer.Error, "no such node", nil},
	}
}

func nearAndFar(near, far string) string {
	return fixture.Affinity(fixture.With(fixture.Term("app: cache", near)), fixture.Without(fixture.Term("app: cache", far)))
}

func podCases() []ruleCase {
	var large strings.Builder
	for i := range largeCluster {
		large.WriteString(node(fmt.Sprint("n", i), "", ""))
	}
	elsewhere := fixture.App{Replicas: 1, Name: "cache", Namespace: "data"}.String()
	shared := func(name, spec string) string {
		return fixture.App{Replicas: 1, Name: name, Labels: "release: main", Pod: spec}.String()
	}
	needs := func(name, other string) string {
		return fixture.App{Replicas: 1, Name: name, Pod: fixture.Affinity(fixture.With(fixture.Term("app: "+other, host)))}.String()
	}
	hpa := fixture.Document("{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: web}, spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, minReplicas: 2, maxReplicas: %d}}")
	claim := fixture.Document("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [%s], resources: {requests: {storage: 1Gi}}}}")
	mounts := "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}]"
	surge := "updateStrategy: {rollingUpdate: {maxSurge: 10%, maxUnavailable: 0}}"

	return []ruleCase{
		{selectorMatchesNothing, "own pods missed", "", web(2, fixture.Affinity(fixture.Without(fixture.Term("name: web", host)))), answer.Warning, "own pods are `app=web`",
			[]string{web(2, ownByHost), cache + web(2, fixture.Apart("cache", host))}},
		{selectorMatchesNothing, "perhaps deployed apart", "", web(1, fixture.Beside("cache", host)), answer.Note, "unless the cluster has", nil},
		{selectorMatchesNothing, "not in the cluster", cluster + cache, web(1, fixture.Beside("cahce", host)), answer.Error, "did you mean `app=cache`",
			[]string{web(1, fixture.Beside("cache", host)), web(1, fixture.Beside("web", host))}},
		{selectorMatchesNothing, "only nodes are known", nodes, web(1, fixture.Beside("cache", host)), answer.Warning, "cannot be placed", nil},
		{selectorMatchesNothing, "missing", "", web(2, "topologySpreadConstraints: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule}]"), answer.Warning, "no labelSelector",
			[]string{web(2, fixture.Spread("web", zone))}},
		{selectorMatchesNothing, "empty spread", "", web(2, fixture.Spreads("", zone, hard)), answer.Warning, "counts no pod", []string{web(2, fixture.Affinity(fixture.Without(fixture.Term("", host))))}},
		{selectorMatchesNothing, "two terms, two pods", cluster, cache + fixture.App{Replicas: 1, Name: "db"}.String() + web(1, fixture.Affinity(fixture.With(fixture.Term("app: cache", host), fixture.Term("app: db", host)))), answer.Error, "at once",
			[]string{cache + web(1, fixture.Affinity(fixture.With(fixture.Term("app: cache", host), fixture.Term("app: cache", zone))))}},
		{selectorMatchesNothing, "budget", "", cache + budget("web", "maxUnavailable: 1"), answer.Note, "covers no pod", []string{web(2, "") + budget("web", "maxUnavailable: 1")}},
		{spreadOmitsOwnPods, "copied", "", cache + web(2, fixture.Spreads("app: cache", zone, soft)), answer.Warning, "not its own", []string{cache + web(2, fixture.Spreads("app: web", zone, soft))}},

		{selectorTooBroad, "release label", "", shared("db", fixture.Affinity(fixture.Without(fixture.Term("release: main", host)))) + shared("stats", ""), answer.Warning, "Deployment/stats",
			[]string{shared("db", fixture.Apart("db", host)) + shared("stats", ""),
				shared("db", fixture.Affinity(fixture.Without(fixture.Term("release: main", host)))) + fixture.App{Name: "web", Replicas: 1, Namespace: "other", Labels: "release: main"}.String(),
				shared("db", fixture.Affinity(fixture.Without(fixture.Term("app: db", host), fixture.Term("release: main", host)))) + shared("stats", "")}},
		{selectorTooBroad, "newcomer", cluster + shared("db", fixture.Affinity(fixture.Without(fixture.Term("release: main", host)))), shared("stats", ""), answer.Warning, "Deployment/db", []string{cache}},

		{namespaceScope, "manifests alone", "", elsewhere + web(1, fixture.Beside("cache", host)), answer.Warning, "add data",
			[]string{elsewhere + web(1, fixture.Affinity(fixture.With(fixture.Term("app: cache", host, "namespaces: [data]")))), elsewhere + cache + web(1, fixture.Beside("cache", host)),
				elsewhere + web(1, fixture.Affinity(fixture.With(fixture.Term("app: cache", host, "namespaceSelector: {matchLabels: {team: data}}"))))}},
		{namespaceScope, "own namespace left out", cluster, web(2, fixture.Affinity(fixture.Without(fixture.Term("app: web", host, "namespaces: [staging]")))), answer.Warning, "add default",
			[]string{web(2, fixture.Affinity(fixture.Without(fixture.Term("app: web", host, "namespaceSelector: {}"))))}},

		{affinityCycle, "three", "", needs("a", "b") + needs("b", "c") + needs("c", "a") + needs("d", "a"), answer.Error, "1 other workload",
			[]string{needs("a", "b") + needs("b", "cache") + cache, needs("a", "a"), needs("a", "b") + needs("b", "b")}},

		{replicasExceedDomains, "nodes", cluster, web(4, ownByHost), answer.Error, "1 of its 4",
			[]string{web(3, ownByHost), web(4, ownByHost+", "+secure), web(4, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: web", host)))), web(4, fixture.Apart("web", "rack")),
				fixture.App{Name: "web", Kind: "StatefulSet", Replicas: 4, Pod: fixture.Affinity(fixture.Without(fixture.Term("app: web", host, "matchLabelKeys: [apps.kubernetes.io/pod-index]")))}.String()}},
		{replicasExceedDomains, "pools grow", poolFile("name: a, count: 2, max: 5, zones: [a, b]"), web(6, ownByHost), answer.Error, "5 nodes", []string{web(5, ownByHost)}},
		{replicasExceedDomains, "listed zones", "", web(3, fixture.Apart("web", zone)+", nodeSelector: {"+zone+": a}"), answer.Error, "1 zone", []string{web(3, fixture.Apart("web", zone))}},
		{replicasExceedDomains, "host port", cluster, fixture.App{Name: "web", Replicas: 4, Container: withHostPort}.String(), answer.Error, "host port 8080",
			[]string{fixture.App{Name: "web", Replicas: 4, Container: "ports: [{containerPort: 80}]"}.String()}},
		{replicasExceedDomains, "autoscaler", cluster, web(2, ownByHost) + fmt.Sprintf(hpa, 9), answer.Warning, "9 replicas", []string{web(2, ownByHost) + fmt.Sprintf(hpa, 3)}},
		{replicasExceedDomains, "minDomains", cluster, web(3, fixture.Spread("web", zone, "minDomains: 3, nodeTaintsPolicy: Honor")), answer.Error, "minDomains is 3",
			[]string{web(3, fixture.Spread("web", zone, "minDomains: 2, nodeTaintsPolicy: Honor"))}},
		{noSpareDomain, "nodes", cluster, web(3, ownByHost), answer.Warning, "nowhere to go", []string{web(2, ownByHost), web(4, ownByHost)}},

		{rolloutDeadlock, "anti-affinity", cluster, web(3, ownByHost), answer.Error, "rounds down to 0",
			[]string{web(2, ownByHost), fixture.App{Name: "web", Replicas: 3, Pod: ownByHost, Spec: oneAtATime}.String(), fixture.App{Name: "web", Replicas: 3, Pod: ownByHost, Spec: "strategy: {type: Recreate}"}.String(),
				web(3, fixture.Affinity(fixture.Without(fixture.Term("app: web", host, "matchLabelKeys: [pod-template-hash]")))), fixture.App{Name: "web", Kind: "StatefulSet", Replicas: 3, Pod: ownByHost}.String()}},
		{rolloutDeadlock, "no room", cluster, fixture.App{Name: "web", Replicas: 3, Container: "resources: {requests: {cpu: 3}}"}.String(), answer.Warning, "Insufficient cpu",
			[]string{fixture.App{Name: "web", Replicas: 3, Container: "resources: {requests: {cpu: 2}}"}.String()}},
		{rolloutDeadlock, "claim", "", web(1, mounts) + fmt.Sprintf(claim, "ReadWriteOncePod"), answer.Error, "claim data", []string{web(1, mounts) + fmt.Sprintf(claim, "ReadWriteMany")}},
		{rolloutDeadlock, "DaemonSet", "", fixture.App{Name: "web", Kind: "DaemonSet", Container: withHostPort, Spec: surge}.String(), answer.Error, "maxSurge",
			[]string{fixture.App{Name: "web", Kind: "DaemonSet", Container: withHostPort}.String(), fixture.App{Name: "web", Kind: "DaemonSet", Spec: surge}.String()}},

		{missingTopologyLabel, "no node has it", cluster, web(2, fixture.Spread("web", "zone")), answer.Error, "did you mean `" + zone,
			[]string{web(2, fixture.Spread("web", zone)), web(1, fixture.Spread("web", "rack")+", "+secure+", "+onSecure)}},
		{missingTopologyLabel, "some lack it", cluster, web(2, fixture.Apart("web", "rack")+", "+secure), answer.Warning, "3 of the 4 nodes", nil},
		{missingTopologyLabel, "manifests alone", "", web(2, fixture.Spreads("app: web", "kubernetes.io/zone", soft)), answer.Warning, zone,
			[]string{web(2, fixture.Spreads("app: web", "topology.kubernetes.io/rack", soft)), web(2, fixture.Spreads("app: web", "zone", soft))}},

		{singleFailureDomain, "no rule", "", web(2, ""), answer.Note, "no rule keeps", []string{web(1, ""), web(2, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: web", host))))}},
		{singleFailureDomain, "by node only", cluster, web(2, ownByHost), answer.Note, "2 zones",
			[]string{web(2, ownByHost+", "+fixture.Spreads("app: web", zone, soft)), web(2, ownByHost+", nodeSelector: {"+zone+": a}")}},
		{singleFailureDomain, "self-affinity", "", web(3, fixture.Beside("web", host)), answer.Warning, "ties all 3", []string{cache + web(3, fixture.Beside("cache", host))}},

		{spreadCountsOldPods, "Deployment", "", web(4, fixture.Spread("web", zone)), answer.Warning, "pod-template-hash",
			[]string{web(4, fixture.Spread("web", zone, "matchLabelKeys: [pod-template-hash]")), web(4, fixture.Spreads("app: web", zone, soft)), web(1, fixture.Spread("web", zone)),
				fixture.App{Name: "web", Kind: "StatefulSet", Replicas: 4, Pod: fixture.Spread("web", zone)}.String()}},
		{spreadCountsTaintedNodes, "already short", cluster, web(3, fixture.Spread("web", zone)), answer.Error, "such as c",
			[]string{web(3, fixture.Spread("web", zone, "nodeTaintsPolicy: Honor")), web(3, fixture.Spread("web", zone)+", nodeSelector: {pool: general}"),
				web(3, fixture.Spread("web", zone)+", "+secure), web(3, fixture.Spreads("app: web", zone, soft)), web(3, fixture.Spread("web", "kubernetes.io/os"))}},
		{spreadCountsTaintedNodes, "not yet", cluster, web(2, fixture.Spread("web", host)), answer.Warning, "3 in all", nil},

		{budgetBlocksDrain, "rounds up", cluster, web(3, "") + budget("web", "minAvailable: 67%"), answer.Error, "rounds up to 3",
			[]string{web(3, "") + budget("web", "minAvailable: 66%"), web(1, "") + budget("web", "maxUnavailable: 10%"),
				web(1, "") + budget("web", "minAvailable: 1") + fmt.Sprintf(hpa, 4), fixture.App{Name: "web", Kind: "DaemonSet"}.String() + budget("web", "maxUnavailable: 0")}},
		{budgetBlocksDrain, "manifests alone", "", web(3, "") + budget("web", "maxUnavailable: 0"), answer.Warning, "maxUnavailable is 0", []string{budget("web", "minAvailable: 1")}},
		{budgetBlocksDrain, "scaled down under it", cluster + web(3, "") + budget("web", "minAvailable: 2"), web(2, ""), answer.Error, "PodDisruptionBudget/web", []string{web(3, "")}},
		{budgetBlocksDrain, "two budgets", "", web(3, "") + budget("a", "maxUnavailable: 1") + budget("b", "maxUnavailable: 1"), answer.Error, "more than one", nil},
		{missingBudget, "none", "", web(2, ""), answer.Note, "both replicas", []string{web(1, ""), web(2, "") + budget("web", "maxUnavailable: 1")}},

		{costlyRule, "large cluster", large.String(), web(2, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: web", host)))), answer.Note, "ScheduleAnyway",
			[]string{web(2, fixture.Spreads("app: web", host, soft)), web(2, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: cache", host))))}},
		{costlyRule, "names by selector", "", web(1, fixture.Affinity(fixture.Without(fixture.Term("app: web", host, "namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: default}}")))), answer.Note, "`namespaces: [default]`",
			[]string{web(2, fixture.Affinity(fixture.RatherWithout(fixture.Term("app: web", host))))}},
	}
}

// An error claims that something is certain to fail, so a plan must see it fail.
func TestErrorsFailInAPlan(t *testing.T) {
	for _, c := range slices.Concat(nodeCases(), podCases(), deviceCases()) {
		// A plan runs no drain and no second rollout, and does not read os.name.
		if c.severity != answer.Error || c.rule == budgetBlocksDrain || c.rule == rolloutDeadlock || c.name == "other system" {
			continue
		}
		snapshot := must(source.ReadSnapshot(t.Context(), text(cmp.Or(c.cluster, cluster))))(t)
		manifests := must(source.ReadManifests(t.Context(), text(c.flawed)))(t)
		if result := must(forecast.Make(must(sim.Load(snapshot, sim.Settings{}))(t), manifests, forecast.Options{}))(t); result.OK() {
			t.Errorf("%s/%s: the plan places every pod", c.rule, c.name)
		}
	}
}

// A deadlock that is called certain must stop a real change of template, and the fix that is offered must free it.
func TestDeadlockedRolloutsStick(t *testing.T) {
	for strategy, stuck := range map[string]bool{"": true, oneAtATime: false} {
		running := fixture.App{Name: "web", Replicas: 3, Pod: ownByHost, Spec: strategy}
		changed := running
		changed.Labels = "version: next"
		w := must(sim.Load(must(source.ReadSnapshot(t.Context(), text(cluster)))(t), sim.Settings{}))(t)
		must(w.Install(must(source.ReadManifests(t.Context(), text(running.String())))(t)))(t)
		raised := len(of(must(Run(w, nil, Options{Cluster: true}))(t), rolloutDeadlock)) > 0
		rolled := must(w.Install(must(source.ReadManifests(t.Context(), text(changed.String())))(t)))(t).Workloads[0]
		if raised != stuck || rolled.Stuck() != stuck {
			t.Errorf("strategy %q: raised is %v and stuck is %v, want both %v", strategy, raised, rolled.Stuck(), stuck)
		}
	}
}

func TestRules(t *testing.T) {
	cases := slices.Concat(nodeCases(), podCases(), deviceCases())
	for _, c := range cases {
		t.Run(c.rule+"/"+c.name, func(t *testing.T) {
			result := must(run(t, c.cluster, c.flawed, Options{}))(t)
			found := of(result, c.rule)
			if len(found) == 0 {
				t.Fatalf("not raised; got %+v", result.Findings)
			}
			for _, f := range found {
				if f.Severity != c.severity || !strings.Contains(f.Text+" "+f.Help, c.says) || f.Help == "" || f.Line == 0 {
					t.Errorf("got %+v\nwant a %s with a line and a fix that says %q", f, c.severity, c.says)
				}
			}
			for _, manifests := range c.sound {
				if found := of(must(run(t, c.cluster, manifests, Options{}))(t), c.rule); len(found) > 0 {
					t.Errorf("raised %+v\non the look-alike\n%s", found[0], manifests)
				}
			}
		})
	}
	for _, r := range Rules {
		if !slices.ContainsFunc(cases, func(c ruleCase) bool { return c.rule == r.Name && len(c.sound) > 0 }) {
			t.Errorf("%s has no case with a look-alike", r.Name)
		}
	}
}
