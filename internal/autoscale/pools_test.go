package autoscale_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

func poolFile(entries string) string {
	return "apiVersion: berth.dev/v1\nkind: NodePools\npools: [" + entries + "]"
}

func nodePool(name, spec, nodeSpec string) string {
	return fmt.Sprintf("apiVersion: karpenter.sh/v1\nkind: NodePool\nmetadata: {name: %s}\nspec: {%s template: {spec: {%s}}}", name, spec, nodeSpec)
}

func node(name, zone, labels, spec string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Node\nmetadata: {name: %s, labels: {topology.kubernetes.io/zone: %s, %s}}\nspec: {%s}\n"+
		"status: {capacity: {cpu: 4, memory: 16Gi, pods: 110}}", name, zone, labels, spec)
}

func asking(resources string) string {
	return "containers: [{name: a, image: a, resources: {limits: {" + resources + "}}}], "
}

func newPod(t testing.TB, name, spec string) *v1.Pod {
	pod, err := admission.NewChain().Admit(fixture.Parse(t,
		fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {name: %s, namespace: default, labels: {app: a}}\nspec: {%s}", name, spec))[0].(*v1.Pod))
	kubetest.Must(t, err)
	return pod
}

func load(t testing.TB, autoscaled bool, documents ...string) (*autoscale.Set, *engine.Cluster) {
	objects := fixture.Parse(t, strings.Join(documents, "\n---\n"))
	c := engine.New(nil)
	for _, obj := range objects {
		admission.Default(obj)
		c.Apply(obj.DeepCopyObject())
	}
	snapshot := object.SnapshotOf(objects)
	set, err := autoscale.Load(snapshot.Objects, autoscale.Facts{Autoscaled: autoscaled || autoscale.Runs(snapshot.Pods)})
	kubetest.Must(t, err)
	for _, node := range set.Described {
		c.Apply(node)
	}
	return set, c
}

// fill places up to 50 copies of a pod, adding nodes as offered, and returns those nodes.
func fill(t *testing.T, set *autoscale.Set, c *engine.Cluster, spec string) (added []*v1.Node) {
	for i := range 50 {
		pod := newPod(t, fmt.Sprint("p", i), spec)
		if c.Decide(pod).Failure != nil {
			_, node := set.Offer(c, pod, nil)
			if node == nil {
				break
			}
			c.Apply(node)
			added = append(added, node)
		}
		c.Reserve(pod, c.Decide(pod).Node)
	}
	return added
}

func zonesOf(nodes []*v1.Node) string {
	var parts []string
	for _, node := range nodes {
		parts = append(parts, node.Name+"@"+node.Labels[v1.LabelTopologyZone])
	}
	return strings.Join(parts, " ")
}

func TestDescribedPoolGrowsToItsMaximum(t *testing.T) {
	set, c := load(t, false, poolFile(`{name: web, count: 3, max: 5, size: {cpu: 4, memory: 8Gi}, zones: [a, b]},
		{name: fixed, count: 1, size: {cpu: 4, memory: 8Gi}, taints: ["team=x:NoSchedule"]}`))
	if got, want := zonesOf(set.Described), "fixed-1@ web-1@a web-2@b web-3@a"; got != want {
		t.Errorf("described %q, want %q", got, want)
	}
	if got, want := zonesOf(fill(t, set, c, asking("cpu: 3"))), "web-new-4@b web-new-5@a"; got != want {
		t.Errorf("added %q, want %q", got, want)
	}
	if len(c.PodsOn("fixed-1")) > 0 {
		t.Error("a pod is on the tainted node")
	}
}

func TestDescriptionExtendsAnExistingPool(t *testing.T) {
	set, c := load(t, true, node("web-1", "a", "eks.amazonaws.com/nodegroup: web", ""), node("s", "a", "eks.amazonaws.com/nodegroup: system", ""),
		poolFile("{name: web, count: 2, max: 3}, {name: system, max: 0}"))
	if got := zonesOf(slices.Concat(set.Described, fill(t, set, c, asking("cpu: 3")))); got != "web-2@a web-new-2@a" {
		t.Errorf("got %q", got)
	}
}

func TestBadDefinitions(t *testing.T) {
	const size = "size: {cpu: 1, memory: 1Gi}"
	for document, want := range map[string]string{
		poolFile("{name: a, cuont: 1}"):                                      "pools[0].cuont",
		poolFile("{name: a, count: many}"):                                   "count",
		poolFile("{name: a, count: 1}"):                                      "needs a size",
		poolFile("{name: a b, " + size + "}"):                                "pools[0].name",
		poolFile("{name: a, count: 2, max: 1, " + size + "}"):                "pools[0].max",
		poolFile("{name: a, count: 100001, " + size + "}"):                   "pools[0].count",
		poolFile("{name: a, size: {cpu: 1, memory: 32}}"):                    "memory with a unit",
		poolFile("{name: a, size: {cpu: 1, memory: 1Gi, gpu: 1}}"):           "pools[0].size[gpu]",
		poolFile("{name: a, taints: [a=b], " + size + "}"):                   "pools[0].taints[0].effect",
		poolFile("{name: a, " + size + "}, {name: a, " + size + "}"):         "described twice",
		strings.Replace(poolFile(""), "/v1", "/v2", 1):                       "apiVersion",
		nodePool("a", "", "requirements: [{key: a, operator: In}]"):          "requirements[0]",
		nodePool("a", "", "requirements: [{key: a, operator: Approximate}]"): "unknown operator",
	} {
		if _, err := autoscale.Load(fixture.Parse(t, document), autoscale.Facts{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngot %v, want %q", document, err, want)
		}
	}
}

func TestClusterAutoscalerCopiesAHealthyNode(t *testing.T) {
	nodes := []string{
		node("n1", "a", "cloud.google.com/gke-nodepool: web", "unschedulable: true, taints: [{key: node.kubernetes.io/unreachable, effect: NoExecute}]"),
		node("n2", "b", "cloud.google.com/gke-nodepool: web", ""),
		node("n3", "c", `node-role.kubernetes.io/control-plane: ""`, ""),
	}
	offer := func(autoscaled bool, zone string, more ...string) bool {
		set, c := load(t, autoscaled, slices.Concat(nodes, more)...)
		_, node := set.Offer(c, newPod(t, "p", asking("cpu: 1")+"nodeSelector: {topology.kubernetes.io/zone: "+zone+"}"), nil)
		return node != nil
	}
	running := "apiVersion: v1\nkind: Pod\nmetadata: {name: ca}\nspec: {nodeName: n3, containers: [{name: a, image: 'registry.k8s.io/autoscaling/cluster-autoscaler:v1.34.0'}]}"
	if got := []bool{offer(false, "a"), offer(true, "a"), offer(false, "a", running), offer(true, "c")}; !slices.Equal(got, []bool{false, true, true, false}) {
		t.Errorf("without, with, found by its pod, control plane: %v", got)
	}
}

func TestDaemonSetsTakeTheirShareFirst(t *testing.T) {
	daemons := func(*v1.Node) []*v1.Pod { return []*v1.Pod{newPod(t, "d", asking("cpu: 1500m"))} }
	pod := newPod(t, "p", asking("cpu: 3"))
	set, c := load(t, false, poolFile("{name: a, max: 1, size: {cpu: 4, memory: 8Gi}}"))
	if _, node := set.Offer(c, pod, daemons); node != nil || c.Nodes().Len() != 0 {
		t.Errorf("offered %v, and left %d nodes behind", node, c.Nodes().Len())
	}
	set, c = load(t, false, nodePool("a", "", ""))
	if _, node := set.Offer(c, pod, daemons); node == nil || node.Status.Capacity.Cpu().Value() != 8 {
		t.Errorf("Karpenter should go up one size, but offered %v", node)
	}
}

func TestKarpenter(t *testing.T) {
	set, c := load(t, false,
		node("n1", "a", "", ""), node("n2", "b", "", ""),
		nodePool("general", "", `requirements: [
			{key: karpenter.k8s.aws/instance-category, operator: In, values: [c, m, r]},
			{key: karpenter.k8s.aws/instance-generation, operator: Gt, values: ["4"]},
			{key: karpenter.k8s.aws/instance-cpu, operator: Lte, values: ["32"]},
			{key: karpenter.sh/capacity-type, operator: In, values: [on-demand]},
			{key: team, operator: Exists}],
			startupTaints: [{key: cni, effect: NoSchedule}]`),
		nodePool("gpu", "", `requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [g5.xlarge, g5.12xlarge]}],
			taints: [{key: nvidia.com/gpu, effect: NoSchedule}]`),
		nodePool("static", "replicas: 2,", ""),
	)
	small := asking("cpu: 1")
	const tolerant = "tolerations: [{key: nvidia.com/gpu, operator: Exists}], "
	required := func(terms ...string) string {
		return small + "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchExpressions: [" +
			strings.Join(terms, "]}, {matchExpressions: [") + "]}]}}}"
	}
	for spec, want := range map[string]string{
		small:                                  "general",
		small + tolerant:                       "gpu",
		asking("cpu: 30, memory: 200Gi"):       "general",
		asking("cpu: 32"):                      "",
		asking("ephemeral-storage: 500Gi"):     "",
		asking("example.com/fpga: 1"):          "",
		asking("nvidia.com/gpu: 1"):            "",
		asking("nvidia.com/gpu: 4") + tolerant: "gpu",
		asking("nvidia.com/gpu: 5") + tolerant: "",

		small + "nodeSelector: {team: blue}":                                       "general",
		small + "nodeSelector: {disk: ssd}":                                        "",
		small + "nodeSelector: {kubernetes.io/arch: arm64}":                        "general",
		small + "nodeSelector: {beta.kubernetes.io/arch: arm64}":                   "general",
		small + "nodeSelector: {kubernetes.io/arch: x86_64}":                       "",
		small + "nodeSelector: {kubernetes.io/hostname: n1}":                       "",
		small + "nodeSelector: {topology.kubernetes.io/zone: b}":                   "general",
		small + "nodeSelector: {topology.kubernetes.io/zone: z}":                   "",
		small + "nodeSelector: {karpenter.sh/capacity-type: spot}":                 "",
		small + "nodeSelector: {karpenter.sh/nodepool: static}":                    "",
		small + "nodeSelector: {node.kubernetes.io/instance-type: m7i.2xlarge}":    "general",
		small + "nodeSelector: {node.kubernetes.io/instance-type: m4.2xlarge}":     "",
		small + "nodeSelector: {node.kubernetes.io/instance-type: i4i.2xlarge}":    "",
		small + "nodeSelector: {karpenter.k8s.aws/instance-gpu-name: a10g}":        "",
		small + tolerant + "nodeSelector: {nvidia.com/gpu.present: 'true'}":        "",
		small + tolerant + "nodeSelector: {karpenter.k8s.aws/instance-family: g5}": "gpu",

		required("{key: disk, operator: Exists}", "{key: team, operator: NotIn, values: ['0']}"): "general",
		required("{key: team, operator: DoesNotExist}"):                                          "",
		required("{key: kubernetes.io/arch, operator: NotIn, values: [amd64, arm64]}"):           "",
		required("{key: karpenter.k8s.aws/instance-gpu-count, operator: DoesNotExist}"):          "general",
	} {
		got := ""
		if pool, _ := set.Offer(c, newPod(t, "p", spec), nil); pool != nil {
			got = pool.Name
		}
		if got != want {
			t.Errorf("%s\ngot pool %q, want %q", spec, got, want)
		}
	}
}

func TestKarpenterLimitsAndWeights(t *testing.T) {
	set, c := load(t, false, nodePool("a", "limits: {nvidia.com/gpu: 2},", ""), nodePool("b", "weight: 10, limits: {nvidia.com/gpu: 1},", ""))
	if got := zonesOf(fill(t, set, c, asking("nvidia.com/gpu: 1"))); got != "b-new-1@ a-new-1@ a-new-2@" {
		t.Errorf("got %q", got)
	}
	set, c = load(t, false, nodePool("a", "limits: {cpu: 9},", ""), node("n1", "a", "karpenter.sh/nodepool: a", ""))
	if got := zonesOf(fill(t, set, c, asking("cpu: 3"))); got != "a-new-1@a" {
		t.Errorf("beside an existing node: got %q", got)
	}
}

func TestKarpenterTriesEveryZone(t *testing.T) {
	set, c := load(t, false, nodePool("a", "", "requirements: [{key: topology.kubernetes.io/zone, operator: In, values: [a, b, c]}]"))
	added := fill(t, set, c, asking("cpu: 100m")+
		"affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: topology.kubernetes.io/zone, labelSelector: {matchLabels: {app: a}}}]}}")
	if got := zonesOf(added); got != "a-new-1@a a-new-2@b a-new-3@c" {
		t.Errorf("got %q", got)
	}
}

func TestWithoutBarsNewNodes(t *testing.T) {
	set, c := load(t, false, node("n1", "a", "", ""), node("n2", "b", "", ""), nodePool("any", "", ""))
	pod := newPod(t, "p", asking("cpu: 1"))
	narrowed := set.Without(labels.Set{v1.LabelTopologyZone: "a"}.AsSelector()).Without(labels.Set{"karpenter.sh/capacity-type": "on-demand"}.AsSelector())
	if _, node := narrowed.Offer(c, pod, nil); node == nil || node.Labels[v1.LabelTopologyZone] != "b" || !autoscale.IsSpot(node) {
		t.Errorf("offered %v", node)
	}
	if _, node := set.Offer(c, pod, nil); node.Labels[v1.LabelTopologyZone] != "a" {
		t.Errorf("the original set offered %v", node)
	}
}

func TestAMemberThatHasGoneMakesRoomForAnother(t *testing.T) {
	for member, definition := range map[string]string{
		"karpenter.sh/nodepool: a":            nodePool("a", "limits: {cpu: 8},", ""),
		"agentpool: a":                        poolFile("{name: a, max: 2}"),
		"node.kubernetes.io/instance-type: a": poolFile("{name: a, max: 2}"),
	} {
		set, c := load(t, false, definition, node("n1", "a", member, ""), node("n2", "a", member, ""))
		pod := newPod(t, "p", asking("cpu: 3"))
		if _, node := set.Offer(c, pod, nil); node != nil {
			t.Errorf("%s: a full pool offers %s", member, node.Name)
		}
		c.Delete(c.Node("n2"))
		if _, node := set.Offer(c, pod, nil); node == nil {
			t.Errorf("%s: no node takes the place of the one that has gone", member)
		}
	}
}

func TestASurgeNodeTakesThePlaceOfTheMemberThatItReplaces(t *testing.T) {
	for member, definition := range map[string]string{
		"karpenter.sh/nodepool: a": nodePool("a", "limits: {cpu: 8},", ""),
		"agentpool: a":             poolFile("{name: a, max: 2}"),
	} {
		for _, surge := range []int{1, 2} {
			set, c := load(t, false, definition, node("n1", "a", member, ""), node("n2", "a", member, ""))
			for i := range surge {
				twin := c.Node("n1").DeepCopy()
				twin.Name = fmt.Sprint("surge-", i)
				c.Apply(twin)
			}
			c.Delete(c.Node("n1"))
			if _, node := set.Offer(c, newPod(t, "p", asking("cpu: 3")), nil); node != nil {
				t.Errorf("%s, surge %d: a full pool offers %s", member, surge, node.Name)
			}
		}
	}
}

func BenchmarkOfferUnderLimits(b *testing.B) {
	for _, members := range []int{1000, 10_000} {
		b.Run(fmt.Sprint(members), func(b *testing.B) {
			documents := []string{nodePool("a", "limits: {cpu: 1M},", ""), nodePool("b", "", "")}
			for i := range members {
				documents = append(documents, node(fmt.Sprint("n", i), "a", "karpenter.sh/nodepool: a", ""))
			}
			set, c := load(b, false, documents...)
			pod := newPod(b, "p", asking("cpu: 3"))
			for b.Loop() {
				set.Offer(c, pod, nil)
			}
		})
	}
}

func TestWellKnownLabels(t *testing.T) {
	for labels, want := range map[string]string{
		"eks.amazonaws.com/nodegroup: a, eks.amazonaws.com/capacityType: SPOT":        "a spot=true gpu=false",
		"karpenter.sh/nodepool: b, karpenter.sh/capacity-type: on-demand":             "b spot=false gpu=false",
		"cloud.google.com/gke-nodepool: c, cloud.google.com/gke-accelerator: l4":      "c spot=false gpu=true",
		"node.kubernetes.io/instance-type: m5.large, nvidia.com/gpu.present: 'false'": "m5.large spot=false gpu=false",
		"node-role.kubernetes.io/master: 'true'":                                      "control-plane spot=false gpu=false",
	} {
		n := fixture.Parse(t, node("n1", "a", labels, ""))[0].(*v1.Node)
		if got := fmt.Sprintf("%s spot=%v gpu=%v", autoscale.NameOf(n), autoscale.IsSpot(n), autoscale.HasGPU(n)); got != want {
			t.Errorf("%s: got %q, want %q", labels, got, want)
		}
	}
}
