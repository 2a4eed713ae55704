package drill_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/finding"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

// store keeps a zonal volume for each replica, and spreads them evenly over the zones.
func store(replicas int, minimum string) []app {
	a := database
	if a.Replicas = replicas; minimum != "" {
		a.Meta = fmt.Sprintf("annotations: {%s: %q}", answer.MinimumAnnotation, minimum)
	}
	return []app{a}
}

func dbBudget(spec string) string { return fixture.Budget("default", "db", "db", spec) }

var (
	two      = fixture.Nodes("a1", "b1")
	zoneA    = "zone=a"
	stranded = []string{"db 3>2>2 stranded=1"}
	degraded = []string{"db 3>2>2 degraded=1"}
)

var lostVolumes = []testCase{
	{"a lost volume within the budget", three + dbBudget("maxUnavailable: 1"), false, store(3, ""), disruption.Lose{}, zoneA, true, degraded},
	{"on deleted nodes", three, false, store(3, ""), disruption.Lose{Deleted: true}, zoneA, true, degraded},
	{"beyond the budget, though half remain", three + dbBudget("minAvailable: 3"), false, store(3, ""), disruption.Lose{}, zoneA, false, stranded},
	{"beyond one of two budgets", three + dbBudget("minAvailable: 3") + fixture.Budget("default", "lax", "db", "minAvailable: 1"), false, store(3, ""), disruption.Lose{}, zoneA, false, stranded},
	{"within the budget, though half do not", two + dbBudget("minAvailable: 1"), false, store(3, ""), disruption.Lose{}, zoneA, true, []string{"db 3>1>1 degraded=2"}},
	{"just half remain", two, false, store(2, ""), disruption.Lose{}, zoneA, true, []string{"db 2>1>1 degraded=1"}},
	{"fewer remain", two, false, store(3, ""), disruption.Lose{}, zoneA, false, []string{"db 3>1>1 stranded=2"}},
	{"no budget excuses the only replica", two + dbBudget("maxUnavailable: 1"), false, store(1, ""), disruption.Lose{}, zoneA, false, []string{"db 1>0>0 stranded=1"}},
	{"a stated minimum may be higher", three + dbBudget("maxUnavailable: 1"), false, store(3, "100%"), disruption.Lose{}, zoneA, false, stranded},
	{"or lower", two, false, store(3, "1"), disruption.Lose{}, zoneA, true, []string{"db 3>1>1 degraded=2"}},
	{"one that is no number excuses nothing", three, false, store(3, "most"), disruption.Lose{}, zoneA, false, stranded},
	{
		"the zone's other nodes are not for it", three + fixture.Node{Name: "a2", Zone: "a", Spec: "taints: [{key: x, effect: NoSchedule}]"}.String(), false,
		store(3, ""), disruption.Lose{}, "a1", true, degraded,
	},
	{"a drain loses no volume", three, false, store(3, ""), disruption.Drain{}, zoneA, false, stranded},
	{
		"nor does a lack of room in its zone", three + fixture.Node{Name: "a2", Zone: "a", CPU: 1}.String(), false,
		[]app{{Kind: "StatefulSet", Name: "db", Replicas: 3, Millicores: 2000, Spec: fixture.Claims, Pod: fixture.Spread("db", fixture.Zone)}}, disruption.Lose{}, "a1", false, stranded,
	},
}

func operatorPod(name, node, spec string) string {
	return strings.Replace(runningPod(name, node, "example.com/v1", "Cluster"), "image: main}]", "image: main, resources: {requests: {cpu: 3}}}], "+spec, 1)
}

var operators = []testCase{
	{"an operator's pod waits for its node's removal", three + operatorPod("db-1", "a1", "") + operatorPod("db-2", "b1", ""), false, nil, disruption.Lose{}, "a1", true, []string{"db 2>1>1 waiting=1"}},
	{"it needs room", two + operatorPod("db-1", "a1", "") + operatorPod("db-2", "b1", ""), false, nil, disruption.Lose{}, "a1", false, []string{"db 2>1>1 stranded=1"}},
	{
		"it keeps its own rules", three + operatorPod("db-1", "a1", "") + operatorPod("db-2", "b1", "nodeSelector: {"+fixture.Zone+": b}"), false, nil,
		disruption.Drain{}, "b1", false, []string{"db 2>1>1 stranded=1"},
	},
	{
		"it blocks a drain while it is Pending", two + operatorPod("db-1", "a1", "") + operatorPod("db-2", "b1", "") + dbBudget("maxUnavailable: 1"), false, nil,
		disruption.Drain{}, "a1,b1", false, []string{"db 2>1>1 stranded=1", "stuck at b1 Cluster/db [default/db]"},
	},
	{"under another scheduler it is unchecked", two + operatorPod("db-1", "a1", "schedulerName: other"), false, nil, disruption.Drain{}, "a1", false, []string{"db 1>0>0 unchecked=1"}},
	{"an operator's DaemonSet never counts", two + runningPod("agent", "a1", "example.com/v1", "DaemonSet"), false, nil, disruption.Lose{}, "a1", true, nil},
}

