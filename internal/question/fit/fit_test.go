package fit_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/fit"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func manifests(t testing.TB, text string) []*object.Manifest {
	t.Helper()
	list, err := source.ReadManifests(t.Context(), source.Files{Paths: []string{"-"}, Stdin: strings.NewReader(text), Namespace: "default"})
	if err != nil {
		t.Fatal(err)
	}
	return list
}

// ask runs fit on a cluster in which some workloads already run.
func ask(t *testing.T, cluster, running, applied string, options fit.Options) *answer.Fit {
	t.Helper()
	w, err := sim.Load(object.SnapshotOf(fixture.Parse(t, cluster+fixture.Classes)), sim.Settings{})
	if err != nil {
		t.Fatal(err)
	}
	if running != "" {
		if _, err := w.Install(manifests(t, running)); err != nil {
			t.Fatal(err)
		}
	}
	result, err := fit.Run(w, manifests(t, applied), options)
	if err != nil {
		t.Fatal(err)
	}
	return result
}

type app = fixture.App

var three = fixture.Nodes("a1", "b1", "c1") // 4 CPUs each

func TestReplicas(t *testing.T) {
	const quota = "\napiVersion: v1\nkind: ResourceQuota\nmetadata: {namespace: default, name: q}\nspec: {hard: {pods: 5}}\n---"
	web := app{Name: "web", Replicas: 2, Millicores: 1000}
	apart := app{Name: "web", Replicas: 3, Pod: fixture.Apart("web", fixture.Host)}
	batch := app{Name: "batch", Replicas: 3, Millicores: 3000}
	for _, c := range []struct {
		name, cluster, running, applied string
		want                            string
		finding                         bool
	}{
		{"room", three, "", web.String(), "web 12 cpu", false},
		{"the pod limit", three, "", app{Name: "web", Replicas: 1, Millicores: 1}.String(), "web 330 pods", false},
		{"from none", three, "", app{Name: "web", Millicores: 1000}.String(), "web 12 cpu", false},
		{"fewer than asked for", three, "", app{Name: "web", Replicas: 50, Millicores: 1500}.String(), "web 6 cpu", true},
		{"running replicas are part of the total", three, web.String(), web.String(), "web 12 cpu", false},
		{"the others keep their size", three, "", web.String() + app{Name: "api", Replicas: 3, Millicores: 1000}.String(), "api 10 cpu, web 9 cpu", false},
		{"anti-affinity", three, "", apart.String(), "web 3 for 4 replicas", false},
		{
			"the smallest zone bounds a spread", three + fixture.Nodes("a2", "b2"), "",
			app{Name: "web", Replicas: 1, Millicores: 1000, Pod: fixture.Spread("web", fixture.Zone)}.String(), "web 14 spread", false,
		},
		{"a quota", three + quota, "", web.String(), "web 5 quota", false},
		{"a StatefulSet", three, "", app{Kind: "StatefulSet", Name: "db", Replicas: 1, Millicores: 2000, Spec: fixture.Claims}.String(), "db 6 cpu", false},
		{"copies of a pod", three, "", app{Kind: "Pod", Name: "one", Millicores: 2000}.String(), "one 6 cpu", false},
		{"a pod that fits nowhere", three, "", app{Kind: "Pod", Name: "one", Millicores: 5000}.String(), "one 0 cpu", true},
		{"a DaemonSet", three, "", app{Kind: "DaemonSet", Name: "agent"}.String(), "agent 3 each node", false},
		{
			"preemption is kept apart", three, batch.String(),
			app{Name: "web", Replicas: 1, Millicores: 1000, Pod: "priorityClassName: high"}.String(), "web 3/12 cpu", false,
		},
		{
			"even when the manifests already need it", three, batch.String(),
			app{Name: "web", Replicas: 5, Millicores: 1000, Pod: "priorityClassName: high"}.String(), "web 3/12 cpu", true,
		},
		{
			"a stuck rollout's old pods are not counted", three, app{Name: "web", Replicas: 3}.String(),
			app{Name: "web", Replicas: 3, Millicores: 5000}.String(), "web 0 cpu", true,
		},
		{"another scheduler", three, "", app{Name: "web", Replicas: 1, Pod: "schedulerName: other"}.String(), "web 0 scheduler", true},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := ask(t, c.cluster, c.running, c.applied, fit.Options{})
			wants := strings.Split(c.want, ", ")
			if len(result.Workloads) != len(wants) || !result.OK() != c.finding {
				t.Fatalf("got %+v, finding %v", result.Workloads, !result.OK())
			}
			for i, wl := range result.Workloads {
				_, name, _ := strings.Cut(wl.Workload, "/")
				got := fmt.Sprint(name, " ", wl.Replicas)
				if wl.WithPreemption > 0 {
					got += fmt.Sprint("/", wl.WithPreemption)
				}
				rule, ok := strings.CutPrefix(wants[i], got+" ")
				if !ok || !strings.Contains(strings.ToLower(wl.Limit), rule) {
					t.Errorf("got %s, limited by %q; want %s", got, wl.Limit, wants[i])
				}
			}
		})
	}
}

