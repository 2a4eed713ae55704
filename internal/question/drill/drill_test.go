package drill_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	v1 "k8s.io/api/core/v1"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/disruption"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/drill"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

type app = fixture.App

// settled returns a cluster in which the workloads have started, one after another.
func settled(t testing.TB, cluster string, autoscaled bool, apps ...app) *sim.World {
	t.Helper()
	snapshot := object.SnapshotOf(fixture.Parse(t, cluster+fixture.Classes))
	snapshot.ClusterAutoscaler = autoscaled
	w, err := sim.Load(snapshot, sim.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	for _, a := range apps {
		if _, err := w.Put(fixture.Parse(t, a.String())[0]); err != nil {
			t.Fatal(err)
		}
		w.Settle()
	}
	if pending := w.Unplaced(); len(pending) > 0 {
		t.Fatalf("%s is Pending before the drill: %s", pending[0].Name, w.Message(pending[0]))
	}
	return w
}

// try leaves the World as it was.
func try(w *sim.World, options drill.Options) (*answer.Drill, error) {
	defer func(saved sim.Options) { w.Options = saved }(w.Options)
	defer w.Checkpoint()()
	return drill.Run(w, nil, options)
}

func run(t testing.TB, w *sim.World, action disruption.Action, target ...string) *answer.Drill {
	t.Helper()
	result, err := try(w, drill.Options{Action: action, Target: target})
	if err != nil {
		t.Fatal(err)
	}
	return result
}

// summary has a line for each workload, "name before>during>after" and what ails it, and one for each block.
func summary(s answer.Scenario) []string {
	var lines []string
	for _, i := range s.Workloads {
		_, name, _ := strings.Cut(i.Workload, "/")
		line := fmt.Sprintf("%s %d>%d>%d", name, i.Before, i.During, i.After)
		if i.AfterScaleUp != nil {
			line += fmt.Sprint(">", *i.AfterScaleUp)
		}
		var ails []string
		for word, n := range map[string]int{
			"stranded": i.Stranded, "degraded": i.Degraded, "waiting": i.Waiting, "needs-node": i.NeedsNode, "unchecked": i.Unchecked, "at-risk": i.AtRisk, "preempted": i.Preempted,
		} {
			if n > 0 {
				ails = append(ails, fmt.Sprintf(" %s=%d", word, n))
			}
		}
		for word, is := range map[string]bool{"outage": i.Outage, "ignored": i.Ignored, "until-removed": i.UntilRemoved, "repeats": i.Repeats} {
			if is {
				ails = append(ails, " "+word)
			}
		}
		slices.Sort(ails)
		lines = append(lines, line+strings.Join(ails, ""))
	}
	if s.Drain != nil {
		for _, b := range s.Drain.Stuck {
			lines = append(lines, fmt.Sprintf("stuck at %s %s %v", b.Node, b.Workload, b.Budgets))
		}
	}
	return lines
}

// runningPod is a pod of the snapshot, labelled app=db, with a controller of the given type.
func runningPod(name, node, apiVersion, kind string) string {
	return fmt.Sprintf(`
apiVersion: v1
kind: Pod
metadata:
  {namespace: default, name: %s, labels: {app: db}, ownerReferences: [{apiVersion: %s, kind: %s, name: db, uid: db, controller: true}]}
spec: {nodeName: %s, containers: [{name: main, image: main}]}
---`, name, apiVersion, kind, node)
}

type testCase struct {
	name       string
	cluster    string
	autoscaled bool
	apps       []app
	action     disruption.Action
	target     string
	ok         bool
	want       []string
}

var (
	three     = fixture.Nodes("a1", "b1", "c1")
	webApart  = app{Name: "web", Replicas: 3, Pod: fixture.Apart("web", fixture.Host)}
	webSpread = app{Name: "web", Replicas: 3, Pod: fixture.Spread("web", fixture.Zone)}
	database  = app{Kind: "StatefulSet", Name: "db", Replicas: 3, Spec: fixture.Claims, Pod: fixture.Spread("db", fixture.Zone)}
	operated  = runningPod("db-1", "a1", "example.com/v1", "Cluster") + runningPod("db-2", "a1", "example.com/v1", "Cluster")
	evicting  = disruption.Taint{Key: "broken", Effect: v1.TaintEffectNoExecute}
)

const quota = `
apiVersion: v1
kind: ResourceQuota
metadata: {namespace: default, name: cpu}
spec: {hard: {requests.cpu: 100m}}
---`

var losses = []testCase{
	{"required anti-affinity strands a replica", three, false, []app{webApart}, disruption.Lose{}, "a1", false, []string{"web 3>2>2 stranded=1"}},
	{"a spare node takes it", three + fixture.Nodes("c2"), false, []app{webApart}, disruption.Lose{}, "a1", true, []string{"web 3>2>3"}},
	{"a dead zone still counts toward spread", three, false, []app{webSpread}, disruption.Lose{}, "zone=a", false, []string{"web 3>2>2 stranded=1 until-removed"}},
	{"a deleted zone does not", three, false, []app{webSpread}, disruption.Lose{Deleted: true}, "zone=a", true, []string{"web 3>2>3"}},
	{
		"a pod on a dead node repels its own replacement", three + fixture.Nodes("a2"), false, []app{{Name: "web", Replicas: 3, Pod: fixture.Apart("web", fixture.Zone)}},
		disruption.Lose{}, "a1", false, []string{"web 3>2>2 stranded=1 until-removed"},
	},
	{"a singleton's outage passes", three, false, []app{{Name: "one", Replicas: 1}}, disruption.Lose{}, "a1", true, []string{"one 1>0>1"}},
	{"bunched replicas go down together", three, false, []app{{Name: "web", Replicas: 2, Pod: fixture.Prefers("a1")}}, disruption.Lose{}, "a1", false, []string{"web 2>0>2 outage"}},
	{"a bare pod never returns", three, false, []app{{Kind: "Pod", Name: "debug"}}, disruption.Lose{}, "a1", false, []string{"debug 1>0>0 stranded=1"}},
	{"a StatefulSet waits for its node's removal", three + fixture.Nodes("a2"), false, []app{database}, disruption.Lose{}, "a1", true, []string{"db 3>2>2 waiting=1"}},
	{"its volume stays in a lost zone", three + fixture.Nodes("a2"), false, []app{database}, disruption.Lose{}, "zone=a", true, []string{"db 3>2>2 degraded=1"}},
	{
		"a pod that tolerates everything is never evicted", three, false, []app{{Name: "one", Replicas: 1, Pod: "tolerations: [{operator: Exists}]"}},
		disruption.Lose{}, "a1", true, []string{"one 1>0>0 waiting=1"},
	},
	{
		"nothing is evicted when most of a small zone fails", fixture.Nodes("a1", "a2", "a3", "a4"), false, []app{{Name: "web", Replicas: 4}},
		disruption.Lose{}, "a1,a2,a3", true, []string{"web 4>1>1 waiting=3"},
	},
	{
		"preemption strands a bystander", fixture.Nodes("a1", "b1"), false,
		[]app{{Name: "api", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high"}, {Name: "batch", Replicas: 1, Millicores: 3000}},
		disruption.Lose{}, "a1", false, []string{"batch 1>0>0 preempted=1 stranded=1", "api 1>0>1"},
	},
	{
		"so may a pod that had to wait for its node's removal", fixture.Nodes("a1", "b1"), false,
		[]app{{Kind: "StatefulSet", Name: "db", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high"}, {Name: "batch", Replicas: 1, Millicores: 3000}},
		disruption.Lose{}, "a1", false, []string{"batch 1>0>0 preempted=1 stranded=1", "db 1>0>0 waiting=1"},
	},
	{
		"and its victims' workload may have lost pods already", fixture.Nodes("a1", "b1"), false,
		[]app{{Kind: "StatefulSet", Name: "db", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high"}, {Name: "batch", Replicas: 3, Millicores: 1000}},
		disruption.Lose{}, "a1", false, []string{"batch 3>1>1 preempted=1 stranded=2", "db 1>0>0 waiting=1"},
	},
	{"a full quota frees what a dead node holds", three + quota, false, []app{{Name: "one", Replicas: 1}}, disruption.Lose{}, "a1", true, []string{"one 1>0>1"}},
	{"DaemonSet and mirror pods never count", three + runningPod("etcd", "a1", "v1", "Node"), false, []app{{Kind: "DaemonSet", Name: "agent"}}, disruption.Lose{}, "a1", true, nil},
	{"an operator's pods go down together", three + operated, false, nil, disruption.Lose{}, "a1", false, []string{"db 2>0>0 outage waiting=2"}},
	{
		"an ignored workload fails nothing", three, false, []app{{Name: "web", Replicas: 3, Meta: "annotations: {berth.dev/ignore: drill}", Pod: fixture.Apart("web", fixture.Host)}},
		disruption.Lose{}, "a1", true, []string{"web 3>2>2 ignored stranded=1"},
	},
	{"an autoscaler cures a lack of nodes", three, true, []app{webApart}, disruption.Lose{}, "zone=a", true, []string{"web 3>2>2>3 needs-node=1"}},
	{"it adds none in a lost zone", three, true, []app{database}, disruption.Lose{}, "zone=a", true, []string{"db 3>2>2 degraded=1"}},
	{"it may in the zone of a lost node", three, true, []app{database}, disruption.Lose{Deleted: true}, "a1", true, []string{"db 3>2>2>3 needs-node=1"}},
	{
		"placeholders are there to give way", fixture.Nodes("a1", "b1"), true,
		[]app{{Name: "api", Replicas: 1, Millicores: 4000}, {Name: "spare", Replicas: 2, Millicores: 2000, Pod: "priorityClassName: filler"}},
		disruption.Lose{}, "a1", true, []string{"spare 2>0>0>2 needs-node=2 preempted=2", "api 1>0>1"},
	},
}

var (
	oneAtATime = fixture.Budget("default", "web", "web", "maxUnavailable: 1")
	bunched    = app{Name: "web", Replicas: 3, Pod: fixture.Prefers("a1")}
)

var drains = []testCase{
	{"a budget paces evictions", three + oneAtATime, false, []app{bunched}, disruption.Drain{}, "a1", true, []string{"web 3>2>3"}},
	{"without one all go at once", three, false, []app{bunched}, disruption.Drain{}, "a1", false, []string{"web 3>0>3 outage"}},
	{
		"a budget that allows nothing", three + fixture.Budget("default", "all", "web", "minAvailable: 100%"), false, []app{webSpread},
		disruption.Drain{}, "a1", false, []string{"stuck at a1 Deployment/web [default/all]"},
	},
	{
		"two budgets over one pod", three + oneAtATime + fixture.Budget("default", "again", "web", "minAvailable: 1"), false, []app{webSpread},
		disruption.Drain{}, "a1", false, []string{"stuck at a1 Deployment/web [default/again default/web]"},
	},
	{
		"kubectl then goes on to the next node", three + oneAtATime + fixture.Budget("default", "again", "web", "minAvailable: 1"), false,
		[]app{webSpread, {Name: "one", Replicas: 1, Pod: fixture.Prefers("b1")}},
		disruption.Drain{}, "a1,b1", false, []string{"one 1>0>1", "stuck at a1 Deployment/web [default/again default/web]", "stuck at b1 Deployment/web [default/again default/web]"},
	},
	{
		"an ignored budget gives way", three + strings.Replace(fixture.Budget("default", "all", "one", "minAvailable: 1"), "name: all", "name: all, annotations: {berth.dev/ignore: drill}", 1),
		false, []app{{Name: "one", Replicas: 1}}, disruption.Drain{}, "a1", true, []string{"one 1>0>1"},
	},
	{
		"a Pending replacement blocks the next node", three + oneAtATime, false, []app{webApart},
		disruption.Drain{}, "a1,b1", false, []string{"web 3>2>2 stranded=1", "stuck at b1 Deployment/web [default/web]"},
	},
	{"an autoscaler unblocks it", three + oneAtATime, true, []app{webApart}, disruption.Drain{}, "a1,b1", true, []string{"web 3>2>2>3 needs-node=1"}},
	{"in an upgrade the node comes back", three + oneAtATime, false, []app{webApart}, disruption.Drain{Upgrade: true}, fixture.Host, true, []string{"web 3>2>3"}},
	{
		"and its pod with it, before the next goes", fixture.Nodes("a1", "b1"), false, store(2, ""),
		disruption.Drain{Upgrade: true}, fixture.Host, true, []string{"db 2>1>2"},
	},
	{"a budget holds back a parallel upgrade", three + oneAtATime, false, []app{webApart}, disruption.Drain{Upgrade: true, Parallel: 3}, fixture.Host, true, []string{"web 3>2>3"}},
	{"without one it is an outage", three, false, []app{webApart}, disruption.Drain{Upgrade: true, Parallel: 3}, fixture.Host, false, []string{"web 3>0>3 outage"}},
	{
		"full nodes deadlock an upgrade", fixture.Nodes("a1", "b1") + oneAtATime, false, []app{{Name: "web", Replicas: 4, Millicores: 2000}},
		disruption.Drain{Upgrade: true}, fixture.Host, false, []string{"web 4>3>3 stranded=1", "stuck at a1 Deployment/web [default/web]"},
	},
	{
		"a surge node frees it", fixture.Nodes("a1", "b1") + oneAtATime, false, []app{{Name: "web", Replicas: 4, Millicores: 2000}},
		disruption.Drain{Surge: 1}, fixture.Host, true, []string{"web 4>3>4"},
	},
	{
		"a pod tied to a replaced node is stranded", three, false, []app{{Name: "one", Replicas: 1, Pod: "nodeSelector: {" + fixture.Host + ": a1}"}},
		disruption.Drain{Surge: 1}, fixture.Host, false, []string{"one 1>0>0 stranded=1"},
	},
	{
		"a budget paces an operator's pods too", three + operated + fixture.Budget("default", "db", "db", "minAvailable: 1"), false, nil,
		disruption.Drain{}, "a1", true, []string{"db 2>1>2"},
	},
	{
		"a node that is down never empties", strings.Replace(three, `"True"`, "Unknown", 1) + runningPod("db-x", "a1", "apps/v1", "ReplicaSet"), false, nil,
		disruption.Drain{}, "a1", false, []string{"stuck at a1 ReplicaSet/db []"},
	},
}

var changes = []testCase{
	{"a cordon moves nothing", three, false, []app{{Name: "web", Replicas: 3}}, disruption.Cordon{}, "a1", true, nil},
	{"but may bar the way back", three, false, []app{webApart}, disruption.Cordon{}, "a1", true, []string{"web 3>3>3 at-risk=1"}},
	{"unless an autoscaler helps", three, true, []app{webApart}, disruption.Cordon{}, "a1", true, []string{"web 3>3>3 needs-node=1"}},
	{
		"NoSchedule evicts nothing", three, false, []app{webApart}, disruption.Taint{Key: "k", Effect: v1.TaintEffectNoSchedule}, "a1",
		true, []string{"web 3>3>3 at-risk=1"},
	},
	{"NoExecute ignores budgets", three + oneAtATime, false, []app{bunched}, evicting, "a1", false, []string{"web 3>0>3 outage"}},
	{"a toleration keeps a pod", three, false, []app{{Name: "one", Replicas: 1, Pod: "tolerations: [{key: broken, operator: Exists}]"}}, evicting, "a1", true, nil},
	{
		"a timed one lets its replacement back", fixture.Nodes("a1"), false,
		[]app{{Name: "one", Replicas: 1, Pod: "tolerations: [{key: broken, operator: Exists, effect: NoExecute, tolerationSeconds: 60}]"}},
		evicting, "a1", true, []string{"one 1>0>1 repeats"},
	},
	{
		"a removed label", three + fixture.Node{Name: "a2", Zone: "a", Labels: "disk: ssd"}.String(), false, []app{{Name: "db", Replicas: 2, Pod: "nodeSelector: {disk: ssd}"}},
		disruption.Label{Key: "disk", Remove: true}, "disk=ssd", true, []string{"db 2>2>2 at-risk=2"},
	},
	{"a changed zone", three, false, []app{database}, disruption.Label{Key: "zone", Value: "b"}, "a1", true, []string{"db 3>3>3 at-risk=1"}},
}

func TestScenarios(t *testing.T) {
	for _, c := range slices.Concat(losses, drains, changes, lostVolumes, operators, deadNodes, disks) {
		t.Run(c.name, func(t *testing.T) {
			w := settled(t, c.cluster, c.autoscaled, c.apps...)
			s := run(t, w, c.action, c.target).Scenarios[0]
			if diff := cmp.Diff(c.want, summary(s)); diff != "" || s.OK != c.ok {
				t.Errorf("ok is %v, want %v\n%s", s.OK, c.ok, diff)
			}

			left := map[answer.Fate]int{}
			for _, m := range s.Moves {
				left[m.Fate]++
			}
			var want answer.Displacement
			for _, i := range s.Workloads {
				want.Stranded, want.Waiting, want.AtRisk = want.Stranded+i.Stranded, want.Waiting+i.Waiting, want.AtRisk+i.AtRisk
				want.Degraded += i.Degraded
				if i.Stranded+i.Degraded+i.Waiting+i.AtRisk+i.Unchecked > 0 && (i.Cause == nil || i.Cause.Text == "") {
					t.Errorf("%s has no cause", i.Workload)
				}
			}
			if got := (answer.Displacement{Stranded: left[answer.FateStranded], Degraded: left[answer.FateDegraded], Waiting: left[answer.FateWaiting], AtRisk: left[answer.FateAtRisk]}); got != want {
				t.Errorf("the moves add up to %+v, and the workloads to %+v", got, want)
			}

			again := run(t, w, c.action, c.target).Scenarios[0]
			if diff := cmp.Diff(s, again, cmpopts.IgnoreUnexported(answer.Scenario{}, answer.Impact{})); diff != "" {
				t.Errorf("the drill left a trace in the cluster:\n%s", diff)
			}
		})
	}
}

func TestCausesSpeakOfTheNodesThatAreLeft(t *testing.T) {
	for _, c := range []struct {
		app        app
		action     disruption.Action
		rule, text string
	}{
		{webApart, disruption.Lose{}, "pod-anti-affinity", "b1 and c1 already have one"},
		{webApart, disruption.Drain{}, "pod-anti-affinity", "a1 is cordoned"},
		{webSpread, disruption.Lose{}, "spread", "a1 is unreachable"},
		{database, disruption.Lose{}, "volume", fixture.Zone + "=a"},
		{database, disruption.Drain{}, "volume", fixture.Zone + "=a"},
	} {
		cause := run(t, settled(t, three, false, c.app), c.action, "a1").Scenarios[0].Workloads[0].Cause
		if !strings.HasPrefix(cause.Rule, c.rule) || !strings.Contains(cause.Text, c.text) {
			t.Errorf("%T of %s: got %+v, want rule %s and %q", c.action, c.app.Name, cause, c.rule, c.text)
		}
	}
}

func TestMovesSayWherePodsGo(t *testing.T) {
	w := settled(t, fixture.Nodes("a1", "b1"), false,
		app{Name: "api", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high"}, app{Name: "batch", Replicas: 1, Millicores: 3000})
	want := []answer.Move{
		{Namespace: "default", Workload: "Deployment/api", Pod: "api-0", From: "a1", To: "b1", Fate: answer.FateMoved, AfterSeconds: 300},
		{Namespace: "default", Workload: "Deployment/batch", Pod: "batch-0", From: "b1", Fate: answer.FateStranded, PreemptedBy: "default/Deployment/api"},
	}
	if diff := cmp.Diff(want, run(t, w, disruption.Lose{}, "a1").Scenarios[0].Moves); diff != "" {
		t.Error(diff)
	}
}

// Two pods of 2 CPUs and one of 1 leave a1. They fit on what is left only if the small one takes the small node.
func TestLuckIsReported(t *testing.T) {
	cluster := fixture.Node{Name: "a1", Zone: "a", CPU: 8}.String() + fixture.Node{Name: "b1", Zone: "b"}.String() + fixture.Node{Name: "c1", Zone: "c", CPU: 1}.String()
	w := settled(t, cluster, false,
		app{Name: "big", Replicas: 1, Millicores: 4000, Pod: fixture.Prefers("a1")}, app{Name: "small", Replicas: 1, Millicores: 1000, Pod: fixture.Prefers("a1")})
	if s := run(t, w, disruption.Lose{}, "a1").Scenarios[0]; !s.DependsOnLuck {
		t.Errorf("whether big fits depends on who is scheduled first, but got only %v", summary(s))
	}
	if run(t, w, disruption.Lose{}, "b1").Scenarios[0].DependsOnLuck {
		t.Error("losing an empty node depends on luck")
	}
}

// api leaves a1 and can only go to c1, by preempting a pod of web. That spends the
// disruption that kubectl needs for another pod of web, unless kubectl gets there first.
func TestDrainThatRacesPreemptionIsNotSaidToFinish(t *testing.T) {
	nodes := fixture.Nodes("a1", "b1") + fixture.Node{Name: "c1", Zone: "c", CPU: 3}.String()
	web := app{Name: "web", Replicas: 3, Millicores: 3000}
	api := app{Name: "api", Replicas: 1, Millicores: 1000, Pod: "priorityClassName: high, " + fixture.Prefers("a1")}
	for _, c := range []struct {
		name, budget     string
		finishes, timing bool
	}{
		{"a budget with room for one of them", "maxUnavailable: 2", false, true},
		{"for both", "maxUnavailable: 3", true, false},
		{"for neither", "maxUnavailable: 1", false, false},
	} {
		s := run(t, settled(t, nodes+fixture.Budget("default", "web", "web", c.budget), false, web, api), disruption.Drain{}, "a1,b1").Scenarios[0]
		if s.Drain.Finishes != c.finishes || s.Drain.DependsOnTiming != c.timing {
			t.Errorf("%s: got %+v", c.name, s.Drain)
		}
	}

	// On one node, kubectl wins unless its request for web is late.
	web.Replicas, nodes = 2, fixture.Nodes("a1")+fixture.Node{Name: "c1", Zone: "c", CPU: 3}.String()
	w := settled(t, nodes+oneAtATime, false, web, api)
	s := run(t, w, disruption.Drain{}, "a1").Scenarios[0]
	want := []string{"web 2>1>1 preempted=1 stranded=1", "api 1>0>1", "stuck at a1 Deployment/web [default/web]"}
	if diff := cmp.Diff(want, summary(s)); diff != "" || s.Drain.Finishes || !s.Drain.DependsOnTiming {
		t.Errorf("got %+v\n%s", s.Drain, diff)
	}
	if got := strings.Join(run(t, w, disruption.Drain{}).Assumptions, "\n"); !strings.Contains(got, "budget default/web before preemption") {
		t.Errorf("a sweep is not replayed, so it must name the race, but assumes only:\n%s", got)
	}
}

func TestSweepRanksAndAgreesWithSingleDrills(t *testing.T) {
	w := settled(t, fixture.Nodes("a1", "a2", "a3", "b1", "b2", "b3", "c1", "c2", "c3", "c4", "c5"), false,
		app{Name: "web", Replicas: 6, Pod: fixture.Spread("web", fixture.Zone)}, database, app{Kind: "Pod", Name: "debug", Pod: fixture.Prefers("b3")})
	result := run(t, w, disruption.Lose{})
	if len(result.Scenarios) != 11+3 || result.Scenarios[0].Name != "lose zone=b" {
		t.Fatalf("got %d scenarios, the worst being %q", len(result.Scenarios), result.Scenarios[0].Name)
	}
	for _, s := range result.Scenarios {
		alone := run(t, w, disruption.Lose{}, strings.TrimPrefix(s.Name, "lose ")).Scenarios[0]
		if s.OK != alone.OK || s.Displacement != alone.Displacement {
			t.Errorf("%s: %v %+v in the sweep, %v %+v alone", s.Name, s.OK, s.Displacement, alone.OK, alone.Displacement)
		}
	}
	var weak []string
	for _, weakness := range result.Weaknesses {
		weak = append(weak, fmt.Sprint(weakness.Workload, " ", weakness.Scenarios, " ", weakness.Cause != nil))
	}
	if diff := cmp.Diff([]string{"Deployment/web 3 true", "Pod/debug 2 true"}, weak); diff != "" {
		t.Error(diff)
	}
}

func TestSweepSparesTheOnlyZone(t *testing.T) {
	if result := run(t, settled(t, fixture.Nodes("a1", "a2"), false, app{Name: "web", Replicas: 2}), disruption.Lose{}); !result.OK() || len(result.Scenarios) != 2 {
		t.Errorf("got %+v", result.Scenarios)
	}
}

func TestNamespaceNarrowsTheVerdict(t *testing.T) {
	w := settled(t, three, false, webApart, app{Namespace: "shop", Name: "cart", Replicas: 3})
	result, err := try(w, drill.Options{Action: disruption.Lose{}, Target: []string{"a1"}, Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff([]string{"cart 3>2>3"}, summary(result.Scenarios[0])); diff != "" || !result.OK() {
		t.Error(!result.OK(), diff)
	}
}

func TestSurvival(t *testing.T) {
	w := settled(t, fixture.Nodes("a1", "b1", "c1", "c2"), false, webSpread, app{Name: "easy", Replicas: 4},
		app{Name: "api", Replicas: 1, Millicores: 3000, Pod: "priorityClassName: high, nodeSelector: {" + fixture.Zone + ": c}"},
		app{Name: "batch", Replicas: 1, Millicores: 3000, Pod: "nodeSelector: {" + fixture.Zone + ": c}"})
	casualties := func(scope disruption.Scope) (names []string) {
		for wl := range disruption.Survival(w, disruption.Demand{Scope: scope}, w.Workloads("")) {
			names = append(names, wl.Name)
		}
		slices.Sort(names)
		return names
	}
	if diff := cmp.Diff([]string{"batch", "web"}, casualties(disruption.EachNode)); diff != "" {
		t.Error("nodes:", diff)
	}
	if diff := cmp.Diff([]string{"api", "batch", "web"}, casualties(disruption.EachZone)); diff != "" {
		t.Error("zones:", diff)
	}
}

func TestTargets(t *testing.T) {
	w := settled(t, fixture.Nodes("a1", "a2", "b1")+fixture.Node{Name: "c1", Zone: "c", Labels: "example.com/gpu: t4"}.String(), false)
	for target, want := range map[string]string{
		"b1 a1":                "b1 a1",
		"node/b1,a1 b1":        "b1 a1",
		"zone=a":               "a1 a2",
		"zone!=a":              "b1 c1",
		"zone=b zone=c":        "b1 c1",
		"example.com/gpu":      "c1",
		"!example.com/gpu":     "a1 a2 b1",
		"a":                    "for the zone, say zone=a",
		"a3":                   "the nodes are a1, a2, b1, c1",
		"zone=d":               "the values of " + fixture.Zone + " are a, b, c",
		"pool=x":               "no node has the label pool",
		"zone=(":               `target "zone=("`,
		"":                     "the target is empty",
		"zone=a,zone=b":        "no node matches",
		"zone=a,example.com/x": "no node has the label example.com/x",
	} {
		result, err := try(w, drill.Options{Action: disruption.Cordon{}, Target: strings.Split(target, " ")})
		if err != nil && !strings.Contains(err.Error(), want) || err == nil && strings.Join(result.Scenarios[0].Nodes, " ") != want {
			t.Errorf("%q: got %+v, %v; want %q", target, result, err, want)
		}
	}
}