var (
	outOfService = disruption.Taint{Key: v1.TaintNodeOutOfService, Value: "nodeshutdown", Effect: v1.TaintEffectNoExecute}
	deadA1       = strings.Replace(fixture.Node{Name: "a1", Zone: "a", Spec: "taints: [{key: node.kubernetes.io/unreachable, effect: NoSchedule}]"}.String(), `"True"`, "Unknown", 1)
	stuckPod     = strings.Replace(runningPod("db-0", "a1", "apps/v1", "StatefulSet"), "name: db-0,", `name: db-0, deletionTimestamp: "2026-01-01T00:00:00Z",`, 1) + "\n"
	notReady     = strings.NewReplacer("\n---", "\nstatus: {conditions: [{type: Ready, status: 'False'}]}\n---")
)

var deadNodes = []testCase{
	{"out of service frees a terminating pod", deadA1 + fixture.Nodes("b1") + notReady.Replace(stuckPod), false, nil, outOfService, "a1", true, []string{"db 0>0>1"}},
	{"another taint does not", deadA1 + fixture.Nodes("b1") + notReady.Replace(stuckPod), false, nil, evicting, "a1", true, nil},
	{"it frees an operator's pod", deadA1 + fixture.Nodes("b1") + notReady.Replace(operatorPod("db-1", "a1", "")), false, nil, outOfService, "a1", true, []string{"db 0>0>1"}},
	{"which may have nowhere to go", deadA1 + notReady.Replace(operatorPod("db-1", "a1", "")), false, nil, outOfService, "a1", false, []string{"db 0>0>0 stranded=1"}},
	{
		"one that tolerates it stays", deadA1 + fixture.Nodes("b1") + notReady.Replace(operatorPod("db-1", "a1", "tolerations: [{key: "+v1.TaintNodeOutOfService+", operator: Exists}]")), false, nil,
		outOfService, "a1", true, nil,
	},
}

const claim = `
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {namespace: default, name: data}
spec: {storageClassName: zonal, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
---`

func onDisk(name string, replicas int, rules string) app {
	return app{Name: name, Replicas: replicas, Pod: "volumes: [{name: data, persistentVolumeClaim: {claimName: data}}], " + rules}
}

var (
	sameZone = fixture.Nodes("a1", "a2", "a3") + claim
	evicts   = "tolerations: [{key: broken, operator: Exists}], "
)

var disks = []testCase{
	{"a dead node keeps its disk until it is removed", sameZone, false, []app{onDisk("one", 1, fixture.Prefers("a1"))}, disruption.Lose{}, "a1", true, []string{"one 1>0>0 waiting=1"}},
	{"a drained node lets it go", sameZone, false, []app{onDisk("one", 1, fixture.Prefers("a1"))}, disruption.Drain{}, "a1", true, []string{"one 1>0>1"}},
	{
		"a pod that is placed away from its disk is not back", sameZone, false, []app{onDisk("holder", 1, evicts+fixture.Prefers("a1")), onDisk("one", 1, fixture.Prefers("a1"))},
		evicting, "a1", false, []string{"one 1>0>0 stranded=1"},
	},
	{
		"one that never started is not missed", sameZone, false, []app{onDisk("holder", 1, fixture.Prefers("a1")), onDisk("one", 1, "nodeSelector: {"+fixture.Zone+": a}, "+fixture.Apart("holder", fixture.Host))},
		disruption.Drain{}, "a2", true, []string{"one 0>0>0"},
	},
}

// small and big leave a1, and both fit only if big goes first, as it does unless the order is changed.
func lucky(extraNodes int) (cluster string, apps []app) {
	cluster = fixture.Node{Name: "a1", Zone: "a", CPU: 8}.String() + fixture.Node{Name: "a2", Zone: "a"}.String() + fixture.Node{Name: "a3", Zone: "a", CPU: 1}.String()
	apps = []app{{Name: "big", Replicas: 1, Millicores: 4000, Pod: fixture.Prefers("a1")}, {Name: "small", Replicas: 1, Millicores: 1000, Pod: fixture.Prefers("a1")}}
	if extraNodes > 0 { // apart from the rest, and roomy
		for i := range extraNodes {
			cluster += fixture.Node{Name: fmt.Sprint("x", i), Zone: "a", Labels: "pool: x", Spec: "taints: [{key: x, effect: NoSchedule}]"}.String()
		}
		apps = append(apps, app{Name: "crowd", Replicas: 25 * extraNodes, Pod: "nodeSelector: {pool: x}, tolerations: [{key: x, operator: Exists}]"})
	}
	return cluster, apps
}

