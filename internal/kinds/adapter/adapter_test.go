package adapter

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	resourcehelper "k8s.io/component-helpers/resource"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/kinds"
)

// objects reads YAML documents, or else the manifests of the case of this name.
func objects(t testing.TB, text string) (all []*unstructured.Unstructured) {
	t.Helper()
	if file, err := os.ReadFile("../../../testdata/cases/operators/" + text + "/app.yaml"); err == nil {
		text = string(file)
	}
	for document := range strings.SplitSeq(text, "\n---\n") {
		object := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(document), object); err != nil {
			t.Fatal(err)
		}
		if object.GetNamespace() == "" {
			object.SetNamespace("default")
		}
		all = append(all, object)
	}
	return all
}

// tryExpand expands the first object, among the rest.
func tryExpand(c Catalog, all []*unstructured.Unstructured) (*Expansion, error) {
	return c.Expand(all[0], func(q Query) []*unstructured.Unstructured {
		return slices.DeleteFunc(slices.Clone(all), func(o *unstructured.Unstructured) bool {
			kind, _, _ := strings.Cut(q.Kind, ".")
			return o.GetKind() != kind || q.Name != "" && q.Name != o.GetName() || !labels.SelectorFromSet(q.Labels).Matches(labels.Set(o.GetLabels()))
		})
	})
}