func TestNodes(t *testing.T) {
	pool := func(name, pool string, cpu int) string {
		return fixture.Node{Name: name, Zone: name[:1], CPU: cpu, Labels: "eks.amazonaws.com/nodegroup: " + pool}.String()
	}
	on := func(pool string) string { return "nodeSelector: {eks.amazonaws.com/nodegroup: " + pool + "}" }
	web := func(replicas int, pod string) string {
		return app{Name: "web", Replicas: replicas, Millicores: 1000, Pod: pod}.String()
	}
	agent := app{Kind: "DaemonSet", Name: "agent", Millicores: 2000}.String()
	for _, c := range []struct {
		name, cluster, running, applied string
		options                         fit.Options
		want                            []string
	}{
		{"none needed", three, "", web(12, ""), fit.Options{}, nil},
		{"room", three, "", web(21, ""), fit.Options{}, []string{"3 main map[a:1 b:1 c:1]"}},
		{"new nodes run DaemonSets", three, agent, web(18, ""), fit.Options{}, []string{"6 main map[a:2 b:2 c:2]"}},
		{"fewest nodes first", three + pool("a2", "big", 16), "", web(40, ""), fit.Options{}, []string{"1 big map[a:1]", "3 main map[a:1 b:1 c:1]"}},
		{"one pool only", three + pool("a2", "big", 16), "", web(32, ""), fit.Options{Pools: []string{"main"}}, []string{"1 main map[a:1]"}},
		{
			"a mixture where no pool will do", three + pool("a2", "big", 16), "",
			web(13, on("main")) + app{Name: "db", Replicas: 2, Millicores: 9000, Pod: on("big")}.String(), fit.Options{},
			[]string{"1 big 1 main"},
		},
		{
			"victims need room too", three, app{Name: "batch", Replicas: 12, Millicores: 1000}.String(), web(4, "priorityClassName: high"),
			fit.Options{}, []string{"1 main map[a:1]"},
		},
		{
			"a pool among the manifests", three, "", app{Name: "web", Replicas: 2, Millicores: 5000}.String() +
				"\n---\n{apiVersion: berth.dev/v1, kind: NodePools, pools: [{name: big, max: 9, size: {cpu: 16, memory: 64Gi}, zones: [a]}]}\n",
			fit.Options{}, []string{"1 big map[a:1]"},
		},
		{"no node is big enough", three, "", app{Name: "web", Replicas: 2, Millicores: 5000}.String(), fit.Options{}, []string{"lacks 2"}},
		{"room to lose a zone is there", three, "", web(8, ""), fit.Options{SurviveZone: true}, nil},
		{"two zones must hold it all", three, "", web(24, ""), fit.Options{SurviveZone: true}, []string{"6 main map[a:2 b:2 c:2]"}},
		{"at a larger size", three, "", web(400, ""), fit.Options{SurviveZone: true}, []string{"147 main map[a:49 b:49 c:49]"}},
		{
			"what runs already needs that room too", three, app{Name: "batch", Replicas: 9, Millicores: 1000}.String(), web(3, ""),
			fit.Options{SurviveZone: true}, []string{"2 main"},
		},
		{"a hard spread outlives no zone", three, "", web(3, fixture.Spread("web", fixture.Zone)), fit.Options{SurviveZone: true}, []string{"lacks 1 without a"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			c.options.Nodes = true
			result := ask(t, c.cluster, c.running, c.applied, c.options)
			var got []string
			for i, option := range result.Nodes.Options {
				var parts []string
				for _, a := range option.Add {
					parts = append(parts, fmt.Sprint(a.Nodes, " ", a.Pool))
					if i >= len(c.want) || strings.Contains(c.want[i], "map") {
						parts = append(parts, fmt.Sprint(a.Zones))
					}
				}
				for _, u := range option.Unhelped {
					parts = append(parts, strings.TrimSuffix(fmt.Sprint("lacks ", u.Pods, " without ", u.LostZone), " without "))
				}
				got = append(got, strings.Join(parts, " "))
			}
			if diff := cmp.Diff(c.want, got); diff != "" || !result.OK() != (c.want != nil) {
				t.Errorf("finding is %v\n%s", !result.OK(), diff)
			}
		})
	}
}
