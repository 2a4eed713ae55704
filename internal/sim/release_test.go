package sim_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/berth-scheduler/berth/internal/kinds"
	"github.com/berth-scheduler/berth/internal/release"
	. "github.com/berth-scheduler/berth/internal/sim"
	wt "github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
)

func worldIn(t *testing.T, version string, documents ...string) *World {
	t.Helper()
	w, err := Load(wt.Snapshot(t, documents...), Settings{KubeVersion: version})
	if err != nil {
		t.Fatal(err)
	}
	return w
}

func TestReleaseIsChosenFromTheCluster(t *testing.T) {
	for _, c := range []struct{ asked, server, kubelets, want, says string }{
		{"", "", "", "1.34", ""},
		{"", "v1.32.3-eks-1", "v1.31.0", "1.32", ""},
		{"1.33", "v1.32.3", "", "1.33", ""},
		{"", "", "v1.9.0 v1.33.1 v1.32.9", "1.33", "the newest kubelet runs v1.33.1"},
		{"", "v1.36.1", "", "1.36", "not been compared with its binaries"},
		{"", "v1.99.0", "", release.Newest.String(), "v1.99.0, which berth does not know"},
		{"", "v1.29.0", "", release.Oldest.String(), "v1.29.0, which berth does not know"},
		{"", "custom", "v1.32.0", "1.32", `"custom", which is no release`},
	} {
		documents := []string{fixture.App{Kind: "Pod", Name: "p"}.String()}
		for i, version := range strings.Fields(c.kubelets) {
			documents = append(documents, fmt.Sprintf("{apiVersion: v1, kind: Node, metadata: {name: n%d}, status: {nodeInfo: {kubeletVersion: %s}}}", i, version))
		}
		snapshot := wt.Snapshot(t, documents...)
		snapshot.Version = c.server
		w, err := Load(snapshot, Settings{KubeVersion: c.asked})
		if err != nil {
			t.Fatal(err)
		}
		if said := strings.Join(w.Assumptions(), "\n"); w.Release().String() != c.want || !strings.Contains(said, c.says) || c.says == "" && said != "" {
			t.Errorf("%+v: got %s, assuming %q", c, w.Release(), said)
		}
	}
}

func TestStoredPodsShowTheirGates(t *testing.T) {
	snapshot := wt.Snapshot(t, nodes(1, fixture.App{Kind: "Pod", Name: "p", Pod: "nodeName: n0, resources: {requests: {cpu: 4}}"}.String())...)
	snapshot.Version = "v1.33.4"
	w := wt.Load(t, snapshot)
	expect(t, w, wt.Install(t, w, fixture.App{Name: "web", Replicas: 1}.String())[0], "web-0:pending")
}

func TestBoundPodsTakeTheirNodesTopologyLabels(t *testing.T) {
	const region = "topology.kubernetes.io/region"
	cluster := []string{fixture.Node{Name: "zoned", Zone: "a", Labels: region + ": r"}.String(), fixture.Node{Name: "bare"}.String()}
	for _, c := range []struct{ version, pod, want string }{
		{"1.35", "nodeSelector: {kubernetes.io/hostname: zoned}", "a r"},
		{"1.35", "nodeName: zoned", "a r"},
		{"1.35", "nodeName: bare", "x "},
		{"1.34", "nodeName: zoned", "x "},
	} {
		w := worldIn(t, c.version, cluster...)
		p := wt.Install(t, w, fixture.App{Name: "web", Replicas: 1, Labels: fixture.Zone + ": x", Pod: c.pod}.String())[0].Pods()[0]
		if got := p.Labels[fixture.Zone] + " " + p.Labels[region]; got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}

	follower := fixture.App{Name: "follower", Replicas: 1, Pod: "affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: " +
		"[{topologyKey: " + fixture.Host + ", labelSelector: {matchLabels: {" + region + ": r}}}]}}"}.String()
	for version, want := range map[string]string{"1.34": "follower-0:pending", "1.35": "follower-0@zoned"} {
		w := worldIn(t, version, cluster[0])
		expect(t, w, wt.Install(t, w, follower, fixture.App{Name: "web", Replicas: 1}.String())[0], want)
	}
}

func TestStatefulSetRolloutsByRelease(t *testing.T) {
	const parallel, stuck = "podManagementPolicy: Parallel, ", "nodeSelector: {disk: none}"
	most := func(amount string) string { return "updateStrategy: {rollingUpdate: {maxUnavailable: " + amount + "}}" }
	for _, c := range []struct {
		version, spec string
		replicas      int
		broken        []int  // old pods that are not Ready
		pod, want     string // of the new template; - is a deletion and + a creation
	}{
		{"1.37", most("2"), 5, nil, "", "-4 -3 +3 +4 -2 -1 +1 +2 -0 +0"},
		{"1.37", most("50%"), 5, nil, stuck, "-4 -3 +3"},
		{"1.37", most("10%"), 5, nil, stuck, "-4 +4"},
		{"1.37", parallel + most("2"), 5, nil, stuck, "-4 -3 +3 +4"},
		{"1.37", parallel + most("2"), 5, nil, "", "-4 -3 -2 -1 -0"},
		{"1.36", most("2"), 3, nil, "", "-2 +2 -1 +1 -0 +0"},
		{"1.37", parallel, 3, []int{0}, "", "-0 +0 -2 +2 -1 +1"},
		{"1.34", parallel, 3, []int{0}, "", "-2 +2 -1 +1 -0 +0"},
		{"1.37", parallel, 3, []int{0}, stuck, "-0 +0"},
		{"1.34", parallel, 3, []int{0, 1, 2}, stuck, "-2 +2"},
		{"1.35.0", parallel, 3, []int{0, 1, 2}, stuck, ""},
	} {
		set := fixture.App{Kind: kinds.StatefulSet, Name: "db", Replicas: c.replicas, Spec: c.spec}
		cluster := nodes(1, set.String())
		for i := range c.replicas {
			cluster = append(cluster, fmt.Sprintf(`{apiVersion: v1, kind: Pod, spec: {nodeName: n0, containers: [{name: main, image: main-0}]},
  metadata: {name: db-%d, labels: {app: db}, ownerReferences: [{apiVersion: apps/v1, kind: StatefulSet, name: db, controller: true}]},
  status: {conditions: [{type: Ready, status: %q}]}}`, i, map[bool]string{false: "True", true: "False"}[slices.Contains(c.broken, i)]))
		}
		w := worldIn(t, c.version, cluster...)
		start := w.Mark()
		set.Version, set.Pod = 1, c.pod
		wt.Install(t, w, set.String())
		var got []string
		for _, e := range w.Since(start) {
			if e.Kind == Deleted || e.Kind == Created && (strings.Contains(c.want, "+") || c.want == "") {
				got = append(got, map[EventKind]string{Deleted: "-", Created: "+"}[e.Kind]+strings.TrimPrefix(e.Pod.Name, "db-"))
			}
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