func expand(t testing.TB, text string) *Expansion {
	t.Helper()
	e, err := tryExpand(Catalog{}, objects(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return e
}

// summary has a line for each fact that a fact sheet would state.
func summary(e *Expansion) string {
	var lines []string
	add := func(format string, args ...any) { lines = append(lines, fmt.Sprintf(format, args...)) }
	if reason := e.Unchecked + e.Uncovered(nil); reason != "" {
		return "unchecked: " + reason
	}
	places := Places(e.Sets, nil)
	for _, s := range e.Sets {
		requests := resourcehelper.PodRequests(&v1.Pod{Spec: s.Template.Spec}, resourcehelper.PodResourcesOptions{})
		add("%s: %d of %s/%s, %s", strings.TrimSuffix(s.Object.GetKind()+"/"+s.Object.GetName()+"/"+s.Part, "/"), s.Replicas, requests.Cpu(), requests.Memory(), rolloutOf(s))
		if s.Style == kinds.Ordinal && s.Replicas > 0 {
			first, last := 0, s.Replicas-1
			if s.PooledOrdinals {
				first, last = places[s][first], places[s][last]
			}
			add("  pods %s to %s", s.Member(first).Name, s.Member(last).Name)
			for _, c := range s.Claims {
				add("  claim %s %s %v", s.Member(first).Claims[c.Name], c.Spec.Resources.Requests.Storage(), treeOf(c.Spec.StorageClassName))
			}
		}
		for _, rule := range rulesOf(&s.Template.Spec) {
			add("  %s", rule)
		}
	}
	for _, b := range e.Budgets {
		add("budget %s: min %v max %v of %s", b.Name, b.Spec.MinAvailable, b.Spec.MaxUnavailable, metav1.FormatLabelSelector(b.Spec.Selector))
	}
	return strings.NewReplacer(" <nil>", " -", "leaderworkerset.sigs.k8s.io/", "", "jobset.sigs.k8s.io/", "", "elasticsearch.k8s.elastic.co/", "", "app.kubernetes.io/", "app/").Replace(strings.Join(lines, "\n"))
}

func rolloutOf(s *Set) string {
	text := fmt.Sprintf("%q", s.Rollout.Type)
	if s.Rollout.MaxSurge != nil {
		text += fmt.Sprintf(" +%v", s.Rollout.MaxSurge)
	}
	if s.InWaves {
		text += " in waves"
	}
	return text
}

func rulesOf(spec *v1.PodSpec) (rules []string) {
	add := func(format string, args ...any) { rules = append(rules, fmt.Sprintf(format, args...)) }
	if len(spec.NodeSelector) > 0 {
		add("on %s", labels.Set(spec.NodeSelector))
	}
	for _, t := range spec.Tolerations {
		add("tolerates %s=%s", t.Key, t.Value)
	}
	for _, c := range spec.TopologySpreadConstraints {
		add("spread by %s over %s", c.TopologyKey, metav1.FormatLabelSelector(c.LabelSelector))
	}
	term := func(verb string, t v1.PodAffinityTerm) {
		add("%s by %s: %s", verb, t.TopologyKey, strings.Join(slices.Concat([]string{metav1.FormatLabelSelector(t.LabelSelector)}, t.MatchLabelKeys, t.MismatchLabelKeys), " & "))
	}
	a := spec.Affinity
	if a == nil {
		return rules
	}
	if a.NodeAffinity != nil {
		for _, t := range a.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms {
			add("needs %v", t.MatchExpressions)
		}
	}
	if a.PodAffinity != nil {
		for _, t := range a.PodAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			term("joins", t)
		}
	}
	if a.PodAntiAffinity != nil {
		for _, t := range a.PodAntiAffinity.RequiredDuringSchedulingIgnoredDuringExecution {
			term("shuns", t)
		}
		for _, t := range a.PodAntiAffinity.PreferredDuringSchedulingIgnoredDuringExecution {
			term(fmt.Sprint("avoids ", t.Weight), t.PodAffinityTerm)
		}
	}
	return rules
}

func resourceOf(apiVersion, kind, spec string) string {
	return fmt.Sprintf("{apiVersion: %s, kind: %s, metadata: {name: x}, spec: {%s}}", apiVersion, kind, spec)
}

func rollout(spec string) string { return resourceOf("argoproj.io/v1alpha1", "Rollout", spec) }
func postgres(spec string) string {
	return resourceOf("postgresql.cnpg.io/v1", "Cluster", "storage: {size: 1Gi}, "+spec)
}
func monitoring(kind, spec string) string { return resourceOf("monitoring.coreos.com/v1", kind, spec) }
func elastic(spec string) string {
	return resourceOf("elasticsearch.k8s.elastic.co/v1", "Elasticsearch", spec)
}

const (
	oneCore    = `{metadata: {labels: {app: x}}, spec: {containers: [{name: c, image: c, resources: {requests: {cpu: 1}}}]}}`
	rayCluster = `headGroupSpec: {template: ` + oneCore + `}, workerGroupSpecs: [{groupName: g, replicas: 9, maxReplicas: 3, numOfHosts: 2, resources: {GPU: "8"}, template: ` + oneCore + `}]`
)

func TestResourcesLeadToTheirPods(t *testing.T) {
	for _, c := range []struct{ resource, want string }{
		{"argo-rollouts", `Rollout/checkout: 5 of 250m/256Mi, "RollingUpdate" +25%`},
		{rollout(`replicas: 4, template: ` + oneCore + `, strategy: {blueGreen: {activeService: x}}`), `Rollout/x: 4 of 1/0, "RollingUpdate" +100% in waves`},
		{rollout(`template: ` + oneCore + `, strategy: {canary: {maxSurge: 1, trafficRouting: {istio: {}}}}`), `Rollout/x: 1 of 1/0, "RollingUpdate" +100% in waves`},
		{rollout(`replicas: 10, template: ` + oneCore + `, strategy: {canary: {trafficRouting: {}, dynamicStableScale: true, steps: [{setWeight: 20}, {pause: {}}, {setWeight: 75}]}}`),
			`Rollout/x: 10 of 1/0, "RollingUpdate" +6 in waves`},
		{rollout(`replicas: 2, workloadRef: {kind: Deployment, name: x}`) + "\n---\n" + resourceOf("apps/v1", "Deployment", `replicas: 7, template: `+oneCore),
			`Rollout/x: 2 of 1/0, "RollingUpdate" +25%`},
		{rollout(`workloadRef: {kind: Deployment, name: x}`), `unchecked: it refers to Deployment/x, which is neither in the cluster nor among the manifests`},
		{rollout(`replicas: 1`), `unchecked: spec.template.spec.containers is not set, and its adapter has no default for its pods' containers`},

		{"cloudnative-pg", `
Cluster/orders-db: 3 of 1/4Gi, "RollingUpdate"
  pods orders-db-1 to orders-db-3
  claim orders-db-1 50Gi fast
  claim orders-db-1-wal 10Gi fast
  on pool=data
  tolerates dedicated=data
  shuns by topology.kubernetes.io/zone: cnpg.io/cluster in (orders-db),cnpg.io/podRole in (instance)
budget orders-db-primary: min 1 max - of cnpg.io/cluster=orders-db,cnpg.io/instanceRole=primary
budget orders-db: min 1 max - of cnpg.io/cluster=orders-db,cnpg.io/instanceRole=replica`},
		{postgres(`enablePDB: false, tablespaces: [{name: big, storage: {size: 2Gi, pvcTemplate: {storageClassName: slow, resources: {requests: {storage: 9Gi}}}}}]`), `
Cluster/x: 1 of 0/0, "RollingUpdate"
  pods x-1 to x-1
  claim x-1 1Gi -
  claim x-1-tbs-big 2Gi slow
  avoids 100 by kubernetes.io/hostname: cnpg.io/cluster in (x),cnpg.io/podRole in (instance)`},
		{postgres(`instances: 3, affinity: {enablePodAntiAffinity: false}, nodeMaintenanceWindow: {inProgress: true}`), `
Cluster/x: 3 of 0/0, "RollingUpdate"
  pods x-1 to x-3
  claim x-1 1Gi -
budget x-primary: min 1 max - of cnpg.io/cluster=x,cnpg.io/instanceRole=primary`},
		{postgres(`plugins: [{name: barman}], later: {nodeSelector: {a: b}}`),
			`unchecked: spec.later.nodeSelector and spec.plugins may bear on where its pods go, and its adapter does not cover them`},
		{resourceOf("postgresql.cnpg.io/v1", "Pooler", `instances: 2, cluster: {name: db}, deploymentStrategy: {type: Recreate}`), `Pooler/x: 2 of 0/0, "Recreate"`},

		{monitoring("Prometheus", `replicas: 2, shards: 2, thanos: {resources: {requests: {cpu: 100m}}}, resources: {requests: {cpu: 1}},
			containers: [{name: config-reloader, resources: {requests: {memory: 60Mi}}}], storage: {volumeClaimTemplate: {spec: {resources: {requests: {storage: 5Gi}}}}},
			shardingStrategy: {mode: Topology, topology: {values: [a, b]}}, topologySpreadConstraints: [{topologyKey: rack, additionalLabelSelectors: OnResource}]`), `
Prometheus/x: 2 of 1110m/60Mi, "RollingUpdate"
  pods prometheus-x-0 to prometheus-x-1
  claim prometheus-x-db-prometheus-x-0 5Gi -
  on topology.kubernetes.io/zone=a
  spread by rack over app/instance=x,app/managed-by=prometheus-operator,app/name=prometheus,operator.prometheus.io/name=x,prometheus=x
Prometheus/x/shard-1: 2 of 1110m/60Mi, "RollingUpdate"
  pods prometheus-x-shard-1-0 to prometheus-x-shard-1-1
  claim prometheus-x-db-prometheus-x-shard-1-0 5Gi -
  on topology.kubernetes.io/zone=b
  spread by rack over app/instance=x,app/managed-by=prometheus-operator,app/name=prometheus,operator.prometheus.io/name=x,prometheus=x`},
		{monitoring("Alertmanager", `resources: {limits: {memory: 1Gi}}, storage: {emptyDir: {}, volumeClaimTemplate: {}}`), `
Alertmanager/x: 1 of 10m/250Mi, "RollingUpdate"
  pods alertmanager-x-0 to alertmanager-x-0`},
		{monitoring("PrometheusAgent", `mode: DaemonSet`), `PrometheusAgent/x: 1 of 10m/50Mi, "RollingUpdate"`},
		{monitoring("ThanosRuler", `hostNetwork: true`), `unchecked: spec.hostNetwork may bear on where its pods go, and its adapter does not cover that`},

		{"strimzi", `
KafkaNodePool/brokers: 3 of 2/8Gi, "RollingUpdate"
  pods events-brokers-0 to events-brokers-2
  claim data-0-events-brokers-0 200Gi fast
  needs [{topology.kubernetes.io/zone Exists []}]
  shuns by kubernetes.io/hostname: strimzi.io/cluster=events,strimzi.io/pool-name=brokers
KafkaNodePool/control: 3 of 500m/1Gi, "RollingUpdate"
  pods events-control-3 to events-control-5
  claim data-events-control-3 10Gi -
  tolerates dedicated=stream
budget events-kafka: min 5 max - of strimzi.io/cluster=events,strimzi.io/kind=Kafka,strimzi.io/name=events-kafka`},
		{resourceOf("kafka.strimzi.io/v1", "Kafka", `kafka: {template: {pod: {tolerations: [{key: a}]}}}, entityOperator: {topicOperator: {resources: {requests: {cpu: 1}}}, userOperator: {}}`) +
			"\n---\n{apiVersion: kafka.strimzi.io/v1, kind: KafkaNodePool, metadata: {name: p, labels: {strimzi.io/cluster: x}}, spec: {replicas: 0, roles: [broker], template: {pod: {}}}}", `
KafkaNodePool/p: 0 of 0/0, "RollingUpdate"
Kafka/x/entity-operator: 1 of 1/0, "Recreate" +1
budget x-kafka: min 0 max - of strimzi.io/cluster=x,strimzi.io/kind=Kafka,strimzi.io/name=x-kafka
budget x-entity-operator: min - max 1 of strimzi.io/cluster=x,strimzi.io/kind=Kafka,strimzi.io/name=x-entity-operator`},
		{resourceOf("kafka.strimzi.io/v1", "Kafka", `kafka: {}`), `unchecked: its KafkaNodePools are neither in the cluster nor among the manifests`},
		{resourceOf("kafka.strimzi.io/v1beta2", "KafkaConnect", `rack: {topologyKey: rack}`), `
KafkaConnect/x: 3 of 0/0, "RollingUpdate"
  pods x-connect-0 to x-connect-2
  needs [{rack Exists []}]
budget x-connect: min 2 max - of strimzi.io/cluster=x,strimzi.io/kind=KafkaConnect,strimzi.io/name=x-connect`},

		{"eck", `
Elasticsearch/logs/master: 3 of 100m/2Gi, "RollingUpdate"
  pods logs-es-master-0 to logs-es-master-2
  claim elasticsearch-data-logs-es-master-0 1Gi -
  avoids 100 by kubernetes.io/hostname: cluster-name=logs
Elasticsearch/logs/hot: 2 of 2/8Gi, "RollingUpdate"
  pods logs-es-hot-0 to logs-es-hot-1
  claim elasticsearch-data-logs-es-hot-0 300Gi fast
  on disk=ssd
  avoids 100 by kubernetes.io/hostname: cluster-name=logs
budget logs-es-default: min 4 max - of cluster-name=logs`},
		{elastic(`secureSettings: [{secretName: s}], nodeSets: [{name: a, count: 1, config: {node: {roles: [master]}}, podTemplate: {spec: {affinity: {}, volumes: [{name: elasticsearch-data, emptyDir: {}}]}}},
			{name: b, count: 2, config: {node.roles: [data_hot]}, resources: {requests: {memory: 1Gi}}, zoneAwareness: {zones: [p, q]}, podTemplate: {spec: {affinity: {}}}}]`), `
Elasticsearch/x/a: 1 of 500m/2Gi, "RollingUpdate"
  pods x-es-a-0 to x-es-a-0
  needs [{topology.kubernetes.io/zone Exists []}]
Elasticsearch/x/b: 2 of 500m/1Gi, "RollingUpdate"
  pods x-es-b-0 to x-es-b-1
  claim elasticsearch-data-x-es-b-0 1Gi -
  spread by topology.kubernetes.io/zone over cluster-name=x,statefulset-name=x-es-b
  needs [{topology.kubernetes.io/zone In [p q]}]
budget x-es-default: min 3 max - of cluster-name=x`},
		{elastic(`podDisruptionBudget: {}, nodeSets: [{name: a, podTemplate: {spec: {affinity: {}}}}]`), `Elasticsearch/x/a: 0 of 100m/2Gi, "RollingUpdate"`},
		{resourceOf("kibana.k8s.elastic.co/v1", "Kibana", `count: 2`), `Kibana/x: 2 of 100m/2Gi, "RollingUpdate" +25%`},

		{resourceOf("ray.io/v1", "RayCluster", `enableInTreeAutoscaling: true, `+rayCluster), `
RayCluster/x/head: 1 of 1500m/512Mi, ""
RayCluster/x/g-worker: 6 of 1/256Mi, ""`},
		{resourceOf("ray.io/v1", "RayJob", `rayClusterSpec: {`+rayCluster+`}`), `
RayJob/x/head: 1 of 1/0, ""
RayJob/x/g-worker: 6 of 1/256Mi, ""
RayJob/x/submitter: 1 of 500m/200Mi, ""`},
		{resourceOf("ray.io/v1", "RayJob", `clusterSelector: {a: b}, submissionMode: HTTPMode`), ``},
		{resourceOf("ray.io/v1", "RayService", `rayClusterConfig: {`+rayCluster+`}`), `
RayService/x/head: 1 of 1/0, "RollingUpdate" +100% in waves
RayService/x/g-worker: 6 of 1/256Mi, "RollingUpdate" +100% in waves`},

		{"jobset", `
JobSet/sim/driver-0: 1 of 500m/1Gi, ""
JobSet/sim/shard-0: 3 of 2/4Gi, ""
  joins by example.com/rack: jobset-name & job-key
  shuns by example.com/rack: jobset-name & job-key
JobSet/sim/shard-1: 3 of 2/4Gi, ""
  joins by example.com/rack: jobset-name & job-key
  shuns by example.com/rack: jobset-name & job-key`},
		{"leaderworkerset", `
LeaderWorkerSet/chat/leaders: 2 of 2/8Gi, "RollingUpdate" +1
  pods chat-0 to chat-1
  joins by example.com/rack: name & group-key
  shuns by example.com/rack: name & group-key
LeaderWorkerSet/chat/workers: 4 of 4/16Gi, "" +2
  pods chat-0-1 to chat-1-2
  joins by example.com/rack: name=chat,worker-index=0 & group-index`},
	} {
		want := strings.TrimPrefix(c.want, "\n")
		if diff := cmp.Diff(want, summary(expand(t, c.resource))); diff != "" {
			t.Errorf("%s:\n%s", c.resource, diff)
		}
		reduced := objects(t, c.resource)
		for i, object := range reduced {
			if a := (Catalog{}).For(object.GroupVersionKind().GroupKind()); a != nil {
				reduced[i], _ = a.Reduce(object, func(_ string, part map[string]any) (map[string]any, error) { return part, nil })
			}
		}
		if e, err := tryExpand(Catalog{}, reduced); err != nil || summary(e) != want {
			t.Errorf("%s: as a snapshot holds it, got %v and\n%s", c.resource, err, summary(e))
		}
	}
}

func TestPodsHaveTheLabelsThatTheirOperatorsRulesSelect(t *testing.T) {
	for _, c := range []struct {
		resource   string
		set, place int
		want       string
	}{
		{"cloudnative-pg", 0, 1, "cnpg.io/cluster=orders-db,cnpg.io/podRole=instance,cnpg.io/instanceName=orders-db-2,cnpg.io/instanceRole=replica,app.kubernetes.io/name=postgresql"},
		{"strimzi", 1, 4, "strimzi.io/name=events-kafka,strimzi.io/pool-name=control,strimzi.io/broker-role=false,strimzi.io/controller-role=true,strimzi.io/pod-name=events-control-4"},
		{"eck", 1, 0, "elasticsearch.k8s.elastic.co/statefulset-name=logs-es-hot,elasticsearch.k8s.elastic.co/node-master=false,elasticsearch.k8s.elastic.co/node-data=true"},
		{"jobset", 2, 0, "jobset.sigs.k8s.io/replicatedjob-name=shard,jobset.sigs.k8s.io/job-index=1,jobset.sigs.k8s.io/job-key"},
		{"leaderworkerset", 1, 3, "leaderworkerset.sigs.k8s.io/group-index=1,leaderworkerset.sigs.k8s.io/worker-index=2,leaderworkerset.sigs.k8s.io/name=chat"},
	} {
		s := expand(t, c.resource).Sets[c.set]
		got := s.Member(c.place).Labels
		maps.Copy(got, s.Template.Labels)
		if want, err := labels.Parse(c.want); err != nil || !want.Matches(labels.Set(got)) || !s.Selects(got) {
			t.Errorf("%s: got %v, %v", c.resource, got, err)
		}
	}
}

func TestTheBuiltInAdaptersPassAUsersChecks(t *testing.T) {
	for _, a := range (Catalog{}).All() {
		for _, err := range a.check() {
			t.Errorf("%s: %v", a.Kind, err)
		}
	}
}

func TestPlacesAreKeptAndTheLowestFreeOnesTaken(t *testing.T) {
	sets := expand(t, "strimzi").Sets
	got := Places(sets, map[*Set][]int{sets[0]: {7, 1}, sets[1]: {0, 2, 9, 4}})
	if !slices.Equal(got[sets[0]], []int{1, 3, 7}) || !slices.Equal(got[sets[1]], []int{0, 2, 4}) {
		t.Errorf("got %v and %v", got[sets[0]], got[sets[1]])
	}
}

func BenchmarkExpand(b *testing.B) {
	all := objects(b, "eck")
	for b.Loop() {
		if _, err := tryExpand(Catalog{}, all); err != nil {
			b.Fatal(err)
		}
	}
}
