package serve

import (
	"fmt"
	"maps"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	configv1 "k8s.io/kube-scheduler/config/v1"

	"github.com/berth-scheduler/berth/internal/object/api"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// A rig drives a scheduler as its feeds and workers would, without a server, to count what it does.
type rig struct {
	*scheduler
	trimmer trimmer
	version int

	decisions, statusWrites, eventWrites int
}

func newRig(t testing.TB) *rig {
	config := SecondScheduler()
	config.ClientConnection.QPS = -1
	settings, err := newSettings(Options{Config: config})
	if err != nil {
		t.Fatal(err)
	}
	r := &rig{scheduler: newScheduler(settings, newMetrics(settings.profiles), klog.Background())}
	clear(r.behind)
	return r
}

func (r *rig) see(k *api.Resource, o object) {
	r.version++
	o.SetResourceVersion(strconv.Itoa(r.version))
	o.SetUID(types.UID(o.GetName()))
	r.trimmer.trim(o)
	r.update(func() { r.observe(k, o) })
}

func (r *rig) remove(k *api.Resource, namespace, name string) {
	r.update(func() { r.forget(k, key{Namespace: namespace, Name: name}) })
}

// run does all that is due, and shows the scheduler the result of each binding and status write.
func (r *rig) run() {
	for {
		var l *lane
		var result *v1.Pod
		r.update(func() {
			switch l = r.dueLane(); {
			case l == nil:
			case l == &r.eventLane:
				r.eventWrites++
				r.next(l).settle(nil)
			case len(r.reports) > 0:
				if e := r.reports.pop(); r.sendReport(e) != nil {
					r.statusWrites++
					result = e.pod.DeepCopy()
					result.Status.Conditions = []v1.PodCondition{{Type: v1.PodScheduled, Status: v1.ConditionFalse, Reason: e.report.reason, Message: e.report.message}}
				}
			default:
				r.decisions++
				if e := r.ready[0]; r.attempt(e) != nil {
					result = e.pod.DeepCopy()
					result.Spec.NodeName = e.node
				}
			}
		})
		if l == nil {
			return
		}
		if result != nil {
			r.see(api.Pods, result)
		}
	}
}

func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
	r.run()
}

func rigNode(name, cpu string) *v1.Node {
	return &v1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{v1.LabelHostname: name}},
		Status:     v1.NodeStatus{Allocatable: v1.ResourceList{v1.ResourceCPU: resource.MustParse(cpu), v1.ResourcePods: resource.MustParse("110")}},
	}
}

func rigPod(namespace, name string, milliCPU int64) *v1.Pod {
	requests := v1.ResourceList{v1.ResourceCPU: *resource.NewMilliQuantity(milliCPU, resource.DecimalSI)}
	return &v1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name},
		Spec:       v1.PodSpec{SchedulerName: "berth", Containers: []v1.Container{{Name: "main", Image: name, Resources: v1.ResourceRequirements{Requests: requests}}}},
	}
}

