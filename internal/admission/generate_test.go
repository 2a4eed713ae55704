package admission_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
)

// admissionCluster has a namespace for each way of limiting pods.
const admissionCluster = `
apiVersion: v1
kind: List
items:
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: usual}, value: 10, globalDefault: true}
- {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: polite}, value: 100, preemptionPolicy: Never}
- apiVersion: node.k8s.io/v1
  kind: RuntimeClass
  metadata: {name: sandbox}
  handler: sandbox
  overhead: {podFixed: {cpu: 250m, memory: 128Mi}}
  scheduling:
    nodeSelector: {disk: ssd}
    tolerations: [{key: a, operator: Exists}, {key: b, operator: Equal, value: x, effect: NoSchedule}]
- {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}, handler: plain}
- apiVersion: v1
  kind: LimitRange
  metadata: {name: defaults, namespace: defaulted}
  spec: {limits: [{type: Container, default: {cpu: 500m, memory: 1Gi}, defaultRequest: {cpu: 200m}}]}
- apiVersion: v1
  kind: LimitRange
  metadata: {name: bounds, namespace: bounded}
  spec:
    limits:
    - {type: Container, min: {cpu: 200m}, max: {cpu: 1500m}, maxLimitRequestRatio: {cpu: 3}}
    - {type: Pod, min: {memory: 100Mi}, max: {cpu: 2, memory: 3Gi}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: compute, namespace: defaulted}
  spec: {hard: &compute {cpu: 4, limits.memory: 4Gi, requests.example.com/gpu: 1, pods: 5}}
  status: {hard: *compute, used: {cpu: 2500m, limits.memory: 1Gi, requests.example.com/gpu: 0, pods: 2}}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: strict, namespace: strict}
  spec: {hard: &strict {requests.cpu: 2, memory: 2Gi}, scopes: [NotTerminating, NotBestEffort]}
  status: {hard: *strict, used: {requests.cpu: 0, memory: 0}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: idle}, spec: {hard: &none {pods: 0}, scopes: [BestEffort]}, status: &full {hard: *none, used: *none}}
- {apiVersion: v1, kind: ResourceQuota, metadata: {name: q, namespace: closed}, spec: {hard: *none, scopes: [CrossNamespacePodAffinity]}, status: *full}
- apiVersion: v1
  kind: ResourceQuota
  metadata: {name: q, namespace: ranked}
  spec: {hard: *none, scopeSelector: {matchExpressions: [{scopeName: PriorityClass, operator: NotIn, values: [usual]}]}}
  status: *full
`

// A generator writes pods in flow-style YAML. If sloppy, it makes a slip now and then.
type generator struct {
	*rand.Rand
	sloppy bool
}

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// slip returns the sound text, or rarely one of the doubtful ones.
func (g generator) slip(sound string, doubtful ...string) string {
	if g.sloppy && g.IntN(16) == 0 {
		return g.pick(doubtful...)
	}
	return sound
}

// maybe returns a field one time in n.
func (g generator) maybe(n int, name, value string) string {
	if g.IntN(n) != 0 {
		return ""
	}
	return name + ": " + value + ", "
}

func (g generator) key() string {
	return g.slip(g.pick("zone", "example.com/rack"), `""`, "a/b/c", "-a", "UPPER", "Example.com/a")
}

func (g generator) value() string {
	return g.slip(g.pick("x", "ssd"), `""`, `"a b"`, `"1.5"`, `"-1"`, strings.Repeat("v", 64))
}

func (g generator) pod() string {
	return fmt.Sprintf("{apiVersion: v1, kind: Pod, metadata: {name: p, namespace: %s, labels: {app: a, track: blue}}, spec: {%s}}",
		g.pick("default", "defaulted", "defaulted", "bounded", "bounded", "strict", "idle", "closed", "ranked"),
		g.podSpec()+
			g.maybe(4, "priorityClassName", g.pick("polite", "polite", "system-node-critical", "missing"))+
			g.maybe(20, "priority", g.pick("10", "100"))+
			g.maybe(20, "preemptionPolicy", "Never")+
			g.maybe(4, "runtimeClassName", g.pick("sandbox", "sandbox", "sandbox", "plain", "missing"))+
			g.maybe(30, "overhead", "{cpu: 250m}")+
			g.maybe(6, "activeDeadlineSeconds", "60"))
}

