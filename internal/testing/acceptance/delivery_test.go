package acceptance

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	v1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/berth-scheduler/berth/internal/admission"
	"github.com/berth-scheduler/berth/internal/delivery"
	"github.com/berth-scheduler/berth/internal/object"
	"github.com/berth-scheduler/berth/internal/sim"
	"github.com/berth-scheduler/berth/internal/source"
	"github.com/berth-scheduler/berth/internal/testing/fixture"
	"github.com/berth-scheduler/berth/internal/testing/kubetest"
)

const upgradesPerChart = 3

// A courier is a real tool, with what berth is told of it.
type courier struct {
	name    string
	flags   []string
	request delivery.Request
	apply   func(t *testing.T, namespace, chartDir string, more ...string) error
}

// TestDeliveryLeavesWhatWasPredicted upgrades seeded charts with each real tool, while others
// meddle with the workloads in between. BERTH_CHARTS sets how many charts each tool gets.
func TestDeliveryLeavesWhatWasPredicted(t *testing.T) {
	c := kubetest.New(t)
	helm := func(version string) courier {
		run := c.Helm(t, version)
		return courier{"helm-" + version[:1], []string{"--release", "shop"}, delivery.Request{Release: "shop"},
			func(t *testing.T, namespace, dir string, more ...string) error {
				return run(t.Context(), append([]string{"upgrade", "--install", "shop", dir, "-n", namespace}, more...)...)
			}}
	}
	kubectl := func(flags ...string) func(*testing.T, string, string, ...string) error {
		return func(t *testing.T, namespace, dir string, more ...string) error {
			_, err := c.Kubectl(t.Context(), slices.Concat([]string{"apply", "-n", namespace, "-f", filepath.Join(dir, "templates")}, flags, more)...)
			return err
		}
	}
	prune := []string{"--prune", "-l", "part-of=shop"}
	couriers := []courier{
		helm(kubetest.Helm3), helm(kubetest.Helm4),
		{name: "server-side", apply: kubectl("--server-side")},
		{"prune", prune, delivery.Request{Selector: labels.SelectorFromSet(labels.Set{"part-of": "shop"})}, kubectl(prune...)},
	}
	// Each chart has a namespace of its own, and stays: releases of the same name elsewhere must be left alone.
	for i, tool := range couriers {
		seen := map[string]int{}
		for seed := range uint64(fixture.Count(t, "BERTH_CHARTS", 1)) {
			t.Run(fmt.Sprint(tool.name, "/seed=", seed), func(t *testing.T) {
				s := shipment{T: t, courier: tool, cluster: c, namespace: fmt.Sprint(tool.name, "-", seed), dir: t.TempDir(), seen: seen}
				s.run(rand.New(rand.NewPCG(seed, uint64(i))))
			})
		}
		t.Log(tool.name, seen)
	}
}

// A shipment is the life of one chart.
type shipment struct {
	*testing.T
	courier
	cluster        *kubetest.Cluster
	namespace, dir string
	seen           map[string]int
}

func (s shipment) file() string { return filepath.Join(s.dir, "templates", "all.yaml") }

func (s shipment) run(dice *rand.Rand) {
	_, err := s.cluster.Client.CoreV1().Namespaces().Create(s.Context(), &v1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: s.namespace}}, metav1.CreateOptions{})
	kubetest.Must(s, err)
	kubetest.Must(s, os.Mkdir(filepath.Dir(s.file()), 0o755))
	kubetest.Must(s, os.WriteFile(filepath.Join(s.dir, "Chart.yaml"), []byte("{apiVersion: v2, name: shop, version: 1.0.0}"), 0o644))
	parts := newChart(dice)
	kubetest.Must(s, os.WriteFile(s.file(), []byte(parts.String()), 0o644))
	kubetest.Must(s, s.apply(s.T, s.namespace, s.dir))
	for range upgradesPerChart {
		for _, p := range parts[:2] {
			if !p.absent {
				s.meddle(dice, p)
			}
		}
		parts.change(dice)
		kubetest.Must(s, os.WriteFile(s.file(), []byte(parts.String()), 0o644))
		if s.upgrade(); s.Failed() {
			s.Fatalf("the chart was:\n%s", parts)
		}
	}
}

// meddle does to a Deployment what people and controllers do.
func (s shipment) meddle(dice *rand.Rand, p *part) {
	patch := func(manager, text string, subresource ...string) {
		_, err := s.cluster.Client.AppsV1().RESTClient().Patch(types.StrategicMergePatchType).Namespace(s.namespace).Resource("deployments").
			Name(p.name).SubResource(subresource...).Param("fieldManager", manager).Body([]byte(text)).DoRaw(s.Context())
		kubetest.Must(s, err)
	}
	switch n := dice.IntN(100); n % 5 {
	case 0:
		patch("kubectl-rollout", fmt.Sprintf(`{"spec":{"template":{"metadata":{"annotations":{"kubectl.kubernetes.io/restartedAt":"%d"}}}}}`, n))
	case 1:
		p.scaled = true
		patch("kube-controller-manager", `{"spec":{"replicas":7}}`, "scale")
	case 2:
		patch("reloader", fmt.Sprintf(`{"spec":{"template":{"spec":{"containers":[{"name":"main","env":[{"name":"TOKEN","value":"hunter%d"}]}]}}}}`, n))
	case 3:
		patch("injector", `{"spec":{"template":{"spec":{"containers":[{"name":"main"},{"name":"agent","image":"agent:1","args":["a"]}]}}}}`)
	}
}