func TestBadLuckFails(t *testing.T) {
	for _, c := range []struct {
		about  string
		extra  int
		target []string
	}{
		{"a target", 0, []string{"a1"}},
		{"a sweep", 0, nil},
		{"a sweep of a large cluster", 100, nil},
	} {
		cluster, apps := lucky(c.extra)
		w := settled(t, cluster, false, apps...)
		for _, allowed := range []bool{false, true} {
			result, err := try(w, drill.Options{Action: disruption.Lose{}, Target: c.target, Allow: finding.Allow{Luck: allowed}})
			if err != nil {
				t.Fatal(err)
			}
			s := result.Scenarios[slices.IndexFunc(result.Scenarios, func(s answer.Scenario) bool { return s.Name == "lose a1" })]
			if s.OK != allowed || !s.DependsOnLuck || !result.OK() == allowed || len(result.Doubts) != 1 || result.Doubts[0].Workload != "Deployment/big" {
				t.Errorf("%s, allowed %t: ok %t, %v, %+v", c.about, allowed, s.OK, summary(s), result.Doubts)
			}
		}
	}
}

func TestPriorityOrdersOnlyABacklog(t *testing.T) {
	cluster, apps := lucky(0)
	cluster += fixture.Document("apiVersion: scheduling.k8s.io/v1\nkind: PriorityClass\nmetadata: {name: polite}\nvalue: 9\npreemptionPolicy: Never")
	apps[0].Pod += ", priorityClassName: polite"
	if s := run(t, settled(t, cluster, false, apps...), disruption.Lose{}, "a1").Scenarios[0]; s.OK || !s.DependsOnLuck {
		t.Errorf("small may reach the scheduler before big, but got %v", summary(s))
	}
}

func TestALargeLossIsTriedInTheHardOrders(t *testing.T) {
	const n = 160
	var cluster strings.Builder
	for i := range n {
		cluster.WriteString(fixture.Node{Name: fmt.Sprint("a", i), Zone: "a", CPU: 5}.String())
	}
	w := settled(t, cluster.String()+fixture.Node{Name: "z", Zone: "z", CPU: 5}.String(), false,
		app{Name: "big", Replicas: n + 1, Millicores: 4000}, app{Name: "small", Replicas: n + 1, Millicores: 1000})
	for i := range n {
		for _, node := range []fixture.Node{{Name: fmt.Sprint("b", i), Zone: "b"}, {Name: fmt.Sprint("c", i), Zone: "c", CPU: 1}} {
			if _, err := w.Put(fixture.Parse(t, node.String())[0]); err != nil {
				t.Fatal(err)
			}
		}
	}
	if s := run(t, w, disruption.Lose{}, zoneA).Scenarios[0]; s.OK || !s.DependsOnLuck || s.Displaced != 2*n {
		t.Errorf("got %v", summary(s))
	}
}

func TestSurvivalAgreesWithDrill(t *testing.T) {
	cluster, apps := lucky(0)
	w := settled(t, cluster, false, apps...)
	casualties := disruption.Survival(w, disruption.Demand{Scope: disruption.EachNode}, w.Workloads(""))
	if len(casualties) != 1 || !casualties[w.Workloads("")[0]].DependsOnLuck {
		t.Errorf("big is stranded by bad luck, but got %+v", casualties)
	}

	if got := disruption.Survival(w, disruption.Demand{Scope: disruption.EachNode, AllowLuck: true}, w.Workloads("")); len(got) > 0 {
		t.Errorf("with luck allowed, got %+v", got)
	}

	w = settled(t, three, false, store(3, "1")...)
	for minimum, want := range map[*intstr.IntOrString]int{nil: 0, new(intstr.FromInt(2)): 0, new(intstr.FromString("75%")): 1} {
		if got := disruption.Survival(w, disruption.Demand{Scope: disruption.EachZone, Minimum: minimum}, w.Workloads("")); len(got) != want {
			t.Errorf("with a minimum of %v: got %+v", minimum, got)
		}
	}
}

func TestTotalOutagesComeFirst(t *testing.T) {
	inZone := func(zone string) string { return "nodeSelector: {" + fixture.Zone + ": " + zone + "}" }
	w := settled(t, three, false, app{Name: "one", Replicas: 1, Pod: inZone("c")},
		app{Name: "web", Replicas: 9, Pod: fixture.Spread("web", fixture.Zone)}, app{Name: "api", Replicas: 2, Pod: fixture.Prefers("b1")})
	result := run(t, w, disruption.Lose{})
	var got []string
	for _, weakness := range result.Weaknesses {
		got = append(got, weakness.Workload)
	}
	for _, s := range result.Scenarios {
		got = append(got, s.Name)
	}
	got = append(got, result.Scenarios[0].Workloads[0].Workload)
	want := []string{"Deployment/one", "Deployment/api", "Deployment/web", "lose c1", "lose zone=c", "lose b1", "lose zone=b", "lose a1", "lose zone=a", "Deployment/one"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
