package autoscale_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/internal/autoscale"
	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const (
	m5InThreeZones = `requirements: [{key: karpenter.k8s.aws/instance-family, operator: In, values: [m5]},
		{key: topology.kubernetes.io/zone, operator: In, values: [a, b, c]}], nodeClassRef: {kind: EC2NodeClass, name: c}`
	byZone = "topologySpreadConstraints: [{maxSkew: 1, topologyKey: topology.kubernetes.io/zone, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {app: a}}}], "
	apart  = "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: " +
		"[{weight: 1, podAffinityTerm: {topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: a}}}}]}}, "
)

func replicas(t testing.TB, count int, spec string) [][]*v1.Pod {
	pods, model := make([]*v1.Pod, count), newPod(t, "p", spec)
	for i := range pods {
		pods[i] = new(*model)
		pods[i].Name = fmt.Sprint("p", i)
	}
	return [][]*v1.Pod{pods}
}

func launched(launches []autoscale.Launch) string {
	var parts []string
	for _, l := range launches {
		parts = append(parts, l.Node.Labels[v1.LabelInstanceTypeStable]+"@"+l.Node.Labels[v1.LabelTopologyZone])
	}
	return strings.Join(parts, " ")
}

func TestBatch(t *testing.T) {
	pool, one := nodePool("p", "", m5InThreeZones), asking("cpu: 1")
	class := func(body string) string {
		return "\n---\napiVersion: karpenter.k8s.aws/v1\nkind: EC2NodeClass\nmetadata: {name: c}\n" + body
	}
	autopilot := node("gk3-a", "a", "cloud.google.com/gke-nodepool: one", "")
	computeClass := node("n1", "a", "", "") + "\n---\napiVersion: cloud.google.com/v1\nkind: ComputeClass\nmetadata: {name: big}\n" +
		"spec: {nodePoolAutoCreation: {enabled: true}, priorities: [{machineFamily: n2, minCores: 8}]}"
	for _, c := range []struct {
		about, cluster string
		pods           int
		spec, want     string
	}{
		{"one node takes all", pool, 10, one, "m5.4xlarge@a"},
		{"a spread opens each zone", pool, 10, one + byZone, "m5.2xlarge@a m5.xlarge@b m5.xlarge@c"},
		{"a preference counts as required", pool, 3, one + apart, "m5.large@a m5.large@b m5.large@c"},
		{"a port needs a node each", pool, 2, "containers: [{name: a, image: a, ports: [{containerPort: 80, hostPort: 80}]}]", "m5.large@a m5.large@b"},
		{"limits bound the type", nodePool("p", "limits: {cpu: 5},", m5InThreeZones), 10, one, "m5.xlarge@a"},
		{"subnets bound the zones", pool + class("status: {subnets: [{zone: b, zoneID: z2}]}"), 1, one + "nodeSelector: {topology.k8s.aws/zone-id: z2}", "m5.large@b"},
		{"the class limits pods", pool + class("spec: {kubelet: {maxPods: 2}}"), 3, asking("cpu: 1m"), "m5.large@a m5.large@b"},
		{"the class sizes the disk", pool + class("spec: {blockDeviceMappings: [{deviceName: /dev/xvda, ebs: {volumeSize: 100Gi}}]}"), 1, asking("ephemeral-storage: 50Gi"), "m5.large@a"},
		{"a node outranks the rules", pool + "\n---\n" + node("n1", "a", "karpenter.sh/nodepool: p, node.kubernetes.io/instance-type: m5.large", ""), 1, asking("cpu: 3"), "m5.large@a"},
		{"Autopilot makes a label that is tolerated", autopilot, 1, one + "nodeSelector: {team: x}, tolerations: [{key: team, operator: Exists}]", "e2-highcpu-2@a"},
		{"and no other", autopilot, 1, one + "nodeSelector: {team: x}", ""},
		{"a compute class has its priorities", computeClass, 1, one + "nodeSelector: {cloud.google.com/compute-class: big}", "n2-highcpu-8@a"},
		{"and is only for those who ask", computeClass, 1, one, ""},
	} {
		set, cluster := load(t, false, c.cluster)
		before := cluster.Size()
		if got := launched(set.Batch(cluster, replicas(t, c.pods, c.spec), nil)); got != c.want || cluster.Size() != before {
			t.Errorf("%s: got %q, want %q; %d nodes left behind", c.about, got, c.want, cluster.Size()-before)
		}
	}
}

