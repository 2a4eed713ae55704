package size_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	v1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/berth-scheduler/berth/answer"
	"github.com/berth-scheduler/berth/internal/autoscale/machine"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/question/size"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/sim/simtest"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

// A run is one of the real Karpenter's, and what size proposes in its place.
type run struct {
	Pending map[string]int
	Runs    [][][]string

	objects  string // the cluster's and the workloads'
	result   *answer.Size
	proposed *object.Snapshot
}

func read(t *testing.T, elements ...string) string {
	text, err := os.ReadFile(filepath.Join(elements...))
	kubetest.Must(t, err)
	return string(text)
}

// machines returns the price list that BERTH_SIZE_MACHINES names, or else nil for the built-in types.
func machines(t *testing.T) *machine.Catalog {
	path := os.Getenv("BERTH_SIZE_MACHINES")
	if path == "" {
		return nil
	}
	catalog, err := machine.ReadCSV(path, strings.NewReader(read(t, path)))
	kubetest.Must(t, err)
	return catalog
}

// growthFolders returns a seeded sample of the recorded cases. BERTH_SIZE_CASES asks for more.
func growthFolders(t *testing.T, usual int) []string {
	folders, err := filepath.Glob(filepath.Join(fixture.Growth(t), "growth-*"))
	if err != nil || len(folders) == 0 {
		t.Fatal("no runs", err)
	}
	rand.New(rand.NewPCG(1, 1)).Shuffle(len(folders), func(i, j int) { folders[i], folders[j] = folders[j], folders[i] })
	return folders[:min(len(folders), fixture.Count(t, "BERTH_SIZE_CASES", usual))]
}

func sizeRun(t *testing.T, folder string, catalog *machine.Catalog) (r run) {
	kubetest.Must(t, json.Unmarshal([]byte(read(t, folder, "expected.json")), &r))
	cluster, workloads := read(t, folder, "cluster.yaml"), read(t, folder, "workload.yaml")
	w, err := sim.Load(simtest.Snapshot(t, cluster), sim.Settings{Machines: catalog})
	kubetest.Must(t, err)
	r.result, r.proposed = propose(t, w, simtest.Manifests(t, workloads), size.Options{})
	r.objects = cluster + "\n---\n" + workloads
	return r
}

// TestCheaperThanKarpenter compares, by price or else by size, with the cheaper of each case's recorded runs.
func TestCheaperThanKarpenter(t *testing.T) {
	catalog, folders, logs := machines(t), growthFolders(t, 8), 0.0
	cost := func(name string) float64 { return cmp.Or(catalog.Lookup(name).Price, catalog.Lookup(name).Bulk()) }
	for _, folder := range folders {
		r := sizeRun(t, folder, catalog)
		for name, want := range r.Pending {
			got := 0
			for _, l := range r.result.LeftOut {
				if l.Workload == "Deployment/"+name {
					got += l.Pods
				}
			}
			if got != want {
				t.Errorf("%s: %s lacks %d pods, where Karpenter left %d Pending", filepath.Base(folder), name, got, want)
			}
		}
		launched := math.Inf(1)
		for _, nodes := range r.Runs {
			sum := 0.0
			for _, node := range nodes {
				sum += cost(node[1])
			}
			launched = min(launched, sum)
		}
		proposed := 0.0
		for _, g := range r.result.Nodes {
			proposed += cost(g.Type) * float64(g.Count)
		}
		if floor := r.result.Floor.Share * proposed; floor > min(proposed, launched)+1e-9 {
			t.Errorf("%s: it costs %v and Karpenter's %v, with a floor of %v", filepath.Base(folder), proposed, launched, floor)
		}
		logs += math.Log(proposed / launched)
	}
	mean := math.Exp(logs / float64(len(folders)))
	if t.Logf("it costs %.3f of what Karpenter launched, as a geometric mean", mean); mean > 0.85 {
		t.Fail()
	}
}

// TestAgainstControlPlane gives a real control plane the proposed nodes and then the workloads, for seeded random
// ones and for Karpenter's recorded cases. BERTH_SIZE_CASES asks for more of each.
func TestAgainstControlPlane(t *testing.T) {
	c, cases := kubetest.New(t, "--disable-admission-plugins=TaintNodesByCondition"), fixture.Count(t, "BERTH_SIZE_CASES", 2)
	_, err := c.StartKubelet(t.Context(), kubetest.KubeletOptions{})
	kubetest.Must(t, err)
	_, err = c.StartScheduler(t.Context(), nil)
	kubetest.Must(t, err)
	_, err = c.StartControllers(t.Context(), kubetest.ControllerOptions{})
	kubetest.Must(t, err)
	for seed := range cases {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			r := run{objects: randomApps(seed)}
			r.result, r.proposed = propose(t, simtest.World(t, pools), simtest.Manifests(t, r.objects), size.Options{})
			r.checkOn(t, c)
		})
	}
	catalog := machines(t)
	for _, folder := range growthFolders(t, 2) {
		t.Run(filepath.Base(folder), func(t *testing.T) { sizeRun(t, folder, catalog).checkOn(t, c) })
	}
}

func (r run) checkOn(t *testing.T, c *kubetest.Cluster) {
	ctx := t.Context()
	kubetest.Must(t, c.Wipe(ctx))

	var nodes, daemons, others []runtime.Object
	for _, obj := range r.proposed.Objects {
		if _, ok := obj.(*v1.Node); ok {
			nodes = append(nodes, obj)
		}
	}
	for _, obj := range fixture.Parse(t, r.objects) {
		switch obj.(type) {
		case *appsv1.DaemonSet:
			daemons = append(daemons, obj)
		case *appsv1.Deployment, *appsv1.StatefulSet:
			others = append(others, obj)
		}
	}
	// await waits until as many pods are ready as the proposal has on nodes.
	await := func(ofDaemonSets bool) {
		want := 0
		for _, p := range r.proposed.Pods {
			if p.NodeName != "" && (!ofDaemonSets || metav1.GetControllerOf(p.Shape).Kind == "DaemonSet") {
				want++
			}
		}
		kubetest.Must(t, kubetest.Eventually(ctx, func(ctx context.Context) error {
			pods, err := c.Client.CoreV1().Pods("").List(ctx, metav1.ListOptions{})
			if err != nil {
				return err
			}
			if ready := len(slices.DeleteFunc(pods.Items, func(pod v1.Pod) bool { return !kubetest.IsReady(&pod) })); ready != want {
				return fmt.Errorf("%d pods are ready on %d nodes, want %d", ready, len(nodes), want)
			}
			return nil
		}))
	}
	kubetest.Must(t, c.Load(ctx, slices.Concat(nodes, daemons)...))
	await(true)
	kubetest.Must(t, c.Load(ctx, others...))
	await(false)
}
