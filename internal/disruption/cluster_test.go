package disruption_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// TestAgainstControlPlane predicts seeded random drains, taints and node losses
// from a live cluster, and then has them happen. BERTH_DRILL_ROUNDS asks for more,
// and BERTH_DRILL_SEED for others.
func TestAgainstControlPlane(t *testing.T) {
	const atOnce = 9
	ctx, c := t.Context(), kubetest.New(t)
	kubelet, err := c.StartKubelet(ctx, kubetest.KubeletOptions{Heartbeats: true})
	kubetest.Must(t, err)
	_, err = c.StartProvisioner(ctx)
	kubetest.Must(t, err)
	_, err = c.StartScheduler(ctx, nil)
	kubetest.Must(t, err)
	// On a busy machine a shorter grace would kill nodes that were meant to live.
	_, err = c.StartControllers(ctx, kubetest.ControllerOptions{NodeLifecycle: true, Args: []string{"--node-monitor-grace-period=12s", "--node-startup-grace-period=60s"}})
	kubetest.Must(t, err)

	seed := fixture.Count(t, "BERTH_DRILL_SEED", 1)
	for round := range fixture.Count(t, "BERTH_DRILL_ROUNDS", 1) {
		if round > 0 {
			kubetest.Must(t, c.Wipe(ctx))
		}
		var islands []*island
		for range atOnce {
			islands = append(islands, newIsland(seed))
			seed++
		}
		t.Run(fmt.Sprint("from seed ", seed-atOnce), func(t *testing.T) { rehearseAndDo(t, c, kubelet, islands) })
	}
}

// An island is a small cluster within the real one: it shares no node, zone or namespace, so many can be drilled at once.
type island struct {
	name    string
	nodes   string
	apps    []fixture.App
	budgets string
	action  disruption.Action
	target  []string
	timed   bool // some pods tolerate the taint for a while

	original  map[types.UID]bool
	before    map[string]int // ready pods by app
	predicted map[string]map[string]bool
	drain     *kubetest.Process
}

func newIsland(seed int) *island {
	dice := rand.New(rand.NewPCG(uint64(seed), 6))
	oneOf := func(choices ...string) string { return choices[dice.IntN(len(choices))] }
	is := &island{name: fmt.Sprint("s", seed)}
	var names []string
	for i := range 3 + dice.IntN(3) {
		n := fixture.Node{Name: fmt.Sprintf("%s-n%d", is.name, i), Zone: fmt.Sprintf("%s-z%d", is.name, i%3), CPU: 2 + dice.IntN(3), Labels: "island: " + is.name}
		is.nodes, names = is.nodes+n.String(), append(names, n.Name)
	}
	// The first and fourth nodes make up a zone.
	is.target = [][]string{{names[1]}, {names[0]}, {names[2], names[1]}, {names[0], names[len(names)-1]}}[dice.IntN(4)]
	switch seed % 3 {
	case 0:
		is.action = disruption.Drain{}
	case 1:
		is.action, is.timed = disruption.Taint{Key: "broken", Effect: v1.TaintEffectNoExecute}, dice.IntN(2) == 0
	default:
		is.action = disruption.Lose{Deleted: dice.IntN(4) == 0}
	}

	here := "nodeSelector: {island: " + is.name + "}"
	is.apps = []fixture.App{{Kind: "DaemonSet", Namespace: is.name, Name: "agent", Pod: here}}
	for i := range 3 + dice.IntN(3) {
		a := fixture.App{Namespace: is.name, Name: fmt.Sprint("app", i), Replicas: 1 + dice.IntN(4), Millicores: 100 + 300*dice.IntN(4)}
		a.Kind = oneOf("Deployment", "Deployment", "Deployment", "Deployment", "StatefulSet", "StatefulSet", "Pod")
		if a.Kind == "StatefulSet" {
			a.Spec = "podManagementPolicy: " + oneOf("OrderedReady", "Parallel") + ", " + oneOf("", fixture.Claims)
		}
		tolerations := "{key: node.kubernetes.io/unreachable, operator: Exists, effect: NoExecute" + oneOf(", tolerationSeconds: 1", ", tolerationSeconds: 1", ", tolerationSeconds: 1", "") + "}"
		if dice.IntN(3) == 0 {
			limit := ""
			if is.timed {
				limit = ", tolerationSeconds: 2"
			}
			tolerations += ", {key: broken, operator: Exists, effect: NoExecute" + limit + "}"
		}
		a.Pod = fmt.Sprintf("%s, tolerations: [%s], priorityClassName: %s, %s", here, tolerations, oneOf(`""`, `""`, `""`, "high"),
			oneOf("", "", fixture.Apart(a.Name, fixture.Host), fixture.Apart(a.Name, fixture.Zone), fixture.Spread(a.Name, fixture.Zone), fixture.Spread(a.Name, fixture.Host), fixture.Prefers(is.target[0])))
		is.apps = append(is.apps, a)
		if rule := oneOf("", "", "maxUnavailable: 1", "maxUnavailable: 1", "maxUnavailable: 34%", "minAvailable: 1", "minAvailable: 60%"); rule != "" {
			is.budgets += fixture.Budget(is.name, a.Name, a.Name, rule)
		}
	}
	if dice.IntN(6) == 0 { // the eviction API refuses a pod that has two
		is.budgets += fixture.Budget(is.name, "extra", "app0", "maxUnavailable: 2")
	}
	return is
}