func TestParkedPodsWakeOnlyForWhatCouldHelp(t *testing.T) {
	parkedPods := map[string]string{
		"room":     `containers: [{name: c, resources: {requests: {cpu: 3}}}]`,
		"label":    `nodeSelector: {disk: ssd}`,
		"affinity": `affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: friend}}}]}}`,
		"anti":     `affinity: {podAntiAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: kubernetes.io/hostname, labelSelector: {matchLabels: {app: foe}}}]}}`,
		"spread":   `topologySpreadConstraints: [{maxSkew: 1, minDomains: 2, topologyKey: kubernetes.io/hostname, whenUnsatisfiable: DoNotSchedule, labelSelector: {matchLabels: {role: twin}}}]`,
		"claim":    `volumes: [{name: v, persistentVolumeClaim: {claimName: data}}]`,
	}
	running := func(name string, milliCPU int64, label, value string) *v1.Pod {
		pod := rigPod("default", name, milliCPU)
		pod.Spec.NodeName, pod.Labels = "a", map[string]string{label: value}
		return pod
	}
	node := func(change func(*v1.Node)) func(*rig) {
		return func(r *rig) { n := rigNode("a", "4"); change(n); r.see(api.Nodes, n) }
	}
	claim := func(namespace string) func(*rig) {
		return func(r *rig) {
			r.see(api.PersistentVolumeClaims, &v1.PersistentVolumeClaim{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: "data"}})
		}
	}
	for name, c := range map[string]struct {
		change func(*rig)
		woken  string
	}{
		"node heartbeat":    {node(func(*v1.Node) {}), ""},
		"node cordoned":     {node(func(n *v1.Node) { n.Spec.Unschedulable = true }), ""},
		"node grows":        {func(r *rig) { r.see(api.Nodes, rigNode("a", "5")) }, "room"},
		"node relabelled":   {node(func(n *v1.Node) { n.Labels["x"] = "y" }), "affinity anti label spread"},
		"node added":        {func(r *rig) { r.see(api.Nodes, rigNode("b", "1")) }, "affinity anti claim label room spread"},
		"stranger arrives":  {func(r *rig) { r.see(api.Pods, running("new", 1, "app", "new")) }, ""},
		"friend arrives":    {func(r *rig) { r.see(api.Pods, running("new", 1, "app", "friend")) }, "affinity"},
		"twin arrives":      {func(r *rig) { r.see(api.Pods, running("new", 1, "role", "twin")) }, "spread"},
		"status update":     {func(r *rig) { r.see(api.Pods, running("big", 2000, "app", "big")) }, ""},
		"pod shrinks":       {func(r *rig) { r.see(api.Pods, running("big", 1000, "app", "big")) }, "room"},
		"stranger leaves":   {func(r *rig) { r.remove(api.Pods, "default", "big") }, "room"},
		"foe leaves":        {func(r *rig) { r.remove(api.Pods, "default", "foe") }, "anti room"},
		"foe is relabelled": {func(r *rig) { r.see(api.Pods, running("foe", 1, "app", "friend")) }, "affinity anti"},
		"twin terminates": {func(r *rig) {
			pod := running("twin", 1, "role", "twin")
			pod.DeletionTimestamp = new(metav1.Now())
			r.see(api.Pods, pod)
		}, "spread"},
		"claim made":           {claim("default"), "claim"},
		"claim made elsewhere": {claim("other"), ""},
		"service made": {func(r *rig) {
			r.see(api.Services, &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: "default", Name: "s"}})
		}, ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.see(api.Nodes, rigNode("a", "4"))
			for _, pod := range []*v1.Pod{running("big", 2000, "app", "big"), running("foe", 1, "app", "foe"), running("twin", 1, "role", "twin")} {
				r.see(api.Pods, pod)
			}
			for name, spec := range parkedPods {
				pod := fixture.Parse(t, fmt.Sprintf("apiVersion: v1\nkind: Pod\nmetadata: {namespace: default, name: %s}\nspec: {schedulerName: berth, %s}", name, spec))[0].(*v1.Pod)
				if name == "spread" {
					pod.Labels = map[string]string{"role": "twin"}
				}
				r.see(api.Pods, pod)
			}
			r.run()
			c.change(r)
			var woken []string
			r.update(func() {
				for _, name := range slices.Sorted(maps.Keys(parkedPods)) {
					if r.pending[key{Namespace: "default", Name: name}].state != parked {
						woken = append(woken, name)
					}
				}
			})
			if got := strings.Join(woken, " "); got != c.woken {
				t.Errorf("woke %q, want %q", got, c.woken)
			}
		})
	}
}

// Time here is synctest's, so the rates are counts and owe nothing to the machine.
func TestThousandsParkedOnABusyClusterCostLittle(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const waiting, seconds = 2000, 60
		r := newRig(t)
		r.see(api.Nodes, rigNode("first", "1"))
		for i := range waiting {
			r.see(api.Pods, rigPod("default", fmt.Sprint("big-", i), 2000))
		}
		r.run()
		if r.statusWrites != waiting || r.eventWrites != waiting {
			t.Fatalf("%d statuses and %d events for %d pods", r.statusWrites, r.eventWrites, waiting)
		}

		r.decisions, r.statusWrites, r.eventWrites = 0, 0, 0
		r.wait(DefaultMaxParked)
		if r.decisions != waiting || r.statusWrites+r.eventWrites > 0 {
			t.Errorf("with nothing changed: %d decisions, want %d, and %d writes, want none", r.decisions, waiting, r.statusWrites+r.eventWrites)
		}

		// Each new node wakes every pod and changes its message.
		r.decisions = 0
		for i := range 10 * seconds {
			r.see(api.Nodes, rigNode(fmt.Sprint("n", i), "1"))
			r.wait(time.Second / 10)
		}
		if r.decisions > 1100*seconds || r.statusWrites > waiting+55*seconds || r.eventWrites > r.statusWrites {
			t.Errorf("in %d s: %d decisions, %d statuses, %d events", seconds, r.decisions, r.statusWrites, r.eventWrites)
		}

		r.see(api.Nodes, rigNode("huge", "100"))
		r.wait(waiting * retryPace)
		if bound := waiting - len(r.pending); bound != 50 {
			t.Errorf("%d pods took the new room, want 50", bound)
		}
	})
}