// A change is what a plan says of a workload.
type change struct {
	Workload string
	Action   sim.Action
}

func (s shipment) plan(args ...string) (changes []change, refused bool) {
	out, _ := berth(s.T, slices.Concat([]string{"plan", "-o", "json", "--replays=0", "-n", s.namespace, "-f", s.file()}, s.flags, args)...)
	var r struct {
		Workloads []change
		Refused   []struct{}
	}
	kubetest.Must(s, json.Unmarshal(out, &r))
	return r.Workloads, len(r.Refused) > 0
}

func (s shipment) upgrade() {
	snapshot := berthSnapshot(s.T, s.cluster)
	saved, err := os.ReadFile(snapshot)
	kubetest.Must(s, err)
	if again, _ := berth(s.T, "snapshot", "--snapshot", snapshot); !bytes.Equal(again, saved) || bytes.Contains(saved, []byte("hunter")) {
		s.Errorf("the snapshot holds an environment value, or changes when reduced again: %s", cmp.Diff(string(saved), string(again)))
	}
	var force []string
	changes, conflict := s.plan("--snapshot", snapshot)
	if conflict {
		force, s.request.ForceConflicts = []string{"--force-conflicts"}, true
		s.seen["conflict"]++
		changes, _ = s.plan("--snapshot", snapshot, force[0])
	}
	if live, _ := s.plan(append(force, "--kubeconfig", s.cluster.Kubeconfig)...); !slices.Equal(live, changes) {
		s.Errorf("from the live cluster %v, and from its snapshot %v", live, changes)
	}
	fromFile, err := source.ReadSnapshot(s.Context(), source.Files{Paths: []string{snapshot}})
	kubetest.Must(s, err)
	before := s.states(s.read())
	predictions := map[string]map[string]state{"snapshot": s.predict(fromFile), "live cluster": s.predict(s.read())}

	if conflict {
		if err := s.apply(s.T, s.namespace, s.dir); err == nil || !strings.Contains(err.Error(), "conflict") {
			s.Errorf("berth foresaw a conflict, and the tool said: %v", err)
		}
	}
	kubetest.Must(s, s.apply(s.T, s.namespace, s.dir, force...))
	after := s.states(s.read())

	planned := map[string]sim.Action{}
	for _, c := range changes {
		planned[c.Workload] = c.Action
		s.seen[string(c.Action)]++
	}
	all := maps.Clone(before)
	maps.Copy(all, after)
	for name := range all {
		want := happened(before[name], after[name])
		if got, listed := planned[name]; got != want && (listed || want != sim.None) {
			s.Errorf("%s: planned %q, and what happened is %q", name, got, want)
		}
	}
	for from, predicted := range predictions {
		if diff := cmp.Diff(withoutDigests(after), withoutDigests(predicted)); diff != "" {
			s.Errorf("-real +predicted from the %s:\n%s", from, diff)
		}
	}
}

// A state is a workload as a snapshot holds it. The digest in its template stands for the rest of that.
type state struct {
	Replicas int
	Template *v1.PodTemplateSpec
}

func happened(before, after state) sim.Action {
	switch {
	case before.Template == nil:
		return sim.Create
	case after.Template == nil:
		return sim.Prune
	case !equality.Semantic.DeepEqual(before.Template, after.Template):
		return sim.Rollout
	case before.Replicas != after.Replicas:
		return sim.Scale
	}
	return sim.None
}

// withoutDigests is for comparing with a prediction, whose digest says only whether a template changes.
func withoutDigests(states map[string]state) map[string]state {
	plain := map[string]state{}
	for name, s := range states {
		s.Template = s.Template.DeepCopy()
		delete(s.Template.Annotations, source.DigestAnnotation)
		plain[name] = s
	}
	return plain
}

func (s shipment) read() *object.Snapshot {
	snapshot, err := source.ReadLive(s.Context(), source.Live{Config: s.cluster.Config})
	kubetest.Must(s, err)
	return snapshot
}

func (s shipment) load(snapshot *object.Snapshot) *sim.World {
	w, err := sim.Load(snapshot, sim.Settings{})
	kubetest.Must(s, err)
	return w
}

func (s shipment) states(snapshot *object.Snapshot) map[string]state {
	states := map[string]state{}
	for _, wl := range s.load(snapshot).Workloads(s.namespace) {
		template, _ := admission.Template(wl.Object)
		st := state{Template: template}
		if wl.Scalable() {
			st.Replicas = wl.Replicas
		}
		states[wl.String()] = st
	}
	return states
}

// predict looks inside the simulator, since no command prints a template.
func (s shipment) predict(snapshot *object.Snapshot) map[string]state {
	w := s.load(snapshot)
	manifests, err := source.ReadManifests(s.Context(), source.Files{Paths: []string{s.file()}, Namespace: s.namespace})
	kubetest.Must(s, err)
	_, err = w.Deliver(s.request, manifests)
	kubetest.Must(s, err)
	_, err = w.Install(manifests)
	kubetest.Must(s, err)
	// A workload that is created is held whole, so reduce them all.
	var text bytes.Buffer
	predicted := &object.Snapshot{}
	for _, wl := range w.Workloads(s.namespace) {
		predicted.Objects = append(predicted.Objects, wl.Object)
	}
	kubetest.Must(s, source.WriteJSON(&text, predicted))
	predicted, err = source.ReadSnapshot(s.Context(), source.Files{Paths: []string{"-"}, Stdin: &text})
	kubetest.Must(s, err)
	return s.states(predicted)
}
