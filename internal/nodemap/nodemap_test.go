package nodemap

import (
	"fmt"
	"slices"
	"testing"

	"github.com/go-json-experiment/json"
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func (a *Map) named(set Set) (names []string) {
	for n := range 8 * len(set.Bits) {
		if set.Bits[n/8]>>(n%8)&1 == 1 {
			names = append(names, a.Nodes.List[n])
		}
	}
	for next, runs := 0, set.Runs; len(runs) > 0; runs = runs[2:] {
		names = append(names, a.Nodes.List[next+runs[0]:][:runs[1]]...)
		next += runs[0] + runs[1]
	}
	if set.Base != nil {
		return sets.List(sets.New(names...).SymmetricDifference(sets.New(a.named(a.Sets.List[*set.Base])...)))
	}
	return names
}

func (a *Map) rulesOf(view View, key string) map[string][]string {
	rules := map[string][]string{}
	for _, wl := range view.Workloads {
		if a.Workloads.List[wl[0]] == key {
			for _, rule := range a.Reaches.List[wl[2]].Rules {
				rules[a.Texts.List[rule[0]]] = a.named(a.Sets.List[rule[1]])
			}
		}
	}
	return rules
}

func TestRulesNameTheNodesThatTheyExclude(t *testing.T) {
	w := simtest.World(t, fixture.Node{Name: "n1", Zone: "a"}.String(), fixture.Node{Name: "n2", Zone: "b", CPU: 1}.String(), fixture.Node{Name: "n3", Zone: "c", CPU: 8}.String())
	simtest.Install(t, w,
		fixture.App{Kind: "Deployment", Name: "web", Replicas: 1, Millicores: 1500, Pod: fixture.Apart("web", fixture.Host)}.String(),
		fixture.App{Kind: "StatefulSet", Name: "db", Replicas: 1, Pod: fixture.Apart("db", fixture.Host)}.String(),
		fixture.App{Kind: "DaemonSet", Name: "agent", Pod: fixture.Apart("agent", fixture.Host)}.String())
	w.Cordon("n1")
	a := Of(w, "")

	cordoned := []string{"n1"}
	for key, want := range map[string]map[string][]string{
		"default/Deployment/web":  {"cordoned": cordoned, "less than 1500m cpu free": {"n2"}, "pod anti-affinity by kubernetes.io/hostname": {"n3"}, "a running pod's anti-affinity by kubernetes.io/hostname": {"n3"}},
		"default/StatefulSet/db":  {"cordoned": cordoned}, // its pod is not in its own way
		"default/DaemonSet/agent": {},
	} {
		got := a.rulesOf(a.Views[0], key)
		delete(got, "untolerated taint node.kubernetes.io/unschedulable:NoSchedule")
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", key, diff)
		}
	}
	if db := w.Pod("default", "db-0"); w.Engine().Pod("default", "db-0").Node() != db.Node {
		t.Error("the survey moved a pod")
	}
}

func TestAStatefulSetIsJudgedByThePodOnTheDeadNode(t *testing.T) {
	w := simtest.World(t, fixture.Node{Name: "n1", Zone: "a"}.String(), fixture.Node{Name: "n2", Zone: "b"}.String())
	simtest.Install(t, w, fixture.App{Kind: "StatefulSet", Name: "db", Replicas: 2, Pod: fixture.Apart("db", fixture.Host)}.String())
	w.Fail([]string{w.Pod("default", "db-1").Node})
	a := Of(w, "")
	if got, want := a.Reaches.List[0].Subject, "the pod db-1, if it were created again"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestOpenNodesAreThoseThatTheEngineFindsFeasible(t *testing.T) {
	w := simtest.Load(t, simtest.Fleet(150))
	for i := range 12 {
		spec := []string{fixture.Apart(fmt.Sprint("app-", i/2), fixture.Host), fixture.Spread(fmt.Sprint("app-", i), fixture.Zone), ""}[i%3]
		simtest.Install(t, w, fixture.App{Kind: "Deployment", Name: fmt.Sprint("app-", i), Replicas: 7 * i, Millicores: 900 * i, Pod: spec}.String())
		w.Cordon(fmt.Sprint("node-", 11*i))
	}
	a := Of(w, "")
	for _, wl := range w.Workloads("default") {
		open := w.Engine().Nodes()
		for _, nodes := range a.rulesOf(a.Views[0], Key(wl.Namespace, wl.String())) {
			open = open.AndNot(w.Engine().NodesNamed(nodes...))
		}
		pod, err := w.NextPod(wl)
		if err != nil {
			t.Fatal(err)
		}
		if want := w.Engine().Feasible(pod).Names(); !slices.Equal(open.Names(), want) {
			t.Errorf("%s: the map leaves %v open, the engine %v", wl, open.Names(), want)
		}
	}
}

func TestWhatIsEqualIsStoredOnce(t *testing.T) {
	w := simtest.Load(t, simtest.Fleet(300))
	w.Cordon("node-7")
	a := Of(w, "")
	a.Add("again", w)
	got := []int{len(a.Views), len(a.Sets.List), len(a.Reaches.List), len(a.Machines.List), len(a.Rosters.List)}
	if want := []int{2, 1, 1, 4, 90}; !slices.Equal(got, want) {
		t.Errorf("views, sets, reaches, machines and rosters: got %v, want %v", got, want)
	}
	if data, err := json.Marshal(a); err != nil || len(data) > 20*9000 {
		t.Errorf("9,000 pods take %d bytes (error: %v)", len(data), err)
	}
}

func TestNamespaceNarrowsWorkloadsButNotUsage(t *testing.T) {
	w := simtest.Load(t, simtest.Fleet(10))
	simtest.Install(t, w, fixture.App{Kind: "Deployment", Name: "web"}.String())
	a := Of(w, "team-1")
	if want := []string{"default/Deployment/web", "team-1/Deployment/service-1"}; !slices.Equal(a.Workloads.List, want) {
		t.Errorf("got %v, want %v", a.Workloads.List, want)
	}
	if pods := a.Amounts.List[a.Views[0].Nodes[0][2]]["pods"]; pods != 30 {
		t.Errorf("a node has %d pods, want 30", pods)
	}
}

func BenchmarkSurvey(b *testing.B) {
	w := simtest.Load(b, simtest.Fleet(5000))
	for b.Loop() {
		Of(w, "")
	}
}

func TestALaterViewHoldsOnlyWhatDiffersOrIsAskedFor(t *testing.T) {
	w := simtest.Load(t, simtest.Fleet(30))
	m := Of(w, "")
	w.Cordon("node-7")
	m.Add("cordoned", w, "team-1/Deployment/service-1")
	view := m.Views[1]
	if len(view.Nodes) != 1 || view.Nodes[0][0] != m.Nodes.find("node-7") || len(view.Workloads) != 1 || !view.Partial {
		t.Errorf("got %+v", view)
	}
}