// The stages at which prediction and cluster are compared.
const (
	afterwards = "once things settle"
	removed    = "once dead nodes are removed"
)

func rehearseAndDo(t *testing.T, c *kubetest.Cluster, kubelet *kubetest.Kubelet, islands []*island) {
	ctx := t.Context()
	w := populate(t, c, islands)
	for _, is := range islands {
		is.predict(t, w)
	}
	past := record(t, c)
	for _, is := range islands {
		is.strike(t, c, kubelet)
	}
	// kubectl asks again for a refused eviction every 5 s, so a wrong "blocked" cannot outlast this.
	agree(t, c, past, islands, afterwards, 7*time.Second)

	islands = slices.DeleteFunc(islands, func(is *island) bool { return is.action != disruption.Lose{} })
	for _, is := range islands {
		is.removeNodes(ctx, t, c)
	}
	agree(t, c, past, islands, removed, 2*time.Second)
}

// populate starts the islands' workloads, and returns berth's view of the cluster once that is at rest.
func populate(t *testing.T, c *kubetest.Cluster, islands []*island) (w *sim.World) {
	ctx := t.Context()
	machines, apps := fixture.Classes, ""
	for _, is := range islands {
		machines += is.nodes + is.budgets
		for _, a := range is.apps {
			apps += a.String()
		}
	}
	kubetest.Must(t, c.Load(ctx, fixture.Parse(t, machines)...))
	kubetest.Must(t, c.Load(ctx, fixture.Parse(t, apps)...))
	kubetest.Must(t, kubetest.Eventually(ctx, func(ctx context.Context) error {
		snapshot, err := source.ReadLive(ctx, source.Live{Config: c.Config})
		if err != nil {
			return err
		}
		if w, err = sim.Load(snapshot, sim.Settings{}); err != nil {
			return err
		}
		return errors.Join(recountBudgets(ctx, c, w), atRest(w))
	}))
	for _, is := range islands {
		if is.timed { // or else replacements would land on the tainted nodes and be evicted for ever
			_, err := c.Kubectl(ctx, append([]string{"cordon"}, is.target...)...)
			kubetest.Must(t, err)
			for _, name := range is.target {
				w.Cordon(name)
			}
		}
	}
	return w
}

// recountBudgets returns an error if a budget's status is stale, and touches the budget. A change to a pod
// makes the disruption controller recount only one of its budgets, so a second could stay stale for good.
func recountBudgets(ctx context.Context, c *kubetest.Cluster, w *sim.World) error {
	var stale []error
	for _, b := range w.BudgetsIn("") {
		ready := 0
		for _, p := range w.PodsIn(b.Namespace) {
			if p.Ready && p.Labels["app"] == b.Object.Spec.Selector.MatchLabels["app"] {
				ready++
			}
		}
		if status := b.Object.Status; status.ObservedGeneration < b.Object.Generation || int(status.CurrentHealthy) != ready {
			touch := fmt.Appendf(nil, `{"metadata": {"annotations": {"touched": %q}}}`, time.Now())
			_, err := c.Client.PolicyV1().PodDisruptionBudgets(b.Namespace).Patch(ctx, b.Name, types.MergePatchType, touch, metav1.PatchOptions{})
			stale = append(stale, fmt.Errorf("the status of %s in %s lags", b.Ref, b.Namespace), err)
		}
	}
	return errors.Join(stale...)
}

// atRest returns an error while the real controllers, scheduler or kubelets have work to do.
func atRest(w *sim.World) error {
	defer w.Checkpoint()()
	for node := range w.Engine().Nodes().All() {
		if len(node.Spec.Taints) > 0 {
			return fmt.Errorf("%s is tainted", node.Name)
		}
	}
	for _, wl := range w.Workloads("") {
		for _, p := range wl.Pods() {
			if p.Terminating || p.Node != "" && !p.Ready {
				return fmt.Errorf("%s is starting or stopping", p.Key())
			}
		}
		if wl.Kind != kinds.Pod {
			_, _ = w.Put(wl.Object) // has its controller look
		}
	}
	mark := w.Mark()
	w.Settle()
	if events := w.Since(mark); len(events) > 0 {
		return fmt.Errorf("%s has yet to be made or placed", events[0].Pod.Key())
	}
	return nil
}