func TestDaemonSetsBurdenOnlyTheirTypes(t *testing.T) {
	set, c := load(t, false, nodePool("p", "", m5InThreeZones))
	for selector, want := range map[string]string{"": "m5.4xlarge@a", "karpenter.k8s.aws/instance-size: large": "m5.xlarge@a", "team: x": "m5.large@a"} {
		daemon := newPod(t, "d", asking("cpu: 8")+"nodeSelector: {"+selector+"}")
		if got := launched(set.Batch(c, replicas(t, 1, asking("cpu: 1")), []*v1.Pod{daemon})); got != want {
			t.Errorf("{%s}: got %q, want %q", selector, got, want)
		}
	}
}

func TestObstacles(t *testing.T) {
	types := func(name string) string {
		return "requirements: [{key: node.kubernetes.io/instance-type, operator: In, values: [" + name + "]}, {key: team, operator: Exists}]"
	}
	set, c := load(t, false,
		nodePool("a", "", "requirements: [{key: team, operator: In, values: [red]}]"), nodePool("b", "", ""),
		nodePool("c", "", "taints: [{key: k, effect: NoSchedule}]"), nodePool("d", "limits: {cpu: 2},", types("m5.xlarge")),
		nodePool("e", "", types("m5.large")), nodePool("f", "", types("q9.large")),
		poolFile("{name: g, count: 1, max: 1, size: {cpu: 4, memory: 8Gi}, labels: {team: blue}}"), nodePool("h", "", types("m5.xlarge")))
	var got []autoscale.ObstacleKind
	for _, o := range set.Obstacles(c, newPod(t, "p", asking("cpu: 3")+"nodeSelector: {team: blue}"), nil) {
		got = append(got, o.Kind)
	}
	want := []autoscale.ObstacleKind{autoscale.Requirement, autoscale.UnknownLabel, autoscale.Tainted, autoscale.AtLimit, autoscale.TooSmall, autoscale.NoMachines, autoscale.AtLimit}
	if !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestShapesAndPrices(t *testing.T) {
	machines, err := machine.ReadCSV("m", strings.NewReader("type,usd_per_hour,spot_usd_per_hour\nm5.large,2,1"))
	kubetest.Must(t, err)
	set, err := autoscale.Load(fixture.Parse(t, nodePool("p", "limits: {cpu: 8},", m5InThreeZones)), autoscale.Facts{Machines: machines})
	kubetest.Must(t, err)
	const sizes, zones = 8, 3 // metal is no larger than 24xlarge; only the first has a spot price, and so spot nodes
	shapes := set.Named("p").Choices(nil, []v1.ResourceName{v1.ResourceCPU})
	if len(shapes) != (sizes+1)*zones || set.Named("p").Limits()[v1.ResourceCPU] != 8000 {
		t.Fatalf("%d shapes, and limits %v", len(shapes), set.Named("p").Limits())
	}
	for i, price := range map[int]float64{0: 1, zones: 2} {
		if again := set.ShapeOf(shapes[i].Node("n")); shapes[i].Price != price || again.Price != price || again.Type.Name != "m5.large" {
			t.Errorf("shape %d is %+v, and its node %+v", i, shapes[i], again)
		}
	}
}

func TestGroupsOnGKEHaveAMaximumForEachZone(t *testing.T) {
	const url = "https://example.com/projects/p/zones/%s/instanceGroups/gke-c-web-%s-grp"
	documents := node("gke-c-web-0000aaaa-wxyz", "a", "cloud.google.com/gke-nodepool: web", "") + "\n---\n" + node("gke-c-db-2222cccc-wxyz", "a", "cloud.google.com/gke-nodepool: db", "")
	_, c := load(t, false, documents)
	set, err := autoscale.Load([]runtime.Object{c.Node("gke-c-web-0000aaaa-wxyz"), c.Node("gke-c-db-2222cccc-wxyz")}, autoscale.Facts{Autoscaled: true, Groups: []object.NodeGroup{
		{Name: fmt.Sprintf(url, "a", "0000aaaa"), Target: 1, Max: 1}, {Name: fmt.Sprintf(url, "b", "1111bbbb"), Max: 2},
	}})
	kubetest.Must(t, err)
	if got := zonesOf(fill(t, set, c, asking("cpu: 3"))); got != "web-new-1@b web-new-2@b" || set.Named("web").Gap() != "" {
		t.Errorf("got %q, and the gap %q", got, set.Named("web").Gap())
	}
}

func BenchmarkBatch(b *testing.B) {
	for _, nodes := range []int{500, 5000} {
		b.Run(fmt.Sprint(nodes), func(b *testing.B) {
			set, c := load(b, false, nodePool("p", "", m5InThreeZones))
			pods := replicas(b, nodes, asking("cpu: 1")+byZone+apart)
			for b.Loop() {
				set.Batch(c, pods, nil)
			}
		})
	}
}
