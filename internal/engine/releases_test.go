package engine_test

// The rules of releases that cannot be run are held to worked examples.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	v1 "k8s.io/api/core/v1"
	configv1 "k8s.io/kube-scheduler/config/v1"
	"sigs.k8s.io/yaml"

	"github.com/berth-scheduler/berth/internal/engine"
	"github.com/berth-scheduler/berth/internal/engine/profile"
	"github.com/berth-scheduler/berth/internal/release"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// An example is a cluster in a release. Its objects are YAML, and the last is the pod to place.
type example struct {
	version, profile string
	gates            release.Gates
	objects          []string
}

func (e example) config(t *testing.T) (*profile.Config, error) {
	r, _ := release.Nearest(e.version)
	r, _ = r.Under(e.gates)
	var source configv1.KubeSchedulerConfiguration
	if err := yaml.UnmarshalStrict([]byte("profiles: [{"+e.profile+"}]"), &source); err != nil {
		t.Fatal(err)
	}
	return profile.NewConfig(&source, r)
}

func (e example) build(t *testing.T) (*engine.Cluster, *v1.Pod) {
	t.Helper()
	config, err := e.config(t)
	if err != nil {
		t.Fatal(err)
	}
	c, objects := engine.New(config), fixture.Parse(t, strings.Join(e.objects, "\n---\n"))
	for _, o := range objects[:len(objects)-1] {
		c.Apply(o)
	}
	return c, objects[len(objects)-1].(*v1.Pod)
}

func (e example) expectScore(t *testing.T, plugin profile.Plugin, want int64) {
	t.Helper()
	c, pod := e.build(t)
	if first := c.Trace(pod)[0]; len(first.Scores) == 0 || first.Scores[plugin.String()] != want {
		t.Errorf("in %s: got %+v, want %s %d for\n%s", e.version, first, plugin, want, strings.Join(e.objects, "\n"))
	}
}

// expect compares the feasible nodes, or else the message.
func (e example) expect(t *testing.T, want string) {
	t.Helper()
	c, pod := e.build(t)
	got := strings.Join(ask(c, pod).Feasible, " ")
	if failure := c.Decide(pod).Failure; failure != nil {
		got = failure.Message()
	}
	if got != want {
		t.Errorf("in %s:\n got %s\nwant %s", e.version, got, want)
	}
}

func in(version string, objects ...string) example {
	return example{version: version, objects: objects}
}

func yamlOf(apiVersion, kind, meta, rest string) string {
	return fmt.Sprintf("apiVersion: %s\nkind: %s\nmetadata: {name: %s}\n%s", apiVersion, kind, meta, rest)
}

func aNode(name, allocatable, status string) string {
	return yamlOf("v1", "Node", name+", labels: {host: "+name+"}", "status: {allocatable: {pods: 9, "+allocatable+"}, "+status+"}")
}

func aPod(meta, spec string) string {
	return yamlOf("v1", "Pod", meta+", namespace: default", "spec: {"+spec+"}")
}

func asking(requests string) string {
	return "containers: [{name: c, resources: {requests: {" + requests + "}}}]"
}

func TestBalanceScoresTheChange(t *testing.T) {
	const gpus = ", example.com/gpu: "
	for _, c := range []struct {
		size, used, wanted string
		before, since      int64
	}{
		{"cpu: 4, memory: 10000", "", "cpu: 3, memory: 5000", 87, 68},
		{"cpu: 6, memory: 10000", "", "cpu: 3, memory: 5000", 100, 75},
		{"cpu: 10, memory: 20000", "cpu: 3", "cpu: 3, memory: 5000", 82, 73},
		{"cpu: 3, memory: 5000", "cpu: 3", "memory: 5000", 100, 100},
		{"cpu: 3, memory: 5000", "", "memory: 5000", 50, 50},
		{"cpu: 3500m, memory: 40000" + gpus + "8", "cpu: 3, memory: 5000" + gpus + "3", "cpu: 0" + gpus + "1", 70, 75},
		{"cpu: 3500m, memory: 40000" + gpus + "8", "cpu: 3, memory: 5000", "cpu: 0" + gpus + "1", 65, 76},
	} {
		for version, want := range map[string]int64{"1.35": c.before, "1.36": c.since} {
			e := in(version, aNode("a", c.size, ""), aNode("b", c.size, ""), aPod("old", "nodeName: a, "+asking(c.used)), aPod("p", asking(c.wanted)))
			e.profile = "pluginConfig: [{name: NodeResourcesBalancedAllocation, args: {resources: [{name: cpu}, {name: memory}, {name: example.com/gpu}]}}]"
			e.expectScore(t, profile.NodeResourcesBalancedAllocation, want)
		}
	}
}

func TestImageVolumesScore(t *testing.T) {
	for version, want := range map[string]int64{"1.35": 0, "1.36": 79, "1.37": 39} {
		in(version, aNode("a", "", fmt.Sprintf("images: [{names: ['model:latest'], sizeBytes: %d}]", 1600<<20)), aNode("b", "", ""),
			aPod("p", asking("")+", volumes: [{name: v, image: {reference: model}}]")).expectScore(t, profile.ImageLocality, want)
	}
}