// A fate is what became of an app: how many of its pods left, and how many fewer than before it has.
type fate struct{ left, short int }

func describe(fates map[string]fate, finishes bool) string {
	maps.DeleteFunc(fates, func(_ string, f fate) bool { return f == fate{} })
	return fmt.Sprintf("finishes:%v %+v", finishes, fates)
}

// predict gathers the outcomes that berth sees with different luck. Most drills have one.
func (is *island) predict(t *testing.T, w *sim.World) {
	is.original, is.before = map[types.UID]bool{}, map[string]int{}
	for _, p := range w.PodsIn(is.name) {
		if p.Node != "" && !p.BelongsToNode() {
			is.original[p.UID()] = true
			is.before[p.Labels["app"]]++
		}
	}
	is.predicted = map[string]map[string]bool{afterwards: {}, removed: {}}
	const replays = 400 // the real run may take a rare order
	options := disruption.Options{Action: is.action, Namespace: is.name}
	undo := w.Checkpoint()
	told, err := disruption.NewPlayer(w, options).Play(is.target)
	undo()
	kubetest.Must(t, err)
	others, err := disruption.Replays(w, options, is.target, replays)
	kubetest.Must(t, err)
	for _, s := range append(others, told) {
		// Whether a drain finishes must be as the user is told, whatever further replays might show.
		if s.Drain != nil && s.Drain.Finishes != told.Drain.Finishes && !told.Drain.DependsOnTiming {
			continue
		}
		now, later := map[string]fate{}, map[string]fate{}
		for _, i := range s.Answer().Workloads {
			kind, name, _ := strings.Cut(i.Workload, "/")
			now[name], later[name] = fate{i.Displaced, i.Stranded + i.Degraded + i.Waiting}, fate{left: i.Displaced}
			if kind == kinds.StatefulSet && !i.UntilRemoved {
				later[name] = fate{i.Displaced, i.Stranded + i.Degraded}
			}
		}
		is.spareUntilRemoval(w, s, now)
		is.predicted[afterwards][describe(now, s.Drain == nil || s.Drain.Finishes)] = true
		is.predicted[removed][describe(later, true)] = true
	}
	t.Logf("%s: %+v, blocked by %v", told.Name, told.Displacement, told.BlockedBy)
	if told.Drain != nil && told.Drain.DependsOnTiming {
		t.Log("  or it finishes, by timing")
	}
	if n := len(is.predicted[afterwards]); n > 1 {
		t.Logf("  or %d other outcomes, by luck", n-1)
	}
}

// spareUntilRemoval takes out of fates the victims of pods that come back only once the dead nodes are removed.
func (is *island) spareUntilRemoval(w *sim.World, s disruption.Played, fates map[string]fate) {
	if is.action != (disruption.Lose{}) {
		return
	}
	disruption.Aftermath(w, is.action, []disruption.Played{s}, func(*disruption.Played) {
		for _, m := range s.Moves {
			if p := w.Pod(m.Namespace, m.Pod); m.PreemptedBy != "" && p != nil && p.Ready && is.original[p.UID()] {
				name := p.Labels["app"]
				fates[name] = fate{fates[name].left - 1, max(0, is.before[name]-p.Workload.Ready())}
			}
		}
	})
}

func (is *island) strike(t *testing.T, c *kubetest.Cluster, kubelet *kubetest.Kubelet) {
	var err error
	switch action := is.action.(type) {
	case disruption.Drain:
		flags := []string{"drain", "--kubeconfig", c.Kubeconfig, "--cache-dir", t.TempDir(), "--ignore-daemonsets", "--delete-emptydir-data", "--force"}
		if is.drain, err = c.StartProcess(filepath.Join(c.Bin, "kubectl"), append(flags, is.target...)...); err == nil {
			t.Cleanup(is.drain.Stop)
		}
	case disruption.Taint:
		_, err = c.Kubectl(t.Context(), slices.Concat([]string{"taint", "nodes"}, is.target, []string{"broken:NoExecute"})...)
	case disruption.Lose:
		for _, name := range is.target {
			kubelet.Kill(name)
		}
		if action.Deleted {
			is.removeNodes(t.Context(), t, c)
		}
	}
	kubetest.Must(t, err)
}