func (g generator) podSpec() string {
	containers := g.container("main")
	if g.IntN(3) == 0 {
		containers += ", " + g.container(g.slip("second", "main", "Second"))
	}
	return "containers: [" + containers + "], " +
		g.maybe(4, "initContainers", "["+strings.Replace(g.container("init"), "{", "{"+g.maybe(2, "restartPolicy", "Always"), 1)+"]") +
		g.maybe(10, "resources", "{"+g.maybe(2, "requests", "{memory: 7Gi}")+"limits: {"+g.pick("cpu: 6", "memory: 8Gi")+"}}") +
		g.maybe(8, "hostNetwork", "true") +
		g.maybe(3, "nodeSelector", "{disk: "+g.value()+"}") +
		g.maybe(2, "tolerations", "["+g.toleration()+", "+g.toleration()+"]") +
		g.maybe(3, "topologySpreadConstraints", "["+g.spread()+g.slip("", ", "+g.spread())+"]") +
		g.maybe(2, "affinity", "{"+
			g.maybe(2, "nodeAffinity", g.rules("{nodeSelectorTerms: ["+g.slip(g.nodeTerm(), "", "{}")+"]}", "preference: "+g.nodeTerm()))+
			g.maybe(2, g.pick("podAffinity", "podAntiAffinity"), g.rules("["+g.podTerm()+"]", "podAffinityTerm: "+g.podTerm()))+"}")
}

func (g generator) container(name string) string {
	requests := g.maybe(2, "cpu", g.slip(g.pick("0", "100m", "0.25", "1"), "-1", "3")) + g.maybe(2, "memory", g.pick("64Mi", "1Gi", "2Gi"))
	limits := g.maybe(2, "cpu", g.pick("1", "2")) + g.maybe(2, "memory", "2Gi") + g.maybe(8, "example.com/gpu", g.slip(g.pick("1", "2"), "500m"))
	return fmt.Sprintf("{name: %s, image: a, resources: {requests: {%s}, limits: {%s}}, %s}", name,
		requests+g.slip("", "example.com/gpu: 1", "gpu: 1", "ephemeral-storage: 1Gi"), limits+g.slip("", "hugepages-2Mi: 4Mi", "storage: 1Gi"),
		g.maybe(4, "ports", fmt.Sprintf("[{containerPort: %d, %s}]", 8000+len(name), g.slip("", "hostPort: 80", "hostPort: 70000", "protocol: tcp", "name: a_b"))))
}

func (g generator) toleration() string {
	return g.slip(g.pick(
		"{operator: Exists}", "{key: a, operator: Exists, effect: NoSchedule}", "{key: b, operator: Equal, value: x}", "{key: a, value: x}",
		"{key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 30}",
		"{key: node.kubernetes.io/unreachable, value: x}", "{operator: Exists, effect: NoSchedule}",
	), "{value: x}", "{key: a, operator: Exists, value: x}", "{key: a, operator: In}", "{key: a, effect: Never}", "{key: a, tolerationSeconds: 1}", "{key: a, value: a b}")
}

func (g generator) rules(required, preferred string) string {
	return "{" + g.maybe(2, "requiredDuringSchedulingIgnoredDuringExecution", required) +
		g.maybe(2, "preferredDuringSchedulingIgnoredDuringExecution", fmt.Sprintf("[{weight: %s, %s}]", g.slip("100", "0", "101"), preferred)) + "}"
}

func (g generator) expression() string {
	return fmt.Sprintf("{key: %s, operator: %s, values: [%s]}", g.key(), g.slip(g.pick("In", "NotIn"), "Exists", "Gt", "in"), g.slip(g.value(), "", "a, b"))
}

func (g generator) nodeTerm() string {
	return "{matchExpressions: [" + g.expression() + "], " +
		g.maybe(4, "matchFields", fmt.Sprintf("[{key: %s, operator: %s, values: [%s]}]", g.slip("metadata.name", "name"), g.slip("In", "Exists"), g.slip("n1", "n1, n2", "N_1"))) + "}"
}

func (g generator) selector() string {
	return g.slip("labelSelector: {matchLabels: {app: a}, "+g.maybe(3, "matchExpressions", "["+g.expression()+"]")+"}, ", "", "labelSelector: {}, ") +
		g.maybe(2, "matchLabelKeys", g.slip(g.pick("[track]", "[track, absent]"), "[app]", "[-a]", "[zone]"))
}

func (g generator) podTerm() string {
	return "{topologyKey: " + g.key() + ", " + g.selector() + g.maybe(4, "mismatchLabelKeys", g.slip("[app]", "[track]")) +
		g.maybe(4, "namespaces", g.slip("[other]", "[Other]")) + g.maybe(6, "namespaceSelector", "{}") + "}"
}

func (g generator) spread() string {
	return fmt.Sprintf("{maxSkew: %s, topologyKey: %s, whenUnsatisfiable: %s, %s}", g.slip("1", "0"), g.key(), g.slip("DoNotSchedule", "ScheduleAnyway", `""`),
		g.selector()+g.maybe(3, "minDomains", g.slip("2", "0"))+g.maybe(3, "nodeTaintsPolicy", g.slip("Honor", "honor")))
}