func TestNodesMustDeclareFeatures(t *testing.T) {
	const refusal = "0/3 nodes are available: 3 node(s) didn't match Pod's required features. " +
		"preemption: 0/3 nodes are available: 3 Preemption is not helpful for scheduling."
	for feature, spec := range map[string]string{
		restartsAll:                        "containers: [{name: c, restartPolicyRules: [{action: RestartAllContainers}]}]",
		"UserNamespacesHostNetworkSupport": "hostNetwork: true, hostUsers: false",
	} {
		b, c, pod := aNode("b", "", "declaredFeatures: [Other]"), aNode("c", "", ""), aPod("p", spec)
		in("1.36", aNode("a", "", "declaredFeatures: ["+feature+"]"), b, c, pod).expect(t, "a")
		in("1.36", aNode("a", "", ""), b, c, pod).expect(t, refusal)
		in("1.35", aNode("a", "", ""), b, c, pod).expect(t, "a b c")
	}
}

func TestResizesByRelease(t *testing.T) {
	podLevel := func(spec int, status string) string {
		return fmt.Sprintf("spec: {nodeName: a, resources: {requests: {cpu: %d}}}\nstatus: {resources: {requests: {cpu: 2}}, %s}", spec, status)
	}
	pair := func(spec, status [2]int) string {
		const list = "[{name: x, resources: {requests: {cpu: %d}}}, {name: z, resources: {requests: {cpu: %d}}}]"
		return fmt.Sprintf("spec: {nodeName: a, containers: "+list+"}\nstatus: {containerStatuses: "+list+"}", spec[0], spec[1], status[0], status[1])
	}
	for pod, wants := range map[string]map[string]int64{
		podLevel(1, ""): {"1.35": 1, "1.36": 2, "1.37": 2},
		podLevel(8, "conditions: [{type: PodResizePending, status: 'True', reason: Infeasible}]"): {"1.35": 8, "1.36": 2, "1.37": 2},
		pair([2]int{2, 1}, [2]int{1, 2}): {"1.32": 3, "1.36": 4, "1.37": 3},
		pair([2]int{2, 2}, [2]int{1, 1}): {"1.36": 4, "1.37": 4},
	} {
		for version, want := range wants {
			c, _ := in(version, aNode("a", "cpu: 9", ""), yamlOf("v1", "Pod", "old", pod), aPod("p", "")).build(t)
			if used, _ := c.Usage("a"); used[v1.ResourceCPU] != want*1000 {
				t.Errorf("in %s it takes %dm, want %d CPUs:\n%s", version, used[v1.ResourceCPU], want, pod)
			}
		}
	}
}

func aClass(name string) string {
	return yamlOf("storage.k8s.io/v1", "StorageClass", name, "provisioner: d\nvolumeBindingMode: WaitForFirstConsumer")
}

func aClaim(name, class string, size int) string {
	return yamlOf("v1", "PersistentVolumeClaim", name+", namespace: default", fmt.Sprintf("spec: {storageClassName: %s, resources: {requests: {storage: %dGi}}}", class, size))
}

func mounting(claims ...string) string {
	var volumes string
	for _, name := range claims {
		volumes += fmt.Sprintf("{name: %s, persistentVolumeClaim: {claimName: %[1]s}}, ", name)
	}
	return aPod("p", "volumes: ["+volumes+"]")
}

func TestVolumeBindingScores(t *testing.T) {
	const shape = "pluginConfig: [{name: VolumeBinding, args: {shape: [{utilization: 50, score: 0}, {utilization: 80, score: 3}, {utilization: 100, score: 5}]}}]"
	nodes := []string{aNode("a", "", ""), aNode("b", "", "")}
	for _, c := range []struct {
		profile  string
		requests []int // each of a class of its own, which has one volume
		volume   int
		want     int64
	}{
		{"", []int{30}, 100, 70}, {"", []int{30, 60}, 100, 55}, {"", []int{50, 100}, 100, 25},
		{shape, []int{30, 60}, 100, 5}, {shape, []int{90, 90}, 100, 40},
		{"", []int{10}, 10, 0}, {"", []int{10}, 100, 90},
	} {
		objects, claims := slices.Clone(nodes), []string{"x", "z"}[:len(c.requests)]
		for i, name := range claims {
			objects = append(objects, aClass(name), aClaim(name, name, c.requests[i]),
				yamlOf("v1", "PersistentVolume", name, fmt.Sprintf("spec: {storageClassName: %s, capacity: {storage: %dGi}}\nstatus: {phase: Available}", name, c.volume)))
		}
		objects = append(objects, mounting(claims...))
		example{version: "1.37", profile: c.profile, objects: objects}.expectScore(t, profile.VolumeBinding, c.want)
		in("1.36", objects...).expectScore(t, profile.VolumeBinding, 0)
	}
	for size, want := range map[int]int64{50: 0, 20: 50} {
		in("1.37", append(nodes, aClass("k"), aClaim("x", "k", size), aClaim("z", "k", size),
			yamlOf("storage.k8s.io/v1", "CSIDriver", "d", "spec: {storageCapacity: true}"),
			yamlOf("storage.k8s.io/v1", "CSIStorageCapacity", "all", "storageClassName: k\nnodeTopology: {}\ncapacity: 80Gi"),
			mounting("x", "z"))...).expectScore(t, profile.VolumeBinding, want)
	}
}