// TestMemoryIsFlat makes and deletes a million pods if BERTH_SOAK is set, and a tenth of that otherwise.
func TestMemoryIsFlat(t *testing.T) {
	total := 100_000
	if os.Getenv("BERTH_SOAK") != "" {
		total = 1_000_000
	}
	const alive = 500
	r := newRig(t)
	namespaceOf := func(i int) string { return fmt.Sprint("team-", i/50) }
	// The engine sweeps its caches every few thousand pods, so compare means over a stretch that holds several sweeps.
	const warm, stretch, samples = 30_000, 20_000, 40
	var baseline, end uint64
	for i := range total {
		name := fmt.Sprint("pod-", i)
		if i%50 == 0 {
			r.see(api.Namespaces, &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: namespaceOf(i), Labels: map[string]string{name: name}}})
			r.see(api.Services, &v1.Service{ObjectMeta: metav1.ObjectMeta{Namespace: namespaceOf(i), Name: "web"}, Spec: v1.ServiceSpec{Selector: map[string]string{name: name}}})
			node := rigNode(namespaceOf(i), "64")
			node.Labels[name], node.Status.Images = name, []v1.ContainerImage{{Names: []string{name}}}
			r.see(api.Nodes, node)
		}
		r.see(api.Pods, novelPod(namespaceOf(i), name, i))
		r.run()
		if old := i - alive; old >= 0 {
			r.remove(api.Pods, namespaceOf(old), fmt.Sprint("pod-", old))
			if old%50 == 49 {
				r.remove(api.Services, namespaceOf(old), "web")
				r.remove(api.Namespaces, "", namespaceOf(old))
				r.remove(api.Nodes, "", namespaceOf(old))
			}
		}
		switch {
		case i%(stretch/samples) != 0:
		case warm <= i && i < warm+stretch:
			baseline += liveHeap() / samples
		case i >= total-stretch:
			end += liveHeap() / samples
		}
	}
	t.Logf("live heap: %d KiB once warm, %d KiB after %d pods", baseline>>10, end>>10, total)
	if end > baseline+1<<20 {
		t.Errorf("the heap grew by %d KiB", (end-baseline)>>10)
	}
	r.update(func() {
		if len(r.pending) != alive/20 {
			t.Errorf("%d pods are pending, want only the %d that fit nowhere", len(r.pending), alive/20)
		}
	})
}

// novelPod shares no label, selector, image or size with any pod near it. One in twenty fits nowhere.
func novelPod(namespace, name string, i int) *v1.Pod {
	pod := rigPod(namespace, name, int64(1+i%997))
	pod.Labels = map[string]string{name: name, "app": name}
	self := &metav1.LabelSelector{MatchLabels: pod.Labels}
	terms := []v1.PodAffinityTerm{{TopologyKey: v1.LabelHostname, LabelSelector: self}}
	switch {
	case i%20 == 0:
		terms[0].TopologyKey = "nowhere-" + name
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case i%4 == 1:
		terms[0].NamespaceSelector = self
		pod.Spec.Affinity = &v1.Affinity{PodAntiAffinity: &v1.PodAntiAffinity{RequiredDuringSchedulingIgnoredDuringExecution: terms}}
	case i%4 == 2:
		pod.Spec.TopologySpreadConstraints = []v1.TopologySpreadConstraint{{MaxSkew: 1, TopologyKey: v1.LabelHostname, WhenUnsatisfiable: v1.DoNotSchedule, LabelSelector: self}}
	case i%4 == 3:
		pod.Spec.Tolerations = []v1.Toleration{{Key: name, Operator: v1.TolerationOpExists}}
		pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{PreferredDuringSchedulingIgnoredDuringExecution: []v1.WeightedPodAffinityTerm{{Weight: 1, PodAffinityTerm: terms[0]}}}}
	}
	return pod
}

func liveHeap() uint64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return stats.HeapAlloc
}

func TestLeaseIsKubeSchedulersOnlyWhenReplacingIt(t *testing.T) {
	for profiles, want := range map[string]string{
		"": "kube-scheduler", "berth": "berth", "berth default-scheduler": "kube-scheduler", "packer batch": "batch",
	} {
		config := &configv1.KubeSchedulerConfiguration{}
		for name := range strings.FieldsSeq(profiles) {
			config.Profiles = append(config.Profiles, configv1.KubeSchedulerProfile{SchedulerName: &name})
		}
		if s, err := newSettings(Options{Config: config}); err != nil || s.election.ResourceName != want {
			t.Errorf("profiles %q: got %+v, %v; want the Lease %s", profiles, s, err, want)
		}
	}
}

// BenchmarkPodEventsBesideParkedWorkloads should cost the same however many wait for something else.
func BenchmarkPodEventsBesideParkedWorkloads(b *testing.B) {
	for _, workloads := range []int{1000, 10_000} {
		b.Run(strconv.Itoa(workloads), func(b *testing.B) {
			r := newRig(b)
			r.see(api.Nodes, rigNode("only", "1"))
			for i := range workloads {
				pod := rigPod("default", fmt.Sprint("waiter-", i), 1)
				pod.Spec.Affinity = &v1.Affinity{PodAffinity: &v1.PodAffinity{RequiredDuringSchedulingIgnoredDuringExecution: []v1.PodAffinityTerm{
					{TopologyKey: v1.LabelHostname, LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": pod.Name}}},
				}}}
				r.see(api.Pods, pod)
			}
			r.run()
			for b.Loop() {
				pod := rigPod("default", "passing", 1)
				pod.Labels, pod.Spec.NodeName = map[string]string{"app": "other"}, "only"
				r.see(api.Pods, pod)
				r.remove(api.Pods, "default", "passing")
			}
		})
	}
}