// removeNodes deletes the target, and then its pods as the pod garbage collector would after a minute.
func (is *island) removeNodes(ctx context.Context, t *testing.T, c *kubetest.Cluster) {
	for _, name := range is.target {
		kubetest.Must(t, c.Client.CoreV1().Nodes().Delete(ctx, name, metav1.DeleteOptions{}))
	}
	for _, name := range is.target {
		kubetest.Must(t, c.Client.CoreV1().Pods(is.name).DeleteCollection(ctx,
			metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}, metav1.ListOptions{FieldSelector: "spec.nodeName=" + name}))
	}
}

// observe describes the island as the real cluster has it.
func (is *island) observe(pods []v1.Pod, stage string) string {
	_, lost := is.action.(disruption.Lose)
	kept, ready := map[string]int{}, map[string]int{}
	for _, pod := range pods {
		if pod.Namespace != is.name || pod.DeletionTimestamp != nil || !kubetest.IsReady(&pod) {
			continue
		}
		ready[pod.Labels["app"]]++
		if is.original[pod.UID] {
			kept[pod.Labels["app"]]++
		}
		if lost && slices.Contains(is.target, pod.Spec.NodeName) {
			return "a pod on a lost node is still Ready"
		}
	}
	fates := map[string]fate{}
	for _, a := range is.apps {
		f := fate{is.before[a.Name] - kept[a.Name], max(0, is.before[a.Name]-ready[a.Name])}
		if stage == removed && a.Kind != kinds.StatefulSet {
			f.short = 0 // berth counts the others' stranded pods while the dead nodes are there
		}
		fates[a.Name] = f
	}
	if is.drain == nil {
		return describe(fates, true)
	}
	select {
	case <-is.drain.Done():
		return describe(fates, is.drain.Wait() == nil)
	default:
		return describe(fates, false)
	}
}

// agree waits until every island is as predicted, and none has changed for a while.
func agree(t *testing.T, c *kubetest.Cluster, past *history, islands []*island, stage string, lasting time.Duration) {
	since, seen := time.Now(), map[*island]string{}
	ctx, cancel := context.WithTimeout(t.Context(), 3*time.Minute) // a budget may lag by two
	defer cancel()
	var faults []string
	err := kubetest.Eventually(ctx, func(ctx context.Context) error {
		time.Sleep(300 * time.Millisecond) // listing pods without pause would starve the controllers
		pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		budgets, err := c.Client.PolicyV1().PodDisruptionBudgets("").List(ctx, metav1.ListOptions{})
		if err != nil {
			return err
		}
		faults = nil
		// If the disruption controller misses a pod's end, it takes a replacement of the same
		// name to be the evicted pod, for two minutes. A drain that waits for that is not blocked.
		for _, b := range budgets.Items {
			waits := func(is *island) bool { return is.name == b.Namespace && is.refusedBy(&b) }
			if len(b.Status.DisruptedPods) > 0 && slices.ContainsFunc(islands, waits) {
				faults = append(faults, fmt.Sprintf("budget %s/%s still waits for the end of %v", b.Namespace, b.Name, b.Status.DisruptedPods))
			}
		}
		for _, is := range islands {
			got := is.observe(pods.Items, stage)
			if !is.predicted[stage][got] {
				faults = append(faults, is.fault(stage, got, past))
			}
			if got != seen[is] || len(faults) > 0 {
				since, seen[is] = time.Now(), got
			}
		}
		if time.Since(since) < lasting {
			return fmt.Errorf("%d differences", len(faults))
		}
		return nil
	})
	if err != nil {
		t.Fatalf("%s: %v\n%s", stage, err, strings.Join(faults, "\n"))
	}
	for _, is := range islands {
		if is.drain != nil {
			t.Log(is.name, "for real:", seen[is])
		}
	}
}

// refusedBy reports whether a drain is still going, and may be held up by the budget.
func (is *island) refusedBy(b *policyv1.PodDisruptionBudget) bool {
	if is.drain == nil || b.Status.DisruptionsAllowed > 0 {
		return false
	}
	select {
	case <-is.drain.Done():
		return false
	default:
		return true
	}
}

// fault gives the evidence of a disagreement.
func (is *island) fault(stage, got string, past *history) string {
	text := fmt.Sprintf("%s, %T %v:\n got %s\nwant one of %q\n%s%s%v\n%s\n",
		is.name, is.action, is.target, got, slices.Sorted(maps.Keys(is.predicted[stage])), is.nodes, is.budgets, is.apps, past.of(is.name))
	if is.drain != nil {
		text += is.drain.Tail()
	}
	return text
}