func TestDriverMayKeepPodsFromNodesWithoutIt(t *testing.T) {
	listing := func(node, driver string) string {
		return yamlOf("storage.k8s.io/v1", "CSINode", node, "spec: {drivers: [{name: "+driver+"}]}")
	}
	objects := []string{
		aNode("n1", "", ""), aNode("n2", "", ""), aNode("n3", "", ""), listing("n1", "d"), listing("n2", "e"), aClass("k"), aClaim("x", "k", 1),
		yamlOf("storage.k8s.io/v1", "CSIDriver", "d", "spec: {preventPodSchedulingIfMissing: true}"), mounting("x"),
	}
	in("1.36", objects...).expect(t, "n1 n2 n3")
	in("1.37", objects...).expect(t, "n1")
	in("1.37", objects[1:]...).expect(t, "0/2 nodes are available: 2 d CSI driver is not installed on the node. "+
		"preemption: 0/2 nodes are available: 2 No preemption victims found for incoming pod.")
}

func TestPreemptionWording(t *testing.T) {
	running := func(name, node string, priority int) string {
		return aPod(name, fmt.Sprintf("nodeName: %s, priority: %d, %s", node, priority, asking("cpu: 1")))
	}
	full := []string{aNode("n1", "cpu: 1", ""), running("x", "n1", -1), aNode("n2", "cpu: 1", ""), running("z", "n2", 0), aPod("p", asking("cpu: 1"))}
	const summary = "0/2 nodes are available: 2 Insufficient cpu."
	in("1.36", full...).expect(t, summary)
	in("1.37", full...).expect(t, summary+" preemption: found a potential placement for pod on node n1, preempting 1 victims")
	in("1.37", full[2:]...).expect(t, "0/1 nodes are available: 1 Insufficient cpu. preemption: 0/1 nodes are available: 1 No preemption victims found for incoming pod.")
}

// One of three must go. The least important goes, unless that would overdraw a budget.
func TestVictimStopsAtTheFirstBudgetThatItOverdraws(t *testing.T) {
	budget := func(name string, allowed int) string {
		return yamlOf("policy/v1", "PodDisruptionBudget", name+", namespace: default",
			fmt.Sprintf("spec: {selector: {matchLabels: {%s: in}}}\nstatus: {disruptionsAllowed: %d}", name, allowed))
	}
	on := "nodeName: n1, " + asking("cpu: 1")
	for version, want := range map[string]string{"1.34": "free", "1.37": "under-b"} {
		c, pod := in(version, aNode("n1", "cpu: 3", ""), budget("a", 0), budget("b", 1), aPod("free", on+", priority: -1"),
			aPod("under-both, labels: {a: in, b: in}", on+", priority: -2"), aPod("under-b, labels: {b: in}", on+", priority: -3"), aPod("p", asking("cpu: 1"))).build(t)
		if victims := c.Decide(pod).Victims; len(victims) != 1 || victims[0].Name != want {
			t.Errorf("in %s the victims are %v, want %s", version, victims, want)
		}
	}
}

func TestTolerationsCompareNumbers(t *testing.T) {
	var objects []string
	for _, value := range []string{"950", "900", "0950", "high"} {
		objects = append(objects, aNode("n"+value, "", "")+"\nspec: {taints: [{key: sla, value: '"+value+"', effect: NoSchedule}]}")
	}
	e := in("1.37", append(objects, aPod("p", "tolerations: [{key: sla, operator: Gt, value: '900'}]"))...)
	e.expect(t, "0/4 nodes are available: 4 node(s) had untolerated taint(s). preemption: 0/4 nodes are available: 4 Preemption is not helpful for scheduling.")
	e.gates = release.Gates{"TaintTolerationComparisonOperators": true}
	e.expect(t, "n950")
}

func TestConfigurationsByRelease(t *testing.T) {
	enabling := func(point, name string) string { return "plugins: {" + point + ": {enabled: [{name: " + name + "}]}}" }
	for text, first := range map[string]int{
		enabling("multiPoint", "NodeDeclaredFeatures"):                                       35,
		enabling("multiPoint", "GangScheduling"):                                             35,
		enabling("score", "DynamicResources"):                                                35,
		enabling("placementGenerate", "TopologyPlacementGenerator"):                          36,
		enabling("placementScore", "PodGroupPodsCount"):                                      36,
		enabling("multiPoint", "DeferredPodScheduling"):                                      37,
		enabling("podGroupPostFilter", "DefaultPreemption"):                                  37,
		"pluginConfig: [{name: VolumeBinding, args: {shape: [{utilization: 0, score: 1}]}}]": 37,
	} {
		for _, r := range release.All() {
			if _, err := (example{version: r.String(), profile: text}).config(t); (err == nil) != (r.Minor >= first) {
				t.Errorf("in %s, %s: %v", r, text, err)
			}
		}
	}
}
